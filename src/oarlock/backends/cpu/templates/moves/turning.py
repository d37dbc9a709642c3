"""The schedule of a map whose result is contiguous along one axis, and operands along another.

for each tile of the two axes:
    for each such operand: transpose its tile into scratch memory
    for row, lanes in the tile: the map, which finds those operands in the scratch memory
"""

import math
from collections.abc import Iterator

from oarlock.backends.cpu.pool import SCRATCH_BYTES
from oarlock.backends.cpu.templates.shared.shuffles import Rows, block_starts, transpose_block
from oarlock.codegen.cpu_schedule import Lowering
from oarlock.codegen.evaluation import Scope
from oarlock.codegen.lowered import KernelFunction, Pointer, Value
from oarlock.codegen.nest import Nest
from oarlock.codegen.target import Target, host_caches
from oarlock.core.dtype import bool_, uint8

_MAX_LANES = 16  # a block has a register for each lane
_PADDING = 16  # elements, so that a tile's rows do not compete for the same sets of the cache
_UNIT = 64
_FEW_TILES = 3  # in a row of a matrix that is likely to be in the cache


def tile_side(nest: Nest) -> int:
    """Rows should be long, but the tiles must stay in the second cache while data passes."""
    room = min(host_caches().second, SCRATCH_BYTES) // 4
    itemsizes = sum(nest.nodes[at].dtype.itemsize for at in nest.turned)
    return max(math.isqrt(room // itemsizes) // _UNIT, 1) * _UNIT


def lower_turning(nest: Nest, target: Target) -> KernelFunction:
    return _Turning(nest, target).function()


class _Turning(Lowering):
    """A tile has a `chunk` of rows and a `block` of lanes."""

    def __init__(self, nest: Nest, target: Target) -> None:
        super().__init__(nest, target)
        self.target, self.side = target, tile_side(nest)
        self.pitch = self.side + _PADDING

    def block(self, chunk: Value, left: Value, right: Value) -> Iterator[Scope]:
        along, partition = self.nest.vector, self.partition
        assert along is not None
        across, top = 1 - along, chunk * partition.chunk
        bottom = (top + partition.chunk).minimum(self.extents[across])
        corner, tiles, free = Scope({across: top, along: left}, {}), {}, self.f.scratch
        for at in self.nest.turned:
            tiles[at] = free.to(self.nodes[at].dtype)
            self._transpose(at, corner, tiles[at], bottom - top, right - left)
            free += self.side * self.pitch * self.nodes[at].dtype.itemsize
        for row in self.f.range(top, bottom):
            for inside in self.row(along, left, right, Scope({across: row}, {})):
                place = (row - top) * self.pitch + (inside.steps[along] - left)
                for at, tile in tiles.items():
                    inside.values[at] = (tile + place).load(inside.lanes)
                if inside.lanes == self.wide and inside.mask is None:
                    lane = inside.steps[along]
                    straight = {across: row, along: lane + partition.block}
                    turned = {across: top + (lane - left), along: right + (row - top)}
                    with self.f.when(partition.blocks > _FEW_TILES):
                        self._fetch_next(Scope(straight, {}), Scope(turned, {}))
                yield inside

    def _fetch_next(self, straight: Scope, turned: Scope) -> None:
        """The next tile arrives during this one's work. Its rows are too short to be foreseen."""
        for at, node in enumerate(self.nodes):
            if node.operation == "load" and len(node.free) == self.nest.loops:
                scope = turned if at in self.nest.turned else straight
                self.evaluator.prefetch(node.detail, node.operands[0], self.wide, scope)
        for write in () if self.nest.streams else self.nest.writes:
            self.evaluator.prefetch(write.buffer, write.address, self.wide, straight)

    def _transpose(
        self, at: int, corner: Scope, tile: Pointer, height: Value, width: Value
    ) -> None:
        load = self.nodes[at]
        dtype, (address,) = uint8 if load.dtype is bool_ else load.dtype, load.operands
        source, tile = self.evaluator.place(load.detail, address, corner).to(dtype), tile.to(dtype)
        stride = self.evaluator.lane_step(self.nodes[address].detail)
        lanes, zero = min(self.target.lanes(dtype), _MAX_LANES), self.f.constant(0)
        for column in block_starts(zero, width, width, lanes):
            for row in block_starts(zero, height, height, lanes):
                block = Rows(source + (column * stride + row), stride)
                place = Rows(tile + (row * self.pitch + column), self.pitch)
                transpose_block(block, place, width - column, height - row, lanes, fills_lanes=True)
