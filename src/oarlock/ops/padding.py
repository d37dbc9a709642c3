"""Margins around a tensor, of one value or of the tensor's own."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from oarlock import loops, ops
from oarlock.core.dim import Dim, Shape, known_less
from oarlock.core.dtype import complex64, complex128, float32, float64
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Axes, Axis, Expr, Index, Operand, Position, Put

__all__ = ["extend", "pad"]

Margins: TypeAlias = tuple[tuple[int, int], ...]
"""The number of places before and after each axis."""

_NUMPY_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _grown(shape: Shape, margins: Margins, sign: int = 1) -> Shape:
    if len(margins) != len(shape):
        got = f"{list(margins)} for shape {list(shape)}"
        raise ValueError(blame(f"`pad` must have a pair for each axis, but got {got}"))
    return tuple([size + sign * sum(pair) for size, pair in zip(shape, margins, strict=True)])


class _Extension(Op):
    margins: Margins
    rule: str

    def require_sources(self, shape: Shape) -> None:
        for size, pair in zip(shape, self.margins, strict=True):
            least = max(pair) + 1 if self.rule == "reflect" else 1
            if min(pair) < 0 or (any(pair) and known_less(size, least)):
                wanted = f"{least} elements or more on an axis to {self.rule} {list(pair)} of them"
                raise ValueError(blame(f"`x` must have {wanted}, but got shape {list(shape)}"))

    def numpy_index(self, shape: Any) -> Any:
        return np.ix_(*map(self.sources, shape, self.margins))

    def sources(self, extent: int, pair: tuple[int, int]) -> Array:
        """The element that each place of an axis with these margins takes its value from."""
        return np.pad(np.arange(extent), pair, _NUMPY_MODES[self.rule])

    def source(self, place: Index, extent: Dim) -> Expr:
        """The element that a place, counted from the first element, takes its value from."""
        size, last = loops.as_index(extent), loops.as_index(extent - 1)
        if self.rule == "replicate":
            return place.maximum(0).minimum(last)
        if self.rule == "reflect":
            return last - abs(last - abs(place))
        return (place % size + size) % size

    def runs(self, shape: Shape) -> Iterator[tuple[Axes, Position, Position]]:
        """Loops, with their places in the result and in the source.

        The last padded axis is cut in three, so that its middle moves as whole vectors.
        """
        cut = max([axis for axis, pair in enumerate(self.margins) if any(pair)], default=None)
        for part in range(1 if cut is None else 3):
            axes: list[Axis] = []
            goals: list[Expr] = []
            sources: list[Expr] = []
            for axis, (extent, (before, after)) in enumerate(zip(shape, self.margins, strict=True)):
                thirds: list[tuple[Dim, Dim]] = [
                    (0, before),
                    (before, extent),
                    (before + extent, after),
                ]
                start, count = thirds[part] if axis == cut else (0, before + extent + after)
                step = Axis(count)
                is_inside = not (before or after) or (axis == cut and part == 1)
                axes.append(step)
                goals.append(step + start)
                sources.append(step if is_inside else self.source(step + (start - before), extent))
            yield tuple(axes), goals, sources


class Extend(_Extension):
    """Margins that "reflect" or "replicate" the edges, or are "circular"."""

    def infer(self, x: Spec) -> Spec:
        result = x.dense(_grown(x.shape, self.margins))
        self.require_sources(x.shape)
        return result

    def reference(self, x: Array) -> Array:
        return np.asarray(x[self.numpy_index(x.shape)])

    def loop(self, at: Axes, x: Operand) -> list[Put]:
        return [Put(goal, x[source], over=axes) for axes, goal, source in self.runs(x.shape)]

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        wide = ops.cast(grad, grad.spec.dtype.widened)  # sums are kept in float32
        return (mode()[ExtendGrad, wide.spec, self.margins, self.rule](wide),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 3, 19), margins=((0, 0), (2, 1), (3, 0)), rule="reflect")


class ExtendGrad(_Extension):
    dtypes = (float32, float64, complex64, complex128)

    def infer(self, upstream: Spec) -> Spec:
        x = upstream.dense(_grown(upstream.shape, self.margins, -1))
        self.require_sources(x.shape)
        return x

    def reference(self, upstream: Array) -> Array:
        shape: Any = _grown(upstream.shape, self.margins, -1)
        result = np.zeros(shape, upstream.dtype)
        np.add.at(result, self.numpy_index(shape), upstream)
        return result

    def loop(self, at: Axes, upstream: Operand) -> list[Expr | Put]:
        runs = self.runs(tuple([axis.extent for axis in at]))
        sums = [Put(source, upstream[goal], "add", None, axes) for axes, goal, source in runs]
        return [loops.constant(0, upstream.dtype), *sums]

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (extend(grad, self.margins, self.rule),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        for rule in ("replicate", "circular"):
            yield Sample(draw(2, 7, 21), margins=((0, 0), (4, 1), (0, 2)), rule=rule)


def extend(x: Tensor, margins: Margins, rule: str) -> Tensor:
    return mode()[Extend, x.spec, margins, rule](x)


def pad(x: Tensor, margins: Margins, fill: Tensor) -> Tensor:
    """`x` inside margins of `fill`, which is a number or 0-D."""
    shape = x.spec.shape
    around = ops.broadcast_to(ops.stored(fill, x.spec.dtype, x.spec.device), _grown(shape, margins))
    cuts = tuple([(before, size, 1) for size, (before, _) in zip(shape, margins, strict=True)])
    return ops.set_slice(around, x, cuts)
