"""Circular and hyperbolic functions, their inverses, and polar coordinates."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import FLOATS, DType
from oarlock.core.op import Call, Grads
from oarlock.core.samples import Draw, Sample
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Expr
from oarlock.ops.pointwise import Binary, Named, Unary, UnaryFromResult, binary_entry, unary_entry

__all__ = [
    "acos", "acosh", "angle", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "hypot",
    "sin", "sinc", "sinh", "tan", "tanh",
]  # fmt: skip


class Sin(Named):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad * cos(x)


class Cos(Named):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return -grad * sin(x)


class Tan(UnaryFromResult, Named):
    def gradient(self, grad: Tensor, out: Tensor) -> Tensor:
        return grad * (1 + ops.square(out))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37, low=-1.3, high=1.3) + math.pi * draw.indices(37, below=3))


class _OfFractions(Named):
    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37, low=-0.8, high=0.8))


def _one_less_square(x: Tensor) -> Tensor:
    """`1 - x * x`, without its cancellation near 1."""
    return (1 - x) * (1 + x)


class Asin(_OfFractions):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad * ops.rsqrt(_one_less_square(x))


class Acos(_OfFractions):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return -grad * ops.rsqrt(_one_less_square(x))


class Atan(Named):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad / (1 + ops.square(x))


class Sinh(Named):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad * cosh(x)


class Cosh(Named):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad * sinh(x)


class Tanh(UnaryFromResult, Named):
    def gradient(self, grad: Tensor, out: Tensor) -> Tensor:
        return grad * (1 - ops.square(out))


class Asinh(Named):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad * ops.rsqrt(1 + ops.square(x))


class Acosh(Named):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        # The root of the product has the wrong sign in the left half of the complex plane.
        return grad * ops.rsqrt(x - 1) * ops.rsqrt(x + 1)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(1 + draw.positive(3, 37))


class Atanh(_OfFractions):
    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad / _one_less_square(x)


# The derivative of sin(t) / t is t times this series in t * t.
_SINC_SLOPE = [(-1) ** k * 2 * k / math.factorial(2 * k + 1) for k in range(1, 10)]


class Sinc(Unary):
    """sin(pi x) / (pi x), which is 1 at 0."""

    reference = staticmethod(np.sinc)

    def formula(self, x: Expr) -> Expr:
        turned = x * math.pi
        return loops.where(x.equals(0), 1, loops.call("sin", turned) / turned)

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        # The closed form cancels near 0. Each branch gets operands that are safe for it.
        small = ops.absolute(x) < 1 / math.pi
        near, far = ops.where(small, x, 0) * math.pi, ops.where(small, 1, x)
        series = _horner(ops.square(near), _SINC_SLOPE) * near * math.pi
        return grad * ops.where(small, series, (cos(far * math.pi) - sinc(far)) / far)


def _horner(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    total = x * coefficients[-1]
    for coefficient in reversed(coefficients[1:-1]):
        total = (total + coefficient) * x
    return total + coefficients[0]


class Angle(Unary):
    """The argument of a complex number. A real one has 0 or pi."""

    def result_dtype(self, common: DType) -> DType:
        return common.real

    def reference(self, x: Array) -> Array:
        return np.angle(x if x.dtype.kind == "c" else x + 0)  # -0 is not negative

    def formula(self, x: Expr) -> Expr:
        return loops.where(x.is_nan(), x, (x < 0).cast(x.dtype) * math.pi)

    def vjp(self, grad: Tensor, call: Call, x: Tensor) -> Grads:
        if not x.spec.dtype.is_complex:
            return (ops.zeros_like(grad),)
        return (-1j * grad / ops.where(ops.equal(x, 0), math.inf, x),)


class _OfPoint(Binary):
    """A polar coordinate of a point. Its gradient is 0 at the origin."""

    dtypes = FLOATS
    floats_only = True

    def formula(self, x: Expr, y: Expr) -> Expr:
        return loops.call(type(self).__name__.lower(), x, y)

    def radius(self, x: Tensor, y: Tensor) -> Tensor:
        """The distance from the origin, as something to divide by."""
        distance = hypot(x, y)
        return ops.where(ops.equal(distance, 0), 1, distance)


class Atan2(_OfPoint):
    """The angle whose tangent is `x / y`."""

    reference = staticmethod(np.atan2)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor) -> Grads:
        radius = self.radius(x, y)
        scaled = grad / radius
        for_x = scaled * (y / radius) if call.needs[0] else None
        return for_x, -scaled * (x / radius) if call.needs[1] else None


class Hypot(_OfPoint):
    reference = staticmethod(np.hypot)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor) -> Grads:
        radius = self.radius(x, y)
        pairs = zip((x, y), call.needs, strict=True)
        return [grad * (side / radius) if needed else None for side, needed in pairs]


acos = unary_entry(Acos)
acosh = unary_entry(Acosh)
angle = unary_entry(Angle)
asin = unary_entry(Asin)
asinh = unary_entry(Asinh)
atan = unary_entry(Atan)
atan2 = binary_entry(Atan2)
atanh = unary_entry(Atanh)
cos = unary_entry(Cos)
cosh = unary_entry(Cosh)
hypot = binary_entry(Hypot)
sin = unary_entry(Sin)
sinc = unary_entry(Sinc)
sinh = unary_entry(Sinh)
tan = unary_entry(Tan)
tanh = unary_entry(Tanh)
