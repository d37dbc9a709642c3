"""Running sums and products."""

from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.core.dtype import int64
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._args import REQUIRED, DTypeLike
from oarlock.paddle._public import INPUT, INPUT_DIM, public, respelled

__all__ = ["cumprod", "cumprod_", "cumsum", "cumsum_"]


def _scanned(
    scan: Callable[[Tensor, int], Tensor], x: Tensor, axis: Any, name: str, error: type[Exception]
) -> Tensor:
    if axis is None:
        return scan(ops.reshape(x, (x.spec.size,)), 0)
    along = args.axis(axis, x.spec.rank, name, error)
    return scan(x, along) if x.spec.rank else ops.copy(x)


@public(method=True, twin="any shape", out=True, aliases=INPUT_DIM)
def cumsum(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """The running sum along `axis`, or of flattened `x`. By default integers give int64."""
    own = args.tensor(x, "x").spec.dtype
    chosen = args.dtype(dtype) if dtype is not None else own if own.is_inexact else int64
    return _scanned(ops.cumsum, ops.cast(x, chosen), axis, "axis", IndexError)


@public(method=True, twin="any shape", out=True, aliases=INPUT, hot=True)
def cumprod(
    x: Tensor = REQUIRED,
    dim: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **spelled: Any,
) -> Tensor:
    """The running product along `dim`, or of flattened `x`, in `dtype` or that of `x`."""
    if spelled:
        return respelled(cumprod, locals())
    rank = args.tensor(x, "x").spec.rank
    if dtype is not None:
        x = ops.cast(x, args.dtype(dtype))
    if type(dim) is int and -rank <= dim < rank:
        return ops.cumprod(x, dim % rank)
    return _scanned(ops.cumprod, x, dim, "dim", ValueError)
