"""The matrix-product kernel, C = A B + bias, behind both matmul and convolution.

    for each item (a batch entry, a stretch of the depth, a block of rows, a block of columns):
        for each slab of depth:
            pack the slab of B into panels, which stay in the second-level cache
            for each tile of 6 rows:
                for each panel:
                    multiply in registers, and add to C
            after the last slab, apply the activation to each band of rows

The rows of A and C, and A's depth, are `Walk`s, so convolution reads its windows in place.
"""

import enum
from typing import Generic, NamedTuple, TypeVar

from oarlock.backends.cpu.templates.shuffles import Rows, transpose_block
from oarlock.codegen.evaluation import evaluate
from oarlock.codegen.lowered import KernelFunction, Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType, int64
from oarlock.ops.pointwise import Unary

TILE_ROWS = 6
BAND_ROWS = 48
SLAB_DEPTH = 384
PACKED_BYTES = 768 << 10

_Size = TypeVar("_Size", int, Value)


class Layout(enum.Enum):
    """How a matrix lies in memory."""

    ROWS = enum.auto()  # each row is contiguous
    COLUMNS = enum.auto()
    WALKED = enum.auto()  # A only: both of its axes are Walks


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
    batch_table: _Size  # the offsets of A, B, C and the bias, for each batch entry
    a_rows_walk: _Size  # a Walk is its period, its stride, then an offset for each step
    a_depth_walk: _Size
    c_rows_walk: _Size


def panel_columns(dtype: DType, target: Target) -> int:
    """As wide as the registers allow, beside one row of B and one element of A."""
    return (target.vector_registers - 2) // (TILE_ROWS + 1) * target.lanes(dtype)


def gemm_kernel(
    dtype: DType,
    a_layout: Layout,
    b_layout: Layout,
    target: Target,
    activation: Unary | None = None,
) -> KernelFunction:
    return _Gemm(dtype, a_layout, b_layout, target).function(activation)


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

    def function(self, activation: Unary | None) -> KernelFunction:
        f, sizes = self.f, self.sizes
        self.zeros.store(f.constant(0, self.dtype, self.width))
        for item in f.range(f.first, f.last):
            column_block, rest = item % sizes.column_blocks, item // sizes.column_blocks
            row_block, rest = rest % sizes.row_blocks, rest // sizes.row_blocks
            stretch, entry = rest % sizes.stretches, rest // sizes.stretches
            starts = sizes.batch_table + entry * 4
            a, b, c, bias = (f.buffer(at, self.dtype) + f.size(starts + at) for at in range(4))

            top, left = row_block * sizes.block_rows, column_block * sizes.block_columns
            front = stretch * sizes.stretch
            bottom = (top + sizes.block_rows).minimum(sizes.rows)
            back = (front + sizes.stretch).minimum(sizes.depth)
            columns = (sizes.columns - left).minimum(sizes.block_columns)
            adds_bias = sizes.has_bias.differs(0) & stretch.equals(0)
            c += stretch * sizes.c_stretch_stride + left

            for start in f.range(front, back, sizes.slab):
                depth = (back - start).minimum(sizes.slab)
                if self.b_layout is Layout.COLUMNS:
                    corner = b + (left * sizes.b_stride + start)
                    unpacked = self._pack_columns_of_b(corner, depth, columns)
                else:
                    corner = b + (start * sizes.b_stride + left)
                    unpacked = self._pack_rows_of_b(corner, depth, columns)
                if self.a_layout is Layout.WALKED:
                    self._walk(sizes.a_depth_walk, start, depth, self.depth_offsets)
                is_first = start.equals(front)
                slab = _Slab(corner, depth, columns, unpacked, is_first, bias + left, adds_bias)
                for band in f.range(top, bottom, BAND_ROWS):
                    rows = (bottom - band).minimum(BAND_ROWS)
                    self._band(a, slab, c, start, band, rows)
                    if activation is not None:
                        with f.when((start + depth).equals(back)):
                            self._activate(activation, c, band, rows, columns)
        return f

    def _activate(
        self, activation: Unary, c: Pointer, band: Value, rows: Value, columns: Value
    ) -> None:
        f, lanes, whole = self.f, self.lanes, columns & -self.lanes
        for row in f.range(0, rows):
            c_row = self._row_of_c(c, band, row)
            for left in f.range(0, whole, lanes):
                (c_row + left).store(evaluate(activation.formula, (c_row + left).load(lanes)))
            with f.when(whole < columns):
                mask, goal = f.first_lanes(columns - whole, lanes), c_row + whole
                goal.store(evaluate(activation.formula, goal.load(lanes, mask)), mask)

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
        self, a: Pointer, slab: _Slab, c: Pointer, start: Value, band: Value, rows: Value
    ) -> None:
        f, sizes, lanes = self.f, self.sizes, self.lanes
        if self.a_layout is Layout.COLUMNS:
            self._pack_a(a + (start * sizes.a_stride + band), slab.depth, rows)
        elif self.a_layout is Layout.WALKED:
            self._walk(sizes.a_rows_walk, band, rows, self.a_offsets)
            self._walk(sizes.c_rows_walk, band, rows, self.c_offsets)
        for top in f.range(0, rows, TILE_ROWS):
            # Rows past the end repeat the last one, and are not stored.
            tile = [(top + row).minimum(rows - 1) for row in range(TILE_ROWS)]
            a_rows = [self._row_of_a(a, start, band, row) for row in tile]
            c_rows = [self._row_of_c(c, band, row) for row in tile]
            for left in f.range(0, slab.columns, self.width):
                needed = ((slab.columns - left).minimum(self.width) + (lanes - 1)) // lanes
                for vectors in range(1, self.width // lanes + 1):
                    with f.when(needed.equals(vectors)):
                        self._prefetch(c_rows, left, vectors)
                        totals = self._multiply(a_rows, slab, left, vectors)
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
        self, a_rows: list[Pointer], slab: _Slab, left: Value, vectors: int
    ) -> list[list[Variable]]:
        f, lanes = self.f, self.lanes
        in_place = left < slab.unpacked
        panel = (slab.b + left).where(in_place, self.packed_b + left * slab.depth)
        stride = in_place.select(self.sizes.b_stride, self.width)
        zeros = f.constant(0, self.dtype, lanes)
        totals = [[Variable(zeros) for _ in range(vectors)] for _ in a_rows]
        for k in f.range(0, slab.depth):
            b_row = [(panel + k * stride + vector * lanes).load(lanes) for vector in range(vectors)]
            step = self._along_row_of_a(k)
            for a_row, row_totals in zip(a_rows, totals, strict=True):
                element = (a_row + step).load().splat(lanes)
                for b_vector, total in zip(b_row, row_totals, strict=True):
                    total.value = element.multiply_add(b_vector, total.value)
        return totals

    def _add_to_c(
        self,
        totals: list[list[Variable]],
        slab: _Slab,
        c_rows: list[Pointer],
        rows: Value,
        left: Value,
    ) -> None:
        f, lanes = self.f, self.lanes
        last = len(totals[0]) - 1
        ragged = f.first_lanes(slab.columns - left - last * lanes, lanes)
        initial = (slab.initial + left).where(slab.has_initial, self.zeros)
        for row, (c_row, row_totals) in enumerate(zip(c_rows, totals, strict=True)):
            with f.when(rows > row):
                goal = c_row + left
                earlier = initial.where(slab.is_first, goal)
                for vector, total in enumerate(row_totals):
                    mask = ragged if vector == last else None
                    value = total.value + (earlier + vector * lanes).load(lanes, mask)
                    (goal + vector * lanes).store(value, mask)
