"""The matrix-product kernel, C = A B + bias, behind both matmul and convolution.

    for each item (a batch entry, a stretch of the depth, a block of rows, a block of columns):
        for each slab of depth:
            pack the slab of B into panels, which stay in the second-level cache
            (a fixed B is packed beforehand, and its next slab is prefetched instead)
            for each tile of 6 rows:
                for each panel:
                    multiply in registers, and add to C
            after the last slab, call the epilogue on each band of rows

The rows of A and C, and A's depth, are `Walk`s, so convolution reads its windows in place.
"""

import enum
from typing import Generic, NamedTuple, TypeVar

from oarlock.backends.cpu.templates.finishing import Finisher
from oarlock.backends.cpu.templates.shuffles import Rows, transpose_block
from oarlock.backends.cpu.templates.tiles import TILE_ROWS, Panel, multiply_tile, panel_columns
from oarlock.codegen.lowered import KernelFunction, Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType, int64

BAND_ROWS = 48
SLAB_DEPTH = 384
PACKED_BYTES = 768 << 10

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
    ahead: Value
    """How far on in a packed B the next slab's panels lie."""


class _Gemm:
    def __init__(self, dtype: DType, a_layout: Layout, b_layout: Layout, target: Target) -> None:
        self.f = f = KernelFunction()
        self.dtype, self.a_layout, self.b_layout = dtype, a_layout, b_layout
        self.lanes, self.width = target.lanes(dtype), panel_columns(dtype, target)
        self.sizes = Sizes(*map(f.size, range(len(Sizes._fields))))
        self.packed_b = f.scratch.to(dtype)
        self.packed_a = (f.scratch + PACKED_BYTES).to(dtype)
        self.zeros = self.packed_a + SLAB_DEPTH * BAND_ROWS
        self.depth_offsets = (self.zeros + self.width).to(int64)
        self.a_offsets = self.depth_offsets + SLAB_DEPTH
        self.c_offsets = self.a_offsets + BAND_ROWS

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
            c_top, c_left = (
                f.size(starts + 3) // sizes.c_stride,
                f.size(starts + 3) % sizes.c_stride,
            )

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
                if self.b_layout is Layout.PACKED:
                    corner, unpacked = b + (left * sizes.depth + start * self.width), columns
                elif self.b_layout is Layout.COLUMNS:
                    corner = b + (left * sizes.b_stride + start)
                    unpacked = self._pack_columns_of_b(corner, depth, columns)
                else:
                    corner = b + (start * sizes.b_stride + left)
                    unpacked = self._pack_rows_of_b(corner, depth, columns)
                if self.a_layout is Layout.WALKED:
                    self._walk(sizes.a_depth_walk, start, depth, self.depth_offsets)
                is_first = start.equals(front)
                ahead = is_last.select(
                    columns * sizes.depth - start * self.width, depth * self.width
                )
                slab = _Slab(
                    corner, depth, columns, unpacked, is_first, bias + left, adds_bias, ahead
                )
                for band in f.range(top, bottom, BAND_ROWS):
                    rows = (bottom - band).minimum(BAND_ROWS)
                    self._band(a, slab, c, start, band, rows, band.equals(top))
                    with f.when(is_last):
                        row, column = c_top + band, c_left + left
                        finish(row, row + rows, column, column + columns)
        return f

    def _packed(self, depth: Value, k: Value, column: Value) -> Pointer:
        """A slab is packed as [panel][depth][width]."""
        panel, within = column & -self.width, column & (self.width - 1)
        return self.packed_b + (panel * depth + k * self.width + within)

    def _pack_columns_of_b(self, b: Pointer, depth: Value, columns: Value) -> Value:
        f, lanes, stride = self.f, self.lanes, self.sizes.b_stride
        for column in f.range(0, columns, lanes):
            for k in f.range(0, depth, lanes):
                source = Rows(b + (column * stride + k), stride)
                goal = Rows(self._packed(depth, k, column), self.width)
                transpose_block(source, goal, columns - column, depth - k, lanes, fills_lanes=True)
        return f.constant(0)

    def _pack_rows_of_b(self, b: Pointer, depth: Value, columns: Value) -> Value:
        """Gives the count of columns that it leaves in place."""
        f, lanes, width = self.f, self.lanes, self.width
        whole = columns & -width
        # A ragged panel is always packed, since a whole vector of it may not be there to read.
        readable = (columns & (lanes - 1)).equals(0).select(columns, whole)
        unpacked = self.sizes.b_in_place.differs(0).select(readable, 0)
        with f.when(unpacked < columns):
            for k in f.range(0, depth):
                row = b + k * self.sizes.b_stride
                for column in f.range(unpacked, whole, width):
                    self._packed(depth, k, column).store((row + column).load(width))
                for column in f.range(whole, columns, lanes):
                    present = f.first_lanes(columns - column, lanes)
                    self._packed(depth, k, column).store((row + column).load(lanes, present))
        return unpacked

    def _pack_a(self, a: Pointer, depth: Value, rows: Value) -> None:
        """Strides of a power of 2 would make a column's cache lines evict each other."""
        f, lanes = self.f, self.lanes
        masks = {row: f.first_lanes(rows - row, lanes) for row in range(0, BAND_ROWS, lanes)}
        for k in f.range(0, depth):
            for row, mask in masks.items():
                vector = (a + (k * self.sizes.a_stride + row)).load(lanes, mask)
                (self.packed_a + (k * BAND_ROWS + row)).store(vector)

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

    def _band(
        self,
        a: Pointer,
        slab: _Slab,
        c: Pointer,
        start: Value,
        band: Value,
        rows: Value,
        is_first: Value,
    ) -> None:
        f, sizes, lanes = self.f, self.sizes, self.lanes
        if self.a_layout is Layout.COLUMNS:
            self._pack_a(a + (start * sizes.a_stride + band), slab.depth, rows)
        elif self.a_layout is Layout.WALKED:
            self._walk(sizes.a_rows_walk, band, rows, self.a_offsets)
            self._walk(sizes.c_rows_walk, band, rows, self.c_offsets)
        # The tiles of a block's first band share out the prefetching of the next slab.
        tiles = (rows + (TILE_ROWS - 1)) // TILE_ROWS
        pace = is_first.select((tiles + (self.width - 1)) // tiles, 0)
        for top in f.range(0, rows, TILE_ROWS):
            ahead = slab.ahead + top // TILE_ROWS * pace * slab.depth
            # Rows past the end repeat the last one, and are not stored.
            tile = [(top + row).minimum(rows - 1) for row in range(TILE_ROWS)]
            a_rows = [self._row_of_a(a, start, band, row) for row in tile]
            c_rows = [self._row_of_c(c, band, row) for row in tile]
            for left in f.range(0, slab.columns, self.width):
                needed = ((slab.columns - left).minimum(self.width) + (lanes - 1)) // lanes
                for vectors in range(1, self.width // lanes + 1):
                    with f.when(needed.equals(vectors)):
                        self._prefetch(c_rows, left, vectors)
                        totals = self._multiply(a_rows, slab, left, vectors, ahead, pace)
                        self._add_to_c(totals, slab, c_rows, rows - top, left)

    def _row_of_a(self, a: Pointer, start: Value, band: Value, row: Value) -> Pointer:
        if self.a_layout is Layout.ROWS:
            return a + ((band + row) * self.sizes.a_stride + start)
        if self.a_layout is Layout.COLUMNS:
            return self.packed_a + row
        return a + (self.a_offsets + row).load()

    def _along_row_of_a(self, k: Value) -> Value:
        if self.a_layout is Layout.WALKED:
            return (self.depth_offsets + k).load()
        return k if self.a_layout is Layout.ROWS else k * BAND_ROWS

    def _row_of_c(self, c: Pointer, band: Value, row: Value) -> Pointer:
        if self.a_layout is Layout.WALKED:
            return c + (self.c_offsets + row).load()
        return c + (band + row) * self.sizes.c_stride

    def _prefetch(self, c_rows: list[Pointer], left: Value, vectors: int) -> None:
        for c_row in c_rows:
            for line in range(0, vectors * self.lanes, 64 // self.dtype.itemsize):
                (c_row + (left + line)).prefetch()

    def _multiply(
        self,
        a_rows: list[Pointer],
        slab: _Slab,
        left: Value,
        vectors: int,
        ahead: Value,
        pace: Value,
    ) -> list[list[Value]]:
        if self.b_layout is Layout.PACKED:
            first = slab.b + left * self.sizes.depth
            panel, coming = Panel(first, self.width, slab.depth, vectors, self.lanes), first + ahead
            return multiply_tile(a_rows, panel, self._along_row_of_a, lambda k: coming + k * pace)
        in_place = left < slab.unpacked
        first = (slab.b + left).where(in_place, self.packed_b + left * slab.depth)
        stride = in_place.select(self.sizes.b_stride, self.width)
        panel = Panel(first, stride, slab.depth, vectors, self.lanes)
        return multiply_tile(a_rows, panel, self._along_row_of_a)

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
        is_whole = (rows >= TILE_ROWS) & (in_last_vector >= lanes)
        with f.when(is_whole):
            for row in range(TILE_ROWS):
                add_row(row, None)
        with f.when(~is_whole):
            ragged = f.first_lanes(in_last_vector, lanes)
            for row in range(TILE_ROWS):
                with f.when(rows > row):
                    add_row(row, ragged)
