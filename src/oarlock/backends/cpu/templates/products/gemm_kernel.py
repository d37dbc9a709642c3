"""The matrix-product kernel, C = A B + bias, behind both matmul and convolution.

    for each item (a batch entry, a stretch of the depth, a block of rows, a block of columns):
        for each slab of depth:
            pack the slab of B into panels, which stay in the second-level cache
            (a fixed B is packed beforehand)
            for each band of rows:
                list the offsets of its rows, and pack them if they lie in columns
                multiply it by the slab, in `band_routine`
                after the last slab, call the epilogue

The rows of A and C, and A's depth, are `Walk`s, so convolution reads its windows in place.
"""

import enum
from typing import Generic, NamedTuple, TypeVar

from oarlock.backends.cpu.templates.products.gemm_band import (
    BAND_ROWS,
    TILE_ROOM,
    TILE_SPACING,
    Band,
    Workspace,
)
from oarlock.backends.cpu.templates.shared.finishing import Finisher
from oarlock.backends.cpu.templates.shared.shuffles import transposed
from oarlock.backends.cpu.templates.shared.tiles import TILE_ROWS, panel_columns, turns_in
from oarlock.codegen.lowered import KernelFunction, Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType, int64

_PREFETCHING_ROWS = 3 * BAND_ROWS  # an item's last, during which the next slab is fetched
_PACKED_RUN = 16  # rows of a panel that are packed together, since scattered stores are slow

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
    multiply: _Size  # the addresses of `band_routine`, and of the epilogue or 0
    epilogue: _Size
    batch_table: _Size  # the offsets of A, B, the bias and C, for each batch entry
    a_rows_walk: _Size  # a Walk is its period, its stride, then an offset for each step
    a_depth_walk: _Size
    c_rows_walk: _Size


def gemm_kernel(dtype: DType, a_layout: Layout, b_layout: Layout, target: Target) -> KernelFunction:
    """Its buffers are A, B, the bias, C, and then the epilogue's operands."""
    return _Gemm(dtype, a_layout, b_layout, target).function()


def _tiles(rows: Value) -> Value:
    return (rows + (TILE_ROWS - 1)) // TILE_ROWS


class _Gemm:
    def __init__(self, dtype: DType, a_layout: Layout, b_layout: Layout, target: Target) -> None:
        self.f = f = KernelFunction()
        self.dtype, self.a_layout, self.b_layout = dtype, a_layout, b_layout
        self.lanes, self.width = target.lanes(dtype), panel_columns(dtype, target)
        self.sizes = Sizes(*map(f.size, range(len(Sizes._fields))))
        self.space = Workspace(f.scratch, dtype, self.width)

    def function(self) -> KernelFunction:
        f, sizes, space = self.f, self.sizes, self.space
        space.zeros.store(f.constant(0, self.dtype, self.width))
        space.next_a.stop()
        space.next_b.stop()
        if self.a_layout is not Layout.WALKED:
            for k in f.range(0, sizes.slab):
                (space.depth_offsets + k).store(
                    k * (1 if self.a_layout is Layout.ROWS else TILE_ROOM)
                )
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
            initial = adds_bias.select((bias + left).address(), 0)
            c += stretch * sizes.c_stretch_stride + left

            for start in f.range(front, back, sizes.slab):
                depth = (back - start).minimum(sizes.slab)
                is_last = (start + depth).equals(back)
                following = is_last.select(front, start + depth), left + is_last.select(columns, 0)
                slab = self._slab(b + self._offset_in_b(start, left), depth, columns)
                slab += start.equals(front).convert(int64), initial
                if self.a_layout is Layout.WALKED:
                    self._walk(sizes.a_depth_walk, start, depth, space.depth_offsets)
                turns = (columns + (self.width - 1)) // self.width * turns_in(depth)
                early = (bottom - top - _PREFETCHING_ROWS).maximum(0) // BAND_ROWS * BAND_ROWS
                for band in f.range(top, bottom, BAND_ROWS):
                    rows, wraps = (bottom - band).minimum(BAND_ROWS), bottom - band <= BAND_ROWS
                    with f.when(band.equals(top + early)):
                        self._aim_at_b(b, *following, turns * _tiles(bottom - band))
                    corner_in_a = wraps.select(top, band + rows), wraps.select(following[0], start)
                    self._aim_at_a(a, *corner_in_a, bottom, turns * _tiles(rows))
                    rows_of_a = self._list_rows(a, band, rows, start, depth)
                    places = f.scratch.address(), rows_of_a.address(), c.address()
                    f.call(sizes.multiply, *Band(*places, rows, columns, depth, *slab))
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
            self.space.next_a.aim(a + (top * stride + k), stride, rows, depth, turns)
        elif self.a_layout is Layout.COLUMNS:
            self.space.next_a.aim(a + (k * stride + top), stride, depth, rows, turns)

    def _aim_at_b(self, b: Pointer, k: Value, left: Value, turns: Value) -> None:
        sizes, width, first = self.sizes, self.width, b + self._offset_in_b(k, left)
        depth, columns = self._depth_from(k), (sizes.columns - left).minimum(sizes.block_columns)
        if self.b_layout is Layout.PACKED:
            panels = (columns + (width - 1)) // width
            self.space.next_b.aim(first, sizes.depth * width, panels, depth * width, turns)
        else:
            rows, run = (depth, columns) if self.b_layout is Layout.ROWS else (columns, depth)
            self.space.next_b.aim(first, sizes.b_stride, rows, run, turns)

    def _depth_from(self, k: Value) -> Value:
        return (self.sizes.depth - k).minimum(self.sizes.slab)

    def _slab(self, b: Pointer, depth: Value, columns: Value) -> list[Value]:
        """Packs it, and gives the fields of a `Band` that tell of the columns left in place."""
        if self.b_layout is Layout.PACKED:
            return [columns, b.address(), self.f.constant(self.width), self.sizes.depth]
        pack = self._pack_rows_of_b if self.b_layout is Layout.ROWS else self._pack_columns_of_b
        return [pack(b, depth, columns), b.address(), self.sizes.b_stride, self.f.constant(1)]

    def _packed(self, depth: Value, k: Value, column: Value) -> Pointer:
        """A slab is packed as [panel][depth][width]."""
        panel, within = column & -self.width, column & (self.width - 1)
        return self.space.packed_b + (panel * depth + k * self.width + within)

    def _pack_columns_of_b(self, b: Pointer, depth: Value, columns: Value) -> Value:
        f, lanes, stride = self.f, self.lanes, self.sizes.b_stride
        for column in f.range(0, columns, lanes):
            # Columns past the end repeat the last one.
            rows = [b + (column + at).minimum(columns - 1) * stride for at in range(lanes)]
            panel = self._packed(depth, f.constant(0), column)
            for k in f.range(0, depth & -lanes, lanes):
                for at, vector in enumerate(transposed([(row + k).load(lanes) for row in rows])):
                    (panel + (k + at) * self.width).store(vector)
            for k in f.range(depth & -lanes, depth):
                (panel + k * self.width).store(f.vector([(row + k).load() for row in rows]))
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
                        goal = self.space.packed_b + (column * depth + k * width)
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
        masks = [f.first_lanes((rows - top).minimum(TILE_ROWS), TILE_ROOM) for top in tops]
        for k in f.range(0, depth):
            for tile, (top, mask) in enumerate(zip(tops, masks, strict=True)):
                vector = (a + (k * self.sizes.a_stride + top)).load(TILE_ROOM, mask)
                (self.space.packed_a + (tile * TILE_SPACING + k * TILE_ROOM)).store(vector)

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

    def _list_rows(self, a: Pointer, top: Value, rows: Value, k: Value, depth: Value) -> Pointer:
        """Write out the offsets of a band's rows. Gives the place that A's count from."""
        sizes, space = self.sizes, self.space
        if self.a_layout is Layout.WALKED:
            self._walk(sizes.a_rows_walk, top, rows, space.a_offsets)
            self._walk(sizes.c_rows_walk, top, rows, space.c_offsets)
            return a
        for row in self.f.range(0, rows):
            in_tiles = row // TILE_ROWS * TILE_SPACING + row % TILE_ROWS
            in_a = (top + row) * sizes.a_stride if self.a_layout is Layout.ROWS else in_tiles
            (space.a_offsets + row).store(in_a)
            (space.c_offsets + row).store((top + row) * sizes.c_stride)
        if self.a_layout is Layout.ROWS:
            return a + k
        self._pack_a(a + (k * sizes.a_stride + top), depth, rows)
        return space.packed_a
