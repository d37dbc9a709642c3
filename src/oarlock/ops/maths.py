"""Exponentials, logarithms, roots, signs and rounding."""

import math
from collections.abc import Iterator

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import COMPLEXES, FLOATS, INTEGERS, NUMBERS, REALS, DType
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads
from oarlock.core.samples import Draw, Sample
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Expr
from oarlock.ops.pointwise import (
    Binary,
    Named,
    Unary,
    UnaryFromResult,
    binary_entry,
    bind_operators,
    unary_entry,
)

__all__ = [
    "absolute", "ceil", "conj", "erf", "exp", "expm1", "floor", "log", "log10", "log1p", "log2",
    "logaddexp", "negative", "reciprocal", "rint", "rsqrt", "sign", "sqrt", "square", "trunc",
]  # fmt: skip


class _OfPositives(Unary):
    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw.positive(3, 37))
        yield Sample(np.exp(draw(20)))


class Exp(UnaryFromResult, Named):
    def gradient(self, grad: Tensor, out: Tensor) -> Tensor:
        return grad * out


class Expm1(Named):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad * exp(x)


class Log(Named, _OfPositives):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad / x


class Log1p(Named, _OfPositives):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad / (1 + x)


class Log2(Named, _OfPositives):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad / (x * math.log(2))


class Log10(Named, _OfPositives):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad / (x * math.log(10))


class Logaddexp(Binary):
    dtypes = FLOATS
    floats_only = True
    reference = staticmethod(np.logaddexp)

    def formula(self, x: Expr, y: Expr) -> Expr:
        gap = loops.where(x.equals(y), 0, abs(x - y))  # equal infinities have no difference
        return x.maximum(y) + loops.call("log1p", loops.call("exp", -gap))

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor) -> Grads:
        lead = ops.where(ops.logical_and(ops.equal(x, y), ops.isinf(x)), 0, x - y)
        for_x = grad * ops.sigmoid(lead) if call.needs[0] else None
        return for_x, grad * ops.sigmoid(-lead) if call.needs[1] else None


class Sqrt(UnaryFromResult, Named, _OfPositives):
    def gradient(self, grad: Tensor, out: Tensor) -> Tensor:
        return 0.5 * grad / out


class Rsqrt(UnaryFromResult, _OfPositives):
    def reference(self, x: Array) -> Array:
        return 1 / np.sqrt(x)

    def formula(self, x: Expr) -> Expr:
        return 1 / loops.call("sqrt", x)

    def gradient(self, grad: Tensor, out: Tensor) -> Tensor:
        return -0.5 * grad * out * square(out)


class Reciprocal(UnaryFromResult, _OfPositives):
    reference = staticmethod(np.reciprocal)

    def formula(self, x: Expr) -> Expr:
        return 1 / x

    def gradient(self, grad: Tensor, out: Tensor) -> Tensor:
        return -grad * square(out)


class Erf(Named):
    dtypes = FLOATS

    def reference(self, x: Array) -> Array:
        return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), x.dtype)

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad * (2 / math.sqrt(math.pi)) * exp(-square(x))


class _KeepsIntegers(Unary):
    dtypes = NUMBERS
    floats_only = False


class Negative(_KeepsIntegers):
    reference = staticmethod(np.negative)

    def formula(self, x: Expr) -> Expr:
        return -x

    def vjp(self, grad: Tensor, call: Call) -> Grads:  # type: ignore[override]
        return (-grad,)


class Square(_KeepsIntegers):
    reference = staticmethod(np.square)

    def formula(self, x: Expr) -> Expr:
        return x * x

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return 2 * grad * x


class Absolute(_KeepsIntegers):
    dtypes = (*REALS, *COMPLEXES)
    reference = staticmethod(np.abs)

    def result_dtype(self, common: DType) -> DType:
        return common.real

    def formula(self, x: Expr) -> Expr:
        return abs(x)

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        if x.spec.dtype.is_complex:
            # Part by part, since a complex quotient overflows for huge and for tiny numbers.
            size = ops.where(ops.equal(x, 0), 1, absolute(x))
            return grad * ops.make_complex(ops.real(x) / size, -ops.imag(x) / size)
        return grad * sign(x)


class Conj(Unary):
    dtypes = COMPLEXES
    floats_only = False
    reference = staticmethod(np.conj)

    def formula(self, x: Expr) -> None:
        return None

    def vjp(self, grad: Tensor, call: Call) -> Grads:  # type: ignore[override]
        return (conj(grad),)


class _Step(_KeepsIntegers, Named):
    """A function that is flat between its jumps."""

    dtypes = (*INTEGERS, *FLOATS)

    def formula(self, x: Expr) -> Expr:
        return super().formula(x) if x.dtype.is_float else x

    def vjp(self, grad: Tensor, call: Call) -> Grads:  # type: ignore[override]
        return (ops.zeros_like(grad),)


class Floor(_Step):
    pass


class Ceil(_Step):
    pass


class Trunc(_Step):
    pass


class Rint(_Step):
    """Rounds halves to the even neighbour."""

    dtypes = NUMBERS


class Sign(_Step):
    def formula(self, x: Expr) -> Expr:
        return loops.where(x.is_nan(), x, (x > 0).cast(x.dtype) - (x < 0).cast(x.dtype))


absolute = unary_entry(Absolute)
ceil = unary_entry(Ceil)
erf = unary_entry(Erf)
exp = unary_entry(Exp)
expm1 = unary_entry(Expm1)
floor = unary_entry(Floor)
log = unary_entry(Log)
log10 = unary_entry(Log10)
log1p = unary_entry(Log1p)
log2 = unary_entry(Log2)
logaddexp = binary_entry(Logaddexp)
negative = unary_entry(Negative)
reciprocal = unary_entry(Reciprocal)
rint = unary_entry(Rint)
rsqrt = unary_entry(Rsqrt)
sign = unary_entry(Sign)
sqrt = unary_entry(Sqrt)
square = unary_entry(Square)
trunc = unary_entry(Trunc)


def conj(x: Tensor) -> Tensor:
    """The complex conjugate; a real tensor is returned as it is."""
    return mode()[Conj, x.spec](x) if x.spec.dtype.is_complex else x


bind_operators(neg=negative)
