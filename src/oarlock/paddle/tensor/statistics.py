"""Variances, medians and quantiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dim import known_less, product
from oarlock.core.dtype import float32, float64, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.ops.rules import require_axes
from oarlock.paddle import _args as args
from oarlock.paddle._args import IntsLike
from oarlock.paddle._public import INPUT_DIM, public
from oarlock.paddle.tensor.conversion import to_tensor

__all__ = ["median", "nanmedian", "nanquantile", "quantile", "std", "var"]


_INTERPOLATIONS = ("linear", "lower", "higher", "nearest", "midpoint")
_EXACT_IN_FLOAT32 = 2**24


def _spread(x: Tensor, axis: IntsLike | None, keepdim: bool, lost: float, root: bool) -> Tensor:
    spec = args.tensor(x, "x").spec
    axes = args.axes(axis, spec.rank)
    count = product(spec.shape[each] for each in axes)
    if isinstance(count, int) and lost != 0 and count <= lost:
        args.warn(f"{count} elements leave no degrees of freedom")
    if spec.dtype.is_inexact:
        return ops.variance(x, axes, bool(keepdim), lost, root)
    return ops.cast(ops.variance(ops.cast(x, float64), axes, bool(keepdim), lost, root), float32)


@public(method=True, out=True, aliases=INPUT_DIM)
def var(
    x: Tensor,
    axis: IntsLike | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    correction: float = 1,
) -> Tensor:
    """The variance over `axis`, with `correction` taken off the count."""
    if unbiased is not None and correction != 1:
        raise ValueError(blame("give `unbiased` or `correction`, not both"))
    lost = args.real(correction, "correction") if unbiased is None else bool(unbiased)
    return _spread(x, axis, keepdim, lost, root=False)


@public(method=True)
def std(
    x: Tensor,
    axis: IntsLike | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The standard deviation over `axis`. Its gradient is 0 where it is 0."""
    return _spread(x, axis, keepdim, unbiased is None or bool(unbiased), root=True)


class _Rows:
    """The elements that each result of an order statistic comes from, along a last axis."""

    def __init__(self, x: Tensor, axis: IntsLike | None, keepdim: bool, skips_nan: bool) -> None:
        shape = args.tensor(x, "x", TypeError).spec.shape
        axes = args.axes(axis, len(shape))
        require_axes(axes, x.spec)
        self.values = ops.as_rows(x, axes)
        self.last = self.values.spec.rank - 1
        self.size = self.values.spec.shape[-1]
        ones = tuple([1 if at in axes else size for at, size in enumerate(shape)])
        self.result_shape = ones if keepdim else self.values.spec.shape[:-1]
        self._nans = ops.reduce_sum(ops.isnan(self.values), (self.last,), True)
        self._skips_nan = skips_nan
        self.top = ops.size_of(self.size - 1) - self._nans
        """The rank of each row's largest number."""

    def at(self, ranks: Tensor, shares: bool) -> Tensor:
        """The elements of `ranks`; or NaN, which ranks last, if a row holds one that counts."""
        if not self._skips_nan:
            ranks = ops.where(self._nans > 0, ops.size_of(self.size), ranks)
        return ops.ranked(self.values, ranks, shares)


def _median(rows: _Rows, mode: str, with_index: bool) -> Tensor | tuple[Tensor, Tensor]:
    if mode not in ("avg", "min"):
        raise ValueError(blame(f"`mode` must be 'avg' or 'min', but got {mode!r}"))
    lower = ops.floor_divide(rows.top, 2)
    if mode == "avg":
        middle = rows.at(ops.concat([lower, rows.top - lower], rows.last), shares=True)
        return ops.reshape(ops.reduce_mean(middle, (rows.last,)), rows.result_shape)
    middle = rows.at(lower, shares=True)
    if not with_index:
        return ops.reshape(middle, rows.result_shape)
    index = ops.zeros_like(lower)
    if not args.is_empty(rows.size):
        nans = ops.logical_and(ops.isnan(rows.values), ops.isnan(middle))
        index = ops.argmax(ops.logical_or(ops.equal(rows.values, middle), nans), (rows.last,), True)
        middle = ops.take_along(rows.values, index, rows.last)
    return ops.reshape(middle, rows.result_shape), ops.reshape(index, rows.result_shape)


def _lower_for_torch(given: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
    """With torch's keywords, Paddle gives torch's median, the lower of the middle two."""
    if len(given) < 4 and not INPUT_DIM.keys().isdisjoint(keywords):
        keywords.setdefault("mode", "min")
    return given


@public(method=True, out=True, aliases=INPUT_DIM, respell=_lower_for_torch)
def median(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """The mean of the middle two along `axis`; with "min", the lower one and its first index.

    Without an axis, all of `x` counts and there is no index.
    """
    if isinstance(axis, list | tuple):
        raise ValueError(blame(f"`axis` must be one integer or None, but got {axis!r}"))
    if mode == "avg":
        x = ops.widened(args.tensor(x, "x", TypeError))
    return _median(_Rows(x, axis, keepdim, skips_nan=False), mode, axis is not None)


@public(method=True)
def nanmedian(
    x: Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """`median` of the elements that are not NaN. A list of axes gives no index."""
    is_list = isinstance(axis, list | tuple)
    if is_list and not axis:
        raise ValueError(blame("`axis` must not be an empty list"))
    return _median(_Rows(x, axis, keepdim, skips_nan=True), mode, not (is_list or axis is None))


def _fractions(q: float | Sequence[float] | Tensor) -> list[float]:
    if isinstance(q, Tensor):
        if q.spec.rank > 1:
            raise ValueError(blame(f"`q` must have at most 1 axis, but got {q.spec}"))
        q = args.values_of(q).ravel().tolist()
    fractions = [args.real(each, "q") for each in (q if isinstance(q, list | tuple) else [q])]
    if not fractions or not all(0 <= each <= 1 for each in fractions):
        raise ValueError(blame(f"`q` must hold one or more numbers in [0, 1], but got {q}"))
    return fractions


def _interpolated(rows: _Rows, places: Tensor, interpolation: str) -> Tensor:
    roundings = {"lower": ops.floor, "higher": ops.ceil, "nearest": ops.rint}
    if interpolation in roundings:
        return rows.at(ops.cast(roundings[interpolation](places), int64), shares=False)
    below, count = ops.floor(places), args.integer(places.spec.shape[-1], "q")
    ranks = ops.cast(ops.concat([below, ops.ceil(places)], rows.last), int64)
    ends = ops.widened(rows.at(ranks, shares=False))
    low, high = (ops.narrow(ends, rows.last, start, count) for start in (0, count))
    weight = 0.5 if interpolation == "midpoint" else ops.cast(places - below, ends.spec.dtype)
    # Whatever lies towards an infinite end is infinite, but `lerp` would make it NaN.
    infinite = ops.logical_or(ops.isinf(low), ops.isinf(high))
    between = ops.where(infinite, detached(low + high), ops.lerp(low, high, weight))
    return ops.narrowed(between, rows.values)


def _quantiles(rows: _Rows, q: float | Sequence[float] | Tensor, interpolation: str) -> Tensor:
    if interpolation not in _INTERPOLATIONS:
        wanted = f"be one of {', '.join(_INTERPOLATIONS)}"
        raise ValueError(blame(f"`interpolation` must {wanted}, but got {interpolation!r}"))
    fractions, spec = _fractions(q), rows.values.spec
    # Paddle finds the places in the dtype of `x`, and its rounding decides which element is taken.
    dtype = float32 if spec.dtype.widened is float32 else float64
    if known_less(_EXACT_IN_FLOAT32, rows.size):
        dtype = float64
    places = ops.cast(rows.top, dtype) * to_tensor(np.array(fractions), dtype, spec.device)
    found = _interpolated(rows, places, interpolation)
    if len(fractions) == 1:
        return ops.reshape(found, rows.result_shape)
    leading = ops.contiguous(ops.transpose(found, (rows.last, *range(rows.last))))
    return ops.reshape(leading, (len(fractions), *rows.result_shape))


@public(method=True, out=True, aliases=INPUT_DIM)
def quantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
) -> Tensor:
    """The value that the fraction `q` of `axis` lies below. Several `q` add a leading axis."""
    return _quantiles(_Rows(x, axis, keepdim, skips_nan=False), q, interpolation)


@public(method=True)
def nanquantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
) -> Tensor:
    """`quantile` of the elements that are not NaN."""
    return _quantiles(_Rows(x, axis, keepdim, skips_nan=True), q, interpolation)
