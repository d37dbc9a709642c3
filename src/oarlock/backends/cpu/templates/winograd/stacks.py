"""Stacks of transformed tiles, [points, tiles, channels], and their products point by point."""

import functools
from collections.abc import Iterator
from typing import Generic, NamedTuple

from oarlock.backends.cpu.templates.channel_blocks import (
    LINE,
    Blocks,
    Images,
    Movers,
    Region,
    Size,
    Words,
)
from oarlock.backends.cpu.templates.tiles import TILE_ROWS, Panel, multiply_tile, panel_columns
from oarlock.codegen import jit
from oarlock.codegen.lowered import Function, Integer, Pointer, Value, Variable
from oarlock.codegen.target import Target, host_target
from oarlock.core.dtype import float32, uint8

MOST_DEPTH = 256


def panel_width(target: Target) -> int:
    """The narrowest that keeps the arithmetic busy, since layers can have few channels."""
    return min(panel_columns(float32, target), max(2 * target.lanes(float32), LINE))


class Cut(NamedTuple, Generic[Size]):
    """How one axis of an image falls into tiles, and those into patches."""

    origin: Size
    step: Size
    overlap: Size
    tiles: Size
    patch: Size  # in tiles
    patches: Size


class Stacking(NamedTuple, Generic[Size]):
    """How many patches make a stack, and its strides. A group is a vector of channels."""

    transform: Size
    patches: Size
    point_stride: Size
    group_stride: Size
    tile_stride: Size


class Patch(NamedTuple):
    region: Region
    down: Value
    across: Value
    first_tile: Value


class Tiled:
    """A kernel's buffer, whose patches go to or come from stacks through a block."""

    def __init__(
        self, data: Pointer, words: Words, movers: Movers[Value], block: Pointer, lanes: int
    ) -> None:
        self.f, self.block, self.lanes = data.function, block, lanes
        self.images: Images[Value] = words.of(Images)
        self.rows: Cut[Value] = words.of(Cut)
        self.columns: Cut[Value] = words.of(Cut)
        self.stacking: Stacking[Value] = words.of(Stacking)
        self.blocks = Blocks(data, self.images, movers)

    def patches(self, stack: Value, tiles: Variable | None = None) -> Iterator[Patch]:
        """Those of one stack, by its number. `tiles` ends as their count of tiles."""
        rows, columns = self.rows, self.columns
        tiles = tiles or Variable(self.f.constant(0))
        tiles.value = self.f.constant(0)
        first, every = stack * self.stacking.patches, rows.patches * columns.patches
        last = (first + self.stacking.patches).minimum(self.images.batch * every)
        for patch in self.f.range(first, last):
            image, within = patch // every, patch % every
            top, height, down = _span(rows, within // columns.patches)
            left, width, across = _span(columns, within % columns.patches)
            yield Patch(Region(image, 0, top, left, height, width), down, across, tiles.value)
            tiles.value += down * across

    def count(self, stack: Value) -> Value:
        tiles = Variable(self.f.constant(0))
        for _ in self.patches(stack, tiles):
            pass
        return tiles.value

    def spread(self, number: Value, first: Integer, last: Value, stack: Pointer) -> None:
        """Fill a stack with the channels from `first` to `last`."""
        for patch in self.patches(number):
            for channel in self.f.range(first, last, self.lanes):
                self.blocks.read(patch.region._replace(channel=channel), self.block)
                self._transform(patch, channel - first, stack)

    def gather(
        self, number: Value, first: Value, last: Value, stack: Pointer, spoilt: Variable
    ) -> Iterator[Region]:
        """The reverse. It yields each block's region before it writes the block there."""
        for patch in self.patches(number):
            for channel in self.f.range(first, last, self.lanes):
                spoilt.value |= self._transform(patch, channel - first, stack)
                region = patch.region._replace(channel=channel)
                yield region
                self.blocks.write(region, self.block)

    def _transform(self, patch: Patch, channel: Value, stack: Pointer) -> Value:
        transform, _, point_stride, group_stride, tile_stride = self.stacking
        first = stack + (channel // self.lanes * group_stride + patch.first_tile * tile_stride)
        shape = patch.down, patch.across
        return self.f.call(transform, self.block, *shape, first, point_stride, tile_stride)


def _span(cut: Cut[Value], patch: Value) -> tuple[Value, Value, Value]:
    """A patch's first pixel, and its counts of pixels and of tiles."""
    tiles = (cut.tiles - patch * cut.patch).minimum(cut.patch)
    return cut.origin + patch * cut.patch * cut.step, tiles * cut.step + cut.overlap, tiles


class Products(NamedTuple):
    """The arguments of `multiplier`: C = A B at each point, or C += A B.

    B and C have rows of a panel's width. Step i along an axis of A lies at
    `i // lanes * far + i % lanes * near`, so A can be a stack or its transpose.
    """

    points: Value
    rows: Value
    depth: Value
    columns: Value
    adds: Value
    a: Value
    a_stride: Value
    row_near: Value
    row_far: Value
    depth_near: Value
    depth_far: Value
    b: Value
    b_stride: Value
    c: Value
    c_stride: Value
    ahead: Value
    """Memory to prefetch meanwhile, and how many bytes of it at each point."""
    ahead_stride: Value


def multiplier(target: Target) -> Function:
    f = Function("multiply_stacks", len(Products._fields))
    given, lanes, width = Products(*f.parameters), target.lanes(float32), panel_width(target)
    shift, offsets = lanes.bit_length() - 1, f.stack(MOST_DEPTH)
    for k in f.range(0, given.depth):
        (offsets + k).store((k >> shift) * given.depth_far + (k & (lanes - 1)) * given.depth_near)
    pace = given.ahead_stride // ((given.rows + (TILE_ROWS - 1)) // TILE_ROWS * given.depth) + 1
    needed = (given.columns + (lanes - 1)) >> shift

    def tile(point: Value, top: Value, height: int, vectors: int, ahead: Pointer) -> None:
        a = f.pointer(given.a, float32) + point * given.a_stride
        b = f.pointer(given.b, float32) + point * given.b_stride
        c = f.pointer(given.c, float32) + point * given.c_stride + top * width
        # Rows past the end repeat the last one, and C has room for them.
        rows = [(top + row).minimum(given.rows - 1) for row in range(height)]
        a_rows = [
            a + ((i >> shift) * given.row_far + (i & (lanes - 1)) * given.row_near) for i in rows
        ]
        panel = Panel(b, width, given.depth, vectors, lanes)
        totals = multiply_tile(
            a_rows, panel, lambda k: (offsets + k).load(), lambda k: ahead + k * pace
        )
        goals = [
            (c + (row * width + vector * lanes), total)
            for row, row_totals in enumerate(totals)
            for vector, total in enumerate(row_totals)
        ]
        with f.when(given.adds.equals(0)):
            for goal, total in goals:
                goal.store(total)
        with f.when(given.adds.differs(0)):
            for goal, total in goals:
                goal.store(total + goal.load(lanes))

    for point in f.range(0, given.points):
        top, fetched = Variable(f.constant(0)), Variable(point * given.ahead_stride)
        with f.repeat_while(lambda: top.value < given.rows):  # noqa: B023
            # Two tiles of 4 rows waste less than one of 6 and one of 2.
            left = given.rows - top.value
            height = ((left <= 4) | (left > 6) & (left <= 8)).select(4, TILE_ROWS)
            ahead = f.pointer(given.ahead, uint8) + fetched.value
            for rows in (4, TILE_ROWS):
                for vectors in range(1, width // lanes + 1):
                    with f.when(height.equals(rows) & needed.equals(vectors)):
                        tile(point, top.value, rows, vectors, ahead)
            top.value += height
            fetched.value += pace * given.depth
    return f


@functools.cache
def compiled_multiplier() -> int:
    return jit.load(multiplier(host_target()))
