"""Transposition of a square block in registers."""

from collections.abc import Sequence
from typing import NamedTuple

from oarlock.codegen.lowered import Integer, Pointer, Value


class Rows(NamedTuple):
    first: Pointer
    stride: Integer

    def row(self, number: Integer) -> Pointer:
        return self.first + self.stride * number


def transposed(rows: Sequence[Value]) -> list[Value]:
    """Interleaving the first half of the rows with the second, log2(n) times, transposes them."""
    lanes, half = len(rows), len(rows) // 2
    low = [lane // 2 + lanes * (lane % 2) for lane in range(lanes)]
    high = [lane + half for lane in low]
    block = list(rows)
    for _ in range(lanes.bit_length() - 1):
        pairs = zip(block[:half], block[half:], strict=True)
        block = [upper.shuffle(order, lower) for upper, lower in pairs for order in (low, high)]
    return block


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
