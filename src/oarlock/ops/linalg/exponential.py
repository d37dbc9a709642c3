"""The matrix exponential."""

from collections.abc import Iterator

import numpy as np

from oarlock import ops
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.linalg.matrices import (
    LAPACK_DTYPES,
    columns_of,
    finite_part,
    poisoned,
    require_square,
    rows_of,
)
from oarlock.ops.reductions import precise

__all__ = ["matrix_exp"]


class MatrixExp(Op):
    dtypes = LAPACK_DTYPES

    def infer(self, x: Spec) -> Spec:
        require_square(x)
        return x.dense()

    def reference(self, x: Array) -> Array:
        from scipy.linalg import expm

        finite, lost = finite_part(precise(x))
        return poisoned(np.asarray(expm(finite)), lost)

    def vjp(self, grad: Tensor, call: Call, x: Tensor) -> Grads:
        # The top right of exp([[a, g], [0, a]]) is the derivative at a in the direction g.
        # It is linear in g, which is scaled so that its size costs no further squarings.
        size, last = x.spec.shape[-1], x.spec.rank - 1
        scale = ops.reduce_sum(ops.absolute(grad), (last - 1, last), True)
        scale, transposed = ops.where(ops.equal(scale, 0), 1, scale), ops.swap_last(x)
        top = ops.concat([transposed, grad / scale], last)
        bottom = ops.concat([ops.zeros_like(x), transposed], last)
        block = matrix_exp(ops.concat([top, bottom], last - 1))
        return (columns_of(rows_of(block, 0, size), size, size) * scale,)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 3, 3) / 2)


def matrix_exp(x: Tensor) -> Tensor:
    return mode()[MatrixExp, x.spec](x)
