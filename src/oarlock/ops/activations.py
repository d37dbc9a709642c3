"""Activation functions."""

import math
from collections.abc import Iterator

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import FLOATS
from oarlock.core.mode import mode
from oarlock.core.samples import Draw, Sample
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Expr, given
from oarlock.ops.maths import Erf
from oarlock.ops.pointwise import Unary, UnaryFromResult, unary_entry

__all__ = ["elu", "gelu", "hardtanh", "leaky_relu", "relu", "sigmoid", "silu", "softplus"]


class _Activation(Unary):
    dtypes = FLOATS


class Relu(UnaryFromResult, _Activation):
    def reference(self, x: Array) -> Array:
        return np.maximum(x, 0)

    def formula(self, x: Expr) -> Expr:
        return loops.where(x < 0, 0, x)

    def gradient(self, grad: Tensor, out: Tensor) -> Tensor:
        return ops.where(out > 0, grad, 0)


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


class Elu(_Activation):
    alpha: float

    def reference(self, x: Array) -> Array:
        return np.where(x > 0, x, self.alpha * np.expm1(x))

    def formula(self, x: Expr) -> Expr:
        return loops.where(x > 0, x, given(self.alpha, x.dtype) * loops.call("expm1", x))

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return ops.where(x > 0, grad, grad * self.alpha * ops.exp(ops.minimum(x, 0)))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), alpha=1.5)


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


class Softplus(_Activation):
    """log(1 + exp(x)), without overflow."""

    def reference(self, x: Array) -> Array:
        return np.asarray(np.logaddexp(x, 0))

    def formula(self, x: Expr) -> Expr:
        return x.maximum(0) + loops.call("log1p", loops.call("exp", -abs(x)))

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        return grad * sigmoid(x)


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


relu = unary_entry(Relu)
sigmoid = unary_entry(Sigmoid)
silu = unary_entry(Silu)
softplus = unary_entry(Softplus)


def leaky_relu(x: Tensor, slope: float) -> Tensor:
    return mode()[LeakyRelu, x.spec, slope](x)


def hardtanh(x: Tensor, low: float, high: float) -> Tensor:
    return mode()[Hardtanh, x.spec, low, high](x)


def elu(x: Tensor, alpha: float) -> Tensor:
    return mode()[Elu, x.spec, alpha](x)


def gelu(x: Tensor, approximate: bool) -> Tensor:
    return mode()[Gelu, x.spec, approximate](x)
