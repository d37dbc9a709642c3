"""Whole rows of a table, looked up by number, and their gradient.

The gradient's items are runs of the table's rows. Each looks through all the numbers for its own,
so threads never meet, and a row's terms are added in their order.
"""

import math
from collections.abc import Sequence
from typing import Any

from oarlock.backends.api import Launch
from oarlock.backends.cpu.kernels import overflows_caches
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.templates.shared.launching import compiled
from oarlock.backends.cpu.templates.shared.rows import move_bytes, pieces, row_stride
from oarlock.codegen.evaluation import CACHE_LINE
from oarlock.codegen.lowered import KernelFunction, Pointer, Value, Variable
from oarlock.codegen.target import Target, host_caches
from oarlock.core.dtype import DType, bool_, float32, int64, uint8
from oarlock.core.spec import Spec
from oarlock.ops.gathers import GatherNd, ScatterNd

_LEAST_COLUMNS = 32
_AHEAD = 2  # rows
_PREFETCHED_BYTES = 512  # after which the processor follows a row by itself


def _layout(table: Spec, index: Spec) -> tuple[int, int, int] | None:
    """The table's rows and columns and the count of numbers, if each picks a long row."""
    shape: Any = table.shape
    if index.shape[-1] != 1 or not index.is_dense:
        return None
    columns, count = math.prod(shape[1:]), index.size
    assert isinstance(count, int)
    return (shape[0], columns, count) if columns >= _LEAST_COLUMNS else None


def look_up(op: GatherNd, table: Spec, index: Spec) -> Launch | None:
    layout = _layout(table, index)
    if layout is None or (stride := row_stride(table, table.rank - 1)) is None:
        return None
    (rows, columns, count), size = layout, table.dtype.itemsize
    length = columns * size
    streams = overflows_caches(min(rows, count) * length, count * length)
    sizes = [rows, length, count, op.wraps, stride * size, streams]
    return bind(compiled(look_up_kernel, index.dtype), range(3), sizes, count, count * length / 3)


def add_rows(op: ScatterNd, specs: Sequence[Spec]) -> Launch | None:
    """Where the table starts as one value throughout, as a gradient does."""
    table, index, updates = specs
    layout = _layout(table, index)
    if layout is None or not op.adds or any(table.strides) or table.dtype is not float32:
        return None
    is_whole = updates.shape == op.picked_shape(table, index)
    if not is_whole or (stride := row_stride(updates, table.rank - 1)) is None:
        return None
    rows, columns, count = layout
    # Looking through the numbers must cost less than an item's rows do.
    items = min(
        -(-8 * rows * columns // host_caches().second), 1 + columns * (rows + count) // (32 * count)
    )
    block = -(-rows // items)
    kernel, sizes = compiled(add_rows_kernel, index.dtype), [*layout, op.wraps, stride, block]
    return bind(kernel, range(4), sizes, -(-rows // block), (rows + 2 * count) * columns)


def _number(f: KernelFunction, index: Pointer, at: Value) -> tuple[Value, Value]:
    """A row's number, and whether the table has that row."""
    rows, wraps, given = f.size(0), f.size(3), (index + at).load().convert(int64)
    number = ((given < 0) & wraps.differs(0)).select(given + rows, given)
    return number, (number >= 0) & (number < rows)


def look_up_kernel(index_dtype: DType, target: Target) -> KernelFunction:
    f = KernelFunction()
    failed = Variable(f.constant(False, bool_))
    _, length, count, _, stride, streams = map(f.size, range(6))
    table, index = f.buffer(0, uint8), f.buffer(1, index_dtype)
    for at in f.range(f.first, f.last):
        number, exists = _number(f, index, at)
        later = _number(f, index, (at + _AHEAD).minimum(count - 1))[0]
        failed.value |= ~exists
        for line in f.range(0, length.minimum(_PREFETCHED_BYTES), CACHE_LINE):
            (table + (later * stride + line)).prefetch()
        with f.when(exists):
            goal = f.buffer(2, uint8) + at * length
            move_bytes(goal, table + number * stride, length, streams, target)
    f.effect("end_streams")
    f.result = failed.value.convert(int64)
    return f


def add_rows_kernel(index_dtype: DType, target: Target) -> KernelFunction:
    f, lanes = KernelFunction(), target.lanes(float32)
    rows, columns, count, _, stride, block = map(f.size, range(6))
    initial, index = f.buffer(0, float32).load(), f.buffer(1, index_dtype)
    updates, out = f.buffer(2, float32), f.buffer(3, float32)
    failed = Variable(f.constant(False, bool_))
    for item in f.range(f.first, f.last):
        top, bottom = item * block, rows.minimum((item + 1) * block)
        for piece in pieces(top * columns, bottom * columns, lanes):
            piece.store(out, initial.splat(piece.lanes))
        for at in f.range(0, count):
            number, exists = _number(f, index, at)
            failed.value |= ~exists
            with f.when((number >= top) & (number < bottom)):
                goal, term = out + number * columns, updates + at * stride
                for piece in pieces(f.constant(0), columns, lanes):
                    piece.store(goal, piece.load(goal) + piece.load(term))
    f.result = failed.value.convert(int64)
    return f
