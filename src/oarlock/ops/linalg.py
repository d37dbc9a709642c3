"""Matrix decompositions: host ops on NumPy's LAPACK."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dim import may_equal, minimum
from oarlock.core.dtype import INEXACT
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.reductions import precise
from oarlock.ops.rules import require_rank

__all__ = ["inverse", "singular_values", "svd"]


def _finite_part(x: Array) -> tuple[Array, Array]:
    """`x` without the matrices that would stop LAPACK, and NaN to add for each of those."""
    finite = np.isfinite(x).all((-2, -1), keepdims=True)
    return np.where(finite, precise(x), 0), np.where(finite, 0, np.nan)


class Inverse(Op):
    dtypes = INEXACT

    def infer(self, x: Spec) -> Spec:
        require_rank(x, 2, "x")
        if not may_equal(*x.shape[-2:]):
            raise ValueError(blame(f"`x` must hold square matrices, but got {list(x.shape)}"))
        return x.dense()

    def reference(self, x: Array) -> Array:
        try:
            return np.linalg.inv(x)
        except np.linalg.LinAlgError:
            raise ValueError(blame("`x` must be invertible, but got a singular matrix")) from None

    def vjp(self, grad: Tensor, call: Call, out: Tensor) -> Grads:
        return (-ops.matmul(ops.matmul(out, grad, True), out, False, True),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 3, 3) / 3 + 4 * np.eye(3))


class SingularValues(Op):
    """In falling order."""

    dtypes = INEXACT

    def infer(self, x: Spec) -> Spec:
        require_rank(x, 2, "x")
        return x.dense((*x.shape[:-2], minimum(*x.shape[-2:])), x.dtype.real)

    def reference(self, x: Array) -> Array:
        finite, poison = _finite_part(x)
        return np.asarray(np.linalg.svd(finite, compute_uv=False) + poison[..., 0])

    def vjp(self, grad: Tensor, call: Call, x: Tensor) -> Grads:
        u, _, vh = svd(x)
        return (ops.conj(ops.matmul(u * _as_row(grad), vh)),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 4, 3))
        yield Sample(draw(2, 5))


class Svd(Op):
    """The reduced decomposition x = u @ diag(s) @ vh."""

    dtypes = INEXACT
    outputs = ("u", "s", "vh")
    differentiable = 3

    def infer(self, x: Spec) -> tuple[Spec, ...]:
        values = SingularValues().infer(x)
        *batch, count = values.shape
        return x.dense((*batch, x.shape[-2], count)), values, x.dense((*batch, count, x.shape[-1]))

    def reference(self, x: Array) -> tuple[Array, ...]:
        finite, poison = _finite_part(x)
        u, s, vh = np.linalg.svd(finite, full_matrices=False)
        return u + poison, s + poison[..., 0], vh + poison

    def vjp(
        self, grads: Sequence[Tensor | None], call: Call, u: Tensor, s: Tensor, vh: Tensor
    ) -> Grads:
        for_u, for_s, for_vh = grads
        if u.spec.dtype.is_complex and (for_u is not None or for_vh is not None):
            raise NotImplementedError(blame("complex singular vectors have no gradient yet"))
        parts = []
        if for_s is not None:
            parts.append(ops.conj(ops.matmul(u * _as_row(for_s), vh)))
        if for_u is not None:
            parts.append(ops.matmul(_through_vectors(for_u, u, s), vh))
        if for_vh is not None:
            through_v = _through_vectors(ops.swap_last(for_vh), ops.swap_last(vh), s)
            parts.append(ops.matmul(u, through_v, False, True))
        return (sum(parts[1:], parts[0]),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield from SingularValues.samples(draw)


def _as_row(values: Tensor) -> Tensor:
    *batch, count = values.spec.shape
    return ops.reshape(values, (*batch, 1, count))


def _through_vectors(grad: Tensor, u: Tensor, s: Tensor) -> Tensor:
    """What the gradient of one side's singular vectors gives x, less the other side's factor."""
    row = _as_row(s)
    gaps = ops.square(row) - ops.square(ops.swap_last(row))
    mixed = ops.matmul(u, grad, True)
    rotation = (mixed - ops.swap_last(mixed)) / ops.where(ops.equal(gaps, 0), 1, gaps)
    inside = ops.matmul(u, rotation * row)
    if u.spec.shape[-2] == u.spec.shape[-1]:
        return inside
    return inside + (grad - ops.matmul(u, mixed)) / row


def inverse(x: Tensor) -> Tensor:
    return mode()[Inverse, x.spec](x)


def singular_values(x: Tensor) -> Tensor:
    return mode()[SingularValues, x.spec](x)


def svd(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    plan: Any = mode()[Svd, x.spec]
    u, s, vh = plan(x)
    return u, s, vh
