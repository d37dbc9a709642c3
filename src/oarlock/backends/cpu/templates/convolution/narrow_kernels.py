"""The loop nests of convolution with vectors along the rows. Tables give the offsets."""

from typing import Generic, NamedTuple

from oarlock.backends.cpu.templates.shared.blocks import vectors
from oarlock.backends.cpu.templates.shared.launching import Size, Words
from oarlock.codegen.lowered import KernelFunction, Pointer, Value, Variable
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType

MOST_FILTERS = 4  # in a tile
_MOST_RUNS = 6


def beside(filters: int) -> int:
    """How many runs of pixels, or taps, share a tile of 12 registers with so many filters."""
    return min(12 // filters, _MOST_RUNS)


class Strides(NamedTuple, Generic[Size]):
    """The first counts images, or in a weight nothing."""

    image: Size
    group: Size
    filter: Size


class Correlation(NamedTuple, Generic[Size]):
    """After the `Strides` of the source, the weight and the result.

    Then (source, weight) offsets for each tap, and (source, result) offsets for each run.
    """

    groups: Size
    filters: Size
    taps: Size
    runs: Size
    stretch: Size  # in runs
    stretches: Size
    pixel_stride: Size  # in the result
    has_bias: Size


def _pair(table: Pointer, at: Value) -> tuple[Value, Value]:
    return (table + at * 2).load(), (table + (at * 2 + 1)).load()


def correlation_kernel(dtype: DType, height: int, lanes: int, target: Target) -> KernelFunction:
    """Of the buffers (source, weight, result, bias). A run is `lanes` pixels of a row.

    for each item (an image, a group, a stretch of runs):
        for each few filters:
            for each few runs:
                for each tap of each channel: multiply and add, in registers
    """
    f = KernelFunction()
    words = Words(f)
    strides: list[Strides[Value]] = [words.of(Strides) for _ in range(3)]
    sizes: Correlation[Value] = words.of(Correlation)
    taps, count = words.rest(), beside(height)
    runs = taps + sizes.taps * 2
    for item in f.range(f.first, f.last):
        rest, first = item // sizes.stretches, item % sizes.stretches * sizes.stretch
        image, group = rest // sizes.groups, rest % sizes.groups
        source, weight, result = (
            f.buffer(at, dtype) + (image * each.image + group * each.group)
            for at, each in enumerate(strides)
        )
        for top in f.range(0, sizes.filters, height):
            # Filters past the end repeat the last one, and so does the table of runs.
            filters = [(top + at).minimum(sizes.filters - 1) for at in range(height)]
            weights = [weight + each * strides[1].filter for each in filters]
            biases = [Variable(f.constant(0, dtype)) for _ in filters]
            with f.when(sizes.has_bias.differs(0)):
                for bias, each in zip(biases, filters, strict=True):
                    bias.value = (f.buffer(3, dtype) + (group * sizes.filters + each)).load()
            for run in f.range(first, (first + sizes.stretch).minimum(sizes.runs), count):
                pixels = [source + _pair(runs, run + at)[0] for at in range(count)]
                totals = [[Variable(bias.value.splat(lanes)) for _ in pixels] for bias in biases]
                for tap in f.range(0, sizes.taps):
                    shift, place = _pair(taps, tap)
                    factors = [(each + place).load().splat(lanes) for each in weights]
                    _add_products(totals, factors, [(p + shift).load(lanes) for p in pixels])
                places = [result + _pair(runs, run + at)[1] for at in range(count)]
                goals = [p + each * strides[2].filter for each in filters for p in places]
                values = [total.value for row in totals for total in row]
                _store(f, goals, values, sizes.pixel_stride)
    return f


def _add_products(totals: list[list[Variable]], rows: list[Value], columns: list[Value]) -> None:
    """The shorter side stays in registers, while the other passes."""
    places = [(row, column) for row in range(len(rows)) for column in range(len(columns))]
    for row, column in sorted(places, key=lambda place: place[len(rows) < len(columns)]):
        total = totals[row][column]
        total.value = rows[row].multiply_add(columns[column], total.value)


def _store(f: KernelFunction, goals: list[Pointer], values: list[Value], stride: Value) -> None:
    lanes, spilt = values[0].lanes, f.scratch.to(values[0].dtype)
    with f.when(stride.equals(1)):
        for goal, value in zip(goals, values, strict=True):
            goal.store(value)
    with f.when(stride.differs(1)):
        for at, value in enumerate(values):
            (spilt + at * lanes).store(value)
        for lane in f.range(0, lanes):
            for at, goal in enumerate(goals):
                (goal + lane * stride).store((spilt + (lane + at * lanes)).load())


class WeightGrad(NamedTuple, Generic[Size]):
    """Then each tap's offset in the source, and (source, upstream) offsets for each row."""

    groups: Size
    filters: Size
    taps: Size
    rows: Size
    width: Size
    stretch: Size  # in rows
    group_stride: Size  # in the source
    filter_stride: Size  # in the upstream gradient


def weight_grad_kernel(dtype: DType, height: int, target: Target) -> KernelFunction:
    """Of the buffers (source, upstream, a dense gradient for each stretch).

    for each item (a stretch of rows, a group):
        for each few filters and few taps:
            for each row: multiply and add along it, in lanes
            add the lanes up
    """
    f, lanes, count = KernelFunction(), target.lanes(dtype), beside(height)
    words = Words(f)
    sizes: WeightGrad[Value] = words.of(WeightGrad)
    shifts = words.rest()
    rows = shifts + sizes.taps
    for item in f.range(f.first, f.last):
        first, group = item // sizes.groups * sizes.stretch, item % sizes.groups
        source = f.buffer(0, dtype) + group * sizes.group_stride
        upstream = f.buffer(1, dtype) + group * sizes.filters * sizes.filter_stride
        result = f.buffer(2, dtype) + item * sizes.filters * sizes.taps
        for top in f.range(0, sizes.filters, height):
            filters = [(top + at).minimum(sizes.filters - 1) for at in range(height)]
            planes = [upstream + each * sizes.filter_stride for each in filters]
            for left in f.range(0, sizes.taps, count):
                taps = [(left + at).minimum(sizes.taps - 1) for at in range(count)]
                windows = [source + (shifts + tap).load() for tap in taps]
                totals = [[Variable(f.constant(0, dtype, lanes)) for _ in taps] for _ in filters]
                for row in f.range(first, (first + sizes.stretch).minimum(sizes.rows)):
                    starts = _pair(rows, row)
                    for column, mask in vectors(sizes.width, lanes):
                        pixels, grads = (
                            [(each + (start + column)).load(lanes, mask) for each in pointers]
                            for start, pointers in zip(starts, (windows, planes), strict=True)
                        )
                        _add_products(totals, grads, pixels)
                for each, sums in zip(filters, totals, strict=True):
                    for tap, total in zip(taps, sums, strict=True):
                        (result + (each * sizes.taps + tap)).store(total.value.fold(Value.__add__))
    return f
