"""Reductions over some or all axes."""

import builtins
import math
from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.core.dtype import DType, bool_, float32, float64, int32, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle._args import REQUIRED, DTypeLike, IntsLike
from oarlock.paddle._public import INPUT_DIM, public, respelled, stored

__all__ = [
    "all", "any", "argmax", "argmin", "logsumexp", "max", "mean", "min", "prod", "std", "sum",
    "var",
]  # fmt: skip


def _axes(x: Tensor, axis: IntsLike | None) -> tuple[int, ...]:
    return args.axes(axis, args.tensor(x, "x").spec.rank)


def _count(x: Tensor, axes: tuple[int, ...]) -> int:
    return math.prod(args.sizes_of(x)[axis] for axis in axes)


@public(method=True, out=True, aliases=INPUT_DIM, hot=True)
def sum(
    x: Tensor = REQUIRED,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
    **spelled: Any,
) -> Tensor:
    """The sum over `axis`, computed in `dtype`. By default bool and int32 give int64."""
    if spelled:
        return respelled(sum, locals())
    axes = args.axes(axis, args.tensor(x, "x").spec.rank)
    if dtype is None:
        return ops.reduce_sum(x, axes, bool(keepdim))
    if isinstance(dtype, bool):  # `sum(x, axis, keepdim, dtype)`, which Paddle also takes
        return sum(x, axis, keepdim or None, dtype)
    chosen = args.dtype(dtype)
    return ops.cast(ops.reduce_sum(ops.cast(x, chosen), axes, bool(keepdim)), chosen)


@public(method=True, out=True, aliases=INPUT_DIM, hot=True)
def mean(
    x: Tensor = REQUIRED,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    **spelled: Any,
) -> Tensor:
    """The mean over `axis`, computed in `dtype`. The mean of nothing is NaN."""
    if spelled:
        return respelled(mean, locals())
    axes = args.axes(axis, args.tensor(x, "x").spec.rank)
    if dtype is not None:
        x = ops.cast(x, args.dtype(dtype))
    return ops.reduce_mean(x, axes, bool(keepdim))


@public(method=True, aliases=INPUT_DIM)
def prod(
    x: Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The product over `axis`, computed in `dtype`."""
    axes = _axes(x, axis)
    if dtype is not None:
        x = ops.cast(x, args.dtype(dtype))
    return stored(out, ops.reduce_prod(x, axes, bool(keepdim)))


@public(method=True)
def max(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The largest element over `axis`. Equal ones share the gradient."""
    return ops.reduce_max(x, _axes(x, axis), bool(keepdim))


@public(method=True)
def min(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The smallest element over `axis`. Equal ones share the gradient."""
    return ops.reduce_min(x, _axes(x, axis), bool(keepdim))


@public(method=True, out=True, aliases=INPUT_DIM)
def all(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Whether no element over `axis` is zero."""
    axes = _axes(x, axis)
    return ops.logical_not(ops.reduce_sum(ops.logical_not(x), axes, bool(keepdim)))


@public(method=True, out=True, aliases=INPUT_DIM)
def any(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Whether some element over `axis` is not zero."""
    axes = _axes(x, axis)
    return ops.reduce_sum(ops.cast(x, bool_), axes, bool(keepdim)) > 0


def _position(
    find: Callable[..., Tensor], x: Tensor, axis: Any, keepdim: bool, dtype: DTypeLike
) -> Tensor:
    spec, chosen = args.tensor(x, "x").spec, args.dtype(dtype)
    if chosen not in (int32, int64):
        raise ValueError(blame(f"`dtype` must be int32 or int64, but got {chosen.label}"))
    along = None if axis is None else args.axis(axis, spec.rank)
    if along is not None and spec.rank:
        return ops.cast(find(x, (along,), bool(keepdim)), chosen)
    found = ops.cast(find(ops.reshape(x, (spec.size,)), (0,)), chosen)
    return ops.reshape(found, (1,) * spec.rank) if keepdim else found


@public(method=True, aliases=INPUT_DIM)
def argmax(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """The position of the first largest element along `axis`, or in flattened `x`."""
    return _position(ops.argmax, x, axis, keepdim, dtype)


@public(method=True, aliases=INPUT_DIM)
def argmin(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """The position of the first smallest element along `axis`, or in flattened `x`."""
    return _position(ops.argmin, x, axis, keepdim, dtype)


def _float_dtype(x: Tensor) -> DType:
    return x.spec.dtype.real if x.spec.dtype.is_inexact else float32


def _deviations(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """How far each element lies from its mean, as float32 or float64."""
    dtype = x.spec.dtype
    x = ops.cast(x, dtype.widened if dtype.is_inexact else float64)
    centered = x - ops.reduce_mean(x, axes, True)
    return ops.absolute(centered) if dtype.is_complex else centered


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
    axes = _axes(x, axis)
    lost = args.real(correction, "correction") if unbiased is None else bool(unbiased)
    total = ops.reduce_sum(ops.square(_deviations(x, axes)), axes, bool(keepdim))
    return ops.cast(total / builtins.max(_count(x, axes) - lost, 0), x.spec.dtype.real)


@public(method=True)
def std(
    x: Tensor,
    axis: IntsLike | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The standard deviation over `axis`. Its gradient is 0 where it is 0."""
    axes = _axes(x, axis)
    length = ops.euclidean_norm(_deviations(x, axes), axes, bool(keepdim))
    freedom = builtins.max(_count(x, axes) - bool(unbiased), 0)
    return ops.cast(length / math.sqrt(freedom), _float_dtype(x))


@public(method=True, out=True, aliases=INPUT_DIM)
def logsumexp(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """`log(sum(exp(x)))` over `axis`, without overflow."""
    axes = _axes(x, axis)
    dtype = x.spec.dtype if x.spec.dtype.is_inexact else float32
    x = ops.cast(x, dtype.widened)
    peak = (ops.reduce_max if _count(x, axes) else ops.reduce_sum)(detached(x), axes, True)
    peak = ops.where(ops.absolute(peak) < math.inf, peak, 0)  # inf - inf would be NaN
    logged = ops.log(ops.reduce_sum(ops.exp(x - peak), axes, bool(keepdim)))
    return ops.cast(logged + ops.reshape(peak, logged.spec.shape), dtype)
