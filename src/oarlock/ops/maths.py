"""Mathematical functions of one operand."""

import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import COMPLEXES, FLOATS, INTEGERS, NUMBERS, REALS, DType
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads
from oarlock.core.samples import Draw, Sample
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Expr
from oarlock.ops.pointwise import Unary, UnaryFromResult, bind_operators, unary_entry

__all__ = [
    "absolute", "ceil", "conj", "cos", "erf", "exp", "expm1", "floor", "log", "log1p", "negative",
    "reciprocal", "rint", "rsqrt", "sign", "sin", "sqrt", "square", "tanh", "trunc",
]  # fmt: skip


class _Named(Unary):
    """A function that has the same name in NumPy and in C."""

    function: ClassVar[str] = ""

    def reference(self, x: Array) -> Array:
        return np.asarray(getattr(np, self.function)(x))

    def formula(self, x: Expr) -> Expr:
        return loops.call(self.function, x)


class _OfPositives(Unary):
    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw.positive(3, 37))
        yield Sample(np.exp(draw(20)))


class Exp(UnaryFromResult, _Named):
    function = "exp"

    def gradient(self, grad: Tensor, out: Tensor) -> Tensor:
        return grad * out


class Expm1(_Named):
    function = "expm1"

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad * exp(x)


class Log(_Named, _OfPositives):
    function = "log"

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad / x


class Log1p(_Named, _OfPositives):
    function = "log1p"

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad / (1 + x)


class Sqrt(UnaryFromResult, _Named, _OfPositives):
    function = "sqrt"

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


class Sin(_Named):
    function = "sin"

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad * cos(x)


class Cos(_Named):
    function = "cos"

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return -grad * sin(x)


class Tanh(UnaryFromResult, _Named):
    function = "tanh"

    def gradient(self, grad: Tensor, out: Tensor) -> Tensor:
        return grad * (1 - square(out))


class Erf(_Named):
    function = "erf"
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
            return grad * conj(x) / ops.where(ops.equal(x, 0), 1, absolute(x))
        return grad * sign(x)


class Conj(Unary):
    dtypes = COMPLEXES
    floats_only = False
    reference = staticmethod(np.conj)

    def formula(self, x: Expr) -> None:
        return None

    def vjp(self, grad: Tensor, call: Call) -> Grads:  # type: ignore[override]
        return (conj(grad),)


class _Step(_KeepsIntegers, _Named):
    """A function that is flat between its jumps."""

    dtypes = (*INTEGERS, *FLOATS)

    def formula(self, x: Expr) -> Expr:
        return super().formula(x) if x.dtype.is_float else x

    def vjp(self, grad: Tensor, call: Call) -> Grads:  # type: ignore[override]
        return (ops.zeros_like(grad),)


class Floor(_Step):
    function = "floor"


class Ceil(_Step):
    function = "ceil"


class Trunc(_Step):
    function = "trunc"


class Rint(_Step):
    """Rounds halves to the even neighbour."""

    function = "rint"


class Sign(_Step):
    function = "sign"

    def formula(self, x: Expr) -> Expr:
        return loops.where(x.is_nan(), x, (x > 0).cast(x.dtype) - (x < 0).cast(x.dtype))


absolute = unary_entry(Absolute)
ceil = unary_entry(Ceil)
cos = unary_entry(Cos)
erf = unary_entry(Erf)
exp = unary_entry(Exp)
expm1 = unary_entry(Expm1)
floor = unary_entry(Floor)
log = unary_entry(Log)
log1p = unary_entry(Log1p)
negative = unary_entry(Negative)
reciprocal = unary_entry(Reciprocal)
rint = unary_entry(Rint)
rsqrt = unary_entry(Rsqrt)
sign = unary_entry(Sign)
sin = unary_entry(Sin)
sqrt = unary_entry(Sqrt)
square = unary_entry(Square)
tanh = unary_entry(Tanh)
trunc = unary_entry(Trunc)


def conj(x: Tensor) -> Tensor:
    """The complex conjugate; a real tensor is returned as it is."""
    return mode()[Conj, x.spec](x) if x.spec.dtype.is_complex else x


bind_operators(neg=negative)
