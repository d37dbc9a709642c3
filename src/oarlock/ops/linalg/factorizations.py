"""Triangular factorizations: Cholesky, LU and QR."""

from collections.abc import Iterator, Sequence

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim, known_less
from oarlock.core.dtype import int32, int64
from oarlock.core.errors import blame
from oarlock.core.mode import mode, run
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.linalg.matrices import (
    LAPACK_DTYPES,
    adjoint,
    as_column,
    chained,
    columns_of,
    diagonal_shape,
    finite_part,
    hermitian_part,
    mirrored,
    or_zeros,
    phase_free,
    poisoned,
    require_square,
    rows_of,
    triangle,
    well_conditioned,
    without_complement,
)
from oarlock.ops.rules import broadcast_shapes, require_rank

__all__ = ["cholesky", "lu", "qr", "swap_rows"]


def _over_adjoint(x: Tensor, upper: Tensor) -> Tensor:
    """`x` times the inverse adjoint of an upper triangle."""
    return adjoint(ops.triangular_solve(upper, adjoint(x), upper=True))


class Cholesky(Op):
    """Reads one triangle of a Hermitian matrix. The gradient is Hermitian too, as in Paddle."""

    upper: bool

    dtypes = LAPACK_DTYPES

    def infer(self, x: Spec) -> Spec:
        require_square(x)
        return x.dense()

    def reference(self, x: Array) -> Array:
        kept = np.triu if self.upper else np.tril
        finite, lost = finite_part(kept(x))
        try:
            factor = np.linalg.cholesky(finite, upper=self.upper)
        except np.linalg.LinAlgError:
            raise ValueError(blame("`x` must hold positive-definite matrices")) from None
        return kept(poisoned(factor, lost)) if lost.any() else factor

    def vjp(self, grad: Tensor, call: Call, out: Tensor) -> Grads:
        upper, grad = (ops.conj(out), grad) if self.upper else (ops.swap_last(out), adjoint(grad))
        middle = mirrored(ops.matmul(grad, adjoint(upper)), upper=True) * 0.5
        return (_over_adjoint(ops.triangular_solve(upper, middle, upper=True), upper),)

    def admissible(self, *operands: Tensor) -> Sequence[Tensor]:
        return [hermitian_part(*operands)]

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(well_conditioned(draw, 2, 3, 3), upper=False)
        yield Sample(well_conditioned(draw, 4, 4), upper=True)


class Lu(Op):
    """Both factors in one matrix, the row swaps, and the first zero pivot: all as in LAPACK."""

    pivot: bool

    dtypes = LAPACK_DTYPES
    outputs = ("out", "pivots", "info")

    def infer(self, x: Spec) -> tuple[Spec, ...]:
        return x.dense(), x.dense(diagonal_shape(x), int32), x.dense(x.shape[:-2], int32)

    def reference(self, x: Array) -> tuple[Array, ...]:
        from scipy.linalg import get_lapack_funcs

        batch, count = x.shape[:-2], min(x.shape[-2:])
        factors, pivots = np.array(x), np.tile(np.arange(count), (*batch, 1))
        if self.pivot and count:
            getrf = get_lapack_funcs("getrf", (x,))
            for at in np.ndindex(batch):
                factors[at], pivots[at], _ = getrf(x[at])
        else:
            for step in range(count):
                multiples = factors[..., step + 1 :, step, None]
                multiples /= factors[..., step, step, None, None]
                factors[..., step + 1 :, step + 1 :] -= (
                    multiples * factors[..., step, None, step + 1 :]
                )
        leading = np.cumprod(np.diagonal(factors, 0, -2, -1) != 0, -1).sum(-1)
        return factors, pivots + 1, np.where(leading < count, leading + 1, 0)

    def vjp(self, grad: Tensor, call: Call, out: Tensor, pivots: Tensor) -> Grads:
        (rows, columns), count = out.spec.shape[-2:], pivots.spec.shape[-1]

        def blocks(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            """The leading square, and what lies right of and below it; one of those is empty."""
            top, below = rows_of(x, 0, count), rows_of(x, count, rows - count)
            right = columns_of(top, count, columns - count)
            return columns_of(top, 0, count), right, columns_of(below, 0, count)

        (square, right, below), (for_square, for_right, for_below) = map(
            blocks, (ops.conj(out), grad)
        )
        for_lower = for_square + ops.matmul(adjoint(triangle(square, False, True)), for_square)
        for_lower = for_lower - ops.matmul(for_right, adjoint(right))
        if rows == count:  # nothing is divided by the last pivot, so it may be 0
            upper = triangle(for_square, True)
            inner = for_lower - ops.matmul(upper, adjoint(triangle(square, True)))
            serial = ops.numbering((count, count), square.spec.device)
            is_last = ops.equal(serial + 1, ops.size_of(count * count))
            top = upper + _over_adjoint(triangle(inner, False, True), ops.where(is_last, 1, square))
        else:
            for_upper = ops.matmul(for_square, adjoint(triangle(square, True)))
            for_upper = for_upper - ops.matmul(adjoint(below), for_below)
            inner = triangle(for_lower, False, True) + triangle(for_upper, True)
            top = _over_adjoint(inner, square)

        last = out.spec.rank - 1
        top = ops.concat([top, for_right], last)
        result = ops.triangular_solve(adjoint(square), top, upper=True, unit=True)
        if rows != count:
            bottom = _over_adjoint(for_below, square)
            result = ops.concat([result, bottom], last - 1)
        return (swap_rows(result, pivots, undo=True),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(np.roll(well_conditioned(draw, 2, 4, 3), 1, -2), pivot=True)
        yield Sample(well_conditioned(draw, 3, 5), pivot=False)


class RowOrder(Op):
    """Which of `rows` rows ends in each place, once LAPACK's swaps are made or undone."""

    rows: Dim
    undo: bool

    dtypes = (int32, int64)

    def infer(self, pivots: Spec) -> Spec:
        require_rank(pivots, 1, "pivots")
        if known_less(self.rows, pivots.shape[-1]):
            got = pivots.shape[-1]
            raise ValueError(blame(f"there must be at most {self.rows} pivots, but got {got}"))
        return pivots.dense((*pivots.shape[:-1], self.rows), int64)

    def reference(self, pivots: Array) -> Array:
        *batch, count = pivots.shape
        wrong = pivots[(pivots < 1) | (pivots > self.rows)]
        if wrong.size:
            raise ValueError(blame(f"a pivot must lie in [1, {self.rows}], but got {wrong[0]}"))
        order = np.tile(np.arange(self.rows), (*batch, 1))  # type: ignore[arg-type]
        each = np.indices(batch, sparse=True)
        for step in reversed(range(count)) if self.undo else range(count):
            other = *each, pivots[..., step] - 1
            order[..., step], order[other] = order[other], order[..., step].copy()
        return np.asarray(order)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw.positive(2, 3), rows=4, undo=True)


class Qr(Op):
    complete: bool
    """Whether `q` is square, even for a tall matrix."""

    dtypes = LAPACK_DTYPES
    outputs = ("q", "r")
    differentiable = 2

    def infer(self, x: Spec) -> tuple[Spec, ...]:
        *batch, count = diagonal_shape(x)
        rows, columns = x.shape[-2:]
        inner = rows if self.complete else count
        return x.dense((*batch, rows, inner)), x.dense((*batch, inner, columns))

    def reference(self, x: Array) -> tuple[Array, ...]:
        return tuple(np.linalg.qr(x, "complete" if self.complete else "reduced"))

    def vjp(self, grads: Sequence[Tensor | None], call: Call, q: Tensor, r: Tensor) -> Grads:
        count, columns = diagonal_shape(call.specs[0])[-1], r.spec.shape[-1]
        q, r = ops.conj(q), ops.conj(r)
        for_q = without_complement(or_zeros(grads[0], q), q, count)
        for_r = rows_of(or_zeros(grads[1], r), 0, count)
        q, r = columns_of(q, 0, count), rows_of(r, 0, count)

        # The columns that a wide matrix has beyond a square are only rotated by `q`.
        square, rest = columns_of(r, 0, count), columns_of(r, count, columns - count)
        for_rest = columns_of(for_r, count, columns - count)
        if columns != count:
            for_q = for_q + chained(q, rest, adjoint(for_rest))
        for_triangle, along_q = columns_of(for_r, 0, count), ops.matmul(adjoint(q), for_q)
        mixed = ops.matmul(for_triangle, adjoint(square)) - along_q
        # Exact zeros above the diagonal, so that a last pivot near 0 magnifies no rounding error.
        turning = ops.matmul(q, mirrored(mixed, upper=True) - mixed)
        if q.spec.shape[-2] != count:
            turning = turning + (for_q - ops.matmul(q, along_q))
        for_square = ops.matmul(q, for_triangle) + _over_adjoint(turning, square)
        return (ops.concat([for_square, ops.matmul(q, for_rest)], r.spec.rank - 1),)

    def invariants(self, *results: Tensor) -> Sequence[Tensor]:
        q, r = results
        count = diagonal_shape(r.spec)[-1]
        return [r, columns_of(q, 0, count), *phase_free(q, count)]

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(well_conditioned(draw, 2, 5, 3), complete=True)
        yield Sample(well_conditioned(draw, 3, 4), complete=False)


def cholesky(x: Tensor, upper: bool) -> Tensor:
    return mode()[Cholesky, x.spec, upper](x)


def lu(x: Tensor, pivot: bool) -> tuple[Tensor, ...]:
    return tuple(run(Lu(pivot), x))


def qr(x: Tensor, complete: bool = False) -> tuple[Tensor, ...]:
    return tuple(run(Qr(complete), x))


def swap_rows(x: Tensor, pivots: Tensor, undo: bool = False) -> Tensor:
    """Make the row swaps of an LU factorization, over leading axes that broadcast."""
    order = as_column(mode()[RowOrder, pivots.spec, x.spec.shape[-2], undo](pivots))
    shape = broadcast_shapes(x.spec.shape, order.spec.shape)
    x, order = ops.broadcast_to(x, shape), ops.broadcast_to(order, shape)
    return ops.take_along(x, order, len(shape) - 2)
