"""Stacks of transformed tiles, [points, tiles, channels]."""

from collections.abc import Iterator
from typing import Generic, NamedTuple

from oarlock.backends.cpu.templates.images.channel_blocks import (
    LINE,
    Blocks,
    Images,
    Movers,
    Region,
)
from oarlock.backends.cpu.templates.shared.launching import Size, Words
from oarlock.codegen.lowered import Integer, Pointer, Value, Variable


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
        ahead = (self.images.channel_stride * self.lanes).maximum(LINE)
        for patch in self.f.range(first, last):
            image, within = patch // every, patch % every
            top, height, down = _span(rows, within // columns.patches)
            left, width, across = _span(columns, within % columns.patches)
            region = Region(image, 0, top, left, height, width, ahead)
            yield Patch(region, down, across, tiles.value)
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
