"""Host ops that count values. As in Paddle, their weights get no gradient."""

from collections.abc import Iterator

import numpy as np

from oarlock.core.dim import symbol
from oarlock.core.dtype import FLOATS, INTEGERS, float32, float64, int32, int64
from oarlock.core.errors import blame
from oarlock.core.mode import run
from oarlock.core.op import Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, number
from oarlock.ops.rules import require_dtype, require_shape

__all__ = ["bincount", "histogram"]


class Bincount(Op):
    """How often each of 0, 1, 2... occurs, or the sum of its weights."""

    dtypes = (int32, int64)
    differentiable = 0

    def infer(self, x: Spec, minlength: Spec, weights: Spec | None = None) -> Spec:
        if x.rank != 1:
            raise ValueError(blame(f"`x` must have one axis, but got shape {list(x.shape)}"))
        if weights is None:
            return x.dense((symbol(),), int64)
        require_shape(weights, x.shape, "weights")
        if weights.dtype not in (*INTEGERS, *FLOATS):
            raise RuntimeError(blame(f"`weights` must be real, but got {weights.dtype.label}"))
        return x.dense((symbol(),), weights.dtype if weights.dtype.is_float else float64)

    def reference(self, x: Array, minlength: Array, weights: Array | None = None) -> Array:
        for name, values in {"x": x, "minlength": minlength}.items():
            if values.size and values.min() < 0:
                raise ValueError(blame(f"`{name}` must not be negative, but got {values.min()}"))
        Spec((max(int(x.max(initial=0)) + 1, int(minlength)),), int64)  # NumPy's size overflows
        return np.bincount(x, weights, int(minlength))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw.positive(9), 6)


class Histogram(Op):
    """Counts in `bins` equal parts of [low, high], or if those are equal of the values' range."""

    bins: int
    density: bool

    dtypes = (*INTEGERS, *FLOATS)
    differentiable = 0

    def infer(self, x: Spec, low: Spec, high: Spec, weight: Spec | None = None) -> Spec:
        if self.bins < 1:
            raise ValueError(blame(f"`bins` must be 1 or more, but got {self.bins}"))
        if weight is not None:
            require_shape(weight, x.shape, "weight")
            require_dtype(weight, x.dtype, "weight")
        return x.dense((self.bins,), float32 if self.density or weight else int64)

    def reference(self, x: Array, low: Array, high: Array, weight: Array | None = None) -> Array:
        # Rounding in the values' own dtype puts 0.7 above the edge 0.7, as in Paddle.
        x = x if x.dtype.kind == "f" else x.astype(np.float64)
        low, high = self._range(x, low, high)
        inside = (x >= low) & (x <= high)
        places = (x[inside] - low) * self.bins / (high - low)
        if not (np.isfinite(high - low) and np.isfinite(places).all()):
            halves = x[inside].astype(np.float64) / 2
            places = (halves - low / 2) / (float(high) / 2 - low / 2) * self.bins
        bins = np.minimum(places.astype(np.int64), self.bins - 1)
        counts = np.bincount(bins, None if weight is None else weight[inside], self.bins)
        if self.density and x.size:
            return np.asarray(counts / counts.sum() * self.bins / (float(high) - float(low)))
        return counts

    def _range(self, x: Array, low: Array, high: Array) -> Array:
        if low == high and not np.isnan(x).all():
            low, high = np.nanmin(x), np.nanmax(x)
        bounds = np.array([low, high], x.dtype)
        if not (np.isfinite(bounds).all() and low <= high):
            wanted = "be finite, with `min` at most `max`"
            raise ValueError(blame(f"the range must {wanted}, but got [{low}, {high}]"))
        if bounds[0] == bounds[1]:
            bounds += np.maximum(1, np.spacing(np.abs(bounds))) * [-1, 1]
        return bounds

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(4, 9), -1.0, 2.0, bins=5, density=False)
        yield Sample(draw(20), -3.0, 3.0, draw.positive(20), bins=3, density=True)


def bincount(x: Tensor, weights: Tensor | None, minlength: int) -> Tensor:
    optional = [] if weights is None else [weights]
    counts: Tensor = run(Bincount(), x, number(minlength), *optional)
    return counts


def histogram(
    x: Tensor, bins: int, low: float, high: float, weight: Tensor | None, density: bool
) -> Tensor:
    optional = [] if weight is None else [weight]
    counts: Tensor = run(Histogram(bins, density), x, number(low), number(high), *optional)
    return counts
