"""What the ops on stacks of matrices share: shape rules, guards for LAPACK, and notation."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim, Shape, may_equal, minimum
from oarlock.core.dtype import COMPLEXES, DType, float32, float64
from oarlock.core.errors import blame
from oarlock.core.samples import Draw
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.rules import require_rank

LAPACK_DTYPES = (float32, float64, *COMPLEXES)


def require_square(x: Spec, name: str = "x") -> None:
    require_rank(x, 2, name)
    if not may_equal(*x.shape[-2:]):
        raise ValueError(blame(f"`{name}` must hold square matrices, but got {list(x.shape)}"))


def diagonal_shape(x: Spec) -> Shape:
    require_rank(x, 2, "x")
    return *x.shape[:-2], minimum(*x.shape[-2:])


def require_finite(x: Array) -> None:
    if not np.isfinite(x).all():
        raise ValueError(blame("`x` must be finite, but got NaN or infinity"))


def finite_part(x: Array) -> tuple[Array, Array]:
    """`x` with an identity for each matrix that could stop LAPACK, and which those were."""
    lost = np.asarray(~np.isfinite(x).all((-2, -1)))
    return with_identities(x, lost), lost


def holds_nan(x: Array) -> Array:
    return np.asarray(np.isnan(x).any((-2, -1)))


def with_identities(x: Array, chosen: Array) -> Array:
    if not chosen.any():
        return x
    return np.where(chosen[..., None, None], np.eye(*x.shape[-2:], dtype=x.dtype), x)


def poisoned(result: Array, lost: Array) -> Array:
    """`result` with NaN for the matrices of the batch that are `lost`."""
    if not lost.any():
        return result
    return np.where(lost.reshape(lost.shape + (1,) * (result.ndim - lost.ndim)), np.nan, result)


def by_matrix(routine: Callable[[Array], Sequence[Any]], x: Array) -> list[Array]:
    """Stack the results of a LAPACK `routine`, whose last is its status, for a batch not empty.

    NumPy's batched functions widen single precision, which takes twice as long, and gives
    vectors other signs than Paddle's.
    """
    *results, statuses = zip(*map(routine, x.reshape(-1, *x.shape[-2:])), strict=True)
    if any(statuses):
        raise ValueError(blame("the decomposition of `x` does not converge"))
    return [np.array(each).reshape(x.shape[:-2] + each[0].shape) for each in results]


def well_conditioned(draw: Draw, *shape: int) -> Array:
    """Sample matrices with a heavy diagonal of distinct values, hence also positive definite."""
    rows, columns = shape[-2:]
    return np.asarray(draw(*shape) / 6 + np.eye(rows, columns) * np.arange(2, 2 + columns) * 1.5)


def adjoint(x: Tensor) -> Tensor:
    return ops.conj(ops.swap_last(x))


def chained(*factors: Tensor) -> Tensor:
    return functools.reduce(ops.matmul, factors)


def total(terms: Iterable[Tensor]) -> Tensor:
    return functools.reduce(ops.add, terms)


def or_zeros(grad: Tensor | None, result: Tensor) -> Tensor:
    return ops.zeros_like(result) if grad is None else grad


def as_row(values: Tensor) -> Tensor:
    *batch, count = values.spec.shape
    return ops.reshape(values, (*batch, 1, count))


def as_column(values: Tensor) -> Tensor:
    return ops.reshape(values, (*values.spec.shape, 1))


def per_matrix(values: Tensor) -> Tensor:
    """One value for each matrix, shaped to broadcast against the stack."""
    return ops.reshape(values, (*values.spec.shape, 1, 1))


def rows_of(x: Tensor, start: Dim, count: Dim) -> Tensor:
    return ops.narrow(x, x.spec.rank - 2, start, count)


def columns_of(x: Tensor, start: Dim, count: Dim) -> Tensor:
    return ops.narrow(x, x.spec.rank - 1, start, count)


def _offsets(rows: Dim, columns: Dim, device: str) -> Tensor:
    """How far each place of a matrix lies above the diagonal."""
    return ops.numbering((columns,), device) - ops.numbering((rows, 1), device)


def identity(rows: Dim, columns: Dim, like: Tensor) -> Tensor:
    return ops.cast(ops.equal(_offsets(rows, columns, like.spec.device), 0), like.spec.dtype)


def triangle(x: Tensor, upper: bool, strict: bool = False) -> Tensor:
    """`x` with zeros outside one triangle, which if `strict` lacks the diagonal."""
    offsets = _offsets(x.spec.shape[-2], x.spec.shape[-1], x.spec.device)
    return ops.where(offsets >= int(strict) if upper else offsets <= -int(strict), x, 0)


def diagonal_of(x: Tensor) -> Tensor:
    return ops.diagonal(x, 0, x.spec.rank - 2, x.spec.rank - 1)


def hermitian_part(x: Tensor) -> Tensor:
    return (x + adjoint(x)) * 0.5


def mirrored(x: Tensor, upper: bool) -> Tensor:
    """The Hermitian matrix that one triangle of `x` stands for."""
    return hermitian_part(triangle(x, upper) + triangle(x, upper, strict=True))


def divided_or_zero(x: Tensor, divisor: Tensor) -> Tensor:
    """For terms that vanish, or are undefined, where two eigenvalues meet."""
    is_zero = ops.equal(divisor, 0)
    return ops.where(is_zero, 0, x) / ops.where(is_zero, 1, divisor)


def without_complement(grad: Tensor, basis: Tensor, count: Dim) -> Tensor:
    """Fold the gradient of a unitary `basis` into that of its first `count` columns.

    The other columns are any that complete them, and move only to stay orthogonal.
    """
    extra = basis.spec.shape[-1] - count
    if extra == 0:
        return grad
    others, for_others = columns_of(basis, count, extra), columns_of(grad, count, extra)
    pull = ops.matmul(others, ops.matmul(adjoint(for_others), columns_of(basis, 0, count)))
    return columns_of(grad, 0, count) - pull


def phase_free(basis: Tensor, count: Dim) -> list[Tensor]:
    """What is unique about a basis: the sizes in `count` columns, and the span of the rest."""
    leading = columns_of(basis, 0, count)
    others = columns_of(basis, count, basis.spec.shape[-1] - count)
    return [leading * ops.conj(leading), ops.matmul(others, adjoint(others))]


def nothing(like: Tensor, dtype: DType) -> Tensor:
    """What Paddle gives in the place of a result that it does not compute."""
    return ops.full((0,), 0, dtype, like.spec.device)
