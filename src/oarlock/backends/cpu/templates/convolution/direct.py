"""Convolution and its gradients as matrix products that read their windows in place.

The vectors run over output channels, so small images waste no lanes, and strides and
dilations are only offsets. The price is one transposition to or from channels-last.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import loops
from oarlock.backends.api import Launch, Stages
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.kernels import compile_kernel
from oarlock.backends.cpu.templates.convolution.margins import add_check_of_margins, margins_for
from oarlock.backends.cpu.templates.products.gemm import Matrix, Walk, gemm, packed
from oarlock.backends.cpu.templates.products.gemm_kernel import Layout
from oarlock.backends.cpu.templates.shared.copies import copier, zeroing
from oarlock.backends.cpu.templates.shared.finishing import Finishing
from oarlock.backends.cpu.templates.shared.launching import offsets_over
from oarlock.backends.cpu.templates.shared.staging import copied, same_layout
from oarlock.core.spec import Spec, channels_last
from oarlock.core.tensor import Array
from oarlock.ops.convolution import Conv, ConvInputGrad, ConvWeightGrad
from oarlock.ops.windows import Phase, Windows, phases_of


def forward(finishing: Finishing, op: Conv, specs: Sequence[Any], result: Any) -> Launch:
    """[pixels, channels x taps] times [channels x taps, filters]."""
    x, weight, *bias = specs
    filters, depth = weight.shape[0] // op.groups, math.prod(weight.shape[1:])
    stages = new_stages()
    source, padded = _padding(stages, x, [(each.before, each.after) for each in op.windows])
    pixels, taps, starts = _windows_of(padded, op.windows, result.shape[2:], op.groups)
    rows, total = _channels_last(result), offsets_over([op.groups], [filters])
    a = Matrix(0, starts, Layout.WALKED, rows=pixels, depth=taps)
    if _is_a_matrix(op, x):
        a = Matrix(0, starts, Layout.ROWS, x.shape[1])
    filter_rows, b = 1, Matrix(1, total * depth, Layout.COLUMNS, depth)
    if finishing.has_fixed_weight:
        # With the channels innermost, a window is read in runs.
        channels, count = weight.shape[1], len(taps.offsets)
        in_runs = np.add.outer(taps.offsets, np.arange(channels) * taps.stride).ravel()
        shape, strides = (op.groups, count, channels, filters), (filters * depth, 1, count, depth)
        filter_rows, firsts = packed(stages, 1, weight.strided(shape, strides))
        a, b = a._replace(depth=a.depth and Walk(in_runs)), Matrix(1, firsts, Layout.PACKED)
    multiply = gemm(
        result.dtype,
        (result.size // result.shape[1], filters, depth),
        a,
        b,
        Matrix(len(specs), total, stride=result.shape[1], rows=Walk.even(result.shape[1])),
        Matrix(2, total) if bias else None,
        finishing=finishing,
    )
    goal, *extras = finishing.buffers(len(specs))
    is_in_place = same_layout(rows, result)
    product = goal if is_in_place else stages.temporary(rows)
    stages.add(multiply, source, filter_rows, *range(2, len(specs)), product, *extras)
    if not is_in_place:
        stages.add(copier(rows, result), product, goal)
    return stages.simplest()


def _is_a_matrix(op: Conv, x: Spec) -> bool:
    """Whether the windows are single pixels that follow each other in memory."""
    is_pointwise = all(w.size == w.stride == 1 and not w.before + w.after for w in op.windows)
    return is_pointwise and same_layout(x, _channels_last(x))


def weight_grad(op: ConvWeightGrad, specs: Sequence[Any], result: Any) -> Launch:
    """[channels x taps, pixels] times [pixels, filters]."""
    x, upstream = specs
    every_filter, depth = result.shape[0], math.prod(result.shape[1:])
    filters = every_filter // op.groups
    stages = new_stages()
    source, padded = _padding(stages, x, [(each.before, each.after) for each in op.windows])
    pixels, taps, starts = _windows_of(padded, op.windows, upstream.shape[2:], op.groups)
    upstream_rows = copied(stages, 1, upstream, _channels_last(upstream))
    total = offsets_over([op.groups], [filters])
    multiply = gemm(
        result.dtype,
        (depth, filters, upstream.size // every_filter),
        Matrix(0, starts, Layout.WALKED, rows=taps, depth=pixels),
        Matrix(1, total, Layout.ROWS, every_filter),
        Matrix(2, total, rows=Walk.even(every_filter)),
        dense_size=result.size,
    )
    flat = result.dense((every_filter, depth))
    product = stages.temporary(flat)
    stages.add(multiply, source, upstream_rows, product)
    stages.add(copier(flat.strided(flat.shape, (1, every_filter)), flat), product, 2)
    return stages


def input_grad(op: ConvInputGrad, specs: Sequence[Any], result: Any) -> Launch:
    """For each phase of the strides, [places, filters x taps] times [filters x taps, channels]."""
    upstream, weight = specs
    by_axis = phases_of(op.windows, result.shape[2:])
    margins = margins_for(by_axis, upstream.shape[2:])
    stages = new_stages()
    source, padded = _padding(stages, upstream, margins)
    rows = _channels_last(result)
    every = list(itertools.product(*by_axis))
    met = [phases for phases in every if all(phase.taps for phase in phases)]
    product = 2 if same_layout(rows, result) else stages.temporary(rows)
    if len(met) < len(every):
        stages.add(zeroing(result), product)
    for phases in met:
        taps, multiply = _phase_product(stages, op, phases, padded, margins, weight, rows)
        stages.add(multiply, source, taps, product)
    if product != 2:
        stages.add(copier(rows, result), product, 2)
    if source != 0:
        add_check_of_margins(stages, op, specs, result)
    return stages


def _phase_product(
    stages: Stages,
    op: ConvInputGrad,
    phases: Sequence[Phase],
    padded: Any,
    margins: Sequence[tuple[int, int]],
    weight: Any,
    rows: Any,
) -> tuple[int, Launch]:
    """Where a phase's taps of the weight are copied to as a matrix, and the product."""
    filters, channels = weight.shape[0] // op.groups, weight.shape[1]
    counts, places = [len(phase.taps) for phase in phases], [phase.places for phase in phases]
    steps = [
        phase.taps.step * stride for phase, stride in zip(phases, weight.strides[2:], strict=True)
    ]
    taps = weight.strided((*weight.shape[:2], *counts), (*weight.strides[:2], *steps))
    depth = filters * math.prod(counts)

    def dot(positions: Sequence[int], spec: Any) -> int:
        return sum(at * stride for at, stride in zip(positions, spec.strides[2:], strict=True))

    corner = dot([before for before, _ in margins], padded)
    shifts = [
        dot(shift, padded) for shift in itertools.product(*[phase.shifts for phase in phases])
    ]
    spacing = [
        window.stride * stride for window, stride in zip(op.windows, rows.strides[2:], strict=True)
    ]
    goals = offsets_over(places, spacing, dot([phase.first for phase in phases], rows))
    groups = offsets_over([op.groups], [1])
    multiply = gemm(
        rows.dtype,
        (rows.shape[0] * math.prod(places), channels, depth),
        Matrix(
            0,
            groups * filters * padded.strides[1],
            Layout.WALKED,
            rows=Walk(offsets_over(places, padded.strides[2:], corner), padded.strides[0]),
            depth=Walk(shifts, padded.strides[1]),
        ),
        Matrix(1, groups * depth * channels, Layout.ROWS, channels),
        Matrix(2, groups * channels, rows=Walk(goals, rows.strides[0])),
    )
    matrix = stages.temporary(_channels_last(taps))
    first = dot([phase.taps.start for phase in phases], weight)
    stages.add(copier(taps, _channels_last(taps), first), 1, matrix)
    return matrix, multiply


def _channels_last(spec: Spec) -> Any:
    return channels_last(spec)


def _windows_of(
    x: Any, windows: Windows, steps: Sequence[int], groups: int
) -> tuple[Walk, Walk, Array]:
    """Where the windows start, where the channels and taps lie in one, and where groups start."""
    batch, channel, *spatial = x.strides
    pairs = list(zip(windows, spatial, strict=True))
    pixels = offsets_over(steps, [window.stride * stride for window, stride in pairs])
    taps = offsets_over(
        [window.size for window in windows], [window.dilation * stride for window, stride in pairs]
    )
    return (
        Walk(pixels, batch),
        Walk(taps, channel),
        offsets_over([groups], [x.shape[1] // groups * channel]),
    )


def _padding(stages: Stages, x: Spec, margins: Sequence[tuple[int, int]]) -> tuple[int, Spec]:
    """Where the first operand is with zeros around it, and in what layout."""
    if not any(itertools.chain(*margins)):
        return 0, x
    pairs = list(zip(margins, x.shape[2:], strict=True))
    padded = x.dense(
        (*x.shape[:2], *[extent + before + after for (before, after), extent in pairs])
    )
    if x.strides[1] == 1 != x.shape[1]:
        padded = _channels_last(padded)
    at = loops.axes(padded.shape)
    places = [axis - before for axis, (before, _) in zip(at[2:], margins, strict=True)]
    inside = loops.all_of([loops.within(*pair) for pair in zip(places, x.shape[2:], strict=True)])
    value = loops.Operand(0, x).guarded((*at[:2], *places), inside)
    fill = compile_kernel(loops.kernel_of(value, at, [loops.Operand(1, padded)]))
    position = stages.temporary(padded)
    stages.add(fill, 0, position)
    return position, padded
