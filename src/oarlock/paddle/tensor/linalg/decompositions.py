"""Cholesky, LU and QR factorizations, and what unpacks them."""

from oarlock import ops
from oarlock.core.dim import known_less, may_equal, shapes_may_equal
from oarlock.core.dtype import float32
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.linalg.matrices import (
    adjoint,
    as_column,
    columns_of,
    diagonal_shape,
    identity,
    nothing,
    rows_of,
    triangle,
)
from oarlock.ops.rules import require_indices, require_rank, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import through_float32
from oarlock.paddle._public import public

__all__ = ["cholesky", "householder_product", "lu", "lu_unpack", "ormqr", "qr"]

_QR_MODES = ("reduced", "complete", "r")


@public("paddle.linalg", method=True)
@through_float32
def cholesky(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The triangular factor of each positive-definite matrix, read from the same triangle."""
    if x.spec.rank < 2 or not may_equal(*x.spec.shape[-2:]):
        raise AssertionError(blame(f"`x` must hold square matrices, but got {x.spec}"))
    return ops.cholesky(x, bool(upper))


@public("paddle.linalg", method=True)
@through_float32
def lu(
    x: Tensor, pivot: bool = True, get_infos: bool = False, name: str | None = None
) -> tuple[Tensor, ...]:
    """The LU factors in one matrix, and the row swaps, counted from 1.

    `get_infos` adds the position of each matrix's first zero pivot, or 0 if it has none.
    """
    return ops.lu(x, bool(pivot))[: 3 if get_infos else 2]


@public("paddle.linalg", method=True)
def lu_unpack(
    x: Tensor,
    y: Tensor,
    unpack_ludata: bool = True,
    unpack_pivots: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """P, L and U from the results of `lu`. Those that are not asked for are empty."""
    *batch, count = diagonal_shape(args.tensor(x, "x").spec)
    rows = x.spec.shape[-2]
    require_rank(args.tensor(y, "y").spec, 1, "y")
    require_indices(y.spec, "y")
    permutation, lower, upper = (nothing(x, float32) for _ in range(3))
    if unpack_pivots:
        require_shape(y.spec, (*batch, y.spec.shape[-1]), "y")
        permutation = ops.swap_rows(identity(rows, rows, x), y, undo=True)
    if unpack_ludata:
        lower = triangle(columns_of(x, 0, count), False, strict=True) + identity(rows, count, x)
        upper = triangle(rows_of(x, 0, count), True)
    return permutation, lower, upper


@public("paddle.linalg", method=True)
@through_float32
def qr(x: Tensor, mode: str = "reduced", name: str | None = None) -> Tensor | tuple[Tensor, ...]:
    """Q, with orthonormal columns, and the triangular R. "complete" makes Q square, and "r"
    gives R alone."""
    if mode not in _QR_MODES:
        raise ValueError(blame(f"`mode` must be one of {_QR_MODES}, but got {mode!r}"))
    q, r = ops.qr(x, mode == "complete")
    return r if mode == "r" else (q, r)


@public("paddle.linalg", method=True)
@through_float32
def householder_product(x: Tensor, tau: Tensor, name: str | None = None) -> Tensor:
    """The first columns of a product of reflections, which are stored as LAPACK stores Q."""
    shape, scales = x.spec.shape, args.tensor(tau, "tau").spec.shape
    if not (
        x.spec.dtype is tau.spec.dtype
        and len(shape) == len(scales) + 1 >= 2
        and shapes_may_equal(shape[:-2], scales[:-1])
        and not (known_less(shape[-2], shape[-1]) or known_less(shape[-1], scales[-1]))
    ):
        wanted = "have one dtype, and shapes [..., m, n] and [..., k] with m >= n >= k"
        raise AssertionError(blame(f"`x` and `tau` must {wanted}, but got {x.spec} and {tau.spec}"))
    (rows, columns), count = shape[-2:], scales[-1]
    vectors = triangle(columns_of(x, 0, count), False, strict=True) + identity(rows, count, x)
    # All at once: Q = I - V T V*, where (I + diag(tau) triu(V* V, 1)) T = diag(tau).
    scaled = as_column(tau) * adjoint(vectors)
    weights = ops.triangular_solve(
        ops.matmul(scaled, vectors), columns_of(scaled, 0, columns), upper=True, unit=True
    )
    return identity(rows, columns, x) - ops.matmul(vectors, weights)


@public("paddle.linalg", method=True)
@through_float32
def ormqr(
    x: Tensor,
    tau: Tensor,
    y: Tensor,
    left: bool = True,
    transpose: bool = False,
    name: str | None = None,
) -> Tensor:
    """Multiply `y`, from the left or the right, by `householder_product(x, tau)` or its
    transpose, which as in Paddle is not conjugated."""
    q, other = householder_product(x, tau), args.tensor(y, "y").spec
    q = ops.swap_last(q) if transpose else q
    first, second = (q, y) if left else (y, q)
    if not (
        (other.dtype, other.rank) == (x.spec.dtype, x.spec.rank)
        and may_equal(x.spec.shape[-1], tau.spec.shape[-1])
        and may_equal(first.spec.shape[-1], second.spec.shape[-2])
    ):
        got = f"{x.spec}, {tau.spec} and {other}"
        wanted = "have a scale for each column, and `y` fit the product"
        raise AssertionError(blame(f"`x` must {wanted}, but got {got}"))
    return ops.matmul(first, second)
