"""The make-up of floating-point numbers: their classes, signs, exponents and neighbours."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import ALL, FLOATS, REALS, DType, bool_, convert, float32
from oarlock.core.op import Call, Grads
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Expr
from oarlock.ops.pointwise import Binary, Pointwise, binary_entry, unary_entry

__all__ = [
    "binary_exponent", "copysign", "isfinite", "isinf", "isnan", "isreal", "narrowed", "nextafter",
    "signbit", "widened",
]  # fmt: skip


class _Test(Pointwise):
    dtypes = ALL
    floats_only = True

    def result_dtype(self, common: DType) -> DType:
        return bool_

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37))


class IsNan(_Test):
    reference = staticmethod(np.isnan)

    def formula(self, x: Expr) -> Expr:
        return x.is_nan()


class IsInf(_Test):
    reference = staticmethod(np.isinf)

    def formula(self, x: Expr) -> Expr:
        return abs(x).equals(math.inf)


class IsFinite(_Test):
    reference = staticmethod(np.isfinite)

    def formula(self, x: Expr) -> Expr:
        return abs(x) < math.inf


class IsReal(_Test):
    reference = staticmethod(np.isreal)

    def formula(self, x: Expr) -> Expr:
        return loops.constant(True, bool_)


class Signbit(_Test):
    dtypes = REALS
    reference = staticmethod(np.signbit)

    def formula(self, x: Expr) -> Expr:
        return loops.call("copysign", x.like(1), x) < 0


class Copysign(Binary):
    """The magnitude of `x` with the sign of `y`."""

    dtypes = REALS

    def reference(self, x: Array, y: Array) -> Array:
        if x.dtype.kind == "f":
            return np.copysign(x, y)
        return np.where((x < 0) == (y < 0), x, -x) if x.dtype.kind == "i" else x

    def formula(self, x: Expr, y: Expr) -> Expr:
        if x.dtype.is_float:
            return loops.call("copysign", x, y)
        return loops.where((x < 0) ^ (y < 0), 0 - x, x)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, out: Tensor) -> Grads:
        for_x = grad * ops.sign(x) * ops.sign(out) if call.needs[0] else None
        return for_x, ops.zeros_like(grad) if call.needs[1] else None


class BinaryExponent(Pointwise):
    """The power of 2 that divides `x` into a magnitude in [0.5, 1), or else 0."""

    dtypes = FLOATS
    floats_only = True
    differentiable = 0

    def reference(self, x: Array) -> Array:
        return np.asarray(np.frexp(x)[1])

    def formula(self, x: Expr) -> None:
        return None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37))


class Nextafter(Binary):
    dtypes = FLOATS
    floats_only = True
    differentiable = 0
    reference = staticmethod(np.nextafter)

    def evaluate(self, specs: Sequence[Spec], arrays: Sequence[Array]) -> Any:
        """A step is one of the result's own dtype, so narrow floats are not widened."""
        x, y = (convert(array, self.common_dtype(specs)) for array in arrays)
        return np.nextafter(x, y)

    def formula(self, x: Expr, y: Expr) -> None:
        return None


binary_exponent = unary_entry(BinaryExponent)
copysign = binary_entry(Copysign)
isfinite = unary_entry(IsFinite)
isinf = unary_entry(IsInf)
isnan = unary_entry(IsNan)
isreal = unary_entry(IsReal)
nextafter = binary_entry(Nextafter)
signbit = unary_entry(Signbit)


def widened(x: Tensor) -> Tensor:
    """`x` in the dtype that a composed function of floats works in: at least float32."""
    return ops.cast(x, x.spec.dtype.widened if x.spec.dtype.is_inexact else float32)


def narrowed(result: Tensor, x: Tensor) -> Tensor:
    """What was computed from `widened(x)`, back in the dtype of `x` if that is a narrow float."""
    dtype = x.spec.dtype
    return ops.cast(result, dtype) if result.spec.dtype is dtype.widened else result
