"""A block of values inside a frame, in one pass: padding, and the gradient of a slice.

for plane, row of the result:
    fill its margins, or all of it if the block does not cross it
    copy the block's row between them

Margins that repeat the block's own values find them through a table for each axis.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.api import Launch
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.templates.shared.launching import compiled
from oarlock.backends.cpu.templates.shared.rows import copy_bytes
from oarlock.codegen.lowered import KernelFunction, Pointer, Value
from oarlock.codegen.target import Target, host_target
from oarlock.core.dtype import DType, int16, int32, int64, uint8
from oarlock.ops.joins import SetSlice
from oarlock.ops.padding import Extend
from oarlock.ops.views import Slice, span_of

_LEAST_ROWS = 16  # threads share whole rows
_WORK_PER_ROW = 60
_CARRIERS = {dtype.itemsize: dtype for dtype in (uint8, int16, int32, int64)}


class _Axis(NamedTuple):
    extent: Any
    start: Any
    count: Any
    stride: Any
    """Of the block."""


def framed(op: SetSlice, x: Any, value: Any) -> Launch | None:
    """Where `x` is one value throughout, or is row-major."""
    is_fill, size = not any(x.strides), x.dtype.itemsize
    if not (is_fill or x.is_dense) or value.shape != Slice(op.cuts).infer(x).shape:
        return None
    axes = _axes(op, x, value)
    if x.is_number or value.is_number or not axes or len(axes) > 3 or axes[-1].stride != 1:
        return None
    *leading, columns = [_Axis(1, 0, 1, 0)] * (3 - len(axes)) + axes
    rows = math.prod(axis.extent for axis in leading)
    if rows < _LEAST_ROWS or columns.count * size < host_target().vector_bytes:
        return None
    planes, lines = (axis._replace(stride=axis.stride * size) for axis in leading)
    sizes = [*planes, *lines, *[each * size for each in columns], is_fill]
    return bind(
        compiled(frame_kernel), range(3), sizes, rows, x.size * size / 4 + rows * _WORK_PER_ROW
    )


def _axes(op: SetSlice, x: Any, value: Any) -> list[_Axis]:
    """An axis that is not cut joins the one before it. There are none if a slice has gaps."""
    axes: list[_Axis] = []
    strides = iter(value.strides)
    for cut, extent in zip(op.cuts, x.shape, strict=True):
        start, count, step = span_of(cut, extent)
        axis = _Axis(extent, start, count, 0 if isinstance(cut, int) else next(strides))
        if step != 1:
            return []
        if axes and count == extent and axes[-1].stride == axis.stride * extent:
            axis = _Axis._make([*[each * extent for each in axes.pop()[:3]], axis.stride])
        axes.append(axis)
    return axes


def frame_kernel(target: Target) -> KernelFunction:
    f, width = KernelFunction(), target.vector_bytes
    planes, lines, columns = (_Axis(*map(f.size, range(at, at + 4))) for at in (0, 4, 8))
    is_fill = f.size(12).differs(0)
    x, value, result = (f.buffer(at, uint8) for at in range(3))
    with f.when(is_fill):
        for at in f.range(0, width):
            (f.scratch + at).store((x + at % columns.stride).load())

    def margin(row: Value, start: Value, stop: Value) -> None:
        """In whole vectors, which may reach into the block but stay inside the row."""
        for step in f.range(start, stop, width):
            at = row + step.minimum(columns.extent - width)
            source: Pointer = f.scratch.where(is_fill, x + at)
            (result + at).store(source.load(width))

    for plane in f.range(f.first // lines.extent, (f.last - 1) // lines.extent + 1):
        top = plane * lines.extent
        for line in f.range((f.first - top).maximum(0), (f.last - top).minimum(lines.extent)):
            row, deep, down = (
                (top + line) * columns.extent,
                plane - planes.start,
                line - lines.start,
            )
            crosses = (deep >= 0) & (deep < planes.count) & (down >= 0) & (down < lines.count)
            margin(row, f.constant(0), crosses.select(columns.start, columns.extent))
            with f.when(crosses):
                margin(row, columns.start + columns.count, columns.extent)
                source = value + (deep * planes.stride + down * lines.stride)
                copy_bytes(result + (row + columns.start), source, columns.count, target)
    return f


def extended(op: Extend, x: Any) -> Launch | None:
    """Where the last axis has margins, and at most the two before it do."""
    *_, (before, after) = op.margins or [(0, 0)]
    is_plain = x.is_dense and x.rank >= 3 and not any(map(any, op.margins[:-3]))
    if not (is_plain and before + after and x.dtype.itemsize in _CARRIERS):
        return None
    planes, lines, columns = map(op.sources, x.shape[-3:], op.margins[-3:])
    *_, depth, height, width = x.shape
    rows = math.prod(x.shape[:-3]) * len(planes) * len(lines)
    if rows < _LEAST_ROWS:
        return None
    head = [depth, height, width, len(planes), len(lines), before, after]
    sizes = np.concatenate([head, planes, lines, columns[:before], columns[before + width :]])
    kernel = compiled(extension_kernel, _CARRIERS[x.dtype.itemsize])
    return bind(kernel, range(2), sizes, rows, rows * (len(columns) + _WORK_PER_ROW))


def extension_kernel(dtype: DType, target: Target) -> KernelFunction:
    f = KernelFunction()
    depth, height, width, planes, lines, before, after = map(f.size, range(7))
    plane_table, line_table, margin_table = 7, planes + 7, planes + lines + 7
    for plane in f.range(f.first // lines, (f.last - 1) // lines + 1):
        top, deep = plane * lines, plane // planes * depth + f.size(plane % planes + plane_table)
        for line in f.range((f.first - top).maximum(0), (f.last - top).minimum(lines)):
            source = f.buffer(0, dtype) + (deep * height + f.size(line_table + line)) * width
            goal = f.buffer(1, dtype) + (top + line) * (before + width + after)
            copy_bytes((goal + before).to(uint8), source.to(uint8), width * dtype.itemsize, target)
            for at in f.range(0, before + after):
                place = goal + (at < before).select(at, at + width)
                place.store((source + f.size(margin_table + at)).load())
    return f
