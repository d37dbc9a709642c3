"""Losses of a yes or no, whose gradients have formulas of their own."""

from collections.abc import Iterator

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import FLOATS
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads
from oarlock.core.samples import Draw, Sample
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Expr
from oarlock.ops.activations import bend
from oarlock.ops.partials import WithPartials
from oarlock.ops.pointwise import Binary, binary_entry

__all__ = ["binary_cross_entropy", "logistic_loss"]

_LEAST_LOGARITHM = -100
_LEAST_VARIANCE = 1e-12
_IGNORED = -100


class BinaryCrossEntropy(Binary):
    """Of a probability `x` and a label `y`. A sure mistake has a finite loss and still a slope."""

    dtypes = FLOATS
    constants = (1,)

    def reference(self, x: Array, y: Array) -> Array:
        hit, miss = (np.maximum(each, _LEAST_LOGARITHM) for each in (np.log(x), np.log1p(-x)))
        return np.asarray((y - 1) * miss - y * hit)

    def formula(self, x: Expr, y: Expr) -> Expr:
        hit, miss = loops.call("log", x), loops.call("log1p", -x)
        return (y - 1) * miss.maximum(_LEAST_LOGARITHM) - y * hit.maximum(_LEAST_LOGARITHM)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor) -> Grads:
        x = ops.widened(x)
        return grad * (x - y) / ops.maximum(x * (1 - x), _LEAST_VARIANCE), None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37, low=0.05, high=0.95), draw(3, 37, low=0, high=1))


class Logistic(WithPartials):
    """`z * softplus(-x) + (1 - y) * softplus(x)` for a logit `x`, or 0 if the label `y` is -100.

    `z` is the label with its weight. Neither term cancels the other.
    """

    dtypes = FLOATS
    constants = (1, 2)

    def reference(self, x: Array, y: Array, z: Array) -> Array:
        return np.where(y == _IGNORED, 0, z * np.logaddexp(0, -x) + (1 - y) * np.logaddexp(0, x))

    def formula(self, x: Expr, y: Expr, z: Expr) -> Expr:
        shared = bend(x)
        loss = z * ((-x).maximum(0) + shared) + (1 - y) * (x.maximum(0) + shared)
        return loops.where(y.equals(_IGNORED), 0, loss)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor, z: Tensor) -> Grads:
        return self.partials(grad, call, x, y, z)

    def partial(self, position: int, grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Tensor:
        is_yes = x >= 0
        odds = ops.exp(ops.where(is_yes, -x, x))  # of the less likely answer
        slope = ops.where(is_yes, 1 - y - z * odds, (1 - y) * odds - z) / (1 + odds)
        return ops.where(ops.equal(y, _IGNORED), 0, grad * slope)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), draw(3, 37, low=0, high=1), draw(37, low=0, high=2))
        yield Sample(np.array([0.0, 3.0, -9.0]), np.array([1.0, _IGNORED, 0.0]), np.ones(3))


binary_cross_entropy = binary_entry(BinaryCrossEntropy)


def logistic_loss(logit: Tensor, label: Tensor, positive: Tensor) -> Tensor:
    return mode()[Logistic, logit.spec, label.spec, positive.spec](logit, label, positive)
