"""Norms of vectors and matrices."""

import math
from typing import Any, TypeAlias

from oarlock import ops
from oarlock.core.dim import is_equal
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_axes, require_rank
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike, IntsLike
from oarlock.paddle._floats import inexact, through_float32, widened
from oarlock.paddle._public import public, stored

__all__ = ["cond", "matrix_norm", "norm", "vector_norm"]

Order: TypeAlias = float | str

_LAST_TWO = (-2, -1)
_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def _require_matrix_order(p: Any) -> None:
    if not isinstance(p, str | int | float) or p not in _MATRIX_ORDERS:
        raise ValueError(blame(f"`p` must be one of {_MATRIX_ORDERS} for matrices, but got {p!r}"))


def _extreme(sizes: Tensor, sign: float, axes: tuple[int, ...], keepdim: bool = False) -> Tensor:
    """The largest of `sizes`, or the smallest if `sign` is negative; 0 if there are none."""
    return ops.p_norm(sizes, math.copysign(math.inf, sign), axes, keepdim)


@public("paddle.linalg", out=True, aliases={"ord": "p", "dim": "axis"})
def vector_norm(
    x: Tensor,
    p: float = 2.0,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """`sum(|x| ** p) ** (1 / p)` over `axis`. Order 0 counts, and ±inf give the extremes."""
    axes = args.axes(axis, args.tensor(x, "x").spec.rank)
    if not isinstance(p, int | float) or math.isnan(p):
        raise ValueError(blame(f"`p` must be an int or a float for vectors, but got {p!r}"))
    if dtype is not None:
        x = ops.cast(x, args.dtype(dtype))
    return ops.p_norm(inexact(x), p, axes, bool(keepdim))


@public("paddle.linalg")
def matrix_norm(
    x: Tensor,
    p: Order = "fro",
    axis: IntsLike = _LAST_TWO,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The norm of each matrix, whose rows and columns lie along the two of `axis`."""
    spec = args.tensor(x, "x").spec
    if p == "fro" and axis is _LAST_TWO and spec.rank >= 2 and spec.dtype.is_inexact:
        return ops.p_norm(x, 2, (spec.rank - 2, spec.rank - 1), bool(keepdim))
    _require_matrix_order(p)
    pair = [args.axis(each, spec.rank) for each in args.integers(axis, "axis")]
    if len(pair) != 2:
        raise ValueError(blame(f"`axis` must name two axes for matrices, but got {pair}"))
    require_axes(pair, spec)
    both = (min(pair), max(pair))
    if p == "fro":
        return ops.p_norm(inexact(x), 2, both, bool(keepdim))
    if not isinstance(p, str) and abs(p) != 2:
        summed = pair[0] if abs(p) == 1 else pair[1]  # order 1 compares columns, inf rows
        widens = mode().policy is None  # narrow sums would tie, but `auto_cast` has its own rules
        sums = ops.p_norm(widened(inexact(x)) if widens else inexact(x), 1, (summed,), True)
        extreme = _extreme(sums, p, both, bool(keepdim))
        return ops.cast(extreme, spec.dtype.real) if widens else extreme
    batch = [axis for axis in range(spec.rank) if axis not in pair]
    values = ops.singular_values(ops.transpose(widened(inexact(x)), (*batch, *pair)))
    last = (len(batch),)
    result = ops.reduce_sum(values, last) if isinstance(p, str) else _extreme(values, p, last)
    result = ops.cast(result, spec.dtype.real)
    kept = tuple([1 if axis in pair else size for axis, size in enumerate(spec.shape)])
    return ops.reshape(result, kept) if keepdim else result


@public(
    "paddle.linalg",
    method=True,
    aliases={"input": "x", "A": "x", "ord": "p", "dim": "axis"},
)
def norm(
    x: Tensor,
    p: Order | None = None,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """A matrix norm over two axes, and otherwise a vector norm; by default of order 2."""
    rank = args.tensor(x, "x").spec.rank
    if dtype is not None:
        x = ops.cast(x, args.dtype(dtype))
    if axis is None and (p is None or p == "fro"):
        result = ops.p_norm(x, 2, args.axes(None, rank), bool(keepdim))
        return result if out is None else stored(out, result)
    axes = () if axis is None else args.integers(axis, "axis")
    order: Any = 2 if p is None else p
    if len(axes) == 2 or (isinstance(order, str) and (order != "fro" or len(axes) > 2)):
        return stored(out, matrix_norm(x, order, axes or tuple(range(rank)), keepdim))
    return stored(out, vector_norm(x, 2 if order == "fro" else order, axes, keepdim))


@public("paddle.linalg", method=True)
@through_float32
def cond(x: Tensor, p: Order | None = None, name: str | None = None) -> Tensor:
    """The condition number of each matrix in the norm `p`, by default 2."""
    order = 2 if p is None else p
    require_rank(x.spec, 2, "x")
    _require_matrix_order(order)
    if isinstance(order, str) or abs(order) != 2:
        return matrix_norm(x, order) * matrix_norm(ops.inverse(x), order)
    values, last = ops.singular_values(x), (x.spec.rank - 2,)
    if is_equal(values.spec.shape[-1], 0):
        return ops.reduce_sum(values, last)
    return _extreme(values, order, last) / _extreme(values, -order, last)
