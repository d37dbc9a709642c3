"""Copies between layouts, with a blocked kernel for those that transpose."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple, cast

from oarlock import loops
from oarlock.backends.api import Launch
from oarlock.backends.cpu.kernels import compile_kernel
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.templates.shared.shuffles import Rows, block_starts, transpose_block
from oarlock.codegen import jit
from oarlock.codegen.lowered import KernelFunction
from oarlock.codegen.nest import LEAST_CROSSWISE, NARROW
from oarlock.codegen.target import Target, host_caches, host_target
from oarlock.core.dtype import DType, float32, float64, int16, uint8
from oarlock.core.spec import Spec
from oarlock.loops import Expr, Operand

_PANEL = 64  # a square of this side stays in the first-level cache, on both sides of the copy
_MAX_LANES = 16  # a block has a register for each lane
# A copy only moves bits, so one kernel serves every dtype of a size.
_CARRIERS = {dtype.itemsize: dtype for dtype in (uint8, int16, float32, float64)}


class _Axis(NamedTuple):
    extent: int
    source: int
    goal: int


def copier(source: Spec, goal: Spec, start: int = 0) -> Launch:
    """A launch of (source, goal), which have one shape but any strides and dtypes.

    The source begins `start` elements into its buffer.
    """
    if launch := transposer(source, goal, start):
        return launch
    at = loops.axes(goal.shape)
    value = Expr("load", (Operand(0, source).address(at) + start,), source.dtype, 0)
    return compile_kernel(loops.kernel_of(value, at, [Operand(1, goal)]))


def zeroing(goal: Spec) -> Launch:
    """A launch that fills its buffer, which is a permutation of dense, with zeros."""
    flat = goal.dense((goal.size,))
    zero = loops.constant(0, goal.dtype)
    return compile_kernel(loops.kernel_of(zero, loops.axes(flat.shape), [Operand(0, flat)]))


def transposer(source: Spec, goal: Spec, start: int = 0) -> Launch | None:
    """Like `copier`, if the two are contiguous along different axes."""
    if source.dtype is not goal.dtype or source.dtype.itemsize not in _CARRIERS:
        return None
    axes = _merged(
        list(map(_Axis._make, zip(source.shape, source.strides, goal.strides, strict=True)))
    )
    rows = next((axis for axis in axes if axis.goal == 1), None)
    columns = next((axis for axis in axes if axis.source == 1), None)
    batch = [axis for axis in axes if axis is not rows and axis is not columns]
    if rows is None or columns is None or rows is columns or rows.source == 0 or len(batch) > 2:
        return None
    if _suits_loops(source, min(rows.extent, columns.extent)):
        return None
    outer, inner = [_Axis(1, 0, 0)] * (2 - len(batch)) + batch
    panels = [-(-axis.extent // _PANEL) for axis in (rows, columns)]
    sizes = [*outer, *inner, *rows, *columns, *panels, start]
    items = outer.extent * inner.extent * math.prod(panels)
    kernel = _compiled(_CARRIERS[source.dtype.itemsize])
    return bind(kernel, [0, 1], sizes, items, 2 * cast(int, source.size))


def _suits_loops(source: Spec, side: int) -> bool:
    """The plain loop runs across narrow rows, and prefetches the tiles of a large matrix."""
    size = cast(int, source.size)
    is_large = side > 2 * _PANEL and size * source.dtype.itemsize > host_caches().last // 8
    is_narrow = side < NARROW and size >= LEAST_CROSSWISE
    return (is_large or is_narrow) and source.dtype in (float32, float64, uint8)


def _merged(axes: Sequence[_Axis]) -> list[_Axis]:
    merged: list[_Axis] = []
    for axis in axes:
        if merged and merged[-1][1:] == (axis.source * axis.extent, axis.goal * axis.extent):
            merged[-1] = axis._replace(extent=merged[-1].extent * axis.extent)
        elif axis.extent != 1:
            merged.append(axis)
    return merged


@functools.cache
def _compiled(dtype: DType) -> int:
    return jit.load_built(transpose_kernel, dtype, host_target())


def transpose_kernel(dtype: DType, target: Target) -> KernelFunction:
    f, lanes = KernelFunction(), min(target.lanes(dtype), _MAX_LANES)
    _, outer_source, outer_goal, inner, inner_source, inner_goal = map(f.size, range(6))
    rows, row_stride, _, columns, _, column_stride = map(f.size, range(6, 12))
    row_panels, column_panels, start = map(f.size, range(12, 15))
    for item in f.range(f.first, f.last):
        matrix, panel = item // (row_panels * column_panels), item % (row_panels * column_panels)
        high, low = matrix // inner, matrix % inner
        source = f.buffer(0, dtype) + (start + high * outer_source + low * inner_source)
        goal = f.buffer(1, dtype) + (high * outer_goal + low * inner_goal)
        top, left = panel % row_panels * _PANEL, panel // row_panels * _PANEL
        for column in block_starts(left, (left + _PANEL).minimum(columns), columns, lanes):
            for row in block_starts(top, (top + _PANEL).minimum(rows), rows, lanes):
                block = Rows(source + (row * row_stride + column), row_stride)
                place = Rows(goal + (column * column_stride + row), column_stride)
                transpose_block(block, place, rows - row, columns - column, lanes)
    return f
