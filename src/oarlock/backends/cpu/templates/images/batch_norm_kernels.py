"""Batch normalisation of dense float32 [batch, channels, pixels], in two passes over a channel.

The first sums, and the second finds the channel in the cache and prefetches the next.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple

from oarlock.backends.cpu.templates.shared.launching import Size, Words
from oarlock.codegen.lowered import KernelFunction, Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType, float32, float64

_RUN = 32  # steps that are summed in float32, before they join a float64 total


class Sizes(NamedTuple, Generic[Size]):
    batch: Size
    channels: Size
    pixels: Size
    epsilon: Size  # the bits of a float64


class _Planes:
    def __init__(self, target: Target) -> None:
        self.f, self.lanes = KernelFunction(), target.lanes(float32)
        self.sizes: Sizes[Value] = Words(self.f).of(Sizes)
        self.count = (self.sizes.batch * self.sizes.pixels).convert(float64)

    def planes(self, channel: Value) -> Iterator[Value]:
        batch, channels, pixels, _ = self.sizes
        return self.f.range(channel * pixels, batch * channels * pixels, channels * pixels)

    def parameter(self, buffer: int, channel: Value) -> Pointer:
        return self.f.buffer(buffer, float32) + channel

    def scale(self, variance: Value) -> Value:
        total = variance + self.sizes.epsilon.bits_as(float64)
        return (1 / total.apply("sqrt", total)).convert(float32)

    def sums(
        self,
        channel: Value,
        sources: Sequence[Pointer],
        terms: Callable[..., tuple[Value, Value]],
        dtype: DType,
    ) -> list[Value]:
        """The float64 sums of a term, and of its product with a factor, which `terms` gives."""
        f, pixels, step = self.f, self.sizes.pixels, 2 * self.lanes
        totals = [Variable(f.constant(0, float64, self.lanes // 2)) for _ in range(2)]
        partials = [Variable(f.constant(0, dtype, step)) for _ in totals]
        steps, whole = Variable(f.constant(0)), pixels & -step

        def add(at: Value, mask: Value | None) -> None:
            term, factor = terms(*[(source + at).load(step, mask) for source in sources])
            if mask is not None:
                term, factor = mask.select(term, 0), mask.select(factor, 0)
            partials[0].value += term
            partials[1].value = term.multiply_add(factor, partials[1].value)

        def settle() -> None:
            for total, partial in zip(totals, partials, strict=True):
                total.value += partial.value.convert(float64).fold(operator.add, total.lanes)
                partial.value = f.constant(0, dtype)
            steps.value = f.constant(0)

        for plane in self.planes(channel):
            for start in f.range(0, pixels, _RUN * step):
                stop = (start + _RUN * step).minimum(whole)
                for at in f.range(start, stop, step):
                    add(plane + at, None)
                with f.when((whole < pixels) & (pixels - start <= _RUN * step)):
                    add(plane + whole, f.first_lanes(pixels - whole, step))
                steps.value += stop - start + step
                with f.when(steps.value >= _RUN * step):
                    settle()
        settle()
        return [total.value.fold(operator.add) for total in totals]

    def map(
        self,
        channel: Value,
        sources: Sequence[Pointer],
        goal: Pointer,
        formula: Callable[..., Value],
    ) -> None:
        f, lanes, pixels = self.f, self.lanes, self.sizes.pixels

        def one(at: Value, count: int = lanes) -> None:
            (goal + at).store(formula(*[(each + at).load(count) for each in sources]))

        for plane in self.planes(channel):
            with f.when(pixels < lanes):
                for at in f.range(plane, plane + pixels):
                    one(at, 1)
            with f.when(pixels >= lanes):
                # The last vectors overlap, since a masked store is slow.
                last = plane + pixels - lanes
                for at in f.range(plane, plane + pixels, 2 * lanes):
                    for source in sources:
                        (source + (at + pixels)).prefetch()
                    one(at.minimum(last))
                    one((at + lanes).minimum(last))


def _half_centring(mean: Value) -> Callable[[Value], Value]:
    """Gives (x - mean) / 2, which cannot overflow. Two parts keep the digits of a small spread."""
    half = mean * 0.5
    high = half.convert(float32)
    low = (half - high.convert(float64)).convert(float32)
    return lambda x: x.multiply_add(0.5, -high) - low


def training_kernel(target: Target) -> KernelFunction:
    """Of the operands and the results of `BatchNorm`."""
    planes = _Planes(target)
    f = planes.f
    x, kept, out = f.buffer(0, float32), f.buffer(5, float64).load(), f.buffer(6, float32)

    def normalise(channel: Value) -> None:
        # Around one of the values, the sum of squares loses no digits to the mean.
        first = (x + channel * planes.sizes.pixels).load().convert(float64)
        pivot = (first - first).is_nan().select(0, first)
        sums = planes.sums(channel, [x], lambda v: (v.convert(float64) - pivot,) * 2, float64)
        offset, square = (total / planes.count for total in sums)
        mean, spread = pivot + offset, square - offset * offset
        variance = (spread < 0).select(0, spread)
        for at, fresh in enumerate((mean, variance)):
            (f.buffer(7 + at, float64) + channel).store(fresh)
            old = planes.parameter(3 + at, channel).load().convert(float64)
            moved = kept * old + (1 - kept) * fresh
            planes.parameter(9 + at, channel).store(moved.convert(float32))
        centred, shift = _half_centring(mean), planes.parameter(2, channel).load()
        gain = planes.scale(variance) * 2 * planes.parameter(1, channel).load()
        planes.map(channel, [x], out, lambda v: centred(v).multiply_add(gain, shift))

    for channel in f.range(f.first, f.last):
        normalise(channel)
    return f


def gradient_kernel(target: Target) -> KernelFunction:
    """Of the operands and the results of `NormalizeGrad`."""
    planes = _Planes(target)
    f = planes.f
    sources = f.buffer(0, float32), f.buffer(2, float32)

    def differentiate(channel: Value) -> None:
        mean, variance = ((f.buffer(at, float64) + channel).load() for at in (3, 4))
        centred, scale = _half_centring(mean), planes.scale(variance)
        twice = scale * 2
        sums = planes.sums(channel, sources, lambda x, grad: (grad, centred(x) * twice), float32)
        for at, total in zip((7, 6), sums, strict=True):
            planes.parameter(at, channel).store(total.convert(float32))
        level, along = ((total / planes.count).convert(float32) for total in sums)
        gain = scale * planes.parameter(1, channel).load()

        def for_x(x: Value, grad: Value) -> Value:
            return (centred(x) * twice).multiply_add(-along, grad - level) * gain

        planes.map(channel, sources, f.buffer(5, float32), for_x)

    for channel in f.range(f.first, f.last):
        differentiate(channel)
    return f
