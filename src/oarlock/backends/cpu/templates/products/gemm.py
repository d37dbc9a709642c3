"""Plans a launch of the matrix-product kernel: its blocks, and its share among threads."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock import loops
from oarlock.backends.api import Launch, Stages
from oarlock.backends.cpu.kernels import compile_kernel
from oarlock.backends.cpu.launcher import is_shared, thread_count
from oarlock.backends.cpu.templates.products.gemm_band import (
    BAND_ROWS,
    PACKED_BYTES,
    SLAB_DEPTH,
    band_routine,
)
from oarlock.backends.cpu.templates.products.gemm_kernel import Layout, Sizes, gemm_kernel
from oarlock.backends.cpu.templates.shared.finishing import PLAIN, Finishing
from oarlock.backends.cpu.templates.shared.launching import (
    compiled,
    even_share,
    offsets_over,
    share,
)
from oarlock.backends.cpu.templates.shared.terms import summed
from oarlock.backends.cpu.templates.shared.tiles import TILE_ROWS, panel_columns
from oarlock.codegen.target import host_caches, host_target
from oarlock.core.dtype import DType
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array

# A shallower slab can be wider, so that A is read, or packed, less often.
_SLAB_DEPTHS = {Layout.WALKED: SLAB_DEPTH, Layout.ROWS: 256, Layout.COLUMNS: 192}
_ITEMS_PER_THREAD = 4
_LEAST_BLOCK = 96  # below this, packing and re-reading cost more than finer shares gain
_LEAST_STRETCH = 1024
_MOST_STRETCHES = 16
_MOST_PARTIAL_ELEMENTS = 1 << 18
_PRODUCTS_PER_WORK = 6
_COST_OF_CROSSING = 4  # of an element that another core wrote, against a weight that both read


class Walk(NamedTuple):
    """Element offsets along an axis: `offsets`, again and again, each time `stride` further on."""

    offsets: Sequence[int] | Array
    stride: int = 0

    @classmethod
    def even(cls, stride: int) -> "Walk":
        return cls([0], stride)


class Matrix(NamedTuple):
    """One operand: which argument of the launch it is, and where each batch entry starts."""

    argument: int
    starts: Sequence[int] | Array
    layout: Layout = Layout.ROWS
    stride: int = 0
    """From row to row, or from column to column."""
    rows: Walk | None = None
    depth: Walk | None = None


def packed(stages: Stages, position: int, matrices: Spec) -> tuple[int, Array]:
    """Where [matrices, *depth, columns] are in `Layout.PACKED`, and where each matrix starts."""
    shape: Any = matrices.shape
    *leading, columns = shape
    width = panel_columns(matrices.dtype, host_target())
    panels = -(-columns // width)
    goal = matrices.dense((leading[0], panels, *leading[1:], width))
    matrix, panel, *depth, within = at = loops.axes(goal.shape)
    column = panel * width + within
    source = loops.Operand(0, matrices)
    value = source.guarded((matrix, *depth, column), loops.within(column, columns))
    pack = compile_kernel(loops.kernel_of(value, at, [loops.Operand(1, goal)]))
    starts = offsets_over(shape[:1], [panels * math.prod(leading[1:]) * width])
    return stages.derived(pack, position, goal, (Layout.PACKED, matrices)), starts


def gemm(
    dtype: DType,
    shape: tuple[int, int, int],
    a: Matrix,
    b: Matrix,
    c: Matrix,
    bias: Matrix | None = None,
    dense_size: int | None = None,
    finishing: Finishing = PLAIN,
) -> Launch:
    """C = A B + bias, where `shape` is (rows, columns, depth). C follows the other matrices.

    `dense_size` is C's size if the product fills all of it. A long depth with few results
    is then cut into stretches, whose partial products are summed.
    """
    stretches = 1
    if dense_size is not None and b.layout is not Layout.PACKED:
        stretches = min(
            shape[2] // _LEAST_STRETCH, _MOST_PARTIAL_ELEMENTS // dense_size, _MOST_STRETCHES
        )
    if dense_size is None or stretches < 2:
        return _launch(dtype, shape, a, b, c, bias, shape[2], 0, finishing)
    stretch = -(-shape[2] // (1 << stretches.bit_length() - 1))
    multiply = _launch(dtype, shape, a, b, c, bias, stretch, dense_size, PLAIN)
    stages = summed(multiply, c.argument, -(-shape[2] // stretch), Spec((dense_size,), dtype))
    if finishing.kernel:
        epilogue = finishing.afterwards(dense_size // c.stride, c.stride)
        stages.add(epilogue, *finishing.buffers(c.argument))
    return stages


def _launch(
    dtype: DType,
    shape: tuple[int, int, int],
    a: Matrix,
    b: Matrix,
    c: Matrix,
    bias: Matrix | None,
    stretch: int,
    stretch_stride: int,
    finishing: Finishing,
) -> Launch:
    rows, columns, depth = shape
    width = panel_columns(dtype, host_target())
    entries, stretches = len(c.starts), -(-depth // stretch)
    work = entries * rows * (columns + width // 4) * (depth + 16) / _PRODUCTS_PER_WORK
    is_packed, room = b.layout is Layout.PACKED, min(host_caches().second // 2, PACKED_BYTES)
    slab = even_share(stretch, SLAB_DEPTH if is_packed else _SLAB_DEPTHS[a.layout], 16)
    if is_packed or rows <= 2 * BAND_ROWS:  # the next slab soon lies beside this one
        room = room * 3 // 4
    widest = max(room // (slab * dtype.itemsize * width), 1) * width
    products = entries * stretches
    # Between layers, a thread that keeps its rows finds them in its own cache.
    by_rows = is_packed and _COST_OF_CROSSING * rows * (columns + depth) > columns * depth
    block_rows, block_columns = _blocks(rows, columns, products, width, widest, work, by_rows)
    row_blocks, column_blocks = -(-rows // block_rows), -(-columns // block_columns)
    operands = a, b, bias or b, c
    tables = [np.stack([matrix.starts for matrix in operands], axis=1).ravel()]
    tables += [
        np.concatenate([[len(walk.offsets), walk.stride], walk.offsets])
        if walk
        else np.zeros(0, int)
        for walk in (a.rows, a.depth, c.rows)
    ]
    places = np.cumsum([len(Sizes._fields), *map(len, tables[:-1])]).tolist()
    # Packing pays when many rows reuse B, unless its rows are as close together as a panel's.
    in_place = block_rows <= 2 * TILE_ROWS or b.stride <= width
    kernel, routine = gemm_addresses(dtype, a.layout, b.layout)
    sizes = Sizes(
        rows, columns, depth, block_rows, block_columns, stretch, slab, row_blocks, column_blocks,
        stretches, a.stride, b.stride, c.stride or 1, stretch_stride, bias is not None, in_place,
        routine, finishing.kernel, *places,
    )  # fmt: skip
    return finishing.bind(
        kernel,
        [*[matrix.argument for matrix in operands[:3]], *finishing.buffers(c.argument)],
        np.concatenate([sizes, *tables]),
        entries * stretches * row_blocks * column_blocks,
        work,
    )


def _blocks(
    rows: int, columns: int, products: int, width: int, widest: int, work: float, by_rows: bool
) -> tuple[int, int]:
    """The rows and columns of one item. They change no bit of the result."""
    threads = thread_count() if is_shared(work) else 1
    row_cuts, column_cuts = threads if by_rows else 1, -(-columns // widest)
    while True:
        block_rows = share(rows, row_cuts, TILE_ROWS)
        block_columns = share(columns, column_cuts, width)
        items = products * -(-rows // block_rows) * -(-columns // block_columns)
        balanced = items % threads == 0 and max(block_rows, block_columns) < 2 * _LEAST_BLOCK
        if threads == 1 or balanced or items >= threads * _ITEMS_PER_THREAD:
            return block_rows, block_columns
        # Cutting rows packs B twice, while cutting columns only reads A twice.
        if block_columns > width and 2 * block_columns >= block_rows:
            column_cuts += 1
        elif block_rows > TILE_ROWS:
            row_cuts += threads if by_rows else 1
        else:
            return block_rows, block_columns


def gemm_addresses(dtype: DType, a_layout: Layout, b_layout: Layout) -> tuple[int, int]:
    """Of the kernel, and of the routine that it calls."""
    return compiled(gemm_kernel, dtype, a_layout, b_layout), compiled(band_routine, dtype)
