"""Matrix products with a few rows or columns, or small ones, for which packing would not pay.

One operand is `few` rows, which stay in the cache. The other, of `many` columns, is read once and
in place. A product with few columns is worked out as its transpose.

    for each item (a batch entry, a stretch of the depth, a block of the many columns):
        for each slab of depth:
            sums += few many, as dot products if the depth is contiguous, and else row by row
        C = sums + bias, then the epilogue
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from oarlock.backends.api import Launch
from oarlock.backends.cpu.launcher import is_shared, thread_count
from oarlock.backends.cpu.templates.shared import blocks
from oarlock.backends.cpu.templates.shared.blocks import Block, Scratch
from oarlock.backends.cpu.templates.shared.finishing import PLAIN, Finisher, Finishing
from oarlock.backends.cpu.templates.shared.launching import compiled
from oarlock.backends.cpu.templates.shared.terms import summed
from oarlock.codegen.lowered import KernelFunction, Value
from oarlock.codegen.target import Target, host_caches, host_target
from oarlock.core.dtype import DType
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array

_Size = TypeVar("_Size", int, Value)

MOST_FEW = 8
_MOST_SMALL = 64  # rows or columns
_STREAMS = 8  # rows that are read side by side, which hardware prefetchers can still follow
_SLAB = 256
_DOT_SLAB = 2048
_LEAST_STRETCH = 8192
_MOST_STRETCHES = 64
_LEAST_STREAMED_BYTES = 256 << 10
_MOST_STREAMED_STRETCHES = 8
_BLOCK_STEP = 64
_MOST_COLUMNS = 2048
_RESULT = 3


class Factor(NamedTuple):
    """An operand's argument, where each batch entry starts, and its steps in elements."""

    argument: int
    starts: Array
    outer: int
    """From row to row of the left operand, or from column to column of the right one."""
    inner: int
    """Along the depth."""


class Sizes(NamedTuple, Generic[_Size]):
    """The kernel's arguments. Where `few` and `many` start, for each batch entry, follows."""

    rows: _Size
    columns: _Size
    depth: _Size
    few_outer: _Size
    few_inner: _Size
    many_outer: _Size
    many_inner: _Size
    block: _Size
    blocks: _Size
    stretch: _Size
    stretches: _Size
    stretch_stride: _Size
    slab: _Size
    is_transposed: _Size
    has_bias: _Size
    dots: _Size  # the addresses of routines; this one is 0 unless it is to be used
    multiply: _Size
    pack: _Size
    epilogue: _Size


def is_thin(dtype: DType, shape: tuple[int, int, int]) -> bool:
    rows, columns, depth = shape
    if is_transposed(shape):  # turning the result back costs as much as a short depth
        return depth >= 8 * (columns - 2)
    is_small = max(rows, columns) <= _MOST_SMALL
    fits = max(rows, columns) * depth * dtype.itemsize <= host_caches().first // 2
    return rows <= MOST_FEW or (is_small and (fits or columns <= MOST_FEW))


def is_transposed(shape: Sequence[int]) -> bool:
    """Whether the right operand is the one that stays in the cache."""
    rows, columns, _ = shape
    return columns <= MOST_FEW and rows > (_MOST_SMALL if columns > 1 else 1)


def thin_product(
    dtype: DType,
    shape: tuple[int, int, int],
    left: Factor,
    right: Factor,
    has_bias: bool,
    finishing: Finishing,
) -> Launch:
    """A launch of (left, right[, bias], dense result), where `shape` is (rows, columns, depth)."""
    turned, lanes = is_transposed(shape), host_target().lanes(dtype)
    few, many = (right, left) if turned else (left, right)
    rows, columns, depth = (shape[1], shape[0], shape[2]) if turned else shape
    entries, result = len(few.starts), 2 + has_bias
    by_dots = few.inner == many.inner == 1 and depth >= lanes and rows <= MOST_FEW
    streams = many.outer == 1 and columns > _BLOCK_STEP
    stretch = -(-depth // _stretches(dtype, (rows, columns, depth), entries, streams))
    stretches, size = -(-depth // stretch), entries * rows * columns
    work = entries * (columns * (depth + 8) * max(rows / 6, 1) + 400)
    block = (
        _block(dtype, rows, columns, entries * stretches, work)
        if by_dots or streams
        else _BLOCK_STEP
    )
    kernel, dots, multiply, pack = thin_addresses(dtype)
    sizes = Sizes(
        rows, columns, depth, few.outer, few.inner, many.outer, many.inner,
        block, -(-columns // block), stretch, stretches, size,
        slab=_DOT_SLAB if by_dots else _STREAMS if streams else _SLAB,
        # A single column lies in memory as a single row does.
        is_transposed=turned and (rows > 1 or has_bias or bool(finishing.kernel)),
        has_bias=has_bias,
        dots=dots if by_dots else 0, multiply=multiply, pack=pack,
        epilogue=finishing.kernel if stretches == 1 else 0,
    )  # fmt: skip
    own = finishing if stretches == 1 else PLAIN
    launch = own.bind(
        kernel,
        [few.argument, many.argument, result - 1, *own.buffers(result)],
        np.concatenate([sizes, np.stack([few.starts, many.starts], axis=1).ravel()]),
        math.prod([entries, stretches, sizes.blocks]),
        work,
    )
    if stretches == 1:
        return launch
    stages = summed(launch, result, stretches, Spec((size,), dtype))
    if finishing.kernel:
        stages.add(finishing.afterwards(size // shape[1], shape[1]), *finishing.buffers(result))
    return stages


def _stretches(dtype: DType, shape: tuple[int, int, int], entries: int, streams: bool) -> int:
    """Into how many parts the depth is cut. Only the sizes decide it."""
    rows, columns, depth = shape
    if streams and entries == 1 and columns <= _MOST_COLUMNS:
        # Threads that shared such short rows would each prefetch the others' columns.
        by_size = depth * columns * dtype.itemsize // _LEAST_STREAMED_BYTES
        count = min(by_size, depth // (_STREAMS * _STREAMS * rows), _MOST_STREAMED_STRETCHES)
    else:
        count = min(depth // _LEAST_STRETCH, _MOST_STRETCHES * _BLOCK_STEP // (entries * columns))
    return 1 << (min(max(count, 1), _MOST_STRETCHES).bit_length() - 1)


def _block(dtype: DType, rows: int, columns: int, products: int, work: float) -> int:
    """As wide as leaves the sums in the first-level cache and each thread an item."""
    widest = min(host_caches().first // (2 * rows * dtype.itemsize), _MOST_COLUMNS)
    threads = thread_count() if is_shared(work) else 1
    cuts = -(-columns // max(widest, _BLOCK_STEP))
    if products % threads and products < 4 * threads:
        step = threads // math.gcd(threads, products)
        cuts = -(-cuts // step) * step
    return -(-columns // (cuts * _BLOCK_STEP)) * _BLOCK_STEP


@functools.cache
def thin_addresses(dtype: DType) -> tuple[int, ...]:
    """Of the kernel, and of the routines that it calls."""
    builders = thin_kernel, blocks.dots_routine, blocks.multiply_routine
    return *[compiled(build, dtype) for build in builders], compiled(
        blocks.pack_routine, dtype, dtype
    )


def thin_kernel(dtype: DType, target: Target) -> KernelFunction:
    f, lanes = KernelFunction(), target.lanes(dtype)
    sizes, scratch = Sizes(*map(f.size, range(len(Sizes._fields)))), Scratch(f, dtype)
    sums, packed = scratch.block(sizes.rows, sizes.block), scratch.block(_SLAB, _BLOCK_STEP)
    turned, is_turned = scratch.block(sizes.block, MOST_FEW), sizes.is_transposed.differs(0)
    width, height = (is_turned.select(*pair) for pair in (sizes[:2], sizes[1::-1]))
    finish = Finisher(f, sizes.epilogue, _RESULT, width)
    for item in f.range(f.first, f.last):
        rest, left = item // sizes.blocks, item % sizes.blocks * sizes.block
        entry, stretch = rest // sizes.stretches, rest % sizes.stretches
        starts = [f.buffer(at, dtype) + f.size(len(sizes) + 2 * entry + at) for at in range(2)]
        few = Block(starts[0], sizes.few_outer, sizes.few_inner)
        many = Block(starts[1], sizes.many_inner, sizes.many_outer).from_(0, left)
        columns, front = (sizes.columns - left).minimum(sizes.block), stretch * sizes.stretch
        back = (front + sizes.stretch).minimum(sizes.depth)
        for k, step, depth in _slabs(front, back, sizes.slab):
            own_few = Block(few.at(0, k), few.down, step * few.across)
            own_many = Block(many.at(k), step * many.down, many.across)
            shape = sizes.rows, columns, depth
            _add_slab(sizes, sums, own_few, own_many, shape, k > front, packed, lanes)

        with f.when(is_turned):
            blocks.pack(sizes.pack, turned, sums.transposed(), columns, sizes.rows)
        source = Block(
            turned.first.where(is_turned, sums.first), is_turned.select(turned.down, sums.down)
        )
        top, start = entry * height + is_turned.select(left, 0), is_turned.select(0, left)
        rows, count = is_turned.select(columns, sizes.rows), is_turned.select(sizes.rows, columns)
        c = Block(f.buffer(_RESULT, dtype) + stretch * sizes.stretch_stride, width).from_(
            top, start
        )
        adds_bias = sizes.has_bias.differs(0) & stretch.equals(0)
        with f.when(adds_bias):
            for column, mask in blocks.vectors(count, lanes):
                bias = (f.buffer(2, dtype) + (start + column)).load(lanes, mask)
                for row in f.range(0, rows):
                    source.at(row, column).store(source.at(row, column).load(lanes) + bias)
        blocks.unpack(c, source, rows, count, lanes)
        finish(top, top + rows, start, start + count)
    return f


def _slabs(front: Value, back: Value, slab: Value) -> Iterator[tuple[Value, Value, Value]]:
    """The first row of each, the step to its next, and its depth.

    Shallow slabs take rows that lie far apart, so that each follows its own stream of memory. An
    odd step keeps those from evicting each other.
    """
    f, streams = front.function, slab.equals(_STREAMS)
    count = (back - front + slab - 1) // slab
    count = streams.select(count | 1, count)
    for turn in f.range(0, count):
        first, step = front + streams.select(turn, turn * slab), streams.select(count, 1)
        yield first, step, ((back - first + step - 1) // step).minimum(slab)


def _add_slab(
    sizes: Sizes[Value],
    sums: Block,
    few: Block,
    many: Block,
    shape: tuple[Value, Value, Value],
    adds: Value,
    packed: Block,
    lanes: int,
) -> None:
    f, (rows, columns, depth) = adds.function, shape
    with f.when(sizes.dots.differs(0)):
        blocks.dots(sizes.dots, sums, few, many.transposed(), shape, adds)
    with f.when(sizes.dots.equals(0)):
        whole = sizes.many_outer.equals(1).select(columns & -lanes, 0)
        with f.when(whole > 0):
            blocks.multiply(sizes.multiply, sums, few, many, (rows, whole, depth), adds)
        with f.when(whole < columns):  # what cannot be read as whole vectors
            blocks.pack(sizes.pack, packed, many.from_(0, whole), depth, columns - whole)
            rest = rows, columns - whole, depth
            blocks.multiply(sizes.multiply, sums.from_(0, whole), few, packed, rest, adds)
