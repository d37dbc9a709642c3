"""Vector norms of any order."""

import math
from collections.abc import Iterator

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import FLOATS, float64
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Axes, Expr, Operand
from oarlock.ops.reductions import EuclideanNorm, Reduction, precise
from oarlock.ops.rules import require_axes

__all__ = ["p_norm", "unit_length"]


class PNorm(Reduction):
    """`sum(|x| ** p) ** (1 / p)`, and 0 for no elements. Order 0 counts; ±inf take an extreme.

    The elements are divided by the one that dominates, so that no power overflows or vanishes.
    """

    p: float

    dtypes = FLOATS

    def reference(self, x: Array) -> Array:
        sizes, p = np.abs(precise(x)), self.p
        if p in (0, 1) or not x.size:
            return np.asarray((sizes if p else sizes != 0).sum(self.axes, keepdims=self.keepdim))
        result = (np.max if p > 0 else np.min)(sizes, self.axes, keepdims=True)
        if math.isfinite(p):
            unit = np.where((result > 0) & (result < np.inf), result, 1)
            result = unit * ((sizes / unit) ** p).sum(self.axes, keepdims=True) ** (1 / p)
        return np.asarray(result if self.keepdim else np.squeeze(result, self.axes))

    def fold(self, value: Expr, along: Axes) -> Expr:
        p = self.p
        if p in (0, 1):
            return loops.reduce_sum(abs(value) if p else value.differs(0).cast(float64), *along)
        extreme = loops.reduce("max" if p > 0 else "min", abs(value), *along)
        if math.isinf(p):
            return extreme
        unit = loops.where((extreme > 0) & (extreme < math.inf), extreme, 1).cast(float64)
        ratio = abs(value).cast(float64) / unit
        if p == 2:
            return unit * loops.call("sqrt", loops.reduce_sum(ratio * ratio, *along))
        powers = loops.reduce_sum(loops.call("pow", ratio, loops.given(p, float64)), *along)
        return unit * loops.call("pow", powers, loops.given(1 / p, float64))

    def vjp(self, grad: Tensor, call: Call, x: Tensor, out: Tensor) -> Grads:
        """Where the true gradient is infinite or undefined, at a zero, this one is 0."""
        p, spec = self.p, x.spec
        if p == 0:
            return (ops.zeros_like(x),)
        grad, out = self.aligned(grad, spec), self.aligned(out, spec)
        if p == 2:
            return (x / ops.where(ops.equal(out, 0), 1, out) * grad,)
        signed = ops.sign(x) * grad
        if p == 1:
            return (signed,)
        if math.isinf(p):  # equal extremes share the gradient
            hits = ops.logical_or(ops.equal(ops.absolute(x), out), ops.not_equal(x, x))
            ties = ops.cast(ops.reduce_sum(hits, self.axes, True), spec.dtype.widened)
            return (ops.where(hits, signed / ties, 0),)
        is_flat = ops.logical_or(ops.equal(x, 0), ops.equal(out, 0))
        ratio = ops.where(is_flat, 1, ops.absolute(x)) / ops.where(is_flat, 1, out)
        return (ops.where(is_flat, 0, signed * ops.power(ratio, p - 1)),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), axes=(1,), keepdim=False, p=2)
        yield Sample(draw(2, 3, 5), axes=(0, 2), keepdim=True, p=-1.5)
        for p in (0, 1, math.inf):
            yield Sample(draw(3, 5), axes=(1,), keepdim=False, p=p)


class UnitLength(Op):
    """`x` over its norm, or over `least` if that is larger. The norm is held in float64."""

    axis: int
    p: float
    least: float

    dtypes = FLOATS

    def infer(self, x: Spec) -> Spec:
        require_axes([self.axis], x)
        return x.dense()

    def span(self) -> tuple[int, ...]:
        return (self.axis,)

    def reference(self, x: Array) -> Array:
        norms = PNorm((self.axis,), True, self.p).reference(x)
        return np.asarray(x / np.maximum(norms, self.least))

    def loop(self, at: Axes, x: Operand) -> Expr:
        value, axes = x[at].widened(), (self.axis,)
        is_plain = self.p == 2 and value.dtype is not float64
        kind = EuclideanNorm(axes, True) if is_plain else PNorm(axes, True, self.p)
        norm = kind.fold(value.cast(float64), (at[self.axis],))
        divisor = norm.maximum(loops.given(self.least, float64))
        return value / divisor if value.dtype is float64 else value.cast(float64) * (1 / divisor)

    def expand(self, x: Tensor) -> Tensor:
        wide = ops.widened(x)
        divisor = ops.maximum(p_norm(wide, self.p, (self.axis,), True), self.least)
        return ops.cast(wide / divisor, x.spec.dtype)

    def vjp(self, grad: Tensor, call: Call, x: Tensor) -> Grads:
        wide, grad, axes = ops.widened(x), ops.widened(grad), (self.axis,)
        norm = p_norm(wide, self.p, axes, True)
        divisor = ops.maximum(norm, self.least)
        unit = wide / divisor  # and not the result, which the caller may write to
        along = ops.where(norm < self.least, 0, ops.reduce_sum(grad * unit, axes, True))
        if self.p == 2:
            return ((grad - unit * along) / divisor,)
        (through_norm,) = PNorm(axes, True, self.p).vjp(along, call, wide, norm)
        assert through_norm is not None
        return ((grad - through_norm) / divisor,)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), axis=1, p=2, least=1e-12)
        yield Sample(draw(2, 3, 5), axis=1, p=3, least=50.0)


def unit_length(x: Tensor, axis: int, p: float, least: float) -> Tensor:
    if x.spec.dtype is float64 and p > 0:
        x = x * ops.shrinkage(x, (axis,))
    return mode()[UnitLength, x.spec, axis, p, least](x)


def p_norm(x: Tensor, p: float, axes: tuple[int, ...], keepdim: bool = False) -> Tensor:
    """The norm of a float or complex tensor, which is real."""
    if x.spec.dtype.is_complex:
        x = ops.absolute(x)
    if p == 2 and x.spec.dtype is not float64:
        return ops.euclidean_norm(x, axes, keepdim)  # one pass: its squares fit in float64
    return mode()[PNorm, x.spec, axes, keepdim, p](x)
