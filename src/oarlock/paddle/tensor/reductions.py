"""Reductions over some or all axes."""

from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.core.dtype import bool_
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_broadcast_to
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike, IntsLike
from oarlock.paddle._public import INPUT, INPUT_DIM, public, stored

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "count_nonzero", "logsumexp", "max", "mean",
    "min", "nanmean", "nansum", "prod", "reduce_as", "sum", "trace",
]  # fmt: skip


def _axes(x: Tensor, axis: IntsLike | None) -> tuple[int, ...]:
    return args.axes(axis, args.tensor(x, "x").spec.rank)


@public(method=True, out=True, aliases=INPUT_DIM)
def sum(
    x: Tensor,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The sum over `axis`, computed in `dtype`. By default bool and int32 give int64."""
    axes = args.axes(axis, args.tensor(x, "x").spec.rank)
    if dtype is None:
        return ops.reduce_sum(x, axes, bool(keepdim))
    if isinstance(dtype, bool):  # `sum(x, axis, keepdim, dtype)`, which Paddle also takes
        return sum(x, axis, keepdim or None, dtype)
    chosen = args.dtype(dtype)
    return ops.cast(ops.reduce_sum(ops.cast(x, chosen), axes, bool(keepdim)), chosen)


@public(method=True, out=True, aliases=INPUT_DIM)
def mean(
    x: Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The mean over `axis`, computed in `dtype`. The mean of nothing is NaN."""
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
    if isinstance(axis, Tensor) and axis.spec.shape == (0,):
        axes = ()  # unlike an empty list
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
def amax(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """`max`, with torch's keywords."""
    return max(x, axis, keepdim)


@public(method=True, out=True, aliases=INPUT_DIM)
def amin(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """`min`, with torch's keywords."""
    return min(x, axis, keepdim)


@public(method=True, out=True, aliases=INPUT_DIM)
def all(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Whether no element over `axis` is zero."""
    return ops.reduce_all(x, _axes(x, axis), bool(keepdim))


@public(method=True, out=True, aliases=INPUT_DIM)
def any(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Whether some element over `axis` is not zero."""
    return ops.reduce_any(x, _axes(x, axis), bool(keepdim))


@public(method=True)
def count_nonzero(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """How many elements over `axis` are not zero."""
    return sum(ops.cast(args.tensor(x, "x"), bool_), axis, None, keepdim)


@public(method=True)
def nansum(
    x: Tensor,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The sum over `axis` of the elements that are not NaN."""
    return sum(ops.where(ops.isnan(args.tensor(x, "x")), False, x), axis, dtype, keepdim)


@public(method=True)
def nanmean(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The mean over `axis` of the elements that are not NaN, or NaN if there are none."""
    total = nansum(ops.widened(args.tensor(x, "x")), axis, None, keepdim)
    count = count_nonzero(ops.equal(x, x), axis, keepdim)
    return ops.narrowed(total / ops.cast(count, total.spec.dtype), x)


@public(method=True)
def reduce_as(x: Tensor, target: Tensor, name: str | None = None) -> Tensor:
    """`x` summed down to the shape of `target`, which must broadcast to that of `x`."""
    spec = args.tensor(x, "x").spec
    require_broadcast_to(args.tensor(target, "target").spec, spec.shape, "target")
    total = ops.sum_to(x, target.spec.shape)
    return ops.copy(x) if total is x else total


@public(method=True, aliases=INPUT)
def trace(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """The sums of the diagonals over `axis1` and `axis2`, `offset` places above the main ones."""
    spec = args.tensor(x, "x").spec
    if spec.rank < 2:
        raise IndexError(blame(f"`x` must have at least 2 axes, but got {spec}"))
    rows = args.axis(axis1, spec.rank, "axis1", IndexError)
    columns = args.axis(axis2, spec.rank, "axis2", IndexError)
    diagonals = ops.diagonal(x, args.integer(offset, "offset"), rows, columns)
    total = ops.reduce_sum(diagonals, (spec.rank - 2,))
    return total if spec.dtype is bool_ else ops.cast(total, spec.dtype)


def _position(
    find: Callable[..., Tensor], x: Tensor, axis: Any, keepdim: bool, dtype: DTypeLike
) -> Tensor:
    spec = args.tensor(x, "x").spec
    along = None if axis is None else args.axis(axis, spec.rank)
    if along is not None and spec.rank:
        chosen = args.index_dtype(dtype, spec.shape[along] - 1)
        return ops.cast(find(x, (along,), bool(keepdim)), chosen)
    chosen = args.index_dtype(dtype, spec.size - 1)
    found = ops.cast(find(ops.reshape(x, (spec.size,)), (0,)), chosen)
    return ops.reshape(found, (1,) * spec.rank) if keepdim else found


@public(method=True, out=True, aliases=INPUT_DIM)
def argmax(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """The position of the first largest element along `axis`, or in flattened `x`."""
    return _position(ops.argmax, x, axis, keepdim, dtype)


@public(method=True, out=True, aliases=INPUT_DIM)
def argmin(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """The position of the first smallest element along `axis`, or in flattened `x`."""
    return _position(ops.argmin, x, axis, keepdim, dtype)


@public(method=True, out=True, aliases=INPUT_DIM)
def logsumexp(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """`log(sum(exp(x)))` over `axis`, without overflow."""
    axes = _axes(x, axis)
    return ops.logsumexp(x if x.spec.dtype.is_inexact else ops.widened(x), axes, bool(keepdim))
