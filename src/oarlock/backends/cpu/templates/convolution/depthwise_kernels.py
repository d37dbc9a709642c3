"""The loop nests of depthwise convolution on blocks. Tables of offsets describe the windows."""

from typing import Generic, NamedTuple

from oarlock.backends.cpu.templates.images.patches import BLOCK, Patch, Patched, PatchKernel
from oarlock.backends.cpu.templates.shared.launching import Size
from oarlock.codegen.lowered import KernelFunction, Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import float32, float64, int64

PIXELS_AT_ONCE = 8
TAPS_AT_ONCE = 9


class Stencil(NamedTuple, Generic[Size]):
    """Then, for each phase: its counts of taps and pixels; (source, weight) offsets for each tap;
    and (source, goal) offsets for each pixel.
    """

    has_weight: Size  # if not, it is all ones
    has_bias: Size
    checks_weight: Size
    phases: Size


def _is_not_finite(value: Value) -> Value:
    return (value - value).is_nan().any().convert(int64)


def stencil_kernel(target: Target) -> KernelFunction:
    """Of the buffers (source, weight, result, bias). It gives 1 if a weight fails the check
    that it is finite.

    for each item (a vector of channels, a patch):
        read the source's block
        for each phase, whose pixels all meet the same taps:
            for each few pixels:
                for each tap: multiply and add, in registers
        write the result's block
    """
    kernel = PatchKernel(target)
    f, lanes = kernel.f, kernel.lanes
    source, weight, result = (Patched(kernel, buffer) for buffer in range(3))
    sizes: Stencil[Value] = kernel.words.of(Stencil)
    tables, zero = kernel.words.rest(), f.constant(0)
    bias, spoilt = Variable(f.constant(0, float32, lanes)), Variable(zero)
    for tap in f.range(0, weight.images.width):
        (weight.block + tap * lanes).store(f.constant(1, float32, lanes))
    loaded = Variable(f.constant(-1))
    for channel, patch in kernel.items():
        with f.when(sizes.has_weight.differs(0) & channel.differs(loaded.value)):
            loaded.value = channel
            weight.read(channel, Patch(zero, zero, zero))
            for tap in f.range(0, sizes.checks_weight * weight.images.width):
                spoilt.value |= _is_not_finite((weight.block + tap * lanes).load(lanes))
            with f.when(sizes.has_bias.differs(0)):
                present = f.first_lanes(result.images.channels - channel, lanes)
                bias.value = (f.buffer(3, float32) + channel).load(lanes, present)
        place = Variable(zero)
        source.read(channel, patch)
        for _ in f.range(0, sizes.phases):
            header = tables + place.value
            tap_count, pixel_count, taps = header.load(), (header + 1).load(), header + 2
            for first in f.range(0, pixel_count, PIXELS_AT_ONCE):
                pixels = [taps + (tap_count + first + at) * 2 for at in range(PIXELS_AT_ONCE)]
                corners = [source.block + pixel.load() for pixel in pixels]
                totals = [Variable(bias.value) for _ in pixels]
                for tap in f.range(0, tap_count * 2, 2):
                    factor = (weight.block + (taps + tap + 1).load()).load(lanes)
                    _add_products(totals, corners, (taps + tap).load(), factor)
                for pixel, total in zip(pixels, totals, strict=True):
                    (result.block + (pixel + 1).load()).store(total.value)
            place.value += (1 + tap_count + pixel_count) * 2
        result.write(channel, patch)
    f.result = spoilt.value
    return f


def _add_products(
    totals: list[Variable], places: list[Pointer], offset: Value, factor: Value
) -> None:
    for total, place in zip(totals, places, strict=True):
        total.value = (place + offset).load(factor.lanes).multiply_add(factor, total.value)


class WeightGrad(NamedTuple, Generic[Size]):
    """Then the offset of each tap, and of each pixel's window."""

    stretch: Size  # in patches
    taps: Size


def weight_grad_kernel(target: Target) -> KernelFunction:
    """Of the buffers (x, upstream, a gradient for each stretch). It gives 1 if one is not finite.

    for each item (a vector of channels, a stretch of patches):
        for each patch:
            read both blocks
            for each few taps:
                for each pixel: multiply and add, in registers
                add to the taps' float64 sums
        write the sums
    """
    kernel = PatchKernel(target)
    f, lanes = kernel.f, kernel.lanes
    x, upstream, result = (Patched(kernel, buffer) for buffer in range(3))
    sizes: WeightGrad[Value] = kernel.words.of(WeightGrad)
    taps, zero, stretches = kernel.words.rest(), f.constant(0), result.images.batch
    sums, spoilt = (result.block + BLOCK).to(float64), Variable(zero)
    for item in f.range(f.first, f.last):
        channel, stretch = item // stretches * lanes, item % stretches
        for tap in f.range(0, sizes.taps):
            (sums + tap * lanes).store(f.constant(0, float64, lanes))
        first = stretch * sizes.stretch
        for number in f.range(first, (first + sizes.stretch).minimum(kernel.patches)):
            patch = kernel.patch(number)
            x.read(channel, patch)
            upstream.read(channel, patch)
            for tap in f.range(0, sizes.taps, TAPS_AT_ONCE):
                places = [x.block + (taps + tap + at).load() for at in range(TAPS_AT_ONCE)]
                totals = [Variable(f.constant(0, float32, lanes)) for _ in places]
                for pixel in f.range(0, upstream.rows.length * upstream.columns.length):
                    factor = (upstream.block + pixel * lanes).load(lanes)
                    _add_products(totals, places, (taps + sizes.taps + pixel).load(), factor)
                for at, total in enumerate(totals):
                    goal = sums + (tap + at) * lanes
                    goal.store(goal.load(lanes) + total.value.convert(float64))
        for tap in f.range(0, sizes.taps):
            value = (sums + tap * lanes).load(lanes).convert(float32)
            spoilt.value |= _is_not_finite(value)
            (result.block + tap * lanes).store(value)
        result.write(channel, Patch(stretch, zero, zero))
    f.result = spoilt.value
    return f
