"""What kernels share that pass over contiguous float32 rows while those stay in the cache."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from oarlock.codegen.evaluation import CACHE_LINE
from oarlock.codegen.lowered import Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType, float64
from oarlock.core.spec import Spec
from oarlock.ops.views import reshaped_strides

_SIDE_BY_SIDE = 4  # vectors, which hide each other's latency
_CHUNK = 2048  # elements, after which float32 totals move to float64
_LINE = 16  # elements
_LEAST_STREAMED = 1024  # bytes


def row_stride(spec: Spec, axes: int = 1) -> int | None:
    """From row to row, if the last `axes` are contiguous and the others evenly spaced."""
    shape: Any = spec.shape
    strides: Any = reshaped_strides(spec, (math.prod(shape[:-axes]), math.prod(shape[-axes:])))
    return strides[0] if strides and (strides[1] == 1 or math.prod(shape[-axes:]) == 1) else None


class Piece(NamedTuple):
    """Some consecutive columns."""

    column: Value
    lanes: int
    mask: Value | None = None

    def load(self, row: Pointer) -> Value:
        return (row + self.column).load(self.lanes, self.mask)

    def store(self, row: Pointer, value: Value) -> None:
        (row + self.column).store(value, self.mask)

    def prefetch(self, row: Pointer) -> None:
        for line in range(0, self.lanes, _LINE):
            (row + (self.column + line)).prefetch()

    def inside(self, value: Value, otherwise: Any) -> Value:
        return value if self.mask is None else self.mask.select(value, otherwise)


def pieces(start: Value, stop: Value, lanes: int, vectors: int = _SIDE_BY_SIDE) -> Iterator[Piece]:
    """Several vectors at a time, then one at a time, then a masked one."""
    f = start.function
    for width in sorted({lanes * vectors, lanes}, reverse=True):
        end = stop - ((stop - start) & (width - 1))
        for column in f.range(start, end, width):
            yield Piece(column, width)
        start = end
    with f.when(start < stop):
        yield Piece(start, lanes, f.first_lanes(stop - start, lanes))


def copy_bytes(goal: Pointer, source: Pointer, count: Value, target: Target) -> None:
    """C's `memcpy` can be ten times slower where the two lie a little apart in their pages."""
    f, width = count.function, target.vector_bytes
    with f.when(count < width):
        f.call("memcpy", goal, source, count)
    with f.when(count >= width):
        # The first and the last vector overlap the others, which are aligned.
        goal.store(source.load(width))
        start = -goal.address() & (width - 1)
        for step in (_SIDE_BY_SIDE * width, width):
            end = count - ((count - start) & (step - 1))
            for at in f.range(start, end, step):
                (goal + at).store((source + at).load(step))
            start = end
        (goal + (count - width)).store((source + (count - width)).load(width))


def move_bytes(
    goal: Pointer, source: Pointer, count: Value, streams: Value, target: Target
) -> None:
    """`copy_bytes`, but if it `streams`, whole lines pass the caches. "end_streams" must follow."""
    f, streams = count.function, streams.differs(0) & (count >= _LEAST_STREAMED)
    with f.when(~streams):
        copy_bytes(goal, source, count, target)
    with f.when(streams):
        start = -goal.address() & (CACHE_LINE - 1)
        stop = count - ((count - start) & (CACHE_LINE - 1))
        with f.when(stop < count):
            (goal + stop).prefetch()
        f.call("memcpy", goal, source, start)
        for at in f.range(start, stop, CACHE_LINE):
            (goal + at).stream((source + at).load(CACHE_LINE))
        f.call("memcpy", goal + stop, source + stop, count - stop)


def totals(
    columns: Value,
    lanes: int,
    terms: Callable[[Piece], Sequence[Value]],
    dtypes: Sequence[DType],
    vectors: int = _SIDE_BY_SIDE,
) -> list[Value]:
    """The float64 sum over a row of each of `terms`, which have `dtypes`."""
    f = columns.function
    sums = [Variable(f.constant(0, float64)) for _ in dtypes]
    for start in f.range(0, columns, _CHUNK):
        partial = {
            width: [Variable(f.constant(0, dtype, width)) for dtype in dtypes]
            for width in (lanes, lanes * vectors)
        }
        for piece in pieces(start, columns.minimum(start + _CHUNK), lanes, vectors):
            for total, term in zip(partial[piece.lanes], terms(piece), strict=True):
                total.value += piece.inside(term, 0)
        for total, narrow, wide in zip(sums, *partial.values(), strict=True):
            vector = narrow.value + wide.value.fold(Value.__add__, lanes)
            total.value += vector.fold(Value.__add__).convert(float64)
    return [total.value for total in sums]


def larger(peak: Value, value: Value) -> Value:
    """It passes over a NaN, which reaches a softmax's total anyway."""
    return (value > peak).select(value, peak)


def peak_of(row: Pointer, columns: Value, lanes: int) -> Value:
    f = columns.function
    narrow, wide = (
        Variable(f.constant(-math.inf, row.dtype, lanes * n)) for n in (1, _SIDE_BY_SIDE)
    )
    for piece in pieces(f.constant(0), columns, lanes):
        peak = narrow if piece.lanes == lanes else wide
        peak.value = larger(peak.value, piece.inside(piece.load(row), -math.inf))
    return larger(narrow.value, wide.value.fold(larger, lanes)).fold(larger)
