"""The matrix-product kernel, C = A B + bias, behind both matmul and convolution.

    for each item (a batch entry, a stretch of the depth, a block of rows, a block of columns):
        for each slab of depth:
            pack the slab of B into panels, which stay in the second-level cache
            for each tile of 6 rows:
                for each panel:
                    multiply in registers, and add to C

The rows of A and C, and A's depth, are `Walk`s, so convolution reads its windows in place.
"""

import enum
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from oarlock.backends.cpu.templates.shuffles import transpose_block
from oarlock.codegen.lowered import KernelFunction, Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType, int64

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


def gemm_kernel(dtype: DType, a_layout: Layout, b_layout: Layout, target: Target) -> KernelFunction:
    return _Gemm(dtype, a_layout, b_layout, target).function()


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
        for item in f.range(f.first, f.last):
            column_block, rest = item % sizes.column_blocks, item // sizes.column_blocks
            row_block, rest = rest % sizes.row_blocks, rest // sizes.row_blocks
            stretch, entry = rest % sizes.stretches, rest // sizes.stretches
            a, b, c, bias = (
                f.buffer(at, self.dtype) + f.size(sizes.batch_table + entry * 4 + at)
                for at in range(4)
            )
            top, left, front = (
                row_block * sizes.block_rows,
                column_block * sizes.block_columns,
                stretch * sizes.stretch,
            )
            bottom = (top + sizes.block_rows).minimum(sizes.rows)
            back = (front + sizes.stretch).minimum(sizes.depth)
            self.columns = (sizes.columns - left).minimum(sizes.block_columns)
            self.bias, self.adds_bias = bias + left, sizes.has_bias.differs(0) & stretch.equals(0)
            c = c + (stretch * sizes.c_stretch_stride + left)
            for start in f.range(front, back, sizes.slab):
                self.depth, self.is_first_slab = (
                    (back - start).minimum(sizes.slab),
                    start.equals(front),
                )
                self._pack_b(b, start, left)
                if self.a_layout is Layout.WALKED:
                    self._walk(sizes.a_depth_walk, start, self.depth, self.depth_offsets)
                for band in f.range(top, bottom, BAND_ROWS):
                    self._band(a, c, start, band, (bottom - band).minimum(BAND_ROWS))
        return f

    def _pack_b(self, b: Pointer, start: Value, left: Value) -> None:
        """Lay the slab out as [panel][depth][width]. Lanes past the last column are never stored."""
        f, lanes, width, stride = self.f, self.lanes, self.width, self.sizes.b_stride

        def place(k: Value, column: Value) -> Pointer:
            return self.packed_b + (
                (column & -width) * self.depth + k * width + (column & (width - 1))
            )

        if self.b_layout is Layout.COLUMNS:
            self.unpacked = f.constant(0)
            self.b = b + (left * stride + start)
            for column in f.range(0, self.columns, lanes):
                for k in f.range(0, self.depth, lanes):
                    source, goal = self.b + (column * stride + k), place(k, column)
                    transpose_block(
                        f,
                        lanes,
                        source,
                        stride,
                        goal,
                        width,
                        self.columns - column,
                        self.depth - k,
                        True,
                    )
            return
        self.b = b + (start * stride + left)
        whole = self.columns & -width
        # A ragged panel is always packed, since a whole vector of it may not be there to read.
        self.unpacked = self.sizes.b_in_place.differs(0).select(
            (self.columns & (lanes - 1)).equals(0).select(self.columns, whole), 0
        )
        with f.when(self.unpacked < self.columns):
            for k in f.range(0, self.depth):
                row = self.b + k * stride
                for column in f.range(self.unpacked, whole, width):
                    place(k, column).store((row + column).load(width))
                for column in f.range(whole, self.columns, lanes):
                    place(k, column).store(
                        (row + column).load(lanes, f.first_lanes(self.columns - column, lanes))
                    )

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

    def _band(self, a: Pointer, c: Pointer, start: Value, band: Value, rows: Value) -> None:
        f, sizes = self.f, self.sizes
        a_row: Callable[[Value], Pointer]
        a_step: Callable[[Value], Value]
        c_row: Callable[[Value], Pointer] = lambda row: c + (band + row) * sizes.c_stride  # noqa: E731
        if self.a_layout is Layout.ROWS:
            a_row, a_step = lambda row: a + ((band + row) * sizes.a_stride + start), lambda k: k
        elif self.a_layout is Layout.COLUMNS:
            self._pack_a(a + (start * sizes.a_stride + band), rows)
            a_row, a_step = lambda row: self.packed_a + row, lambda k: k * BAND_ROWS
        else:
            self._walk(sizes.a_rows_walk, band, rows, self.a_offsets)
            self._walk(sizes.c_rows_walk, band, rows, self.c_offsets)
            a_row, a_step = (
                lambda row: a + (self.a_offsets + row).load(),
                lambda k: (self.depth_offsets + k).load(),
            )
            c_row = lambda row: c + (self.c_offsets + row).load()  # noqa: E731
        for top in f.range(0, rows, TILE_ROWS):
            # Rows past the end repeat the last one, and are not stored.
            tile_rows = [(top + row).minimum(rows - 1) for row in range(TILE_ROWS)]
            a_rows, c_rows = [a_row(row) for row in tile_rows], [c_row(row) for row in tile_rows]
            for left in f.range(0, self.columns, self.width):
                needed = (
                    (self.columns - left).minimum(self.width) + (self.lanes - 1)
                ) // self.lanes
                for vectors in range(1, self.width // self.lanes + 1):
                    with f.when(needed.equals(vectors)):
                        totals = self._multiply(a_rows, a_step, c_rows, left, vectors)
                        self._add_to_c(totals, c_rows, rows - top, left)

    def _pack_a(self, a: Pointer, rows: Value) -> None:
        """Strides of a power of 2 would make a column's cache lines evict each other."""
        f, lanes = self.f, self.lanes
        masks = {row: f.first_lanes(rows - row, lanes) for row in range(0, BAND_ROWS, lanes)}
        for k in f.range(0, self.depth):
            for row, mask in masks.items():
                vector = (a + (k * self.sizes.a_stride + row)).load(lanes, mask)
                (self.packed_a + (k * BAND_ROWS + row)).store(vector)

    def _multiply(
        self,
        a_rows: list[Pointer],
        a_step: Callable[[Value], Value],
        c_rows: list[Pointer],
        left: Value,
        vectors: int,
    ) -> list[list[Variable]]:
        f, lanes = self.f, self.lanes
        in_place = left < self.unpacked
        panel = f.pointer(
            in_place.select(
                (self.b + left).address(), (self.packed_b + left * self.depth).address()
            ),
            self.dtype,
        )
        stride = in_place.select(self.sizes.b_stride, self.width)
        for c_row in c_rows:
            for line in range(0, vectors * lanes, 64 // self.dtype.itemsize):
                (c_row + (left + line)).prefetch()
        totals = [
            [Variable(f.constant(0, self.dtype, lanes)) for _ in range(vectors)] for _ in a_rows
        ]
        for k in f.range(0, self.depth):
            b_row = [(panel + k * stride + vector * lanes).load(lanes) for vector in range(vectors)]
            step = a_step(k)
            for a_row, row_totals in zip(a_rows, totals, strict=True):
                element = (a_row + step).load().splat(lanes)
                for b_vector, total in zip(b_row, row_totals, strict=True):
                    total.value = element.multiply_add(b_vector, total.value)
        return totals

    def _add_to_c(
        self, totals: list[list[Variable]], c_rows: list[Pointer], rows: Value, left: Value
    ) -> None:
        f, lanes = self.f, self.lanes
        last = len(totals[0]) - 1
        ragged = f.first_lanes(self.columns - left - last * lanes, lanes)
        initial = self.adds_bias.select((self.bias + left).address(), self.zeros.address())
        for row, (c_row, row_totals) in enumerate(zip(c_rows, totals, strict=True)):
            with f.when(rows > row):
                goal = c_row + left
                earlier = f.pointer(self.is_first_slab.select(initial, goal.address()), self.dtype)
                for vector, total in enumerate(row_totals):
                    mask = ragged if vector == last else None
                    value = total.value + (earlier + vector * lanes).load(lanes, mask)
                    (goal + vector * lanes).store(value, mask)
