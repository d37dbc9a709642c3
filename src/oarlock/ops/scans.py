"""Running sums, products and extremes along one axis."""

import math
from collections.abc import Iterator

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import INEXACT, NUMBERS, REALS, int64
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, detached
from oarlock.loops import Axes, Axis, Expr, Operand, Put
from oarlock.ops.reductions import precise
from oarlock.ops.rules import replaced, require_axes, require_dtype, require_shape

__all__ = ["cumprod", "cumsum", "logcumsumexp", "running_location", "shifted"]


class _Scan(Op):
    """A subclass gives `forwards` and `running`, for the direction of rising indices."""

    axis: int
    reverse: bool

    def forwards(self, *arrays: Array) -> Array:
        raise NotImplementedError

    def running(self, along: Axis, *values: Expr) -> Expr:
        raise NotImplementedError

    def infer(self, x: Spec) -> Spec:
        require_axes([self.axis], x)
        return x.dense()

    def reference(self, *arrays: Array) -> Array:
        flipped = (self.axis,) if self.reverse else ()
        return np.flip(self.forwards(*[np.flip(array, flipped) for array in arrays]), flipped)

    def loop(self, at: Axes, *operands: Operand) -> Put:
        along = at[self.axis]
        position = replaced(at, self.axis, along * -1 + along.extent - 1) if self.reverse else at
        return Put(position, self.running(along, *[x[position].widened() for x in operands]))


class Cumsum(_Scan):
    dtypes = NUMBERS

    def forwards(self, *arrays: Array) -> Array:
        return np.cumsum(precise(arrays[0]), self.axis)

    def running(self, along: Axis, *values: Expr) -> Expr:
        return loops.scan("add", values[0], along)

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (cumsum(grad, self.axis, not self.reverse),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), axis=0, reverse=True)
        # A float16 running total of ones stalls at 2048.
        yield Sample(np.ones(5000), axis=0, reverse=False)


class Cumprod(_Scan):
    def forwards(self, *arrays: Array) -> Array:
        return np.cumprod(arrays[0], self.axis, arrays[0].dtype)

    def running(self, along: Axis, *values: Expr) -> Expr:
        return loops.scan("mul", values[0], along)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, out: Tensor) -> Grads:
        # d/dx[i] = x[0]...x[i-1] * (g[i] + x[i+1] * (g[i+1] + ...)), which never divides by 0.
        axis, back = self.axis, not self.reverse
        later = _recurrence(grad, shifted(x, axis, back, 0), axis, back)
        return (shifted(out, axis, self.reverse, 1) * later,)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), axis=0, reverse=False)
        zeros = np.array([[2.0, 0, 3, 2], [0, 2, 0, 3], [1, 2, 3, 0]])
        yield Sample(zeros, axis=1, reverse=False)
        yield Sample(zeros, axis=1, reverse=True)


class Recurrence(_Scan):
    """s[i] = x[i] + factor[i] * s[i - 1]. Its gradient is the same op, run the other way."""

    dtypes = INEXACT

    def infer(self, x: Spec, factor: Spec) -> Spec:  # type: ignore[override]
        require_shape(factor, x.shape, "factor")
        require_dtype(factor, x.dtype, "factor")
        return super().infer(x)

    def forwards(self, *arrays: Array) -> Array:
        totals, factors = (np.moveaxis(precise(array), self.axis, 0) for array in arrays)
        for step in range(len(totals)):
            totals[step] += factors[step] * (totals[step - 1] if step else 0)
        return np.moveaxis(totals, 0, self.axis)

    def running(self, along: Axis, *values: Expr) -> Expr:
        return loops.recurrence(values[0], values[1], along)

    def vjp(self, grad: Tensor, call: Call, factor: Tensor, out: Tensor) -> Grads:
        axis, back = self.axis, not self.reverse
        for_x = _recurrence(grad, shifted(factor, axis, back, 0), axis, back)
        return for_x, for_x * shifted(out, axis, self.reverse, 0) if call.needs[1] else None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 4), draw(3, 4), axis=1, reverse=True)
        yield Sample(draw(3, 20), draw(3, 20), axis=0, reverse=False)


class RunningLocation(_Scan):
    """Where the largest or smallest element so far, or NaN, was last seen."""

    largest: bool

    dtypes = REALS

    def infer(self, x: Spec) -> Spec:
        return super().infer(x).dense(dtype=int64)

    def forwards(self, *arrays: Array) -> Array:
        x = np.moveaxis(arrays[0], self.axis, -1)
        hit = (x == (np.maximum if self.largest else np.minimum).accumulate(x, -1)) | (x != x)
        steps = np.maximum.accumulate(np.where(hit, np.arange(x.shape[-1]), 0), -1)
        return np.moveaxis(steps, -1, self.axis)

    def running(self, along: Axis, *values: Expr) -> Expr:
        (x,) = values
        hit = x.equals(loops.scan("max" if self.largest else "min", x, along)) | x.is_nan()
        return loops.scan("max", loops.where(hit, along, 0), along)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(np.round(draw(3, 37)), axis=1, reverse=False, largest=True)
        yield Sample(np.round(draw(5, 37)), axis=0, reverse=False, largest=False)


def cumsum(x: Tensor, axis: int, reverse: bool = False) -> Tensor:
    return mode()[Cumsum, x.spec, axis, reverse](x)


def cumprod(x: Tensor, axis: int, reverse: bool = False) -> Tensor:
    return mode()[Cumprod, x.spec, axis, reverse](x)


def running_location(x: Tensor, axis: int, largest: bool) -> Tensor:
    return mode()[RunningLocation, x.spec, axis, False, largest](x)


def logcumsumexp(x: Tensor, axis: int) -> Tensor:
    """Each running sum is kept relative to the largest term so far, so none overflows."""
    wide = ops.widened(x)
    limit = float(np.finfo(wide.spec.dtype.numpy).max)
    finite = ops.clip(detached(wide), -limit, limit)
    peak = ops.take_along(finite, running_location(finite, axis, True), axis)
    rescale = ops.exp(shifted(peak, axis, False, -limit) - peak)
    total = _recurrence(ops.exp(wide - peak), rescale, axis, False)
    nothing = ops.equal(total, 0)  # every term so far is -inf, and gets no gradient
    logged = ops.where(nothing, -math.inf, ops.log(ops.where(nothing, 1, total)))
    return ops.narrowed(logged + peak, x)


def _recurrence(x: Tensor, factor: Tensor, axis: int, reverse: bool) -> Tensor:
    return mode()[Recurrence, x.spec, factor.spec, axis, reverse](x, factor)


def shifted(x: Tensor, axis: int, reverse: bool, fill: float) -> Tensor:
    """`x` moved one step in a scan's direction, with `fill` in the place left open."""
    spec = x.spec
    edge = ops.full(replaced(spec.shape, axis, 1), fill, spec.dtype, spec.device)
    joined = ops.concat([x, edge] if reverse else [edge, x], axis)
    return ops.narrow(joined, axis, int(reverse), spec.shape[axis])
