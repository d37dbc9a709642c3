"""Eigenvalues and eigenvectors. A gradient assumes a loss that ignores each vector's phase."""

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
    as_column,
    as_row,
    by_matrix,
    chained,
    diagonal_of,
    divided_or_zero,
    finite_part,
    hermitian_part,
    or_zeros,
    poisoned,
    require_finite,
    require_square,
    well_conditioned,
)

__all__ = ["eig", "eigh", "eigvals", "eigvalsh"]


def _eigenpairs(x: Array, with_vectors: bool) -> list[Array]:
    from scipy.linalg import eig as of_one

    def routine(matrix: Array) -> tuple[Array | int, ...]:
        found = of_one(matrix, right=with_vectors, check_finite=False)
        return *(found if with_vectors else [found]), 0

    require_finite(x)
    if not x.size:
        return [x.sum(-1), x]
    # Some builds of LAPACK scale a very large or small matrix, and never scale its values back.
    largest = np.maximum(abs(x.real), abs(x.imag)).max((-2, -1))[..., None]
    exponent = np.maximum(np.frexp(largest)[1] - 1, np.finfo(x.dtype).minexp)
    unit = np.ldexp(np.ones_like(largest), exponent)
    values, *vectors = by_matrix(routine, x / unit[..., None])
    return [values * unit, *vectors]


def _in_eigenbasis(for_values: Tensor, mixed: Tensor, values: Tensor) -> Tensor:
    """A gradient in the basis of the vectors, whose own gradient in that basis is `mixed`."""
    gaps = as_row(values) - as_column(values)
    return ops.diag_embed(for_values) + divided_or_zero(mixed, gaps)


class Eigvals(Op):
    """Complex, and in no order. As in Paddle, they have a gradient only beside their vectors."""

    dtypes = LAPACK_DTYPES
    differentiable = 0
    finite_only = True

    def infer(self, x: Spec) -> Spec:
        require_square(x)
        return x.dense(x.shape[:-1], x.dtype.complex)

    def reference(self, x: Array) -> Array:
        return _eigenpairs(x.mT, with_vectors=False)[0]  # the transpose gives Paddle's order

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(well_conditioned(draw, 2, 3, 3))
        yield Sample(np.array([[1.0, -2], [3, 0.5]]))


class Eig(Op):
    """The vectors are columns of length 1."""

    dtypes = LAPACK_DTYPES
    outputs = ("values", "vectors")
    differentiable = 2
    finite_only = True

    def infer(self, x: Spec) -> tuple[Spec, ...]:
        values = Eigvals().infer(x)
        return values, values.dense(x.shape)

    def reference(self, x: Array) -> tuple[Array, ...]:
        return tuple(_eigenpairs(x, with_vectors=True))

    def vjp(
        self, grads: Sequence[Tensor | None], call: Call, values: Tensor, vectors: Tensor
    ) -> Grads:
        transposed = ops.swap_last(vectors)
        mixed = ops.matmul(transposed, or_zeros(grads[1], vectors))
        stretch = diagonal_of(hermitian_part(mixed))  # which normalising a vector takes back
        mixed = mixed - ops.matmul(transposed, ops.conj(vectors) * as_row(stretch))
        inner = _in_eigenbasis(or_zeros(grads[0], values), mixed, values)
        return (chained(ops.inverse(transposed, lenient=True), inner, transposed),)

    def invariants(self, *results: Tensor) -> Sequence[Tensor]:
        values, vectors = results
        return values, vectors * ops.conj(vectors)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield from Eigvals.samples(draw)


class _OfHermitian(Op):
    """Reads one triangle, and gives rising values. The gradient is Hermitian, as in Paddle."""

    upper: bool

    dtypes = LAPACK_DTYPES

    def values_spec(self, x: Spec) -> Spec:
        require_square(x)
        return x.dense(x.shape[:-1], x.dtype.real)

    def readable(self, x: Array) -> tuple[Array, Array]:
        finite, lost = finite_part(x)
        if lost.any():  # but perhaps only in the other triangle
            finite, lost = finite_part(np.triu(x) if self.upper else np.tril(x))
        return finite, lost

    def admissible(self, *operands: Tensor) -> Sequence[Tensor]:
        return [hermitian_part(*operands)]

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(well_conditioned(draw, 2, 3, 3), upper=False)
        yield Sample(well_conditioned(draw, 4, 4), upper=True)


class Eigvalsh(_OfHermitian):
    def infer(self, x: Spec) -> Spec:
        return self.values_spec(x)

    def reference(self, x: Array) -> Array:
        finite, lost = self.readable(x)
        return poisoned(np.linalg.eigvalsh(finite, "U" if self.upper else "L"), lost)

    def vjp(self, grad: Tensor, call: Call, x: Tensor) -> Grads:
        _, vectors = eigh(x, self.upper)
        return (ops.matmul(ops.conj(vectors) * as_row(grad), vectors, False, True),)


class Eigh(_OfHermitian):
    outputs = ("values", "vectors")
    differentiable = 2

    def infer(self, x: Spec) -> tuple[Spec, ...]:
        return self.values_spec(x), x.dense()

    def reference(self, x: Array) -> tuple[Array, ...]:
        from scipy.linalg import get_lapack_funcs

        if not x.size:
            return tuple(np.linalg.eigh(x))
        finite, lost = self.readable(x)
        routine = get_lapack_funcs("heevd" if x.dtype.kind == "c" else "syevd", (x,))
        results = by_matrix(partial(routine, lower=not self.upper), finite)
        return tuple(poisoned(each, lost) for each in results)

    def vjp(
        self, grads: Sequence[Tensor | None], call: Call, values: Tensor, vectors: Tensor
    ) -> Grads:
        mixed = ops.matmul(vectors, or_zeros(grads[1], vectors), True)
        inner = hermitian_part(_in_eigenbasis(or_zeros(grads[0], values), mixed, values))
        return (chained(ops.conj(vectors), inner, ops.swap_last(vectors)),)

    invariants = Eig.invariants


def eigvals(x: Tensor) -> Tensor:
    return mode()[Eigvals, x.spec](x)


def eig(x: Tensor) -> tuple[Tensor, ...]:
    return tuple(run(Eig(), x))


def eigvalsh(x: Tensor, upper: bool) -> Tensor:
    return mode()[Eigvalsh, x.spec, upper](x)


def eigh(x: Tensor, upper: bool) -> tuple[Tensor, ...]:
    return tuple(run(Eigh(upper), x))
