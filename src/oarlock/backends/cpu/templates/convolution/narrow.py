"""Convolution with few channels in a group, and its gradients.

Vectors over the channels would be half empty, so they run along the rows of channels-first images,
and nothing is transposed. Under a stride, a row is first sorted by the remainder of each place.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock import loops
from oarlock.backends.api import Launch, Stages
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.kernels import compile_kernel
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.templates.convolution import narrow_kernels as kernels
from oarlock.backends.cpu.templates.convolution.margins import add_check_of_margins, margins_for
from oarlock.backends.cpu.templates.convolution.narrow_kernels import Strides
from oarlock.backends.cpu.templates.shared.launching import (
    compiled,
    even_share,
    flattened,
    offsets_over,
)
from oarlock.backends.cpu.templates.shared.staging import copied
from oarlock.backends.cpu.templates.shared.terms import summed
from oarlock.codegen.target import host_target
from oarlock.core.dtype import DType
from oarlock.core.tensor import Array
from oarlock.ops.convolution import Conv, ConvInputGrad, ConvWeightGrad
from oarlock.ops.windows import Window, Windows, phases_of

_STRETCH_PIXELS = 1536  # of an item, whose planes then stay in the cache from filter to filter
_SHALLOW = 32  # taps in all; transposing a result costs as much as so many
_PRODUCTS_PER_WORK = 4


def suits(op: Conv | ConvInputGrad | ConvWeightGrad, x: Any, weight: Any, steps: Any) -> bool:
    """`steps` is the convolution's result, or its gradient."""
    lanes, filters = host_target().lanes(x.dtype), weight.shape[0] // op.groups
    if 2 * steps.shape[-1] <= lanes or any(y.strides[1] == 1 != y.shape[1] for y in (x, steps)):
        return False
    if isinstance(op, ConvInputGrad):
        return bool(weight.shape[1] <= lanes)
    if isinstance(op, ConvWeightGrad) and steps.shape[-1] < 3 * lanes:  # each row ends in a mask
        return bool(filters < lanes)
    return bool(filters <= lanes or math.prod(weight.shape[1:]) <= _SHALLOW)


class _Source(NamedTuple):
    """An operand with zeros around it, in which a tap meets each row of the steps as a run."""

    position: int
    strides: Sequence[int]
    """From image to image, from channel to channel, and from row to row of the steps."""
    taps: Array


def _source(stages: Stages, x: Any, windows: Windows, steps: Sequence[int]) -> _Source:
    *outer, last = windows
    position, strides = 0, (*x.strides[:-1], 0)
    if last.stride * x.strides[-1] != 1 or any(each.before + each.after for each in windows):
        extents = [(n - 1) * w.stride + w.span for w, n in zip(outer, steps, strict=False)]
        length = steps[-1] + (last.span - 1) // last.stride
        sorted_rows = x.dense((*x.shape[:2], *extents, min(last.stride, last.span), length))
        *rows, remainder, step = (at := loops.axes(sorted_rows.shape))[2:]
        padded = [*rows, step * last.stride + remainder]
        places = [place - each.before for place, each in zip(padded, windows, strict=True)]
        inside = [loops.within(*pair) for pair in zip(places, x.shape[2:], strict=True)]
        value = loops.Operand(0, x).guarded((*at[:2], *places), loops.all_of(inside))
        position, strides = stages.temporary(sorted_rows), sorted_rows.strides[:-1]
        fill = compile_kernel(loops.kernel_of(value, at, [loops.Operand(1, sorted_rows)]))
        stages.add(fill, 0, position)
    pairs = list(zip(outer, strides[2:], strict=False))
    down = offsets_over([w.size for w in outer], [w.dilation * stride for w, stride in pairs])
    shifts, remainders = np.divmod(np.arange(last.size) * last.dilation, last.stride)
    taps = np.add.outer(down, remainders * strides[-1] + shifts).ravel()
    return _Source(position, [*strides[:2], *[w.stride * stride for w, stride in pairs]], taps)


def _over_channels(count: int, stride: int, taps: Array) -> Array:
    return np.add.outer(np.arange(count) * stride, taps).ravel()


def forward(op: Conv, specs: Sequence[Any], result: Any) -> Launch:
    x, weight = specs[:2]
    stages, (filters, channels) = new_stages(), (weight.shape[0] // op.groups, weight.shape[1])
    source = _source(stages, x, op.windows, result.shape[2:])
    shifts = _over_channels(channels, source.strides[1], source.taps)
    strides = [
        Strides(source.strides[0], channels * source.strides[1], 0),
        Strides(0, filters * len(shifts), len(shifts)),
    ]
    taps, has_bias = (shifts, np.arange(len(shifts))), len(specs) > 2
    launch = _correlation(op.groups, strides, taps, source.strides[2:], result, 0, has_bias)
    stages.add(launch, source.position, 1, len(specs), len(specs) - 1)
    return stages


def input_grad(op: ConvInputGrad, specs: Sequence[Any], result: Any) -> Launch:
    """A correlation for each phase of the strides, in which channels and filters change places."""
    upstream, weight = specs
    by_axis, filters = phases_of(op.windows, result.shape[2:]), weight.shape[0] // op.groups
    margins, stages = margins_for(by_axis, upstream.shape[2:]), new_stages()
    extents = [n + sum(margin) for n, margin in zip(upstream.shape[2:], margins, strict=True)]
    source = _source(stages, upstream, tuple([Window(1, 1, *each) for each in margins]), extents)
    pitches, befores = [*source.strides[2:], 1], [before for before, _ in margins]
    strides = [
        Strides(source.strides[0], filters * source.strides[1], 0),
        Strides(0, filters * weight.strides[0], weight.strides[1]),
    ]
    spacing = [w.stride * stride for w, stride in zip(op.windows, result.strides[2:], strict=True)]
    for phases in itertools.product(*by_axis):
        shifts = _offsets([p.shifts for p in phases], pitches) + np.dot(befores, pitches)
        places = _offsets([p.taps for p in phases], weight.strides[2:])
        taps = (
            _over_channels(filters, source.strides[1], shifts),
            _over_channels(filters, weight.strides[0], places),
        )
        shape = (*result.shape[:2], *[p.places for p in phases])
        goal = result.strided(shape, (*result.strides[:2], *spacing))
        start = int(np.dot([p.first for p in phases], result.strides[2:]))
        launch = _correlation(op.groups, strides, taps, pitches[:-1], goal, start, False)
        stages.add(launch, source.position, 1, 2, 1)
    if source.position != 0:
        add_check_of_margins(stages, op, specs, result)
    return stages


def _offsets(ranges: Sequence[range], strides: Sequence[int]) -> Array:
    steps = [each.step * stride for each, stride in zip(ranges, strides, strict=True)]
    return offsets_over([*map(len, ranges)], steps, np.dot([r.start for r in ranges], strides))


def _tile_height(filters: int) -> int:
    heights = range(min(filters, kernels.MOST_FILTERS), min(filters, 3) - 1, -1)
    return min(heights, key=lambda height: -filters % height)


def _correlation(
    groups: int,
    strides: Sequence[Strides[int]],
    taps: tuple[Array, Array],
    pitches: Sequence[int],
    goal: Any,
    start: int,
    has_bias: bool,
) -> Launch:
    """A launch of (source, weight, result, bias). The goal begins `start` elements into it."""
    dtype: DType = goal.dtype
    (batch, every_filter, *rows, width), pixel = goal.shape, goal.strides[-1]
    filters, lanes = every_filter // groups, host_target().lanes(dtype)
    height, lanes = _tile_height(filters), min(lanes, 1 << (width.bit_length() - 1))
    # A row's last run overlaps the one before it, since a masked store is slow.
    columns = np.minimum(np.arange(0, width, lanes), width - lanes)
    in_source = np.add.outer(offsets_over(rows, pitches), columns)
    in_goal = np.add.outer(offsets_over(rows, goal.strides[2:-1], start), columns * pixel)
    runs, count = np.stack([in_source.ravel(), in_goal.ravel()], 1), kernels.beside(height)
    stretch = even_share(len(runs), _STRETCH_PIXELS // lanes, count)
    stretches = -(-len(runs) // stretch)
    sizes = groups, filters, len(taps[0]), len(runs), stretch, stretches, pixel, has_bias
    own = Strides(goal.strides[0], filters * goal.strides[1], goal.strides[1])
    tables = np.stack(taps, 1), runs, runs[-1:].repeat(count, 0)
    words = np.concatenate([flattened(*strides, own, sizes), *[each.ravel() for each in tables]])
    work = goal.size * (len(taps[0]) / _PRODUCTS_PER_WORK + 1)
    kernel = compiled(kernels.correlation_kernel, dtype, height, lanes)
    return bind(kernel, range(4), words, batch * groups * stretches, work)


def weight_grad(op: ConvWeightGrad, specs: Sequence[Any], result: Any) -> Launch:
    x, upstream = specs[0], specs[1].dense()
    stages, (filters, channels) = new_stages(), (result.shape[0] // op.groups, result.shape[1])
    source = _source(stages, x, op.windows, upstream.shape[2:])
    shifts = _over_channels(channels, source.strides[1], source.taps)
    batch, _, *extents, width = upstream.shape
    rows = [
        offsets_over([batch, *extents], [strides[0], *strides[2:]])
        for strides in (source.strides, upstream.strides[:-1])
    ]
    count = len(rows[0])
    stretch = even_share(count, max(_STRETCH_PIXELS // width, 1), 1)
    stretches = -(-count // stretch)
    sizes = kernels.WeightGrad(
        op.groups, filters, len(shifts), count, width, stretch,
        channels * source.strides[1], upstream.strides[1],
    )  # fmt: skip
    kernel = compiled(kernels.weight_grad_kernel, result.dtype, _tile_height(filters))
    words = np.concatenate([sizes, shifts, np.stack(rows, 1).ravel()])
    work = upstream.size * len(shifts) / _PRODUCTS_PER_WORK
    launch = bind(kernel, range(3), words, stretches * op.groups, work)
    operands = source.position, copied(stages, 1, specs[1], upstream)
    stages.add(summed(launch, 2, stretches, result), *operands, 2)
    return stages
