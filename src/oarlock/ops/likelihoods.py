"""Losses whose gradient is not that of their clamped formula."""

from collections.abc import Iterator

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import FLOATS
from oarlock.core.op import Call, Grads
from oarlock.core.samples import Draw, Sample
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Expr
from oarlock.ops.pointwise import Binary, binary_entry

__all__ = ["binary_cross_entropy"]

_LEAST_LOGARITHM = -100
_LEAST_VARIANCE = 1e-12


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


binary_cross_entropy = binary_entry(BinaryCrossEntropy)
