"""The routine that multiplies a band of A's rows by a slab of B, for all layouts of the two.

for each tile of 6 rows:
    for each panel of the slab:
        multiply in registers, and add to C
        meanwhile, prefetch the next band of A and the next slab of B
"""

from typing import NamedTuple

from oarlock.backends.cpu.templates.shared.prefetching import LINE_BYTES, Prefetcher
from oarlock.backends.cpu.templates.shared.tiles import (
    LOW_TILE_ROWS,
    TILE_ROWS,
    Panel,
    multiply_tile,
    panel_columns,
    takes_low_tile,
)
from oarlock.codegen.lowered import Function, Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType, int64, uint8

BAND_ROWS = 48
SLAB_DEPTH = 384
PACKED_BYTES = 768 << 10
TILE_ROOM = 8  # a packed tile's rows, rounded up to a vector
TILE_SPACING = (SLAB_DEPTH + 2) * TILE_ROOM  # uneven, so that tiles use different cache sets


class Workspace:
    """A thread's scratch memory, which the kernel prepares and the routine reads."""

    def __init__(self, scratch: Pointer, dtype: DType, width: int) -> None:
        self.packed_b = scratch.to(dtype)  # as [panel][depth][width]
        self.packed_a = (scratch + PACKED_BYTES).to(dtype)
        self.zeros = self.packed_a + BAND_ROWS // TILE_ROWS * TILE_SPACING
        self.depth_offsets = (self.zeros + width).to(int64)  # along a row of A
        self.a_offsets = self.depth_offsets + SLAB_DEPTH
        self.c_offsets = self.a_offsets + BAND_ROWS
        self.next_a = Prefetcher(self.c_offsets + BAND_ROWS)
        self.next_b = Prefetcher(self.c_offsets + (BAND_ROWS + Prefetcher.WORDS))


class Band(NamedTuple):
    """The routine's arguments. Pointers are given as addresses."""

    scratch: Value
    a: Value
    c: Value
    rows: Value
    columns: Value
    depth: Value
    unpacked: Value
    """How many of the leading columns are read in place, at `b`."""
    b: Value
    b_down: Value
    b_across: Value
    """From a panel to the next, for each of its columns."""
    is_first: Value
    bias: Value
    """What the first slab adds instead of C, or 0."""


def band_routine(dtype: DType, target: Target) -> Function:
    return _Multiplier(dtype, target).function()


class _Multiplier:
    def __init__(self, dtype: DType, target: Target) -> None:
        self.f = f = Function("multiply_band", len(Band._fields))
        self.dtype, self.band = dtype, Band(*f.parameters)
        self.lanes, self.width = target.lanes(dtype), panel_columns(dtype, target)
        self.space = Workspace(f.pointer(self.band.scratch, uint8), dtype, self.width)

    def function(self) -> Function:
        f, band = self.f, self.band
        top, is_even = Variable(f.constant(0)), (band.columns & (self.width - 1)).equals(0)
        with f.repeat_while(lambda: top.value < band.rows):
            is_low = is_even & takes_low_tile(band.rows - top.value)
            with f.when(is_low):
                self._row_of_tiles(top.value, LOW_TILE_ROWS)
            with f.when(~is_low):
                self._row_of_tiles(top.value, TILE_ROWS)
            top.value += is_low.select(LOW_TILE_ROWS, TILE_ROWS)
        return f

    def _row_of_tiles(self, top: Value, height: int) -> None:
        f, band, space, lanes = self.f, self.band, self.space, self.lanes
        # Rows past the end repeat the last one, and are not stored.
        tile = [(top + row).minimum(band.rows - 1) for row in range(height)]
        a_rows, c_rows = (
            [f.pointer(first, self.dtype) + (offsets + row).load() for row in tile]
            for first, offsets in ((band.a, space.a_offsets), (band.c, space.c_offsets))
        )
        most, ahead = self.width // lanes, (space.next_b, space.next_a)
        for left in f.range(0, band.columns, self.width):
            needed = ((band.columns - left).minimum(self.width) + (lanes - 1)) // lanes
            for vectors in range(1 if height == TILE_ROWS else most, most + 1):
                with f.when(needed.equals(vectors)):
                    self._prefetch(c_rows, left, vectors)
                    panel = self._panel(left, vectors)
                    totals = multiply_tile(a_rows, panel, space.depth_offsets, ahead)
                    self._add_to_c(totals, c_rows, band.rows - top, left)

    def _prefetch(self, c_rows: list[Pointer], left: Value, vectors: int) -> None:
        for c_row in c_rows:
            for line in range(0, vectors * self.lanes, LINE_BYTES // self.dtype.itemsize):
                (c_row + (left + line)).prefetch()

    def _panel(self, left: Value, vectors: int) -> Panel:
        band, in_place = self.band, left < self.band.unpacked
        own = self.f.pointer(band.b, self.dtype) + left * band.b_across
        first = own.where(in_place, self.space.packed_b + left * band.depth)
        stride = in_place.select(band.b_down, self.width)
        return Panel(first, stride, band.depth, vectors, self.lanes)

    def _add_to_c(
        self, totals: list[list[Value]], c_rows: list[Pointer], rows: Value, left: Value
    ) -> None:
        f, band, lanes, vectors = self.f, self.band, self.lanes, len(totals[0])
        bias = f.pointer(band.bias, self.dtype) + left
        initial = bias.where(band.bias.differs(0), self.space.zeros)

        def add_row(row: int, last_mask: Value | None) -> None:
            goal = c_rows[row] + left
            earlier = initial.where(band.is_first.differs(0), goal)
            for vector, total in enumerate(totals[row]):
                mask = last_mask if vector == vectors - 1 else None
                value = total + (earlier + vector * lanes).load(lanes, mask)
                (goal + vector * lanes).store(value, mask)

        # On some processors a masked store costs as much as twenty multiplications.
        in_last_vector = band.columns - left - (vectors - 1) * lanes
        is_whole = (rows >= len(totals)) & (in_last_vector >= lanes)
        with f.when(is_whole):
            for row in range(len(totals)):
                add_row(row, None)
        with f.when(~is_whole):
            ragged = f.first_lanes(in_last_vector, lanes)
            for row in range(len(totals)):
                with f.when(rows > row):
                    add_row(row, ragged)
