"""Views between complex numbers and pairs of floats."""

from collections.abc import Iterator

import numpy as np

from oarlock import ops
from oarlock.core.dim import may_equal
from oarlock.core.dtype import COMPLEXES, complex64, complex128, float32, float64
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, View
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.rules import broadcast_shapes

__all__ = ["as_complex", "as_real", "imag", "make_complex", "real"]


class AsReal(View):
    """The real and the imaginary part, along a new last axis."""

    dtypes = COMPLEXES

    def infer(self, x: Spec) -> Spec:
        strides = *[2 * stride for stride in x.strides], 1
        return Spec((*x.shape, 2), x.dtype.real, x.device, strides)

    def reference(self, x: Array) -> Array:
        return x[..., None].view(x.real.dtype)

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (ops.conj(as_complex(grad)),)

    def put(self, x: Tensor, value: Tensor) -> Tensor:
        return as_complex(value)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 4))


class AsComplex(View):
    dtypes = (float32, float64)

    def can_view(self, x: Spec) -> bool:
        return x.strides[-1:] == (1,) and all(step == step // 2 * 2 for step in x.strides[:-1])

    def infer(self, x: Spec) -> Spec:
        if x.rank == 0 or not may_equal(x.shape[-1], 2):
            raise ValueError(blame(f"the last axis of `x` must have size 2, but got {x}"))
        dtype = complex64 if x.dtype is float32 else complex128
        return Spec(x.shape[:-1], dtype, x.device, tuple([step // 2 for step in x.strides[:-1]]))

    def reference(self, x: Array) -> Array:
        return x.view(np.result_type(x.dtype, np.complex64))[..., 0]

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (as_real(ops.conj(grad)),)

    def put(self, x: Tensor, value: Tensor) -> Tensor:
        return as_real(value)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 4, 2))


def as_real(x: Tensor) -> Tensor:
    return mode()[AsReal, x.spec](x)


def as_complex(x: Tensor) -> Tensor:
    """A view where the strides allow one, and otherwise a copy."""
    return ops.viewed(AsComplex(), x)


def _part(x: Tensor, position: int) -> Tensor:
    return ops.select(as_real(x), (None,) * x.spec.rank + (position,))


def real(x: Tensor) -> Tensor:
    return _part(x, 0) if x.spec.dtype.is_complex else x


def imag(x: Tensor) -> Tensor:
    return _part(x, 1) if x.spec.dtype.is_complex else ops.zeros_like(x)


def make_complex(real_part: Tensor, imaginary_part: Tensor) -> Tensor:
    shape = broadcast_shapes(real_part.spec.shape, imaginary_part.spec.shape)
    parts = [
        ops.reshape(ops.broadcast_to(ops.cast(part, part.spec.dtype.widened), shape), (*shape, 1))
        for part in (real_part, imaginary_part)
    ]
    return as_complex(ops.concat(parts, len(shape)))
