"""Pooling over [batch, channels, *spatial] tensors."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock import loops, ops
from oarlock.core.dim import Shape, known_less, product
from oarlock.core.dtype import FLOATS, int32
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec, dense_strides
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Axes, Axis, Expr, Operand, Put
from oarlock.ops.reductions import precise
from oarlock.ops.rules import require_rank, require_shape
from oarlock.ops.windows import (
    Window,
    Windows,
    output_extents,
    padded,
    steps_over,
    tap_axes,
    tap_views,
    under_taps,
    unpadded,
)

__all__ = ["max_pool", "sum_pool"]

NOWHERE = 2**31 - 1
_LONG_STRIDE = 3  # from here on, vectors are better laid along one window than across several
_HALVING = (Window(2, 2), Window(2, 2))
_OVERLAPPING = (Window(3, 2, 1, 1, ceil_mode=True), Window(2, 1, 0, 1))


class _Pool(Op):
    windows: Windows

    dtypes = FLOATS

    def pooled(self, x: Spec) -> Spec:
        steps = output_extents(x, self.windows)
        if any(window.dilation != 1 for window in self.windows):
            raise NotImplementedError(blame("pooling with `dilation` is not implemented"))
        pairs = zip(x.shape[2:], self.windows, strict=True)
        if known_less(NOWHERE, product(extent + window.before for extent, window in pairs)):
            got = list(x.shape)
            raise ValueError(blame(f"a channel must have under 2**31 elements, but got {got}"))
        return x.dense((*x.shape[:2], *steps))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(1, 2, 4, 39), windows=_HALVING)
        yield Sample(draw(2, 3, 6, 5), windows=_OVERLAPPING)


class MaxPool(_Pool):
    """Each window's largest element, and its first flat position within the channel.

    A window that lies wholly in the padding gives minus infinity and 2**31 - 1.
    """

    outputs = ("out", "position")

    def infer(self, x: Spec) -> tuple[Spec, Spec]:
        result = self.pooled(x)
        return result, result.dense(dtype=int32)

    def reference(self, x: Array) -> tuple[Array, Array]:
        steps = steps_over(self.windows, x.shape[2:])
        flat = np.broadcast_to(np.arange(math.prod(x.shape[2:])).reshape(x.shape[2:]), x.shape)
        values, places = (
            np.stack(
                [
                    under
                    for _, under in tap_views(padded(a, self.windows, fill), self.windows, steps)
                ]
            )
            for a, fill in [(x, -np.inf), (flat, NOWHERE)]
        )
        best = values.max(0)
        return best, np.where((values == best) | np.isnan(values), places, NOWHERE).min(0)

    def loop(self, at: Axes, x: Operand) -> tuple[Expr, Expr]:
        taps = tap_axes(self.windows)
        places, inside = under_taps(self.windows, at[2:], taps, x.shape[2:])
        value = x.guarded((*at[:2], *places), inside).widened()
        pairs = zip(places, dense_strides(x.shape[2:]), strict=True)
        flat = sum((place * stride for place, stride in pairs), loops.as_index(0)).cast(int32)
        if inside is not None:
            value, flat = loops.where(inside, value, -math.inf), loops.where(inside, flat, NOWHERE)
        best = loops.reduce_max(value, *taps)
        hit = value.equals(best) | value.is_nan()
        return best, loops.reduce("min", loops.where(hit, flat, NOWHERE), *taps)

    def vjp(self, grad: Tensor, call: Call, position: Tensor) -> Grads:
        (x,) = call.specs
        planes = (*x.shape[:2], product(x.shape[2:]))
        rows = (*x.shape[:2], product(grad.spec.shape[2:]))
        zeros = ops.broadcast_to(ops.full((), 0, x.dtype, x.device), planes)
        index, values = ops.reshape(position, rows), ops.reshape(grad, rows)
        return (ops.reshape(ops.put_along(zeros, index, values, 2, lenient=True), x.shape),)


class SumPool(_Pool):
    """Each window's sum. An average divides it by whichever count its convention wants."""

    def infer(self, x: Spec) -> Spec:
        return self.pooled(x)

    def reference(self, x: Array) -> Any:
        steps = steps_over(self.windows, x.shape[2:])
        views = tap_views(padded(precise(x), self.windows, 0), self.windows, steps)
        return sum(under for _, under in views)

    def loop(self, at: Axes, x: Operand) -> Expr:
        taps = tap_axes(self.windows)
        places, inside = under_taps(self.windows, at[2:], taps, x.shape[2:])
        return loops.reduce_sum(x.guarded((*at[:2], *places), inside).widened(), *taps)

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (mode()[SumPoolGrad, grad.spec, self.windows, call.specs[0].shape[2:]](grad),)


class SumPoolGrad(_Pool):
    extents: Shape

    def infer(self, upstream: Spec) -> Spec:
        require_rank(upstream, 2, "grad")
        x = upstream.dense((*upstream.shape[:2], *self.extents))
        require_shape(upstream, self.pooled(x).shape, "grad")
        return x

    def reference(self, upstream: Array) -> Array:
        extents: Any = self.extents
        result = padded(np.zeros((*upstream.shape[:2], *extents)), self.windows, 0)
        for _, under in tap_views(result, self.windows, upstream.shape[2:]):
            under += upstream
        return unpadded(result, self.windows, extents)

    def loop(self, at: Axes, upstream: Operand) -> Put:
        places, steps, overlaps, reached, inside = [], [], [], [], []
        for window, extent, count in zip(
            self.windows, self.extents, upstream.shape[2:], strict=True
        ):
            # A place lies `into` the `last` window that starts by it, and maybe in a few before.
            last = Axis((extent + window.before + window.stride - 1) // window.stride)
            into = Axis(window.stride, short=window.stride < _LONG_STRIDE)
            back = Axis(-(-window.size // window.stride), short=True)
            places.append(last * window.stride + into - window.before)
            steps.append(last - back)
            overlaps.append(back)
            reached += [loops.within(steps[-1], count), back * window.stride + into < window.size]
            inside.append(loops.within(places[-1], extent))
        value = upstream.guarded((*at[:2], *steps), loops.all_of(reached))
        total = loops.reduce_sum(value.widened(), *overlaps)
        return Put((*at[:2], *places), total, guard=loops.all_of(inside))

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (sum_pool(grad, self.windows),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(1, 2, 2, 19), windows=_HALVING, extents=(4, 39))
        yield Sample(draw(2, 3, 4, 5), windows=_OVERLAPPING, extents=(6, 5))


def max_pool(x: Tensor, windows: Windows) -> tuple[Tensor, Tensor]:
    plan: Any = mode()[MaxPool, x.spec, windows]
    largest, position = plan(x)
    return largest, position


def sum_pool(x: Tensor, windows: Windows) -> Tensor:
    return mode()[SumPool, x.spec, windows](x)
