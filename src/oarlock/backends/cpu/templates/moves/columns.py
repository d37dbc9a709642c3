"""Picks the same columns from every row, or adds to them, as resizing along the last axis does.

A gather moves one element at a time. In a transposed band of rows, a column is one vector:

    for each band of rows:
        transpose it into scratch memory
        for tap, column of the table: move a vector, or add it with its weight
        transpose the new band into the result
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock.backends.api import Launch
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.pool import SCRATCH_BYTES
from oarlock.backends.cpu.templates.shared.shuffles import Rows, block_starts, transpose_block
from oarlock.codegen import jit
from oarlock.codegen.lowered import KernelFunction, Pointer, Value, Variable
from oarlock.codegen.target import Target, host_target
from oarlock.core.dtype import DType, float32, float64, int64
from oarlock.ops.blends import Blend, BlendInputGrad
from oarlock.ops.gathers import PutAlong, TakeAlong

_SPARSEST = 4  # columns for each one that is used; beyond that, gathers move less


class _Form(NamedTuple):
    dtype: DType
    place: DType
    is_weighted: bool
    """If not, there is one tap, and a place outside the row is an error."""
    spreads: bool


class _Sizes(NamedTuple):
    rows: Any
    """That share a table."""
    taps: Any
    entries: Any
    """Of a tap, and so the columns of a result that picks, or of a source that is spread."""
    extent: Any
    """The columns on the other side."""


def blended_columns(op: Blend | BlendInputGrad, specs: Sequence[Any], result: Any) -> Launch | None:
    x, places, weights = specs
    if x.shape[3] != 1 or weights.dtype is not x.dtype or not all(s.is_dense for s in specs):
        return None
    spreads = isinstance(op, BlendInputGrad)
    taps, entries = places.shape[1:]
    sizes = _Sizes(x.shape[1], taps, entries, (result if spreads else x).shape[2])
    return _launch(_Form(x.dtype, places.dtype, True, spreads), [0, 1, 2, 3], x.shape[0], sizes)


def indexed_columns(op: TakeAlong | PutAlong, specs: Sequence[Any]) -> Launch | None:
    """For an index that is broadcast over the rows. `PutAlong` must start from one value."""
    x, index, *values = specs
    *batch, entries = index.shape
    moves = any(size != 1 and step != 0 for size, step in zip(batch, index.strides, strict=False))
    is_plain = values[0].is_dense and not any(x.strides) if values else x.is_dense
    if op.axis != x.rank - 1 or op.lenient or moves or index.strides[-1] != 1 or not is_plain:
        return None
    form, sizes = _Form(x.dtype, index.dtype, False, bool(values)), (1, entries, x.shape[-1])
    return _launch(
        form, [2, 1, 0, 3] if values else [0, 1, 0, 2], 1, _Sizes(math.prod(batch), *sizes)
    )


def _launch(form: _Form, buffers: list[int], tables: int, sizes: _Sizes) -> Launch | None:
    target, moved = host_target(), sizes.taps * sizes.entries
    lanes = target.lanes(form.dtype)
    fits = (sizes.entries + sizes.extent + 2 * lanes) * target.vector_bytes <= SCRATCH_BYTES
    is_worthwhile = 2 * sizes.rows >= lanes and moved * _SPARSEST >= sizes.extent
    if form.dtype not in (float32, float64) or not fits or not is_worthwhile:
        return None
    kernel = jit.load_built(columns_kernel, form, target)
    work = 3 * tables * sizes.rows * (moved + sizes.extent)
    return bind(kernel, buffers, sizes, tables * -(-sizes.rows // lanes), work)


def columns_kernel(form: _Form, target: Target) -> KernelFunction:
    """Its buffers are the source, the places, the weights or else the first value, and the goal."""
    f, dtype, lanes = KernelFunction(), form.dtype, target.lanes(form.dtype)
    rows, taps, entries, extent = map(f.size, range(len(_Sizes._fields)))
    old_width, new_width = (entries, extent) if form.spreads else (extent, entries)
    old, failed = f.scratch.to(dtype), Variable(f.constant(0))
    new, bands = old + (old_width + lanes) * lanes, (rows + (lanes - 1)) // lanes
    for item in f.range(f.first, f.last):
        table, top = item // bands, item % bands * lanes
        source = f.buffer(0, dtype) + (table * rows + top) * old_width
        for at in block_starts(f.constant(0), old_width, old_width, lanes):
            block, place = Rows(source + at, old_width), Rows(old + at * lanes, lanes)
            transpose_block(block, place, rows - top, old_width - at, lanes, fills_lanes=True)
        if form.is_weighted or form.spreads:
            first = f.constant(0, dtype) if form.is_weighted else f.buffer(2, dtype).load()
            for at in f.range(0, new_width):
                (new + at * lanes).store(first.splat(lanes))
        for tap in f.range(table * taps, (table + 1) * taps):
            for entry in f.range(0, entries):
                at = tap * entries + entry
                column = (f.buffer(1, form.place) + at).load().convert(int64)
                is_inside = (column >= 0) & (column < extent)
                with f.when(is_inside):
                    read, written = (entry, column) if form.spreads else (column, entry)
                    _move(form, (old + read * lanes).load(lanes), new + written * lanes, at)
                if not form.is_weighted:
                    failed.value |= (~is_inside).convert(int64)
        goal = f.buffer(3, dtype) + (table * rows + top) * new_width
        for at in block_starts(f.constant(0), new_width, new_width, lanes):
            block, place = Rows(new + at * lanes, lanes), Rows(goal + at, new_width)
            transpose_block(block, place, new_width - at, rows - top, lanes)
    f.result = failed.value
    return f


def _move(form: _Form, value: Value, goal: Pointer, at: Value) -> None:
    f: Any = value.function
    if form.is_weighted:
        value *= (f.buffer(2, form.dtype) + at).load()
    goal.store(goal.load(value.lanes) + value if form.is_weighted or form.spreads else value)
