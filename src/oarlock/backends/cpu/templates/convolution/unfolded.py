"""Convolution as a 1x1 convolution of an image that has a channel for each channel and tap.

That image is as many times larger as the window, but the weight is read in place. So it pays for
a large weight that meets few pixels, and for the gradient of an input with few channels.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple

import numpy as np

from oarlock.backends.api import Launch, Stages
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.templates.convolution import pointwise
from oarlock.backends.cpu.templates.shared.copies import zeroing
from oarlock.backends.cpu.templates.shared.launching import (
    Size,
    Words,
    compiled,
    flattened,
    offsets_over,
)
from oarlock.codegen.lowered import KernelFunction, Value
from oarlock.codegen.target import Target, host_target
from oarlock.core.dtype import DType
from oarlock.ops.convolution import Conv, ConvInputGrad, ConvWeightGrad
from oarlock.ops.windows import Window, Windows

_MOST_GROWTH = 4  # of the unfolded image over the upstream gradient
_LEAST_WORK = 1 << 18  # multiplications; below it, the further stages cost more than they save
_WORK_PER_ELEMENT = 6


def suits(op: Conv | ConvInputGrad | ConvWeightGrad, x: Any, weight: Any, steps: Any) -> bool:
    filters = weight.shape[0]
    depth, pixels = weight.size // filters, steps.size // filters
    if op.groups > 1 or weight.size * pixels < _LEAST_WORK:
        return False
    if isinstance(op, ConvInputGrad) and 2 * x.shape[1] <= host_target().lanes(x.dtype):
        return bool(depth <= _MOST_GROWTH * filters)  # vectors over the channels would be empty
    return bool(2 * pixels <= filters)


def forward(op: Conv, specs: Sequence[Any], result: Any) -> Launch:
    stages, unfolded = new_stages(), _unfolded(specs[0], op.windows, result)
    source = _unfold(stages, specs[0], op.windows, unfolded)
    operands = unfolded, _flat(specs[1]), *specs[2:]
    product = pointwise.forward(Conv(_single(op.windows), 1), operands, result)
    stages.add(product, source, *range(1, len(specs) + 1))
    return stages


def weight_grad(op: ConvWeightGrad, specs: Sequence[Any], result: Any) -> Launch:
    stages, unfolded = new_stages(), _unfolded(specs[0], op.windows, specs[1])
    source = _unfold(stages, specs[0], op.windows, unfolded)
    single = ConvWeightGrad(_single(op.windows), 1)
    stages.add(pointwise.weight_grad(single, (unfolded, specs[1]), _flat(result)), source, 1, 2)
    return stages


def input_grad(op: ConvInputGrad, specs: Sequence[Any], result: Any) -> Launch:
    upstream, weight = specs
    stages, unfolded = new_stages(), _unfolded(result, op.windows, upstream)
    single = ConvInputGrad(_single(op.windows), 1, upstream.shape[2:])
    product = stages.temporary(unfolded)
    stages.add(pointwise.input_grad(single, (upstream, _flat(weight)), unfolded), 0, 1, product)
    stages.add(zeroing(result), 2)
    stages.add(_adding(result, op.windows, unfolded, folds=True), product, 2)
    return stages


def _single(windows: Windows) -> Windows:
    return (Window(1),) * len(windows)


def _flat(weight: Any) -> Any:
    return weight.dense((weight.shape[0], math.prod(weight.shape[1:]), *[1] * (weight.rank - 2)))


def _unfolded(x: Any, windows: Windows, steps: Any) -> Any:
    taps = math.prod(window.size for window in windows)
    images = x.dense((x.shape[0], x.shape[1] * taps, *steps.shape[2:]))
    return pointwise.as_matrices(images, pointwise.is_large(images))


def _unfold(stages: Stages, x: Any, windows: Windows, unfolded: Any) -> int:
    position = stages.temporary(unfolded)
    stages.add(zeroing(unfolded), position)
    stages.add(_adding(x, windows, unfolded, folds=False), 0, position)
    return position


class _Strides(NamedTuple, Generic[Size]):
    image: Size
    channel: Size
    pixel: Size


class _Runs(NamedTuple, Generic[Size]):
    """Then each run's offset in the source, its offset in the goal, and its length."""

    images: Size  # in an item
    channels: Size
    runs: Size


def _adding(x: Any, windows: Windows, unfolded: Any, folds: bool) -> Launch:
    """Adds each pixel of `x` to its places in the unfolded image, or the reverse."""
    runs, taps = [], list(itertools.product(*[range(window.size) for window in windows]))
    leaps = [window.stride * stride for window, stride in zip(windows, x.strides[2:], strict=True)]
    for number, tap in enumerate(taps):
        steps, places = zip(
            *map(_inside, windows, tap, x.shape[2:], unfolded.shape[2:]), strict=True
        )
        *rows, length = map(len, steps)
        first = number * unfolded.strides[1] + np.dot(
            [s.start for s in steps], unfolded.strides[2:]
        )
        in_x = offsets_over(rows, leaps[:-1], np.dot(places, x.strides[2:]))
        in_unfolded = offsets_over(rows, unfolded.strides[2:-1], first)
        ends = (in_unfolded, in_x) if folds else (in_x, in_unfolded)
        runs.append(np.stack([*ends, np.full(len(in_x), length)], axis=1)[: len(in_x) * length])
    table, (batch, channels) = np.concatenate(runs), x.shape[:2]
    images = 1 if pointwise.is_large(unfolded) else batch
    strides = [
        _Strides(x.strides[0], x.strides[1], leaps[-1]),
        _Strides(unfolded.strides[0], unfolded.strides[1] * len(taps), 1),
    ]
    words = flattened(*strides[:: -1 if folds else 1], _Runs(images, channels, len(table)))
    items, work = batch // images * channels, _WORK_PER_ELEMENT * unfolded.size
    return bind(compiled(adding_kernel, x.dtype), [0, 1], np.append(words, table), items, work)


def _inside(window: Window, tap: int, extent: int, count: int) -> tuple[range, int]:
    """The steps at which a tap lies in the image, and its place at the first of them."""
    origin = tap * window.dilation - window.before
    first = max(-(origin // window.stride), 0)
    last = min((extent - 1 - origin) // window.stride, count - 1)
    return range(first, last + 1), origin + first * window.stride


def adding_kernel(dtype: DType, target: Target) -> KernelFunction:
    f = KernelFunction()
    words = Words(f)
    source: _Strides[Value] = words.of(_Strides)
    goal: _Strides[Value] = words.of(_Strides)
    sizes: _Runs[Value] = words.of(_Runs)
    table = words.rest()
    for item in f.range(f.first, f.last):
        first, channel = item // sizes.channels * sizes.images, item % sizes.channels
        for run in f.range(0, sizes.runs * 3, 3):
            origin, place, length = ((table + run + at).load() for at in range(3))
            for image in f.range(first, first + sizes.images):
                x = f.buffer(0, dtype) + (image * source.image + channel * source.channel + origin)
                y = f.buffer(1, dtype) + (image * goal.image + channel * goal.channel + place)
                for at in f.range(0, length):
                    total = y + at * goal.pixel
                    total.store(total.load() + (x + at * source.pixel).load())
    return f
