"""Plans launches of the Winograd kernels: their patches, stacks and shares among threads."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock.backends.api import Launch, Stages
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.fallbacks import with_fallback
from oarlock.backends.cpu.launcher import bind, is_shared, thread_count
from oarlock.backends.cpu.pool import SCRATCH_BYTES
from oarlock.backends.cpu.templates.convolution.winograd import kernels
from oarlock.backends.cpu.templates.convolution.winograd.costs import points
from oarlock.backends.cpu.templates.convolution.winograd.products import multiplier, panel_width
from oarlock.backends.cpu.templates.convolution.winograd.stacks import Cut, Stacking
from oarlock.backends.cpu.templates.convolution.winograd.transforms import (
    TAPS,
    Tile,
    gatherer,
    spreader,
)
from oarlock.backends.cpu.templates.images.channel_blocks import LINE, Images, images_of, movers
from oarlock.backends.cpu.templates.shared.finishing import Finishing
from oarlock.backends.cpu.templates.shared.launching import compiled, even_share, flattened
from oarlock.backends.cpu.templates.shared.terms import summed_or
from oarlock.backends.cpu.templates.shared.tiles import TILE_ROWS
from oarlock.codegen.target import host_caches, host_target
from oarlock.core.dtype import float32
from oarlock.core.spec import Spec

_CHUNK = 64  # channels that are summed in registers; longer sums would lose accuracy
_TILES = 32  # in a stack: enough to repay fetching the filters
_MOST_TILES = 64
_WIDEST_PATCH = 16
_BLOCK = (_MOST_TILES + 2 * _WIDEST_PATCH) * 16 * LINE  # room for the largest block
_ROOM = SCRATCH_BYTES // float32.itemsize - _BLOCK
_MOST_STRETCHES = 16
_ITEMS = 16  # that a weight gradient aims at, whatever the threads
_PRODUCTS_PER_WORK = 6


class _Operand(NamedTuple):
    """The words of a `stacks.Tiled`."""

    images: Images[int]
    rows: Cut[int]
    columns: Cut[int]
    stacking: Stacking[int]

    @property
    def stacks(self) -> int:
        patches = self.images.batch * self.rows.patches * self.columns.patches
        return -(-patches // self.stacking.patches)

    @property
    def tiles(self) -> int:
        """In a stack, at most."""
        return self.stacking.patches * self.rows.patch * self.columns.patch

    def stacked(self, transform: int, channels: int | None = None, spare: int = 0) -> "_Operand":
        """With stacks of one panel, or else of `channels`, as the left side of a product."""
        lanes, width = _lanes(), panel_width(host_target())
        if channels is None:
            size, strides = (self.tiles + spare) * width, (lanes, width)
        else:
            size, strides = self.tiles * _whole(channels, lanes), (self.tiles * lanes, lanes)
        # An odd count of cache lines keeps a tile's points from evicting each other.
        point_stride = (-(-size // LINE) | 1) * LINE
        stacking = Stacking(transform, self.stacking.patches, point_stride, *strides)
        return self._replace(stacking=stacking)


def _lanes() -> int:
    return host_target().lanes(float32)


def _whole(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _in_tiles(spec: Any, side: int, wanted: int) -> _Operand:
    """Results in stacks of about `wanted` tiles, and patches that fit the first-level cache."""
    down, across = (-(-extent // side) for extent in spec.shape[2:])
    fitting = host_caches().first * 2 // 3 // (side * side * host_target().vector_bytes)
    columns = even_share(across, min(wanted, _WIDEST_PATCH), 1)
    rows = even_share(down, max(min(wanted, fitting, _MOST_TILES) // columns, 1), 1)
    cuts = [
        Cut(0, side, 0, n, each, -(-n // each)) for n, each in [(down, rows), (across, columns)]
    ]
    every = spec.shape[0] * cuts[0].patches * cuts[1].patches
    patches = even_share(every, wanted // (rows * columns), 1)
    return _Operand(images_of(spec), cuts[0], cuts[1], Stacking(0, patches, 0, 0, 0))


def _under(results: _Operand, spec: Spec, margins: Sequence[int]) -> _Operand:
    """The inputs of the same tiles."""
    rows, columns = (
        cut._replace(origin=-margin, overlap=TAPS - 1)
        for cut, margin in zip(results[1:3], margins, strict=True)
    )
    return _Operand(images_of(spec), rows, columns, results.stacking)


def _filters(weight: Any, lane_axis: int, patch: int, copies: int = 1) -> _Operand:
    """A dense weight as images with a filter in each row, which is one tile."""
    channels, height = weight.shape[lane_axis], weight.shape[1 - lane_axis]
    strides = weight.size, weight.strides[lane_axis], weight.strides[1 - lane_axis], 1
    rows, columns = Cut(0, 1, 0, height, patch, -(-height // patch)), Cut(0, TAPS**2, 0, 1, 1, 1)
    images = Images(copies, channels, height, TAPS**2, *strides)
    return _Operand(images, rows, columns, Stacking(0, 1, 0, 0, 0))


def correlation(
    side: int,
    margins: Sequence[int],
    is_transposed: bool,
    specs: Sequence[Any],
    result: Any,
    finishing: Finishing,
    fallback: Callable[[], Launch],
) -> Launch:
    """A convolution, or an input's gradient. With an epilogue, the result is channels-last."""
    x, weight, *bias = specs
    (_, channels), filters, count = x.shape[:2], result.shape[1], points(side)
    lanes, width = _lanes(), panel_width(host_target())
    kind, panels = Tile.MIRRORED_FILTER if is_transposed else Tile.FILTER, -(-filters // width)
    weights = _filters(weight, int(is_transposed), even_share(channels, _CHUNK, lanes))
    weights = weights.stacked(compiled(spreader, kind, side))
    chunk_size = count * weights.stacking.point_stride
    tiles = result.shape[0] * math.prod(-(-extent // side) for extent in result.shape[2:])
    work = tiles * count * (channels + lanes) * (filters + lanes) / _PRODUCTS_PER_WORK
    threads = thread_count() if is_shared(work) else 1

    # Few tiles are transformed ahead, and the threads share out the filters, which are then met
    # so seldom that they are best transformed on the way. With many tiles it is the reverse.
    has_few_tiles = tiles <= 2 * _MOST_TILES
    room = (_ROOM - count * (_MOST_TILES + TILE_ROWS + 2) * width * 2) // (count * (channels + 32))
    goals = _in_tiles(result, side, _MOST_TILES if has_few_tiles else min(_TILES, room))
    goals = goals.stacked(compiled(gatherer, Tile.OUTPUT, side), spare=TILE_ROWS)
    inputs = _under(goals, x, margins).stacked(compiled(spreader, Tile.INPUT, side), channels)
    stack_size = count * inputs.stacking.point_stride
    cuts = threads // math.gcd(threads, inputs.stacks) if inputs.stacks < 4 * threads else 1
    block = width if has_few_tiles else -(-panels // min(cuts, panels)) * width
    blocks = -(-filters // block)
    stored_x = kernels.Storage(inputs.stacks, stack_size, width // lanes * inputs.stacking[3])
    stored_weight = kernels.Storage(weights.stacks, chunk_size, weights.stacks * chunk_size)

    stages, goal = new_stages(), len(specs)
    arguments = [*range(goal), *finishing.buffers(goal)]
    own, buffers = len(arguments), [0, 1, goal - 1, *finishing.buffers(goal)]
    if spreads_x := has_few_tiles:
        buffers[0] = len(arguments)
        arguments.append(_spread(stages, 0, inputs, stored_x, inputs.stacks * stack_size))
    if spreads_weight := finishing.has_fixed_weight or not has_few_tiles:
        buffers[1] = len(arguments)
        size = panels * stored_weight.panel_stride
        arguments.append(_spread(stages, 1, weights, stored_weight, size))
    filters_at = _BLOCK + count * goals.stacking.point_stride
    inputs_at = filters_at + chunk_size
    sizes = kernels.Forward(
        compiled(multiplier, False), count, block, blocks, len(bias), finishing.kernel,
        0 if spreads_x else inputs_at, 0 if spreads_weight else filters_at, _BLOCK,
    )  # fmt: skip
    assert inputs_at + (0 if spreads_x else stack_size) <= _BLOCK + _ROOM
    words = flattened(movers(), inputs, weights, goals, stored_x, stored_weight, sizes)
    kernel = compiled(kernels.forward_kernel)
    quick = finishing.bind(kernel, buffers, words, inputs.stacks * blocks, work)
    stages.add(with_fallback(quick, fallback, own), *arguments)
    return stages


def _spread(
    stages: Stages, position: int, operand: _Operand, storage: kernels.Storage[int], size: int
) -> int:
    """Where all the stacks of an operand are."""
    words = flattened(movers(), operand, storage)
    items = storage.stacks * -(-operand.images.channels // panel_width(host_target()))
    launch = bind(compiled(kernels.spreading_kernel), [0, 1], words, items, 2 * size)
    return stages.derived(launch, position, Spec((size,), float32), tuple(words))


def weight_grad(
    side: int,
    margins: Sequence[int],
    specs: Sequence[Any],
    result: Any,
    fallback: Callable[[], Launch],
) -> Launch:
    x, upstream = specs
    (filters, channels), count = result.shape[:2], points(side)
    lanes, width = _lanes(), panel_width(host_target())
    tiled = _in_tiles(upstream, side, _MOST_TILES)
    inputs = _under(tiled, x, margins).stacked(compiled(spreader, Tile.INPUT, side))
    # With one stack the sums of a panel are final at once, so all panels use the same memory.
    is_brief = tiled.stacks == 1
    block_filters = even_share(filters, _CHUNK, lanes)
    upstreams = tiled.stacked(compiled(spreader, Tile.OUTPUT, side), block_filters)
    block_channels = even_share(channels, 4 * _CHUNK if is_brief else _CHUNK, width)
    channel_blocks = -(-channels // block_channels)
    blocks = channel_blocks * -(-filters // block_filters)
    stretch = even_share(tiled.stacks, max(-(-tiled.stacks * blocks // _ITEMS), 2), 1)
    stretches = -(-tiled.stacks // stretch)
    sums = _filters(result, 1, block_filters, stretches)
    sums = sums.stacked(compiled(gatherer, Tile.FILTER, side), spare=TILE_ROWS)
    upstreams_at = _BLOCK + count * inputs.stacking.point_stride
    sums_at = upstreams_at + count * upstreams.stacking.point_stride
    sums_size = count * sums.stacking.point_stride
    assert sums_at + sums_size * (1 if is_brief else block_channels // width) <= _BLOCK + _ROOM
    sizes = kernels.WeightGrad(
        compiled(multiplier, True), count, block_channels, channel_blocks, tiled.stacks, stretch,
        _BLOCK, upstreams_at, sums_at, 0 if is_brief else sums_size,
    )  # fmt: skip
    words = flattened(movers(), inputs, upstreams, sums, sizes)
    work = tiled.stacks * tiled.tiles * count * channels * filters / _PRODUCTS_PER_WORK
    quick = bind(compiled(kernels.weight_grad_kernel), range(3), words, stretches * blocks, work)
    return summed_or(quick, fallback, stretches, result)
