"""Max pooling on blocks, with the vectors over the channels.

for each item (a vector of channels, a patch):
    read the block
    for each pixel of the result:
        for each tap inside the image, from the last to the first:
            keep it, and its position, where it is not less
    write the maxima and the positions
"""

import math
from collections.abc import Sequence
from typing import Any

from oarlock.backends.api import Launch
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.templates.images.channel_blocks import images_of, movers
from oarlock.backends.cpu.templates.images.patches import (
    Patched,
    PatchKernel,
    fits_blocks,
    grid_over,
    in_two_axes,
    patch_shape,
    side_by_side,
    under,
)
from oarlock.backends.cpu.templates.shared.launching import compiled, flattened
from oarlock.codegen.lowered import KernelFunction, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import float32, int32
from oarlock.ops.pooling import NOWHERE, MaxPool


def max_pooling(op: MaxPool, x: Any, results: Sequence[Any]) -> Launch | None:
    if x.dtype is not float32 or not fits_blocks(op.windows):
        return None
    windows, every = in_two_axes(op.windows), [*map(images_of, (x, *results))]
    if all(each.image_stride == each.channels * each.channel_stride for each in every):
        every = [each._replace(batch=1, channels=each.batch * each.channels) for each in every]
    source, largest, position = every
    shape = patch_shape(windows, largest.height, largest.width)
    grid, goals = grid_over(largest, *shape, source), [*map(side_by_side, shape)]
    words = flattened(
        movers(), grid, source, *map(under, windows, shape), largest, *goals, position,
        *goals, *[(window.size, window.stride) for window in windows],
    )  # fmt: skip
    items = grid.vectors * grid.patches
    work = x.size + 2 * results[0].size * math.prod(window.size for window in windows)
    return bind(compiled(max_pooling_kernel), range(3), words, items, work)


def max_pooling_kernel(target: Target) -> KernelFunction:
    kernel = PatchKernel(target)
    f, lanes = kernel.f, kernel.lanes
    x, largest, position = (Patched(kernel, buffer) for buffer in range(3))
    height, down, width, across = (kernel.words.one() for _ in range(4))

    def inside(start: Value, size: Value, extent: Value) -> tuple[Value, Value]:
        """A window's last place in the image, and its count of places there."""
        stop = (start + size).minimum(extent)
        return stop - 1, stop - start.maximum(0)

    for channel, patch in kernel.items():
        x.read(channel, patch)
        top, left = map(f.integer, x.region(channel, patch)[2:4])
        for row in f.range(0, largest.rows.length):
            bottom, rows = inside(top + row * down, height, x.images.height)
            for column in f.range(0, largest.columns.length):
                right, columns = inside(left + column * across, width, x.images.width)
                best = Variable(f.constant(-math.inf, float32, lanes))
                place = Variable(f.constant(NOWHERE, int32, lanes))
                for up in f.range(0, rows):
                    end = x.block + ((bottom - up - top) * x.columns.length + right - left) * lanes
                    here = Variable(
                        ((bottom - up) * x.images.width + right).convert(int32).splat(lanes)
                    )
                    for back in f.range(0, columns):
                        value = (end + back * -lanes).load(lanes)
                        wins = (value >= best.value) | value.is_nan()
                        best.value = wins.select(value, best.value)
                        place.value = wins.select(here.value, place.value)
                        here.value -= 1
                at = (row * largest.columns.length + column) * lanes
                (largest.block + at).store(best.value)
                (position.block + at).store(place.value.bits_as(float32))
        largest.write(channel, patch)
        position.write(channel, patch)
    return f
