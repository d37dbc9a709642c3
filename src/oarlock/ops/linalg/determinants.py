"""Determinants."""

from collections.abc import Iterator, Sequence

import numpy as np

from oarlock import ops
from oarlock.core.mode import mode, run
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.linalg.matrices import (
    LAPACK_DTYPES,
    chained,
    finite_part,
    holds_nan,
    or_zeros,
    per_matrix,
    poisoned,
    require_square,
    well_conditioned,
    with_identities,
)
from oarlock.ops.reductions import precise

__all__ = ["det", "slogdet"]


class _OfSquares(Op):
    dtypes = LAPACK_DTYPES

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(well_conditioned(draw, 2, 3, 3) * np.array([1, -1, 1]))


class Det(_OfSquares):
    def infer(self, x: Spec) -> Spec:
        require_square(x)
        return x.dense(x.shape[:-2])

    def reference(self, x: Array) -> Array:
        return poisoned(np.linalg.det(x), holds_nan(x))

    def vjp(self, grad: Tensor, call: Call, x: Tensor) -> Grads:
        return (per_matrix(grad) * mode()[Cofactors, x.spec](x),)


class Cofactors(_OfSquares):
    """The derivative of the determinant, which unlike the inverse exists for every matrix."""

    def infer(self, x: Spec) -> Spec:
        require_square(x)
        return x.dense()

    def reference(self, x: Array) -> Array:
        x, lost = finite_part(precise(x))
        determinant = np.asarray(np.linalg.det(x))
        singular = determinant == 0
        result = np.linalg.inv(with_identities(x, singular)).mT * determinant[..., None, None]
        if singular.any():
            u, s, vh = np.linalg.svd(x[singular])
            others = np.where(np.eye(s.shape[-1], dtype=bool), 1, s[:, None]).prod(-1)
            result[singular] = np.linalg.det(u @ vh)[:, None, None] * np.conj(
                u * others[:, None] @ vh
            )
        return poisoned(result, lost)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, out: Tensor) -> Grads:
        inverse, rank = ops.swap_last(ops.inverse(x, lenient=True)), x.spec.rank
        trace = ops.reduce_sum(grad * inverse, (rank - 2, rank - 1), True)
        return (trace * out - chained(inverse, ops.swap_last(grad), out),)


class Slogdet(_OfSquares):
    """The logarithm of the determinant's size, and its sign or complex phase."""

    outputs = ("logarithm", "sign")
    differentiable = 2

    def infer(self, x: Spec) -> tuple[Spec, ...]:
        sign = Det().infer(x)
        return sign.dense(dtype=x.dtype.real), sign

    def reference(self, x: Array) -> tuple[Array, ...]:
        sign, logarithm = np.linalg.slogdet(x)
        lost = holds_nan(x)
        return poisoned(logarithm, lost), poisoned(sign, lost)

    def vjp(
        self, grads: Sequence[Tensor | None], call: Call, x: Tensor, logarithm: Tensor, sign: Tensor
    ) -> Grads:
        weight = ops.cast(or_zeros(grads[0], logarithm), x.spec.dtype)
        if grads[1] is not None and x.spec.dtype.is_complex:
            turn = grads[1] * sign  # the phase follows the imaginary part of log(det)
            weight = weight + (turn - ops.conj(turn)) * 0.5
        return (per_matrix(weight) * ops.swap_last(ops.inverse(x, lenient=True)),)


def det(x: Tensor) -> Tensor:
    return mode()[Det, x.spec](x)


def slogdet(x: Tensor) -> tuple[Tensor, Tensor]:
    logarithm, sign = run(Slogdet(), x)
    return sign, logarithm
