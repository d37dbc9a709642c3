"""Ops that keep the larger or the smaller of their operands."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import REALS
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads
from oarlock.core.samples import Draw, Sample
from oarlock.core.tensor import Array, Number, Tensor
from oarlock.loops import Expr
from oarlock.ops.partials import WithPartials
from oarlock.ops.pointwise import Binary, as_operand, binary_entry

__all__ = ["clip", "fmax", "fmin", "maximum", "minimum"]

_Ordered = TypeVar("_Ordered", Tensor, Expr)


class _Extreme(WithPartials, Binary):
    """The larger or smaller operand. Equal operands share the gradient."""

    dtypes = REALS
    compares = True

    def loses(self, x: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor) -> Grads:
        return self.partials(grad, call, x, y)

    def partial(self, position: int, grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
        share = ops.where(ops.equal(x, y), grad * 0.5, grad)
        return ops.where(self.loses(y, x) if position else self.loses(x, y), 0, share)


class Maximum(_Extreme):
    reference = staticmethod(np.maximum)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return x.maximum(y)

    def loses(self, x: Tensor, y: Tensor) -> Tensor:
        return x < y


class Minimum(_Extreme):
    reference = staticmethod(np.minimum)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return x.minimum(y)

    def loses(self, x: Tensor, y: Tensor) -> Tensor:
        return x > y


class _OfNumbers(Binary):
    """The larger or smaller operand, NaN aside. `x` takes the gradient of a tie."""

    dtypes = REALS

    def wins(self, x: _Ordered, y: _Ordered) -> _Ordered:
        raise NotImplementedError

    def formula(self, x: Expr, y: Expr) -> Expr:
        return loops.where(self.wins(x, y) | y.is_nan(), x, y)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor) -> Grads:
        chosen = ops.logical_or(self.wins(x, y), ops.isnan(y))
        return ops.where(chosen, grad, 0), ops.where(chosen, 0, grad)


class Fmax(_OfNumbers):
    reference = staticmethod(np.fmax)

    def wins(self, x: _Ordered, y: _Ordered) -> _Ordered:
        return x >= y


class Fmin(_OfNumbers):
    reference = staticmethod(np.fmin)

    def wins(self, x: _Ordered, y: _Ordered) -> _Ordered:
        return x <= y


class Clip(WithPartials):
    """`x` kept between `y` and `z`. The gradient passes at the bounds themselves."""

    dtypes = REALS
    constants = (1, 2)
    compares = True

    def reference(self, x: Array, y: Array, z: Array) -> Array:
        return np.minimum(np.maximum(x, y), z)

    def formula(self, x: Expr, y: Expr, z: Expr) -> Expr:
        return x.maximum(y).minimum(z)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor, z: Tensor) -> Grads:
        return self.partials(grad, call, x, y, z)

    def partial(self, position: int, grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Tensor:
        return ops.where(ops.logical_and(x >= y, x <= z), grad, 0)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), 1, 2)


fmax = binary_entry(Fmax)
fmin = binary_entry(Fmin)
maximum = binary_entry(Maximum)
minimum = binary_entry(Minimum)


def clip(x: Tensor, low: Tensor | Number, high: Tensor | Number) -> Tensor:
    low, high = as_operand(low), as_operand(high)
    return mode()[Clip, x.spec, low.spec, high.spec](x, low, high)
