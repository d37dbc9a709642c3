"""The matrix-product kernel, C = A B + bias, behind both matmul and convolution.

    for each item (a batch entry, a stretch of the depth, a block of rows, a block of columns):
        for each slab of depth:
            pack the slab of B into panels, which stay in the second-level cache
            (a fixed B is packed beforehand)
            for each tile of 6 rows:
                for each panel:
                    multiply in registers, and add to C
                    meanwhile, prefetch the next band of A and the next slab of B
            after the last slab, call the epilogue on each band of rows

The rows of A and C, and A's depth, are `Walk`s, so convolution reads its windows in place.
"""

import enum
from typing import Generic, NamedTuple, TypeVar

from oarlock.backends.cpu.templates.finishing import Finisher
from oarlock.backends.cpu.templates.prefetching import LINE_BYTES, Prefetcher
from oarlock.backends.cpu.templates.shuffles import Rows, transpose_block, transposed
from oarlock.backends.cpu.templates.tiles import (
    LOW_TILE_ROWS,
    TILE_ROWS,
    Panel,
    multiply_tile,
    panel_columns,
    takes_low_tile,
    turns_in,
)
from oarlock.codegen.lowered import Integer, KernelFunction, Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType, int64

BAND_ROWS = 48
SLAB_DEPTH = 384
PACKED_BYTES = 768 << 10
_PREFETCHING_ROWS = 3 * BAND_ROWS  # an item's last, during which the next slab is fetched
_PACKED_RUN = 16  # rows of a panel that are packed together, since scattered stores are slow
_TILE_ROOM = 8  # a packed tile's rows, and the two more that a pair of low tiles has
_TILE_SPACING = (SLAB_DEPTH + 2) * _TILE_ROOM  # uneven, so that tiles use different cache sets

_Size = TypeVar("_Size", int, Value)


class Layout(enum.Enum):
    """How a matrix lies in memory."""

    ROWS = enum.auto()  # each row is contiguous
    COLUMNS = enum.auto()
    WALKED = enum.auto()  # A only: both of its axes are Walks
    PACKED = enum.auto()  # B only: as [panel][depth][width], with zeros after the last column


class Sizes(NamedTuple, Generic[_Size]):
    """The kernel's arguments. The tables that some of them point at follow."""

    rows: _Size
    columns: _Size
    depth: _Size
    block_rows: _Size
    block_columns: _Size
    stretch: _Size
    slab: _Size
    row_blocks: _Size
    column_blocks: _Size
    stretches: _Size
    a_stride: _Size
    b_stride: _Size
    c_stride: _Size
    c_stretch_stride: _Size
    has_bias: _Size
    b_in_place: _Size
    epilogue: _Size
    batch_table: _Size  # the offsets of A, B, the bias and C, for each batch entry
    a_rows_walk: _Size  # a Walk is its period, its stride, then an offset for each step
    a_depth_walk: _Size
    c_rows_walk: _Size


def gemm_kernel(dtype: DType, a_layout: Layout, b_layout: Layout, target: Target) -> KernelFunction:
    """Its buffers are A, B, the bias, C, and then the epilogue's operands."""
    return _Gemm(dtype, a_layout, b_layout, target).function()


class _Slab(NamedTuple):
    """The part of B that one pass over the rows meets."""

    b: Pointer
    depth: Value
    columns: Value
    unpacked: Value
    """How many of the leading columns are read in place."""
    is_first: Value
    initial: Pointer
    """The bias, which the first slab adds instead of C."""
    has_initial: Value


class _Band(NamedTuple):
    """The rows of A and C that meet a slab together."""

    a: Pointer
    c: Pointer
    start: Value
    """The slab's first step along the depth."""
    top: Value
    rows: Value


def _tiles(rows: Value) -> Value:
    return (rows + (TILE_ROWS - 1)) // TILE_ROWS


class _Gemm:
    def __init__(self, dtype: DType, a_layout: Layout, b_layout: Layout, target: Target) -> None:
        self.f = f = KernelFunction()
        self.dtype, self.a_layout, self.b_layout = dtype, a_layout, b_layout
        self.lanes, self.width = target.lanes(dtype), panel_columns(dtype, target)
        self.sizes = Sizes(*map(f.size, range(len(Sizes._fields))))
        self.packed_b = f.scratch.to(dtype)
        self.packed_a = (f.scratch + PACKED_BYTES).to(dtype)
        self.zeros = self.packed_a + BAND_ROWS // TILE_ROWS * _TILE_SPACING
        self.depth_offsets = (self.zeros + self.width).to(int64)
        self.a_offsets = self.depth_offsets + SLAB_DEPTH
        self.c_offsets = self.a_offsets + BAND_ROWS
        self.next_a = Prefetcher(self.c_offsets + BAND_ROWS)
        self.next_b = Prefetcher(self.c_offsets + (BAND_ROWS + Prefetcher.WORDS))

    def function(self) -> KernelFunction:
        f, sizes = self.f, self.sizes
        self.zeros.store(f.constant(0, self.dtype, self.width))
        finish = Finisher(f, sizes.epilogue, 3, sizes.c_stride)
        for item in f.range(f.first, f.last):
            column_block, rest = item % sizes.column_blocks, item // sizes.column_blocks
            row_block, rest = rest % sizes.row_blocks, rest // sizes.row_blocks
            stretch, entry = rest % sizes.stretches, rest // sizes.stretches
            starts = sizes.batch_table + entry * 4
            a, b, bias, c = (f.buffer(at, self.dtype) + f.size(starts + at) for at in range(4))
            c_start = f.size(starts + 3)
            c_top, c_left = c_start // sizes.c_stride, c_start % sizes.c_stride

            top, left = row_block * sizes.block_rows, column_block * sizes.block_columns
            front = stretch * sizes.stretch
            bottom = (top + sizes.block_rows).minimum(sizes.rows)
            back = (front + sizes.stretch).minimum(sizes.depth)
            columns = (sizes.columns - left).minimum(sizes.block_columns)
            adds_bias = sizes.has_bias.differs(0) & stretch.equals(0)
            c += stretch * sizes.c_stretch_stride + left

            for start in f.range(front, back, sizes.slab):
                depth = (back - start).minimum(sizes.slab)
                is_last = (start + depth).equals(back)
                corner = b + self._offset_in_b(start, left)
                following = is_last.select(front, start + depth), left + is_last.select(columns, 0)
                unpacked = self._pack_b(corner, depth, columns)
                if self.a_layout is Layout.WALKED:
                    self._walk(sizes.a_depth_walk, start, depth, self.depth_offsets)
                initial = start.equals(front), bias + left, adds_bias
                slab = _Slab(corner, depth, columns, unpacked, *initial)
                turns = (columns + (self.width - 1)) // self.width * turns_in(depth)
                early = (bottom - top - _PREFETCHING_ROWS).maximum(0) // BAND_ROWS * BAND_ROWS
                for band in f.range(top, bottom, BAND_ROWS):
                    rows, wraps = (bottom - band).minimum(BAND_ROWS), bottom - band <= BAND_ROWS
                    with f.when(band.equals(top + early)):
                        self._aim_at_b(b, *following, turns * _tiles(bottom - band))
                    corner_in_a = wraps.select(top, band + rows), wraps.select(following[0], start)
                    self._aim_at_a(a, *corner_in_a, bottom, turns * _tiles(rows))
                    self._band(slab, _Band(a, c, start, band, rows))
                    with f.when(is_last):
                        row, column = c_top + band, c_left + left
                        finish(row, row + rows, column, column + columns)
        return f

    def _offset_in_b(self, k: Value, column: Value) -> Value:
        if self.b_layout is Layout.PACKED:
            return column * self.sizes.depth + k * self.width
        if self.b_layout is Layout.COLUMNS:
            return column * self.sizes.b_stride + k
        return k * self.sizes.b_stride + column

    def _aim_at_a(self, a: Pointer, top: Value, k: Value, bottom: Value, turns: Value) -> None:
        rows, depth = (bottom - top).minimum(BAND_ROWS), self._depth_from(k)
        stride = self.sizes.a_stride
        if self.a_layout is Layout.ROWS:
            self.next_a.aim(a + (top * stride + k), stride, rows, depth, turns)
        elif self.a_layout is Layout.COLUMNS:
            self.next_a.aim(a + (k * stride + top), stride, depth, rows, turns)

    def _aim_at_b(self, b: Pointer, k: Value, left: Value, turns: Value) -> None:
        sizes, width, first = self.sizes, self.width, b + self._offset_in_b(k, left)
        depth, columns = self._depth_from(k), (sizes.columns - left).minimum(sizes.block_columns)
        if self.b_layout is Layout.PACKED:
            panels = (columns + (width - 1)) // width
            self.next_b.aim(first, sizes.depth * width, panels, depth * width, turns)
        else:
            rows, run = (depth, columns) if self.b_layout is Layout.ROWS else (columns, depth)
            self.next_b.aim(first, sizes.b_stride, rows, run, turns)

    def _depth_from(self, k: Value) -> Value:
        return (self.sizes.depth - k).minimum(self.sizes.slab)

    def _pack_b(self, b: Pointer, depth: Value, columns: Value) -> Value:
        """Gives the count of columns that it leaves in place."""
        if self.b_layout is Layout.PACKED:
            return columns
        pack = self._pack_rows_of_b if self.b_layout is Layout.ROWS else self._pack_columns_of_b
        return pack(b, depth, columns)

    def _packed(self, depth: Value, k: Value, column: Value) -> Pointer:
        """A slab is packed as [panel][depth][width]."""
        panel, within = column & -self.width, column & (self.width - 1)
        return self.packed_b + (panel * depth + k * self.width + within)

    def _pack_columns_of_b(self, b: Pointer, depth: Value, columns: Value) -> Value:
        f, lanes, stride = self.f, self.lanes, self.sizes.b_stride
        for column in f.range(0, columns, lanes):
            whole = (columns - column >= lanes).select(depth & -lanes, 0)
            # The minimum changes nothing, but keeps LLVM from multiplying in the loop.
            rows = [b + (column + at).minimum(columns - 1) * stride for at in range(lanes)]
            panel = self._packed(depth, f.constant(0), column)
            for k in f.range(0, whole, lanes):
                for at, vector in enumerate(transposed([(row + k).load(lanes) for row in rows])):
                    (panel + (k + at) * self.width).store(vector)
            for k in f.range(whole, depth, lanes):
                source = Rows(b + (column * stride + k), stride)
                goal = Rows(self._packed(depth, k, column), self.width)
                transpose_block(source, goal, columns - column, depth - k, lanes, fills_lanes=True)
        return f.constant(0)

    def _pack_rows_of_b(self, b: Pointer, depth: Value, columns: Value) -> Value:
        f, lanes, width = self.f, self.lanes, self.width
        whole = columns & -width
        # A ragged panel is always packed, since a whole vector of it may not be there to read.
        readable = (columns & (lanes - 1)).equals(0).select(columns, whole)
        unpacked = self.sizes.b_in_place.differs(0).select(readable, 0)
        stride = self.sizes.b_stride
        with f.when(unpacked < whole):
            for front in f.range(0, depth, _PACKED_RUN):
                for column in f.range(unpacked, whole, width):
                    for k in f.range(front, (front + _PACKED_RUN).minimum(depth)):
                        goal = self.packed_b + (column * depth + k * width)
                        goal.store((b + (k * stride + column)).load(width))
        for column in f.range(whole.maximum(unpacked), columns, lanes):
            present = f.first_lanes(columns - column, lanes)
            for k in f.range(0, depth):
                vector = (b + (k * stride + column)).load(lanes, present)
                self._packed(depth, k, column).store(vector)
        return unpacked

    def _pack_a(self, a: Pointer, depth: Value, rows: Value) -> None:
        """As [tile][depth][rows]. In place, a tile would use a third of each line that it loads."""
        f, tops = self.f, range(0, BAND_ROWS, TILE_ROWS)
        masks = [f.first_lanes(rows - top, _TILE_ROOM) for top in tops]
        for k in f.range(0, depth):
            for tile, (top, mask) in enumerate(zip(tops, masks, strict=True)):
                vector = (a + (k * self.sizes.a_stride + top)).load(_TILE_ROOM, mask)
                (self.packed_a + (tile * _TILE_SPACING + k * _TILE_ROOM)).store(vector)

    def _walk(self, walk: Value, first: Value, count: Value, offsets: Pointer) -> None:
        """Write out `count` offsets of a Walk, from step `first` on."""
        f = self.f
        period, stride = f.size(walk), f.size(walk + 1)
        base, step = Variable(first // period * stride), Variable(first % period)
        for at in f.range(0, count):
            (offsets + at).store(base.value + f.size(walk + 2 + step.value))
            wraps = (step.value + 1).equals(period)
            base.value += wraps.select(stride, 0)
            step.value = wraps.select(0, step.value + 1)

    def _band(self, slab: _Slab, band: _Band) -> None:
        f, sizes, rows = self.f, self.sizes, band.rows
        if self.a_layout is Layout.COLUMNS:
            self._pack_a(band.a + (band.start * sizes.a_stride + band.top), slab.depth, rows)
        elif self.a_layout is Layout.WALKED:
            self._walk(sizes.a_rows_walk, band.top, rows, self.a_offsets)
            self._walk(sizes.c_rows_walk, band.top, rows, self.c_offsets)
        top, is_even = Variable(f.constant(0)), (slab.columns & (self.width - 1)).equals(0)
        with f.repeat_while(lambda: top.value < rows):
            is_low = is_even & takes_low_tile(rows - top.value)
            with f.when(is_low):
                self._row_of_tiles(slab, band, top.value, LOW_TILE_ROWS)
            with f.when(~is_low):
                self._row_of_tiles(slab, band, top.value, TILE_ROWS)
            top.value += is_low.select(LOW_TILE_ROWS, TILE_ROWS)

    def _row_of_tiles(self, slab: _Slab, band: _Band, top: Value, height: int) -> None:
        f, lanes, most = self.f, self.lanes, self.width // self.lanes
        along_row: Integer | Pointer = 1 if self.a_layout is Layout.ROWS else _TILE_ROOM
        ahead = [self.next_b, self.next_a]
        if self.a_layout is Layout.WALKED:
            along_row, ahead = self.depth_offsets, ahead[:1]
        # Rows past the end repeat the last one, and are not stored.
        tile = [(top + row).minimum(band.rows - 1) for row in range(height)]
        a_rows = self._rows_of_a(band, tile)
        c_rows = [self._row_of_c(band, row) for row in tile]
        for left in f.range(0, slab.columns, self.width):
            needed = ((slab.columns - left).minimum(self.width) + (lanes - 1)) // lanes
            for vectors in range(1 if height == TILE_ROWS else most, most + 1):
                with f.when(needed.equals(vectors)):
                    self._prefetch(c_rows, left, vectors)
                    panel = self._panel(slab, left, vectors)
                    totals = multiply_tile(a_rows, panel, along_row, ahead)
                    self._add_to_c(totals, slab, c_rows, band.rows - top, left)

    def _rows_of_a(self, band: _Band, tile: list[Value]) -> list[Pointer]:
        if self.a_layout is Layout.ROWS:
            return [band.a + ((band.top + row) * self.sizes.a_stride + band.start) for row in tile]
        if self.a_layout is Layout.COLUMNS:
            first = self.packed_a + tile[0] // TILE_ROWS * _TILE_SPACING
            return [first + (tile[0] % TILE_ROWS + row) for row in range(len(tile))]
        return [band.a + (self.a_offsets + row).load() for row in tile]

    def _row_of_c(self, band: _Band, row: Value) -> Pointer:
        if self.a_layout is Layout.WALKED:
            return band.c + (self.c_offsets + row).load()
        return band.c + (band.top + row) * self.sizes.c_stride

    def _prefetch(self, c_rows: list[Pointer], left: Value, vectors: int) -> None:
        for c_row in c_rows:
            for line in range(0, vectors * self.lanes, LINE_BYTES // self.dtype.itemsize):
                (c_row + (left + line)).prefetch()

    def _panel(self, slab: _Slab, left: Value, vectors: int) -> Panel:
        shape = slab.depth, vectors, self.lanes
        if self.b_layout is Layout.PACKED:
            return Panel(slab.b + left * self.sizes.depth, self.width, *shape)
        in_place = left < slab.unpacked
        first = (slab.b + left).where(in_place, self.packed_b + left * slab.depth)
        return Panel(first, in_place.select(self.sizes.b_stride, self.width), *shape)

    def _add_to_c(
        self,
        totals: list[list[Value]],
        slab: _Slab,
        c_rows: list[Pointer],
        rows: Value,
        left: Value,
    ) -> None:
        f, lanes, vectors = self.f, self.lanes, len(totals[0])
        initial = (slab.initial + left).where(slab.has_initial, self.zeros)

        def add_row(row: int, last_mask: Value | None) -> None:
            goal = c_rows[row] + left
            earlier = initial.where(slab.is_first, goal)
            for vector, total in enumerate(totals[row]):
                mask = last_mask if vector == vectors - 1 else None
                value = total + (earlier + vector * lanes).load(lanes, mask)
                (goal + vector * lanes).store(value, mask)

        # On some processors a masked store costs as much as twenty multiplications.
        in_last_vector = slab.columns - left - (vectors - 1) * lanes
        is_whole = (rows >= len(totals)) & (in_last_vector >= lanes)
        with f.when(is_whole):
            for row in range(len(totals)):
                add_row(row, None)
        with f.when(~is_whole):
            ragged = f.first_lanes(in_last_vector, lanes)
            for row in range(len(totals)):
                with f.when(rows > row):
                    add_row(row, ragged)
