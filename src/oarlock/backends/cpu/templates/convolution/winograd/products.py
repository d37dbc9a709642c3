"""The matrix products of two stacks, one at each point."""

from typing import NamedTuple

from oarlock.backends.cpu.templates.images.channel_blocks import LINE
from oarlock.backends.cpu.templates.shared.tiles import (
    LOW_TILE_ROWS,
    TILE_ROWS,
    Panel,
    Totals,
    panel_columns,
    takes_low_tile,
)
from oarlock.codegen.lowered import Function, Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import float32, uint8

_MOST_UNROLLED = 8


def panel_width(target: Target) -> int:
    """The narrowest that keeps the arithmetic busy, since layers can have few channels."""
    return min(panel_columns(float32, target), max(2 * target.lanes(float32), LINE))


class Products(NamedTuple):
    """The arguments of `multiplier`: C = A B at each point, or C += A B.

    A is [groups, tiles, lanes], with a row for each tile, or if transposed for each channel.
    B and C have rows of a panel's width, and C has room for a few more.
    """

    points: Value
    rows: Value
    depth: Value
    columns: Value
    adds: Value
    a: Value
    a_stride: Value
    group_stride: Value
    b: Value
    b_stride: Value
    c: Value
    c_stride: Value
    ahead: Value
    """Memory to prefetch meanwhile, and how many bytes of it at each point."""
    ahead_stride: Value


class _Multiplier:
    def __init__(self, is_transposed: bool, target: Target) -> None:
        self.f = Function("multiply_stacks", len(Products._fields))
        self.given, self.is_transposed = Products(*self.f.parameters), is_transposed
        self.lanes, self.width = target.lanes(float32), panel_width(target)
        self.run = min(self.lanes, _MOST_UNROLLED)
        self.fetched = Variable(self.given.ahead)
        runs = (self.given.rows + (TILE_ROWS - 1)) // TILE_ROWS * (self.given.depth // self.run)
        self.pace = self.given.ahead_stride // (runs * (self.run // 2)).maximum(1) + 1

    def function(self) -> Function:
        f, given, top = self.f, self.given, Variable(self.f.constant(0))
        needed, most = (given.columns + (self.lanes - 1)) // self.lanes, self.width // self.lanes
        for point in f.range(0, given.points):
            top.value, self.fetched.value = f.constant(0), given.ahead + point * given.ahead_stride
            with f.repeat_while(lambda: top.value < given.rows):
                is_low = takes_low_tile(given.rows - top.value) & needed.equals(most)
                with f.when(is_low):
                    self._tile(point, top.value, LOW_TILE_ROWS, most, self.run)
                for vectors in range(1, most + 1):
                    with f.when(~is_low & needed.equals(vectors)):
                        run = self.run if vectors == most else 2
                        self._tile(point, top.value, TILE_ROWS, vectors, run)
                top.value += is_low.select(LOW_TILE_ROWS, TILE_ROWS)
        return f

    def _offset(self, step: Value, is_channel: bool) -> Value:
        if not is_channel:
            return step * self.lanes
        group = step >> self.lanes.bit_length() - 1
        return group * self.given.group_stride + (step & (self.lanes - 1))

    def _tile(self, point: Value, top: Value, height: int, vectors: int, run: int) -> None:
        f, given, lanes, width = self.f, self.given, self.lanes, self.width
        a = f.pointer(given.a, float32) + point * given.a_stride
        b = f.pointer(given.b, float32) + point * given.b_stride
        # Rows past the end repeat the last one.
        rows = [(top + row).minimum(given.rows - 1) for row in range(height)]
        a_rows = [a + self._offset(row, self.is_transposed) for row in rows]
        totals = Totals(height, Panel(b, width, given.depth, vectors, lanes))
        whole, near = given.depth & -run, lanes if self.is_transposed else 1
        for start, stop, count in [(f.constant(0), whole, run), (whole, given.depth, 1)]:
            for k in f.range(start, stop, count):
                offset = self._offset(k, not self.is_transposed)
                a_column, b_row = [row + offset for row in a_rows], b + k * width
                if count > 1 and not self.is_transposed:  # the next point's part of A
                    for line in range(0, height * lanes, LINE):
                        (a_column[0] + given.a_stride + line).prefetch()
                for step in range(count):
                    totals.add([each + step * near for each in a_column], b_row + step * width)
                    if step % 2:
                        f.pointer(self.fetched.value, uint8).prefetch()
                        self.fetched.value += self.pace
        self._store(totals, f.pointer(given.c, float32) + (point * given.c_stride + top * width))

    def _store(self, totals: Totals, c: Pointer) -> None:
        goals = [
            (c + (row * self.width + vector * self.lanes), total)
            for row, values in enumerate(totals.values())
            for vector, total in enumerate(values)
        ]
        with self.f.when(self.given.adds.equals(0)):
            for goal, total in goals:
                goal.store(total)
        with self.f.when(self.given.adds.differs(0)):
            for goal, total in goals:
                goal.store(total + goal.load(self.lanes))


def multiplier(is_transposed: bool, target: Target) -> Function:
    return _Multiplier(is_transposed, target).function()
