"""Convolution over [batch, channels, *spatial] tensors, and its two gradients.

Each of the three ops is bilinear, and its gradients are the other two.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock import loops, ops
from oarlock.core.dim import Dim, Shape, may_equal
from oarlock.core.dtype import FLOATS
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Axes, Axis, Operand, Put
from oarlock.ops.reductions import precise
from oarlock.ops.rules import require_dtype, require_rank, require_shape
from oarlock.ops.windows import (
    Phase,
    Window,
    Windows,
    output_extents,
    over_phases,
    padded,
    phases_of,
    steps_over,
    tap_axes,
    tap_views,
    trailing,
    under_taps,
    unpadded,
)

__all__ = ["conv", "conv_transposed"]

_PLAIN = (Window(3, 1, 1, 1), Window(3, 1, 1, 1))
_UNEVEN = (Window(2, 2, 1, 0, dilation=2), Window(3, 3, 0, 2))


class _Convolution(Op):
    windows: Windows
    groups: int

    dtypes = FLOATS

    def result_shape(self, x: Spec, weight: Spec) -> Shape:
        steps = output_extents(x, self.windows)
        require_rank(weight, 2, "weight")
        filters, depth = weight.shape[:2]
        require_shape(weight, (filters, depth, *[w.size for w in self.windows]), "weight")
        if self.groups < 1 or not may_equal(filters // self.groups * self.groups, filters):
            wanted = f"divide the {filters} filters"
            raise ValueError(blame(f"`groups` must {wanted}, but got {self.groups}"))
        if not may_equal(x.shape[1], depth * self.groups):
            wanted = f"{depth * self.groups} channels, to match `weight` and `groups`"
            raise ValueError(blame(f"`x` must have {wanted}, but got shape {list(x.shape)}"))
        return x.shape[0], filters, *steps

    def by_group(self, x: Array, axis: int = 1) -> Array:
        split = (self.groups, x.shape[axis] // self.groups)
        return x.reshape(*x.shape[:axis], *split, *x.shape[axis + 1 :])

    def channel_axes(self, filters: Dim, depth: Dim) -> tuple[Any, Any, Axis, Axis]:
        """The output and input channel, and the positions within their group."""
        group, output, source = loops.axes((self.groups, filters // self.groups, depth))
        return group * output.extent + output, group * depth + source, output, source


class Conv(_Convolution):
    def infer(self, x: Spec, weight: Spec, bias: Spec | None = None) -> Spec:
        shape = self.result_shape(x, weight)
        require_dtype(weight, x.dtype, "weight")
        if bias is not None:
            require_shape(bias, shape[1:2], "bias")
            require_dtype(bias, x.dtype, "bias")
        return x.dense(shape)

    def reference(self, x: Array, weight: Array, bias: Array | None = None) -> Array:
        steps: Any = steps_over(self.windows, x.shape[2:])
        result = np.zeros((len(x), len(weight), *steps))
        source, filters = self.by_group(padded(x, self.windows, 0)), self.by_group(weight, 0)
        for tap, under in tap_views(precise(source), self.windows, steps):
            self.by_group(result)[:] += np.einsum(
                "ngc...,goc->ngo...", under, filters[trailing(tap)]
            )
        return result if bias is None else result + bias.reshape(-1, *[1] * len(steps))

    def loop(self, at: Axes, x: Operand, weight: Operand, bias: Operand | None = None) -> Put:
        batch, _, *steps = at
        output, channel, _, source = self.channel_axes(*weight.shape[:2])
        taps = tap_axes(self.windows)
        places, inside = under_taps(self.windows, steps, taps, x.shape[2:])
        value = x.guarded((batch, channel, *places), inside).widened()
        total = loops.reduce_sum(value * weight[output, source, *taps].widened(), source, *taps)
        if bias is not None:
            total = total + bias[(output,)].widened()
        return Put((batch, output, *steps), total)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, weight: Tensor) -> Grads:
        needs_x, needs_weight, *needs_bias = call.needs
        spatial = range(2, grad.spec.rank)
        return (
            _input_grad(self, grad, weight, x.spec.shape[2:]) if needs_x else None,
            _weight_grad(self, x, grad) if needs_weight else None,
            ops.reduce_sum(grad, (0, *spatial)) if any(needs_bias) else None,
        )

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 5, 4, 7), draw(9, 5, 3, 3), draw(9), windows=_PLAIN, groups=1)
        yield Sample(draw(1, 8, 6, 7), draw(10, 4, 2, 3), windows=_UNEVEN, groups=2)
        yield Sample(draw(2, 3, 4, 19), draw(3, 1, 3, 3), draw(3), windows=_PLAIN, groups=3)
        yield Sample(draw(2, 3, 9), draw(5, 3, 1), draw(5), windows=(Window(1),), groups=1)


class ConvInputGrad(_Convolution):
    """Also known as the transposed convolution."""

    extents: Shape

    def infer(self, upstream: Spec, weight: Spec) -> Spec:
        require_rank(upstream, 2, "grad")
        require_rank(weight, 2, "weight")
        x = upstream.dense((upstream.shape[0], weight.shape[1] * self.groups, *self.extents))
        require_shape(upstream, self.result_shape(x, weight), "grad")
        require_dtype(weight, upstream.dtype, "weight")
        return x

    def reference(self, upstream: Array, weight: Array) -> Array:
        extents: Any = self.extents
        empty = np.zeros((len(upstream), weight.shape[1] * self.groups, *extents))
        result = padded(empty, self.windows, 0)
        grouped, filters = self.by_group(precise(upstream)), self.by_group(weight, 0)
        for tap, under in tap_views(self.by_group(result), self.windows, upstream.shape[2:]):
            under += np.einsum("ngo...,goc->ngc...", grouped, filters[trailing(tap)])
        return unpadded(result, self.windows, extents)

    def loop(self, at: Axes, upstream: Operand, weight: Operand) -> list[Put]:
        every = itertools.product(*phases_of(self.windows, self.extents))
        return [self._phase_loop(at[0], phases, upstream, weight) for phases in every]

    def _phase_loop(
        self, batch: Axis, phases: Sequence[Phase], upstream: Operand, weight: Operand
    ) -> Put:
        output, channel, within_group, source = self.channel_axes(*weight.shape[:2])
        counts = upstream.shape[2:]
        places, steps, taps, turns, inside = over_phases(self.windows, phases, counts)
        if not all(phase.taps for phase in phases):
            return Put((batch, channel, *places), loops.constant(0, upstream.dtype.widened))
        value = upstream.guarded((batch, output, *steps), inside).widened()
        term = value * weight[output, source, *taps].widened()
        if inside is not None:  # a tap that lands from no step adds nothing, even if it is NaN
            term = loops.where(inside, term, 0)
        return Put((batch, channel, *places), loops.reduce_sum(term, within_group, *turns))

    def vjp(self, grad: Tensor, call: Call, upstream: Tensor, weight: Tensor) -> Grads:
        return (
            conv(grad, weight, None, self.windows, self.groups) if call.needs[0] else None,
            _weight_grad(self, grad, upstream) if call.needs[1] else None,
        )

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 9, 4, 7), draw(9, 5, 3, 3), windows=_PLAIN, groups=1, extents=(4, 7))
        upstream, weight = draw(1, 10, 3, 3), draw(10, 4, 2, 3)
        yield Sample(upstream, weight, windows=_UNEVEN, groups=2, extents=(6, 7))
        yield Sample(draw(2, 3, 3, 3), draw(3, 1, 2, 3), windows=_UNEVEN, groups=3, extents=(6, 7))


class ConvWeightGrad(_Convolution):
    def infer(self, x: Spec, upstream: Spec) -> Spec:
        require_rank(x, 2, "x")
        require_rank(upstream, 2, "grad")
        sizes = [window.size for window in self.windows]
        weight = x.dense((upstream.shape[1], x.shape[1] // self.groups, *sizes))
        require_shape(upstream, self.result_shape(x, weight), "grad")
        require_dtype(upstream, x.dtype, "grad")
        return weight

    def reference(self, x: Array, upstream: Array) -> Array:
        sizes = [window.size for window in self.windows]
        result = np.zeros((upstream.shape[1], x.shape[1] // self.groups, *sizes))
        source, grouped = self.by_group(padded(x, self.windows, 0)), self.by_group(upstream)
        spatial = "uvw"[: len(sizes)]
        for tap, under in tap_views(precise(source), self.windows, upstream.shape[2:]):
            total = np.einsum(f"ngo{spatial},ngc{spatial}->goc", grouped, under)
            self.by_group(result, 0)[trailing(tap)] = total
        return result

    def loop(self, at: Axes, x: Operand, upstream: Operand) -> Put:
        output, channel, _, source = self.channel_axes(at[0].extent, at[1].extent)
        batch, _, *steps = loops.axes(upstream.shape)
        taps = tap_axes(self.windows)
        places, inside = under_taps(self.windows, steps, taps, x.shape[2:])
        value = x.guarded((batch, channel, *places), inside).widened()
        term = value * upstream[batch, output, *steps].widened()
        return Put((output, source, *taps), loops.reduce_sum(term, batch, *steps))

    def vjp(self, grad: Tensor, call: Call, x: Tensor, upstream: Tensor) -> Grads:
        return (
            _input_grad(self, upstream, grad, x.spec.shape[2:]) if call.needs[0] else None,
            conv(x, grad, None, self.windows, self.groups) if call.needs[1] else None,
        )

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 5, 4, 7), draw(2, 9, 4, 7), windows=_PLAIN, groups=1)
        yield Sample(draw(1, 8, 6, 7), draw(1, 10, 3, 3), windows=_UNEVEN, groups=2)
        yield Sample(draw(2, 3, 4, 19), draw(2, 3, 4, 19), windows=_PLAIN, groups=3)


def conv(x: Tensor, weight: Tensor, bias: Tensor | None, windows: Windows, groups: int) -> Tensor:
    if bias is None:
        return mode()[Conv, x.spec, weight.spec, windows, groups](x, weight)
    return mode()[Conv, x.spec, weight.spec, bias.spec, windows, groups](x, weight, bias)


def conv_transposed(
    x: Tensor, weight: Tensor, windows: Windows, groups: int, extents: Shape
) -> Tensor:
    """The transpose of the convolution of images of `extents`."""
    return mode()[ConvInputGrad, x.spec, weight.spec, windows, groups, extents](x, weight)


def _input_grad(op: _Convolution, upstream: Tensor, weight: Tensor, extents: Shape) -> Tensor:
    return conv_transposed(upstream, weight, op.windows, op.groups, extents)


def _weight_grad(op: _Convolution, x: Tensor, upstream: Tensor) -> Tensor:
    return mode()[ConvWeightGrad, x.spec, upstream.spec, op.windows, op.groups](x, upstream)
