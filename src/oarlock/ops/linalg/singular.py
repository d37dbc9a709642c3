"""Singular values and vectors. A gradient assumes a loss that ignores each pair's phase."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from oarlock import ops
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
    by_matrix,
    columns_of,
    diagonal_of,
    diagonal_shape,
    divided_or_zero,
    finite_part,
    phase_free,
    poisoned,
    total,
    well_conditioned,
    without_complement,
)

__all__ = ["singular_values", "svd"]


class SingularValues(Op):
    """In falling order."""

    dtypes = LAPACK_DTYPES

    def infer(self, x: Spec) -> Spec:
        return x.dense(diagonal_shape(x), x.dtype.real)

    def reference(self, x: Array) -> Array:
        finite, lost = finite_part(x)
        return poisoned(np.linalg.svdvals(finite), lost)

    def vjp(self, grad: Tensor, call: Call, x: Tensor) -> Grads:
        u, _, vh = svd(x)
        return (ops.conj(ops.matmul(u * as_row(grad), vh)),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(well_conditioned(draw, 2, 4, 3))


class Svd(Op):
    """x = u @ diag(s) @ vh."""

    full: bool
    """Whether `u` and `vh` are completed to squares."""

    dtypes = LAPACK_DTYPES
    outputs = ("u", "s", "vh")
    differentiable = 3

    def infer(self, x: Spec) -> tuple[Spec, ...]:
        values = SingularValues().infer(x)
        *batch, rows, columns = x.shape
        left, right = (rows, columns) if self.full else values.shape[-1:] * 2
        return x.dense((*batch, rows, left)), values, x.dense((*batch, right, columns))

    def reference(self, x: Array) -> tuple[Array, ...]:
        from scipy.linalg import get_lapack_funcs

        if not x.size:
            return tuple(np.linalg.svd(x, self.full))
        finite, lost = finite_part(x)
        gesdd, workspace = get_lapack_funcs(("gesdd", "gesdd_lwork"), (x,))
        size, _ = workspace(*x.shape[-2:], full_matrices=self.full)
        # The size comes back as a float, perhaps rounded down.
        routine = partial(gesdd, full_matrices=self.full, lwork=int(size.real * 1.001) + 1)
        return tuple(poisoned(each, lost) for each in by_matrix(routine, finite))

    def vjp(
        self, grads: Sequence[Tensor | None], call: Call, u: Tensor, s: Tensor, vh: Tensor
    ) -> Grads:
        for_u, for_s, for_vh = grads
        u, v = ops.conj(u), ops.swap_last(vh)
        left, right = (columns_of(each, 0, s.spec.shape[-1]) for each in (u, v))
        parts = []
        if for_s is not None:
            parts.append(ops.matmul(left * as_row(for_s), adjoint(right)))
        if for_u is not None:
            parts.append(ops.matmul(_through_vectors(for_u, u, s), adjoint(right)))
        if for_vh is not None:
            parts.append(ops.matmul(left, adjoint(_through_vectors(adjoint(for_vh), v, s))))
        return (total(parts),)

    def invariants(self, *results: Tensor) -> Sequence[Tensor]:
        u, s, vh = results
        count, v = s.spec.shape[-1], adjoint(vh)
        rotation = ops.matmul(columns_of(u, 0, count), adjoint(columns_of(v, 0, count)))
        return [s, rotation, *phase_free(u, count), *phase_free(v, count)]

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(well_conditioned(draw, 2, 4, 3), full=False)
        yield Sample(well_conditioned(draw, 3, 5), full=True)


def _through_vectors(grad: Tensor, basis: Tensor, s: Tensor) -> Tensor:
    """What the gradient of one side's singular vectors gives x, less the other side's factor."""
    count, row, column = s.spec.shape[-1], as_row(s), as_column(s)
    grad, u = without_complement(grad, basis, count), columns_of(basis, 0, count)
    mixed = ops.matmul(adjoint(u), grad)
    skew = mixed - adjoint(mixed)
    # Two divisions, since the difference of the squares would cancel or overflow.
    turn = divided_or_zero(skew, row - column) * divided_or_zero(row, row + column)
    if u.spec.dtype.is_complex:  # a change of phase, which the two sides share equally
        turn = turn + ops.diag_embed(divided_or_zero(diagonal_of(skew), s * 4))
    inside = ops.matmul(u, turn)
    if u.spec.shape[-2] == count:
        return inside
    return inside + divided_or_zero(grad - ops.matmul(u, mixed), row)


def singular_values(x: Tensor) -> Tensor:
    return mode()[SingularValues, x.spec](x)


def svd(x: Tensor, full: bool = False) -> tuple[Tensor, ...]:
    return tuple(run(Svd(full), x))
