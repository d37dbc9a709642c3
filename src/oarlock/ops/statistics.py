"""Reductions that take more than one fold: variances, log-sum-exps and order statistics."""

import math
from collections.abc import Iterator

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import FLOATS, INEXACT, REALS, DType, float64
from oarlock.core.mode import mode, run
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, detached
from oarlock.loops import Axes, Expr, Operand, Put
from oarlock.ops.reductions import Reduction, precise
from oarlock.ops.rules import require_indices, require_rank, require_shape

__all__ = ["logsumexp", "ranked", "variance"]


class Variance(Reduction):
    """With `correction` taken off the count; if `root`, the standard deviation.

    Deviations are measured from a row's first element, so a constant row gives exactly 0.
    """

    correction: float
    root: bool

    dtypes = INEXACT

    def result_dtype(self, dtype: DType) -> DType:
        return dtype.real

    def reference(self, x: Array) -> Array:
        count = math.prod(x.shape[axis] for axis in self.axes)
        first = tuple(slice(1 if axis in self.axes else None) for axis in range(x.ndim))
        offsets = precise(x) - x[first]
        centered = offsets - offsets.sum(self.axes, keepdims=True) / count
        total = np.square(abs(centered)).sum(self.axes, keepdims=self.keepdim)
        spread = total / (max(count - self.correction, 0) if count else 0)
        return np.asarray(np.sqrt(spread) if self.root else spread)

    def loop(self, at: Axes, x: Operand) -> Put:
        every = loops.axes(x.shape)
        along, count = [every[axis] for axis in self.axes], loops.size(self.count(x.shape), float64)
        offset = x[every].cast(float64) - x[self.reduced(every, 0, True)].cast(float64)
        if x.dtype is float64:  # narrower floats leave enough spare digits for one pass
            offset -= loops.reduce_sum(offset, *along) / count
        drift = loops.reduce_sum(offset, *along)
        total = loops.reduce_sum(offset * offset, *along) - drift * (drift / count)
        spread = total.maximum(0) / (count - loops.given(self.correction, float64)).maximum(0)
        result = loops.call("sqrt", spread) if self.root else spread
        return Put(self.reduced(every, 0, self.keepdim), result)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, out: Tensor) -> Grads:
        x, count = ops.widened(x), ops.size_of(self.count(x.spec.shape))
        freedom = ops.maximum(ops.cast(count, float64) - self.correction, 0)
        grad = ops.widened(grad)
        grad = grad / ops.where(ops.equal(out, 0), math.inf, out) if self.root else 2 * grad
        scale = self.aligned(ops.cast(grad / freedom, grad.spec.dtype), x.spec)
        return (ops.conj(x - ops.reduce_mean(x, self.axes, True)) * scale,)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), axes=(1,), keepdim=False, correction=0.5, root=False)
        yield Sample(draw(5, 3, 4), axes=(0, 2), keepdim=True, correction=0, root=True)


class LogSumExp(Reduction):
    dtypes = FLOATS

    def reference(self, x: Array) -> Array:
        peak = x.max(self.axes, keepdims=True, initial=-math.inf)
        peak = np.where(np.isfinite(peak), peak, 0)
        result = np.log(np.exp(precise(x) - peak).sum(self.axes, keepdims=True)) + peak
        return np.asarray(result if self.keepdim else result.squeeze(self.axes))

    def fold(self, value: Expr, along: Axes) -> Expr:
        peak = loops.reduce_max(value, *along)
        peak = loops.where(abs(peak) < math.inf, peak, 0)  # inf - inf would be NaN
        return loops.call("log", loops.reduce_sum(loops.call("exp", value - peak), *along)) + peak

    def vjp(self, grad: Tensor, call: Call, x: Tensor) -> Grads:
        # Dividing by the weights' sum takes out the rounding of a large result.
        x = ops.widened(x)
        weights = ops.exp(x - run(LogSumExp(self.axes, True), detached(x)))
        return (weights * (self.aligned(grad, x.spec) / ops.reduce_sum(weights, self.axes, True)),)


class Ranked(Op):
    """The elements that sorting the last axis would put at `ranks`, or at the nearest end.

    NaN sorts last, and is what an empty row gives. With `shares`, equal elements share the
    gradient, which takes a pass for each rank.
    """

    shares: bool

    dtypes = REALS

    def infer(self, x: Spec, ranks: Spec) -> Spec:
        require_rank(x, 1, "x")
        require_indices(ranks, "ranks")
        require_shape(ranks, (*x.shape[:-1], *(ranks.shape[-1:] or [1])), "ranks")
        return x.dense(ranks.shape)

    def reference(self, x: Array, ranks: Array) -> Array:
        if not x.shape[-1]:
            return np.full(ranks.shape, math.nan if x.dtype.kind == "f" else 0)
        return np.take_along_axis(np.sort(x), np.clip(ranks, 0, x.shape[-1] - 1), -1)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, ranks: Tensor, out: Tensor) -> Grads:
        (*rows, count), last = x.spec.shape, x.spec.rank - 1
        if count == 0:
            return ops.zeros_like(x), None
        if not self.shares:
            ranks = ops.clip(ranks, 0, ops.size_of(count - 1))
            places = ops.take_along(ops.argsort(x, last, False), ranks, last)
            return ops.put_along(ops.zeros_like(x), places, grad, last), None
        x = ops.reshape(x, (*rows, 1, count))
        out, grad = (ops.reshape(each, (*out.spec.shape, 1)) for each in (out, grad))
        hits = ops.logical_or(ops.equal(x, out), ops.logical_and(ops.isnan(x), ops.isnan(out)))
        ties = ops.cast(ops.reduce_sum(hits, (last + 1,), True), grad.spec.dtype.widened)
        return ops.reduce_sum(ops.where(hits, grad / ties, 0), (last,)), None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        distinct = np.argsort(draw(3, 9)) / 2  # narrow floats would make ties of close values
        for shares in (False, True):
            yield Sample(distinct, draw.indices(3, 2, low=-1, below=10), shares=shares)


def variance(
    x: Tensor, axes: tuple[int, ...], keepdim: bool, correction: float, root: bool
) -> Tensor:
    return mode()[Variance, x.spec, axes, keepdim, correction, root](x)


def logsumexp(x: Tensor, axes: tuple[int, ...], keepdim: bool = False) -> Tensor:
    return mode()[LogSumExp, x.spec, axes, keepdim](x)


def ranked(x: Tensor, ranks: Tensor, shares: bool) -> Tensor:
    return mode()[Ranked, x.spec, ranks.spec, shares](x, ranks)
