"""Inverses and square linear systems."""

from collections.abc import Iterator

import numpy as np

from oarlock import ops
from oarlock.core.dim import may_equal
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.linalg.matrices import (
    LAPACK_DTYPES,
    poisoned,
    require_square,
    triangle,
    well_conditioned,
    with_identities,
)
from oarlock.ops.rules import broadcast_shapes, require_dtype, require_rank

__all__ = ["inverse", "solve", "triangular_solve"]


def _not_invertible() -> ValueError:
    return ValueError(blame("`x` must be invertible, but got a singular matrix"))


class Inverse(Op):
    lenient: bool
    """Whether a singular matrix gives NaN rather than an error."""

    dtypes = LAPACK_DTYPES

    def infer(self, x: Spec) -> Spec:
        require_square(x)
        return x.dense()

    def reference(self, x: Array) -> Array:
        try:
            return np.linalg.inv(x)
        except np.linalg.LinAlgError:
            if not self.lenient:
                raise _not_invertible() from None
        singular = ~np.isfinite(np.linalg.slogdet(x).logabsdet)
        return poisoned(np.linalg.inv(with_identities(x, singular)), singular)

    def vjp(self, grad: Tensor, call: Call, out: Tensor) -> Grads:
        return (-ops.matmul(ops.matmul(out, grad, True), out, False, True),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(well_conditioned(draw, 2, 3, 3), lenient=True)


class _System(Op):
    """Finds `out` with `x @ out == y`, over leading axes that broadcast."""

    dtypes = LAPACK_DTYPES

    def infer(self, x: Spec, y: Spec) -> Spec:
        require_square(x)
        require_rank(y, 2, "y")
        require_dtype(y, x.dtype, "y")
        if not may_equal(x.shape[-1], y.shape[-2]):
            wanted = f"have {x.shape[-1]} rows, like the matrix"
            raise ValueError(blame(f"the right-hand side must {wanted}, but got {y.shape[-2]}"))
        return x.dense((*broadcast_shapes(x.shape[:-2], y.shape[:-2]), *y.shape[-2:]))


class Solve(_System):
    def reference(self, x: Array, y: Array) -> Array:
        try:
            return np.linalg.solve(x, y)
        except np.linalg.LinAlgError:
            raise _not_invertible() from None

    def vjp(self, grad: Tensor, call: Call, x: Tensor, out: Tensor) -> Grads:
        for_y = solve(ops.swap_last(x), grad)
        return -ops.matmul(for_y, out, False, True) if call.needs[0] else None, for_y

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(well_conditioned(draw, 2, 3, 3), draw(4, 1, 3, 5))


class TriangularSolve(_System):
    """Reads one triangle of `x`. A zero on its diagonal gives infinities, not an error."""

    upper: bool
    unit: bool
    """Whether the diagonal counts as ones."""

    def reference(self, x: Array, y: Array) -> Array:
        from scipy.linalg import get_blas_funcs

        batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
        x = np.broadcast_to(x, batch + x.shape[-2:])
        result = np.array(np.broadcast_to(y, batch + y.shape[-2:]), order="C")
        if np.prod(batch) > x.shape[-1] ** 2:
            return self._by_rows(x, result)
        trsm = get_blas_funcs("trsm", (x,))
        for at in np.ndindex(batch):
            # BLAS is column-major, so the transposed system needs no copies.
            transposed = x[at].T, result[at].T
            result[at] = trsm(1, *transposed, side=1, lower=self.upper, diag=self.unit).T
        return result

    def _by_rows(self, x: Array, result: Array) -> Array:
        """Substitute in a whole batch at once, which beats a call for each small matrix."""
        size = x.shape[-1]
        for row in reversed(range(size)) if self.upper else range(size):
            known = slice(row + 1, size) if self.upper else slice(row)
            result[..., row, :] -= np.einsum(
                "...k,...kj->...j", x[..., row, known], result[..., known, :]
            )
            if not self.unit:
                result[..., row, :] /= x[..., row, row, None]
        return result

    def vjp(self, grad: Tensor, call: Call, x: Tensor, out: Tensor) -> Grads:
        for_y = triangular_solve(ops.swap_last(x), grad, not self.upper, self.unit)
        if not call.needs[0]:
            return None, for_y
        return triangle(-ops.matmul(for_y, out, False, True), self.upper, self.unit), for_y

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(well_conditioned(draw, 2, 3, 3), draw(3, 4), upper=True, unit=False)
        yield Sample(well_conditioned(draw, 3, 3), draw(10, 3, 2), upper=False, unit=True)


def inverse(x: Tensor, lenient: bool = False) -> Tensor:
    return mode()[Inverse, x.spec, lenient](x)


def solve(x: Tensor, y: Tensor) -> Tensor:
    return mode()[Solve, x.spec, y.spec](x, y)


def triangular_solve(x: Tensor, y: Tensor, upper: bool, unit: bool = False) -> Tensor:
    return mode()[TriangularSolve, x.spec, y.spec, upper, unit](x, y)
