"""Running sums, products and extremes."""

from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.core.dtype import int64
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike
from oarlock.paddle._public import INPUT, INPUT_DIM, public, stored

__all__ = ["cummax", "cummin", "cumprod", "cumprod_", "cumsum", "cumsum_", "logcumsumexp"]


def _along(x: Tensor, axis: Any, name: str, error: type[Exception]) -> tuple[Tensor, int]:
    """The tensor to scan, and its axis. Without an axis, or without axes, `x` is flattened."""
    along = 0 if axis is None else args.axis(axis, x.spec.rank, name, error)
    return ops.reshape(x, (x.spec.size,)) if axis is None or not x.spec.rank else x, along


def _shaped(scanned: Tensor, x: Tensor, axis: Any) -> Tensor:
    return scanned if axis is None or x.spec.rank else ops.reshape(scanned, ())


def _scanned(
    scan: Callable[[Tensor, int], Tensor], x: Tensor, axis: Any, name: str, error: type[Exception]
) -> Tensor:
    return _shaped(scan(*_along(x, axis, name, error)), x, axis)


@public(method=True, out=True, aliases=INPUT_DIM)
def cumsum(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """The running sum along `axis`, or of flattened `x`. By default integers give int64."""
    own = args.tensor(x, "x").spec.dtype
    chosen = args.dtype(dtype) if dtype is not None else own if own.is_inexact else int64
    return _scanned(ops.cumsum, ops.cast(x, chosen), axis, "axis", IndexError)


@public(method=True)
def cumsum_(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`cumsum`, applied to `x` in place, by default in its own dtype."""
    ops.require_writable(args.tensor(x, "x"))
    return stored(x, cumsum(x, axis, x.spec.dtype if dtype is None else dtype))


@public(method=True, out=True, aliases=INPUT)
def cumprod(
    x: Tensor,
    dim: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The running product along `dim`, or of flattened `x`, in `dtype` or that of `x`."""
    rank = args.tensor(x, "x").spec.rank
    if dtype is not None:
        x = ops.cast(x, args.dtype(dtype))
    if type(dim) is int and -rank <= dim < rank:
        return ops.cumprod(x, dim % rank)
    return _scanned(ops.cumprod, x, dim, "dim", ValueError)


@public(method=True)
def cumprod_(
    x: Tensor, dim: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`cumprod`, applied to `x` in place."""
    ops.require_writable(args.tensor(x, "x"))
    if not x.spec.needs_grad:
        return stored(x, cumprod(x, dim, dtype=dtype))
    # The gradient needs the operand and the result as they are now.
    return stored(x, ops.copy(cumprod(ops.copy(x), dim, dtype=dtype)))


@public(method=True)
def logcumsumexp(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`log(cumsum(exp(x)))` along `axis`, or of flattened `x`, without overflow."""
    x = args.tensor(x, "x")
    if dtype is not None:
        x = ops.cast(x, args.dtype(dtype))
    return _scanned(ops.logcumsumexp, x, axis, "axis", IndexError)


def _extremes(x: Tensor, axis: Any, dtype: DTypeLike, largest: bool) -> tuple[Tensor, Tensor]:
    values, along = _along(args.tensor(x, "x"), axis, "axis", IndexError)
    chosen = args.index_dtype(dtype, values.spec.shape[along] - 1)
    places = ops.running_location(values, along, largest)
    extremes = ops.take_along(values, places, along)
    return _shaped(extremes, x, axis), _shaped(ops.cast(places, chosen), x, axis)


@public(method=True)
def cummax(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The running maximum along `axis`, or of flattened `x`, and where it was last seen."""
    return _extremes(x, axis, dtype, largest=True)


@public(method=True)
def cummin(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The running minimum along `axis`, or of flattened `x`, and where it was last seen."""
    return _extremes(x, axis, dtype, largest=False)
