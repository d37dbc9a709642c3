"""Norms of vectors and matrices, and what they are built from."""

import math
from typing import Any, TypeAlias

from oarlock import ops
from oarlock.core.dim import product
from oarlock.core.dtype import float64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_axes, require_rank
from oarlock.paddle import _args as args
from oarlock.paddle._args import REQUIRED, DTypeLike, IntsLike
from oarlock.paddle._public import public, respelled, stored

__all__ = ["inverse", "norm"]

Order: TypeAlias = float | str

_LAST_TWO = (-2, -1)
_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def _require_inexact(x: Tensor) -> None:
    if not x.spec.dtype.is_inexact:
        raise RuntimeError(blame(f"`x` must be float or complex, but got {x.spec.dtype.label}"))


def _require_matrix_order(p: Any) -> None:
    if not isinstance(p, str | int | float) or p not in _MATRIX_ORDERS:
        raise ValueError(blame(f"`p` must be one of {_MATRIX_ORDERS} for matrices, but got {p!r}"))


def _extreme(sizes: Tensor, sign: float, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    """The largest of `sizes`, or the smallest if `sign` is negative; 0 if there are none."""
    if product(sizes.spec.shape[axis] for axis in axes) == 0:
        return ops.reduce_sum(sizes, axes, keepdim)
    return (ops.reduce_max if sign > 0 else ops.reduce_min)(sizes, axes, keepdim)


def _over_elements(x: Tensor, p: float, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    if p == 2 and x.spec.dtype.is_float:
        return ops.euclidean_norm(x, axes, keepdim)
    _require_inexact(x)
    sizes = ops.absolute(x)
    if p == 2:
        return ops.euclidean_norm(sizes, axes, keepdim)
    if p in (0, 1):
        return ops.reduce_sum(sizes if p else ops.sign(sizes), axes, keepdim)
    if math.isinf(p):
        return _extreme(sizes, p, axes, keepdim)
    total = ops.reduce_sum(_power_flat_at_zero(ops.cast(sizes, float64), p), axes, keepdim)
    return ops.cast(_power_flat_at_zero(total, 1 / p), sizes.spec.dtype)


def _power_flat_at_zero(x: Tensor, exponent: float) -> Tensor:
    """A power whose gradient at 0 is 0, where the true one may be infinite."""
    is_zero = ops.equal(x, 0)
    at_zero = 0 if exponent > 0 else math.inf
    return ops.where(is_zero, at_zero, ops.power(ops.where(is_zero, 1, x), exponent))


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
    if not isinstance(p, int | float):
        raise ValueError(blame(f"`p` must be an int or a float for vectors, but got {p!r}"))
    if dtype is not None:
        x = ops.cast(x, args.dtype(dtype))
    return _over_elements(x, p, axes, bool(keepdim))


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
    if p == "fro" and axis is _LAST_TWO and spec.rank >= 2 and spec.dtype.is_float:
        return ops.euclidean_norm(x, (spec.rank - 2, spec.rank - 1), bool(keepdim))
    _require_matrix_order(p)
    _require_inexact(x)
    pair = [args.axis(each, spec.rank) for each in args.integers(axis, "axis")]
    if len(pair) != 2:
        raise ValueError(blame(f"`axis` must name two axes for matrices, but got {pair}"))
    require_axes(pair, spec)
    both = (min(pair), max(pair))
    if p == "fro":
        return _over_elements(x, 2, both, bool(keepdim))
    if not isinstance(p, str) and abs(p) != 2:
        summed = pair[0] if abs(p) == 1 else pair[1]  # order 1 compares columns, inf rows
        return _extreme(ops.reduce_sum(ops.absolute(x), (summed,), True), p, both, bool(keepdim))
    batch = [axis for axis in range(spec.rank) if axis not in pair]
    values, last = ops.singular_values(ops.transpose(x, (*batch, *pair))), (len(batch),)
    result = (
        ops.reduce_sum(values, last) if isinstance(p, str) else _extreme(values, p, last, False)
    )
    kept = tuple([1 if axis in pair else size for axis, size in enumerate(spec.shape)])
    return ops.reshape(result, kept) if keepdim else result


@public(
    "paddle.linalg",
    method=True,
    aliases={"input": "x", "A": "x", "ord": "p", "dim": "axis"},
    hot=True,
)
def norm(
    x: Tensor = REQUIRED,
    p: Order | None = None,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **spelled: Any,
) -> Tensor:
    """A matrix norm over two axes, and otherwise a vector norm; by default of order 2."""
    if spelled:
        return respelled(norm, locals())
    rank = args.tensor(x, "x").spec.rank
    if dtype is not None:
        x = ops.cast(x, args.dtype(dtype))
    if axis is None and (p is None or p == "fro"):
        result = _over_elements(x, 2, args.axes(None, rank), bool(keepdim))
        return result if out is None else stored(out, result)
    axes = () if axis is None else args.integers(axis, "axis")
    order: Any = 2 if p is None else p
    if len(axes) == 2 or (isinstance(order, str) and order != "fro"):
        return stored(out, matrix_norm(x, order, axes or tuple(range(rank)), keepdim))
    return stored(out, vector_norm(x, 2 if order == "fro" else order, axes, keepdim))


@public("paddle.linalg", method=True)
def cond(x: Tensor, p: Order | None = None, name: str | None = None) -> Tensor:
    """The condition number of each matrix in the norm `p`, by default 2."""
    order = 2 if p is None else p
    require_rank(args.tensor(x, "x").spec, 2, "x")
    _require_matrix_order(order)
    if isinstance(order, str) or abs(order) != 2:
        return matrix_norm(x, order) * matrix_norm(ops.inverse(x), order)
    values, last = ops.singular_values(x), (x.spec.rank - 2,)
    if values.spec.shape[-1] == 0:
        return ops.reduce_sum(values, last)
    return _extreme(values, order, last, False) / _extreme(values, -order, last, False)


@public(method=True)
def inverse(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse of each square matrix."""
    return ops.inverse(args.tensor(x, "x"))


@public("paddle.linalg")
def svdvals(x: Tensor, name: str | None = None) -> Tensor:
    """The singular values of each matrix, largest first."""
    return ops.singular_values(args.tensor(x, "x"))
