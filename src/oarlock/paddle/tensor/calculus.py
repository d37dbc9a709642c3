"""Differences and integrals of sampled values."""

from oarlock import ops
from oarlock.core import dim
from oarlock.core.dtype import bool_
from oarlock.core.errors import blame
from oarlock.core.tensor import Number, Tensor
from oarlock.ops.rules import replaced
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT_DIM, public

__all__ = ["cumulative_trapezoid", "diff", "trapezoid"]


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Each element that has a successor along `axis`, and that successor."""
    size = x.spec.shape[axis]
    count = size - dim.minimum(size, 1)
    return ops.narrow(x, axis, 0, count), ops.narrow(x, axis, 1, count)


@public(method=True, out=True, aliases=INPUT_DIM)
def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The `n`th differences along `axis`, once `prepend` and `append` are joined to `x`."""
    error = IndexError if prepend is None and append is None else ValueError
    order, along = args.integer(n, "n"), args.axis_of(x, axis, "x", error)
    if order < 1:
        raise ValueError(blame(f"`n` must be at least 1, but got {order}"))
    named = {"prepend": prepend, "x": x, "append": append}
    parts = [args.tensor(part, name) for name, part in named.items() if part is not None]
    joined = ops.concat(parts, along) if len(parts) > 1 else x
    subtract = ops.bitwise_xor if x.spec.dtype is bool_ else ops.subtract
    result = ops.cast(joined, x.spec.dtype.widened) if order > 1 else joined
    for _ in range(order):
        earlier, later = _neighbours(result, along)
        result = subtract(later, earlier)
        if order > 1 and args.is_empty(result.spec.shape[along]):
            break
    return ops.cast(result, x.spec.dtype)


def _widths(y: Tensor, x: Tensor | None, dx: float | Tensor | None, along: int) -> Tensor | Number:
    if x is not None:
        if dx is not None:
            raise ValueError(blame("give `x` or `dx`, not both"))
        if args.tensor(x, "x").spec.rank == 1:
            x = ops.reshape(x, replaced((1,) * y.spec.rank, along, x.spec.size))
        return diff(ops.widened(x), axis=along)
    if not isinstance(dx, Tensor):
        return 1 if dx is None else args.real(dx, "dx")
    if dx.spec.rank > 1:
        raise ValueError(blame(f"`dx` must have at most 1 axis, but got {dx.spec}"))
    return ops.widened(dx)


def _areas(y: Tensor, x: Tensor | None, dx: float | Tensor | None, along: int) -> Tensor:
    earlier, later = _neighbours(ops.widened(y), along)
    return (earlier + later) * (_widths(y, x, dx, along) / 2)


def _rounded(result: Tensor, y: Tensor, x: Tensor | None) -> Tensor:
    """Back in a narrow dtype of `y`, unless `x` is of another float dtype and so promotes it."""
    is_promoted = x is not None and x.spec.dtype.is_float and x.spec.dtype is not y.spec.dtype
    return result if is_promoted else ops.narrowed(result, y)


@public(method=True)
def trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: float | Tensor | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """The integral of `y` along `axis`, sampled at `x` or `dx` apart, by the trapezoid rule."""
    along = args.axis_of(y, axis, "y", IndexError)
    return _rounded(ops.reduce_sum(_areas(y, x, dx, along), (along,)), y, x)


@public(method=True)
def cumulative_trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: float | Tensor | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """`trapezoid` up to each sample after the first."""
    along = args.axis_of(y, axis, "y", IndexError)
    return _rounded(ops.cumsum(_areas(y, x, dx, along), along), y, x)
