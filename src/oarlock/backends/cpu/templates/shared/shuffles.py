"""Transposition of a square block in registers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oarlock.codegen.lowered import Integer, Pointer, Value

_CHEAP_BYTES = 16  # shuffles that stay inside so many take one instruction


class Rows(NamedTuple):
    first: Pointer
    stride: Integer

    def row(self, number: Integer) -> Pointer:
        return self.first + self.stride * number


def transposed(rows: Sequence[Value]) -> list[Value]:
    """First each square that 16 bytes span, which is cheap, and then the matrix of those."""
    lanes = len(rows)
    side = min(_CHEAP_BYTES // rows[0].dtype.itemsize, lanes)
    bands = [_interleaved(rows[at : at + side], 1, side) for at in range(0, lanes, side)]
    columns = [_interleaved(each, side, lanes) for each in zip(*bands, strict=True)]
    return [row for band in zip(*columns, strict=True) for row in band]


def _interleaved(rows: Sequence[Value], run: int, span: int) -> list[Value]:
    """Interleaving the first half of n rows with the second, log2(n) times, transposes them.

    The elements are runs of lanes, and each `span` of lanes is a matrix of its own.
    """
    lanes, half = rows[0].lanes, len(rows) // 2
    low = [
        start + at // 2 * run + lane + lanes * (at % 2)
        for start in range(0, lanes, span)
        for at in range(len(rows))
        for lane in range(run)
    ]
    high = [lane + span // 2 for lane in low]
    block = list(rows)
    for _ in range(len(rows).bit_length() - 1):
        pairs = zip(block[:half], block[half:], strict=True)
        block = [upper.shuffle(order, lower) for upper, lower in pairs for order in (low, high)]
    return block


def block_starts(start: Value, stop: Value, extent: Value, lanes: int) -> Iterator[Value]:
    """The last block of an axis overlaps the one before it, which spares it slow masks."""
    last = (extent - lanes).maximum(0)
    return (at.minimum(last) for at in start.function.range(start, stop, lanes))


def transpose_block(
    source: Rows, goal: Rows, rows: Value, columns: Value, lanes: int, fills_lanes: bool = False
) -> None:
    """Transpose the first `rows` x `columns` of the source, or as much as a block holds.

    With `fills_lanes`, the goal has room for whole vectors.
    """
    f = rows.function
    whole = (rows >= lanes) & (columns >= lanes)
    with f.when(whole):
        block = [source.row(row).load(lanes) for row in range(lanes)]
        for column, vector in enumerate(transposed(block)):
            goal.row(column).store(vector)
    with f.when(~whole):
        if source.first.dtype.itemsize < 4:  # few processors can mask such narrow lanes
            for at in f.range(0, columns.minimum(lanes)):
                for step in f.range(0, rows.minimum(lanes)):
                    (goal.row(at) + step).store((source.row(step) + at).load())
            return
        present = f.first_lanes(columns, lanes)
        block = [source.row((rows - 1).minimum(row)).load(lanes, present) for row in range(lanes)]
        mask = None if fills_lanes else f.first_lanes(rows, lanes)
        for column, vector in enumerate(transposed(block)):
            with f.when(columns > column):
                goal.row(column).store(vector, mask)
