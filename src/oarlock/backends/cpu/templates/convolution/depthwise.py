"""Plans depthwise convolution and its gradients, for any layout, window, stride and dilation.

Sum pooling is the same with weights of 1.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.backends.api import Launch
from oarlock.backends.cpu.fallbacks import plain_loop, with_fallback
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.templates.convolution import depthwise_kernels as kernels
from oarlock.backends.cpu.templates.images.channel_blocks import images_of, movers
from oarlock.backends.cpu.templates.images.patches import (
    Slide,
    fits_blocks,
    grid_over,
    in_two_axes,
    patch_shape,
    side_by_side,
    under,
)
from oarlock.backends.cpu.templates.shared.launching import (
    compiled,
    even_share,
    flattened,
    offsets_over,
)
from oarlock.backends.cpu.templates.shared.terms import summed_or
from oarlock.codegen.target import host_target
from oarlock.core.dtype import float32
from oarlock.core.tensor import Array
from oarlock.ops.convolution import Conv, ConvInputGrad, ConvWeightGrad
from oarlock.ops.pooling import SumPool, SumPoolGrad
from oarlock.ops.windows import Windows, phases_of

_ITEMS = 32  # that a weight gradient aims at, whatever the threads


def suits(op: Conv | ConvInputGrad | ConvWeightGrad, specs: Sequence[Any], result: Any) -> bool:
    images = specs if isinstance(op, ConvWeightGrad) else (specs[0], result)
    return (
        all(spec.shape[1] == op.groups for spec in images)
        and result.dtype.widened is float32
        and 2 * op.groups >= _lanes()
        and fits_blocks(op.windows)
    )


def sum_pooling(op: SumPool | SumPoolGrad, x: Any, result: Any) -> Launch | None:
    if x.dtype is not float32 or not fits_blocks(op.windows) or 2 * x.shape[1] < _lanes():
        return None
    return forward(op, [x], result) if isinstance(op, SumPool) else input_grad(op, [x], result)


def forward(op: Conv | SumPool, specs: Sequence[Any], result: Any) -> Launch:
    windows = in_two_axes(op.windows)
    shape = patch_shape(windows, *images_of(result)[2:4])
    slides = [*map(under, windows, shape)]
    taps, pixels = _offsets(windows, shape, slides[1].length)
    phase = _phase(taps, np.arange(len(taps)), pixels, np.arange(len(pixels)))
    return _stencil(op, specs, result, slides, shape, [phase])


def input_grad(op: ConvInputGrad | SumPoolGrad, specs: Sequence[Any], result: Any) -> Launch:
    """A patch is a whole number of strides, so that all of them have the same phases."""
    windows = in_two_axes(op.windows)
    steps = [-(-n // w.stride) for w, n in zip(windows, images_of(result)[2:4], strict=True)]
    places = patch_shape(windows, *steps)
    shape = places[0] * windows[0].stride, places[1] * windows[1].stride
    by_axis, slides = phases_of(windows, shape), []
    for phases, count in zip(by_axis, places, strict=True):
        shifts = [shift for phase in phases for shift in phase.shifts]
        slides.append(Slide(min(shifts), count, count + max(shifts) - min(shifts)))
    pitch, tables = slides[1].length, []
    corner = slides[0].origin * pitch + slides[1].origin
    for rows, columns in itertools.product(*by_axis):
        taps = np.add.outer(np.multiply(rows.shifts, pitch), columns.shifts).ravel() - corner
        weights = np.add.outer(np.multiply(rows.taps, windows[1].size), columns.taps).ravel()
        spacing = windows[0].stride * shape[1], windows[1].stride
        goals = offsets_over(places, spacing, rows.first * shape[1] + columns.first)
        tables.append(_phase(taps, weights, offsets_over(places, (pitch, 1)), goals))
    return _stencil(op, specs, result, slides, shape, tables)


def weight_grad(op: ConvWeightGrad, specs: Sequence[Any], result: Any) -> Launch:
    windows, (x, upstream) = in_two_axes(op.windows), map(images_of, specs)
    shape = patch_shape(windows, upstream.height, upstream.width)
    slides, grid = [*map(under, windows, shape)], grid_over(upstream, *shape, upstream)
    taps, pixels = _offsets(windows, shape, slides[1].length)
    taps = _filled_up(taps, kernels.TAPS_AT_ONCE)
    vectors, patches = grid.vectors, grid.patches
    stretch = even_share(patches, max(patches * vectors // _ITEMS, 8), 1)
    stretches = -(-patches // stretch)
    words = flattened(
        movers(), grid, x, *slides, upstream, *map(side_by_side, shape),
        _filters(result, stretches), kernels.WeightGrad(stretch, len(taps)),
    )  # fmt: skip
    sizes = np.concatenate([words, taps * _lanes(), pixels * _lanes()])
    work = 2 * (specs[0].size + specs[1].size * len(taps) / 4)
    quick = bind(compiled(kernels.weight_grad_kernel), range(3), sizes, vectors * stretches, work)
    return summed_or(quick, lambda: plain_loop(op, specs, result), stretches, result)


def _stencil(
    op: Conv | ConvInputGrad | SumPool | SumPoolGrad,
    specs: Sequence[Any],
    result: Any,
    slides: Sequence[Slide[int]],
    shape: tuple[int, int],
    phases: Sequence[Array],
) -> Launch:
    source, goal, count = specs[0], images_of(result), len(specs)
    checks = isinstance(op, ConvInputGrad)
    grid, taps = (
        grid_over(goal, *shape, images_of(source)),
        math.prod(window.size for window in op.windows),
    )
    words = flattened(
        movers(), grid, images_of(source), *slides, _filters(source.dense((goal.channels, taps))),
        goal, *map(side_by_side, shape), kernels.Stencil(count > 1, count > 2, checks, len(phases)),
    )  # fmt: skip
    sizes, items = np.concatenate([words, *phases]), grid.vectors * grid.patches
    work = 2 * (source.size + result.size) + min(source.size, result.size) * taps / 2
    quick = bind(compiled(kernels.stencil_kernel), [0, 1, count, count - 1], sizes, items, work)
    if not checks:
        return quick
    # The zeros around the upstream gradient stand for no term, even where a weight is NaN.
    return with_fallback(quick, lambda: plain_loop(op, specs, result), count + 1)


def _offsets(windows: Windows, shape: tuple[int, int], pitch: int) -> tuple[Array, Array]:
    """Where the taps lie in a window, and where the windows start in a block."""
    rows, columns = windows
    taps = offsets_over((rows.size, columns.size), (rows.dilation * pitch, columns.dilation))
    return taps, offsets_over(shape, (rows.stride * pitch, columns.stride))


def _phase(taps: Array, weights: Array, pixels: Array, goals: Array) -> Array:
    pixels, goals = (_filled_up(each, kernels.PIXELS_AT_ONCE) for each in (pixels, goals))
    pairs = np.stack([np.append(taps, pixels), np.append(weights, goals)], axis=1)
    return np.append([len(taps), len(pixels)], pairs * _lanes()).astype(np.int64)


def _filled_up(offsets: Array, multiple: int) -> Array:
    return np.append(offsets, offsets[-1:].repeat(-len(offsets) % multiple))


def _filters(weight: Any, copies: int = 1) -> tuple[object, ...]:
    """A dense weight as an image of one row, with a channel for each filter."""
    channels, taps = weight.shape[0], weight.size // weight.shape[0]
    return images_of(weight.dense((copies, channels, taps))), side_by_side(1), side_by_side(taps)


def _lanes() -> int:
    return host_target().lanes(float32)
