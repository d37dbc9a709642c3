"""The loop nests of Winograd convolution. The side of a tile only picks the routines they call.

Both give 1 if a result is not finite, since the transforms spread NaN over a whole tile.
"""

from typing import Generic, NamedTuple

from oarlock.backends.cpu.templates.convolution.winograd.products import panel_width
from oarlock.backends.cpu.templates.convolution.winograd.stacks import Tiled
from oarlock.backends.cpu.templates.images.channel_blocks import Movers
from oarlock.backends.cpu.templates.shared.finishing import Finisher
from oarlock.backends.cpu.templates.shared.launching import Size, Words
from oarlock.codegen.lowered import KernelFunction, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import float32, int64


class _Kernel:
    def __init__(self, target: Target) -> None:
        self.f = KernelFunction()
        self.words, self.scratch = Words(self.f), self.f.scratch.to(float32)
        self.lanes, self.width = target.lanes(float32), panel_width(target)
        self.movers: Movers[Value] = self.words.of(Movers)

    def tiled(self, buffer: int) -> Tiled:
        """Blocks pass through the start of the scratch memory."""
        data = self.f.buffer(buffer, float32)
        return Tiled(data, self.words, self.movers, self.scratch, self.lanes)


class Storage(NamedTuple, Generic[Size]):
    """Where the stacks of an operand lie in a buffer, by their number and their panel."""

    stacks: Size
    stack_stride: Size
    panel_stride: Size


def spreading_kernel(target: Target) -> KernelFunction:
    """Transforms all of an operand, ahead of a kernel that would do so many times."""
    kernel = _Kernel(target)
    f, source, width = kernel.f, kernel.tiled(0), kernel.width
    storage: Storage[Value] = kernel.words.of(Storage)
    for item in f.range(f.first, f.last):
        panel, stack = item // storage.stacks, item % storage.stacks
        goal = f.buffer(1, float32) + (stack * storage.stack_stride + panel * storage.panel_stride)
        last = (panel * width + width).minimum(source.images.channels)
        source.spread(stack, panel * width, last, goal)
    return f


class Forward(NamedTuple, Generic[Size]):
    multiplier: Size
    points: Size
    block_filters: Size
    filter_blocks: Size
    has_bias: Size
    epilogue: Size
    # Places in the scratch memory. Where one is 0, the operand comes already transformed.
    inputs: Size
    filters: Size
    products: Size


def forward_kernel(target: Target) -> KernelFunction:
    """Of the buffers (x, weight, bias, result, *the epilogue's operands).

    for each item (a stack of tiles, a block of filters):
        transform the tiles of x
        for each panel of filters:
            for each chunk of channels:
                transform the filters, and multiply at each point
            transform the products back, and write them
    """
    kernel = _Kernel(target)
    f, lanes, width, scratch = kernel.f, kernel.lanes, kernel.width, kernel.scratch
    x, weight, result = kernel.tiled(0), kernel.tiled(1), kernel.tiled(3)
    stored_x: Storage[Value] = kernel.words.of(Storage)
    stored_weight: Storage[Value] = kernel.words.of(Storage)
    sizes: Forward[Value] = kernel.words.of(Forward)
    channels, every_filter, chunk = x.images.channels, result.images.channels, weight.rows.patch
    has_inputs, has_filters = sizes.inputs.equals(0), sizes.filters.equals(0)
    finish = Finisher(f, sizes.epilogue, 3, every_filter)
    products, spoilt = scratch + sizes.products, Variable(f.constant(0))
    for item in f.range(f.first, f.last):
        filter_block, stack = item // stored_x.stacks, item % stored_x.stacks
        inputs = x.blocks.data + stack * stored_x.stack_stride
        inputs = inputs.where(has_inputs, scratch + sizes.inputs)
        with f.when(~has_inputs):
            x.spread(stack, 0, channels, inputs)
        tiles, start = x.count(stack), filter_block * sizes.block_filters
        stop = (start + sizes.block_filters).minimum(every_filter)
        for first in f.range(start, stop, width):
            last = (first + width).minimum(stop)
            for number in f.range(0, stored_weight.stacks):
                place = first // width * stored_weight.panel_stride
                filters = weight.blocks.data + (place + number * stored_weight.stack_stride)
                filters = filters.where(has_filters, scratch + sizes.filters)
                with f.when(~has_filters):
                    weight.spread(number, first, last, filters)
                front, group_stride = number * chunk, x.stacking.group_stride
                stride = weight.stacking.point_stride
                f.call(
                    sizes.multiplier, sizes.points, tiles, (channels - front).minimum(chunk),
                    last - first, number,
                    inputs + front // lanes * group_stride, x.stacking.point_stride, group_stride,
                    filters, stride, products, result.stacking.point_stride,
                    filters + stride, stride * float32.itemsize,
                )  # fmt: skip
            for region in result.gather(stack, first, last, products, spoilt):
                with f.when(sizes.has_bias.differs(0)):
                    present = f.first_lanes(last - region.channel, lanes)
                    bias = (f.buffer(2, float32) + region.channel).load(lanes, present)
                    for at in f.range(0, region.rows * region.columns * lanes, lanes):
                        (scratch + at).store((scratch + at).load(lanes) + bias)
        with f.when(sizes.epilogue.differs(0)):
            _finish(finish, result, stack, start, stop)
    f.result = spoilt.value
    return f


def _finish(finish: Finisher, result: Tiled, stack: Value, start: Value, stop: Value) -> None:
    f, height, width = result.f, result.images.height, result.images.width
    for patch in result.patches(stack):
        image, _, top, left, rows, columns, _ = map(f.integer, patch.region)
        for row in f.range(top, (top + rows).minimum(height)):
            line = (image * height + row) * width
            finish(line + left, line + (left + columns).minimum(width), start, stop)


class WeightGrad(NamedTuple, Generic[Size]):
    multiplier: Size
    points: Size
    block_channels: Size
    channel_blocks: Size
    stacks: Size
    stretch: Size  # in stacks
    # Places in the scratch memory.
    inputs: Size
    upstreams: Size
    products: Size
    products_stride: Size  # from panel to panel


def weight_grad_kernel(target: Target) -> KernelFunction:
    """Of the buffers (x, upstream, a gradient for each stretch of tiles).

    for each item (a stretch of tiles, a block of filters, a block of channels):
        for each stack of tiles:
            transform the upstream gradient
            for each panel of channels:
                transform x, and add the product at each point to the panel's sums
                after the last stack, transform the sums into filters, and write them
    """
    kernel = _Kernel(target)
    f, width, scratch = kernel.f, kernel.width, kernel.scratch
    x, upstream, result = map(kernel.tiled, range(3))
    sizes: WeightGrad[Value] = kernel.words.of(WeightGrad)
    inputs, upstreams = scratch + sizes.inputs, scratch + sizes.upstreams
    spoilt = Variable(f.constant(0))
    for item in f.range(f.first, f.last):
        # The result's patches are its blocks of filters, and its images are the stretches.
        patch, start = (
            item // sizes.channel_blocks,
            item % sizes.channel_blocks * sizes.block_channels,
        )
        front, top = patch // result.rows.patches * sizes.stretch, patch % result.rows.patches
        top *= result.rows.patch
        back = (front + sizes.stretch).minimum(sizes.stacks)
        bottom = (top + result.rows.patch).minimum(upstream.images.channels)
        stop = (start + sizes.block_channels).minimum(x.images.channels)
        for stack in f.range(front, back):
            upstream.spread(stack, top, bottom, upstreams)
            tiles = x.count(stack)
            for first in f.range(start, stop, width):
                last = (first + width).minimum(stop)
                products = scratch + (
                    sizes.products + (first - start) // width * sizes.products_stride
                )
                stride = result.stacking.point_stride
                x.spread(stack, first, last, inputs)
                f.call(
                    sizes.multiplier, sizes.points, bottom - top, tiles,
                    last - first, (stack > front).convert(int64),
                    upstreams, upstream.stacking.point_stride, upstream.stacking.group_stride,
                    inputs, x.stacking.point_stride, products, stride,
                    products + stride, stride * float32.itemsize,
                )  # fmt: skip
                with f.when((stack + 1).equals(back)):
                    for _ in result.gather(patch, first, last, products, spoilt):
                        pass
    f.result = spoilt.value
    return f
