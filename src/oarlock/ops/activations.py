"""Activation functions."""

import math
from collections.abc import Iterator

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import FLOATS, float32, float64
from oarlock.core.mode import mode
from oarlock.core.samples import Draw, Sample
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Expr, given
from oarlock.ops.maths import Erf
from oarlock.ops.pointwise import Unary, UnaryFromResult, unary_entry

__all__ = [
    "elu", "gelu", "hardswish", "hardtanh", "leaky_relu", "mish", "relu", "relu6", "sigmoid",
    "silu", "softplus",
]  # fmt: skip

_BEND_TERMS = {float32: 6, float64: 15}


class _Activation(Unary):
    dtypes = FLOATS


class Relu(UnaryFromResult, _Activation):
    def reference(self, x: Array) -> Array:
        return np.maximum(x, 0)

    def formula(self, x: Expr) -> Expr:
        return loops.where(x < 0, 0, x)

    def gradient(self, grad: Tensor, out: Tensor) -> Tensor:
        return ops.where(out > 0, grad, 0)


class Relu6(UnaryFromResult, _Activation):
    """Hardtanh from 0 to 6. Its gradient reads the result, which the next layer keeps anyway."""

    def reference(self, x: Array) -> Array:
        return np.clip(x, 0, 6)

    def formula(self, x: Expr) -> Expr:
        return x.maximum(0).minimum(6)

    def gradient(self, grad: Tensor, out: Tensor) -> Tensor:
        return ops.where(ops.logical_and(out > 0, out < 6), grad, 0)


class LeakyRelu(_Activation):
    slope: float

    def reference(self, x: Array) -> Array:
        return np.where(x < 0, x * self.slope, x)

    def formula(self, x: Expr) -> Expr:
        return loops.where(x < 0, x * given(self.slope, x.dtype), x)

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return ops.where(x < 0, grad * self.slope, grad)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), slope=0.25)


class Hardtanh(_Activation):
    """Like Clip, but no gradient passes at the bounds."""

    low: float
    high: float

    def reference(self, x: Array) -> Array:
        return np.clip(x, self.low, self.high)

    def formula(self, x: Expr) -> Expr:
        return x.maximum(given(self.low, x.dtype)).minimum(given(self.high, x.dtype))

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return ops.where(ops.logical_and(x > self.low, x < self.high), grad, 0)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), low=-1.0, high=2.0)


class Hardswish(_Activation):
    def reference(self, x: Array) -> Array:
        return np.asarray(x * (np.clip(x + 3, 0, 6) / 6))

    def formula(self, x: Expr) -> Expr:
        return x * ((x + 3).maximum(0).minimum(6) / 6)

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return ops.where(x <= -3, 0, ops.where(x >= 3, grad, grad * (x / 3 + 0.5)))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37) * 2)


class Elu(_Activation):
    """`slope * x` where `x` is positive, and `alpha * expm1(rate * x)` elsewhere."""

    alpha: float
    slope: float
    rate: float

    def reference(self, x: Array) -> Array:
        return np.where(x > 0, self.slope * x, self.alpha * np.expm1(self.rate * x))

    def formula(self, x: Expr) -> Expr:
        alpha, slope, rate = (given(each, x.dtype) for each in (self.alpha, self.slope, self.rate))
        return loops.where(x > 0, slope * x, alpha * loops.call("expm1", rate * x))

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        curve = self.alpha * self.rate * ops.exp(ops.minimum(x, 0) * self.rate)
        return grad * ops.where(x > 0, self.slope, curve)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), alpha=1.5, slope=1.25, rate=0.5)


class Sigmoid(UnaryFromResult):
    def reference(self, x: Array) -> Array:
        return np.asarray(1 / (1 + np.exp(-x)))

    def formula(self, x: Expr) -> Expr:
        return 1 / (1 + loops.call("exp", -x))

    def gradient(self, grad: Tensor, out: Tensor) -> Tensor:
        return grad * out * (1 - out)


class Silu(Unary):
    def reference(self, x: Array) -> Array:
        return np.asarray(x / (1 + np.exp(-x)))

    def formula(self, x: Expr) -> Expr:
        return x / (1 + loops.call("exp", -x))

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        gate = sigmoid(x)
        return grad * gate * (1 + x * (1 - gate))


def bend(x: Expr) -> Expr:
    """log(1 + t) for t = exp(-|x|), as 2 atanh(t / (2 + t)), whose series needs no reduction."""
    t = loops.call("exp", -abs(x))
    doubled = t / (1 + 0.5 * t)
    square, series = doubled * doubled, x.like(0)
    for k in range(_BEND_TERMS[x.dtype], 0, -1):
        series = (series + 0.25**k / (2 * k + 1)) * square
    return doubled + doubled * series


class Softplus(_Activation):
    """log(1 + exp(x)), without overflow."""

    def reference(self, x: Array) -> Array:
        return np.asarray(np.logaddexp(x, 0))

    def formula(self, x: Expr) -> Expr:
        return x.maximum(0) + bend(x)

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad * sigmoid(x)


class Mish(_Activation):
    def reference(self, x: Array) -> Array:
        return np.asarray(x * np.tanh(np.logaddexp(x, 0)))

    def formula(self, x: Expr) -> Expr:
        return x * loops.call("tanh", Softplus().formula(x))

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        gate = ops.tanh(softplus(x))
        return grad * (gate + x * (1 - ops.square(gate)) * sigmoid(x))


_ROOT_HALF = math.sqrt(0.5)
_ROOT_TWO_OVER_PI = math.sqrt(2 / math.pi)
_CUBIC = 0.044715


class Gelu(_Activation):
    """x times the normal distribution function of x, or tanh's approximation of it."""

    approximate: bool

    def reference(self, x: Array) -> Array:
        if self.approximate:
            return np.asarray(0.5 * x * (1 + np.tanh(_ROOT_TWO_OVER_PI * (x + _CUBIC * x**3))))
        return np.asarray(0.5 * x * (1 + Erf().reference(x * _ROOT_HALF)))

    def formula(self, x: Expr) -> Expr:
        if self.approximate:  # (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper
            return x / (1 + loops.call("exp", -2 * _ROOT_TWO_OVER_PI * x * (1 + _CUBIC * x * x)))
        return 0.5 * x * (1 + loops.call("erf", x * _ROOT_HALF))

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        square = ops.square(x)
        if self.approximate:
            gate = sigmoid(2 * _ROOT_TWO_OVER_PI * x * (1 + _CUBIC * square))
            density = gate * (1 - gate) * (2 * _ROOT_TWO_OVER_PI) * (1 + 3 * _CUBIC * square)
        else:
            gate = 0.5 * (1 + ops.erf(x * _ROOT_HALF))
            density = 0.5 * _ROOT_TWO_OVER_PI * ops.exp(-0.5 * square)
        return grad * (gate + x * density)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), approximate=False)
        yield Sample(draw(3, 37), approximate=True)


hardswish = unary_entry(Hardswish)
mish = unary_entry(Mish)
relu = unary_entry(Relu)
relu6 = unary_entry(Relu6)
sigmoid = unary_entry(Sigmoid)
silu = unary_entry(Silu)
softplus = unary_entry(Softplus)


def leaky_relu(x: Tensor, slope: float) -> Tensor:
    return mode()[LeakyRelu, x.spec, slope](x)


def hardtanh(x: Tensor, low: float, high: float) -> Tensor:
    return mode()[Hardtanh, x.spec, low, high](x)


def elu(x: Tensor, alpha: float, slope: float = 1.0, rate: float = 1.0) -> Tensor:
    return mode()[Elu, x.spec, alpha, slope, rate](x)


def gelu(x: Tensor, approximate: bool) -> Tensor:
    return mode()[Gelu, x.spec, approximate](x)
