"""Ops on matrices whose rank may be deficient, which treat small singular values as zeros."""

from collections.abc import Iterator, Sequence

import numpy as np

from oarlock import ops
from oarlock.core.dtype import int32, int64
from oarlock.core.mode import mode, run
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.linalg.matrices import (
    LAPACK_DTYPES,
    adjoint,
    as_column,
    as_row,
    chained,
    columns_of,
    diagonal_shape,
    divided_or_zero,
    finite_part,
    hermitian_part,
    mirrored,
    poisoned,
    require_finite,
    require_square,
    well_conditioned,
)
from oarlock.ops.reductions import precise
from oarlock.ops.rules import (
    broadcast_shapes,
    require_broadcast_to,
    require_dtype,
    require_rank,
    require_shape,
)

__all__ = ["lstsq", "matrix_rank", "pinv"]

_SHRINKAGE = 2.0**-20


class _BySpectrum(Op):
    hermitian: bool
    """Whether the lower triangle stands for the whole."""

    dtypes = LAPACK_DTYPES

    def require_matrices(self, x: Spec) -> None:
        require_rank(x, 2, "x")
        if self.hermitian:
            require_square(x)

    def read(self, x: Array) -> Array:
        return np.tril(x) if self.hermitian else x


class MatrixRank(_BySpectrum):
    """How many singular values exceed both `atol` and `rtol` times the largest."""

    finite_only = True

    def infer(self, x: Spec, atol: Spec, rtol: Spec) -> Spec:
        self.require_matrices(x)
        return x.dense(broadcast_shapes(x.shape[:-2], atol.shape, rtol.shape), int64)

    def reference(self, x: Array, atol: Array, rtol: Array) -> Array:
        x = self.read(x)
        require_finite(x)
        # The largest singular value of huge elements could overflow.
        is_huge = np.abs(x).max((-2, -1), initial=0) > np.finfo(x.dtype).max * _SHRINKAGE
        factor = np.where(is_huge, _SHRINKAGE, 1).astype(x.real.dtype)
        x = x * factor[..., None, None]
        sizes = np.abs(np.linalg.eigvalsh(x)) if self.hermitian else np.linalg.svdvals(x)
        floor = np.maximum(atol.real * factor, rtol.real * sizes.max(-1, initial=0))
        return np.asarray((sizes > floor[..., None].astype(sizes.dtype)).sum(-1))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(well_conditioned(draw, 2, 4, 3), draw.positive(5, 1), 0.6, hermitian=False)
        yield Sample(well_conditioned(draw, 3, 3), 0.0, 0.6, hermitian=True)


class Pinv(_BySpectrum):
    """Singular values up to `rcond` times the largest are dropped."""

    constants = (1,)

    def infer(self, x: Spec, rcond: Spec) -> Spec:
        self.require_matrices(x)
        require_broadcast_to(rcond, x.shape[:-2], "rcond")
        return x.dense((*x.shape[:-2], x.shape[-1], x.shape[-2]))

    def reference(self, x: Array, rcond: Array) -> Array:
        finite, lost = finite_part(precise(self.read(x)))
        return poisoned(np.linalg.pinv(finite, rcond, self.hermitian), lost)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, rcond: Tensor, out: Tensor) -> Grads:
        # Golub and Pereyra's formula. Unlike singular vectors, it is sound at repeated values.
        x, out = ops.conj(mirrored(x, False) if self.hermitian else x), ops.conj(out)
        back, flipped = adjoint(out), adjoint(grad)
        outside_range = flipped - ops.matmul(x, ops.matmul(out, flipped))
        outside_rows = flipped - chained(flipped, out, x)
        result = (
            chained(outside_range, out, back)
            + chained(back, out, outside_rows)
            - chained(back, grad, back)
        )
        result = result + _through_truncation(result, x, rcond)
        return hermitian_part(result) if self.hermitian else result, None

    def admissible(self, *operands: Tensor) -> Sequence[Tensor]:
        x, rcond = operands
        return hermitian_part(x) if self.hermitian else x, rcond

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(well_conditioned(draw, 2, 4, 3), 0.62, hermitian=False)
        yield Sample(well_conditioned(draw, 3, 3), 1e-15, hermitian=True)


def _through_truncation(grad: Tensor, x: Tensor, rcond: Tensor) -> Tensor:
    """What dropping singular values that are not zero adds to the gradient of what is left."""
    if x.spec.size == 0:
        return grad
    u, s, vh = ops.svd(x)
    is_kept = s > columns_of(s, 0, 1) * (as_column(rcond) if rcond.spec.rank else rcond)
    is_mixed = ops.not_equal(as_row(is_kept), as_column(is_kept))
    larger, smaller = (pick(as_row(s), as_column(s)) for pick in (ops.maximum, ops.minimum))
    ratio = ops.where(is_mixed, divided_or_zero(smaller, larger), 0)
    inner = chained(adjoint(u), grad, adjoint(vh))
    return chained(u, (ratio * inner + adjoint(inner)) * ratio / (1 - ops.square(ratio)), vh)


class Lstsq(Op):
    """The shortest least-squares solution, by a LAPACK `driver`. It has no gradient in Paddle."""

    driver: str

    dtypes = LAPACK_DTYPES
    outputs = ("solution", "rank", "singular_values")
    differentiable = 0

    def infer(self, x: Spec, y: Spec, rcond: Spec) -> tuple[Spec, ...]:
        values = x.dense(diagonal_shape(x), x.dtype.real)
        require_rank(y, 2, "y")
        require_shape(y, (*x.shape[:-1], y.shape[-1]), "y")
        require_dtype(y, x.dtype, "y")
        batch = x.shape[:-2]
        return x.dense((*batch, x.shape[-1], y.shape[-1])), x.dense(batch, int32), values

    def reference(self, x: Array, y: Array, rcond: Array) -> tuple[Array, ...]:
        from scipy.linalg import lstsq

        (x, x_lost), (y, y_lost) = finite_part(x), finite_part(y)
        batch = x.shape[:-2]
        solution = np.zeros((*batch, x.shape[-1], y.shape[-1]), x.dtype)
        rank, values = np.zeros(batch), np.zeros((*batch, min(x.shape[-2:])))
        for at in np.ndindex(batch) if x.size and y.size else ():
            solution[at], _, rank[at], found = lstsq(
                precise(x[at]), precise(y[at]), float(rcond), lapack_driver=self.driver
            )
            values[at] = 0 if found is None else found
        return poisoned(solution, x_lost | y_lost), rank, poisoned(values, x_lost)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 4, 3), draw(2, 4, 5), 1e-6, driver="gelsd")
        yield Sample(draw(3, 4), draw(3, 2), 1e-6, driver="gelsy")


def matrix_rank(x: Tensor, atol: Tensor, rtol: Tensor, hermitian: bool) -> Tensor:
    return mode()[MatrixRank, x.spec, atol.spec, rtol.spec, hermitian](x, atol, rtol)


def pinv(x: Tensor, rcond: Tensor, hermitian: bool) -> Tensor:
    return mode()[Pinv, x.spec, rcond.spec, hermitian](x, rcond)


def lstsq(x: Tensor, y: Tensor, rcond: Tensor, driver: str) -> tuple[Tensor, ...]:
    return tuple(run(Lstsq(driver), x, y, rcond))
