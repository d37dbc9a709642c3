"""The forward kernels of attention, whose softmax is brought up to date for each block of keys.

    for each item (a batch entry, a head, a block of queries):
        for each block of keys:
            pack the keys and the values
            for each panel of queries:
                scores = keys queries^T, with the queries in the lanes
                raise the peaks, turn the scores into weights, and add to the totals
                mixed = mixed * exp(old peak - peak) + weights^T values

Too few queries to fill the lanes are taken one at a time, with the keys in the lanes and in place.
"""

import math
from typing import Generic, NamedTuple, TypeVar

from oarlock.backends.cpu.templates.shared import blocks
from oarlock.backends.cpu.templates.shared.blocks import Block, Scratch
from oarlock.backends.cpu.templates.shared.rows import larger
from oarlock.backends.cpu.templates.shared.tiles import panel_columns
from oarlock.codegen.lowered import Integer, KernelFunction, Value, Variable
from oarlock.codegen.target import Target
from oarlock.codegen.vector_maths import quick_exp
from oarlock.core.dtype import DType, bool_, float64, int32, int64
from oarlock.ops.masking import random_bits

_Size = TypeVar("_Size", int, Value)

QUERY, KEY, VALUE, MASK, SEED, THRESHOLD, GAIN = range(7)


class Sizes(NamedTuple, Generic[_Size]):
    """The kernels' arguments. Four strides follow for each buffer: batch, head, row, column."""

    heads: _Size
    groups: _Size
    queries: _Size
    keys: _Size
    features: _Size
    value_features: _Size
    query_block: _Size
    key_block: _Size
    parts: _Size  # items for each head; in the gradient, for each group
    causal: _Size
    scale: _Size  # the bits of a float64
    multiply: _Size  # the addresses of routines
    dots: _Size
    pack: _Size
    pack_mask: _Size


class Variant(NamedTuple):
    dtype: DType
    mask: DType | None
    drops: bool


class Attending:
    """What the kernels share: their operands, and what happens to a vector of scores."""

    def __init__(self, variant: Variant, target: Target) -> None:
        self.f = f = KernelFunction()
        self.variant, self.dtype = variant, variant.dtype
        self.lanes, self.width = target.lanes(self.dtype), panel_columns(self.dtype, target)
        self.span = 2 * self.lanes  # an exponential is a long chain, and two run side by side
        self.sizes = Sizes(*map(f.size, range(len(Sizes._fields))))
        self.scratch = Scratch(f, self.dtype)
        self.scale = self.sizes.scale.bits_as(float64).convert(self.dtype)
        self.gain = f.constant(1, self.dtype)
        if variant.drops:
            seed = f.buffer(SEED, int64).load()
            self._seeds = seed.convert(int32), (seed >> 32).convert(int32)
            self._threshold = f.buffer(THRESHOLD, int64).load().convert(int32)
            self.gain = f.buffer(GAIN, float64).load().convert(self.dtype)

    def matrix(self, buffer: int, batch: Value, head: Value) -> Block:
        f, dtype = self.f, self.variant.mask if buffer == MASK else self.dtype
        steps = [f.size(len(Sizes._fields) + 4 * buffer + axis) for axis in range(4)]
        first = f.buffer(buffer, dtype or self.dtype) + (batch * steps[0] + head * steps[1])
        return Block(first, *steps[2:])

    def group_of(self, head: Value) -> Value:
        return head // (self.sizes.heads // self.sizes.groups)

    def keys_seen(self, queries_end: Value) -> Value:
        """How many of the first keys the queries before `queries_end` can see."""
        sizes = self.sizes
        return sizes.causal.equals(0).select(sizes.keys, sizes.keys.minimum(queries_end))

    def filled(self, value: float, lanes: int = 0) -> Value:
        return self.f.constant(value, self.dtype, lanes or self.span)

    def lane_numbers(self) -> Value:
        return self.f.lane_numbers(self.span, int32)

    def finished(self, products: Value, mask: Block, row: Integer, column: Value) -> Value:
        """Scores, from dot products and their place in the packed `mask`."""
        if self.variant.mask is None:
            return products * self.scale
        term = mask.at(row, column).load(self.span)
        if self.variant.mask is bool_:
            return term.equals(0).select(-math.inf, products * self.scale)
        return products.multiply_add(self.scale, term)

    def lag(self, first_query: Value, first_key: Value) -> Value:
        """For each lane's query, the last of the keys from `first_key` on that it can see."""
        ahead = (first_query - first_key).minimum(1 << 30)
        return self.lane_numbers() + self.sizes.causal.equals(0).select(1 << 30, ahead).convert(
            int32
        )

    def positions(self, entry: Value, query: Value, key: Value, step: Value) -> Value:
        """Where lanes that lie `step` apart are among all the scores, as dropout counts."""
        first = (entry * self.sizes.queries + query) * self.sizes.keys + key
        return self.lane_numbers() * step.convert(int32) + first.convert(int32)

    def is_dropped(self, positions: Value) -> Value:
        if not self.variant.drops:
            return self.f.constant(False, bool_)
        return random_bits(positions, *self._seeds) < self._threshold  # type: ignore[no-any-return]

    def scale_row(self, row: Block, count: Value, factor: Value) -> None:
        for column in self.f.range(0, count, self.lanes):
            row.at(0, column).store(row.at(0, column).load(self.lanes) * factor)

    def store_row(self, goal: Block, row: Block, count: Value, factor: Value) -> None:
        for column, mask in blocks.vectors(count, self.lanes):
            (goal.first + column).store(row.at(0, column).load(self.lanes) * factor, mask)


def level_of(peak: Value) -> Value:
    """What to subtract from scores. While all are hidden, that leaves them so."""
    return peak.equals(-math.inf).select(0, peak)


OUT, PEAK, TOTAL = range(GAIN + 1, GAIN + 4)


class _Forward(Attending):
    def finish(
        self, batch: Value, head: Value, query: Value, mixed: Block, peak: Value, total: Value
    ) -> None:
        out = self.matrix(OUT, batch, head).from_(query)
        self.store_row(out, mixed, self.sizes.value_features, self.gain / total)
        is_spoilt = total.is_nan() & (peak < math.inf)
        self.matrix(PEAK, batch, head).at(query).store(is_spoilt.select(math.nan, peak))
        self.matrix(TOTAL, batch, head).at(query).store(total.equals(0).select(math.nan, total))


def forward_shapes(sizes: Sizes[_Size], width: int) -> list[tuple[_Size | int, _Size | int]]:
    """The blocks that the kernel keeps in its scratch memory."""
    queries, keys = sizes.query_block, sizes.key_block
    return [
        (sizes.features, queries), (keys, sizes.features), (keys, sizes.value_features),
        (keys, width), (keys, width), (queries, sizes.value_features), (3, queries),
    ]  # fmt: skip


class _InPanels(_Forward):
    def function(self) -> KernelFunction:
        f, sizes = self.f, self.sizes
        queries, keys, values, self.scores, self.mask, self.mixed, running = (
            self.scratch.block(*shape) for shape in forward_shapes(sizes, self.width)
        )
        self.peaks, self.totals, self.shrinks = map(running.at, range(3))
        for item in f.range(f.first, f.last):
            entry, top = item // sizes.parts, item % sizes.parts * sizes.query_block
            batch, head = entry // sizes.heads, entry % sizes.heads
            count, group = (sizes.queries - top).minimum(sizes.query_block), self.group_of(head)
            query = self.matrix(QUERY, batch, head).from_(top)
            blocks.pack(sizes.pack, queries, query.transposed(), sizes.features, count)
            for column in f.range(0, count, self.span):
                (self.peaks + column).store(self.filled(-math.inf))
                (self.totals + column).store(self.filled(0))
            seen = self.keys_seen(top + count)
            for front in f.range(0, seen, sizes.key_block):
                depth = (seen - front).minimum(sizes.key_block)
                key, value = (self.matrix(at, batch, group).from_(front) for at in (KEY, VALUE))
                blocks.pack(sizes.pack, keys, key, depth, sizes.features)
                blocks.pack(sizes.pack, values, value, depth, sizes.value_features)
                for left in f.range(0, count, self.width):
                    columns = (count - left).minimum(self.width)
                    rows = (self.keys_seen(top + left + columns) - front).minimum(depth)
                    with f.when(rows > 0):
                        shape = rows, columns, sizes.features
                        blocks.multiply(
                            sizes.multiply, self.scores, keys, queries.from_(0, left), shape
                        )
                        if self.variant.mask is not None:
                            mask = self.matrix(MASK, batch, head).from_(top + left, front)
                            blocks.pack(
                                sizes.pack_mask, self.mask, mask.transposed(), rows, columns
                            )
                        for column in f.range(0, columns, self.span):
                            self._weigh(entry, top, front, left, column, rows)
                        self._mix(values, left, columns, rows, front > 0)
            for row in f.range(0, count):
                peak, total = (self.peaks + row).load(), (self.totals + row).load()
                self.finish(batch, head, top + row, self.mixed.from_(row), peak, total)
        return f

    def _weigh(
        self, entry: Value, top: Value, front: Value, left: Value, column: Value, rows: Value
    ) -> None:
        """Turn one vector of queries' scores into weights."""
        f, lanes, place = self.f, self.span, left + column
        earlier, lag = (self.peaks + place).load(lanes), self.lag(top + place, front)
        peak = Variable(earlier)
        for row in f.range(0, rows):
            score = self.finished(self.scores.at(row, column).load(lanes), self.mask, row, column)
            score = (lag < row.convert(int32)).select(-math.inf, score)
            self.scores.at(row, column).store(score)
            peak.value = larger(peak.value, score)
        level, total = level_of(peak.value), Variable(self.filled(0))
        positions = Variable(self.positions(entry, top + place, front, self.sizes.keys))
        for row in f.range(0, rows):
            weight = quick_exp(self.scores.at(row, column).load(lanes) - level)
            total.value += weight
            self.scores.at(row, column).store(self.is_dropped(positions.value).select(0, weight))
            positions.value += 1
        shrink = quick_exp(earlier - level)
        (self.peaks + place).store(peak.value)
        (self.totals + place).store(
            (self.totals + place).load(lanes).multiply_add(shrink, total.value)
        )
        (self.shrinks + place).store(shrink)

    def _mix(self, values: Block, left: Value, count: Value, depth: Value, adds: Value) -> None:
        f, features = self.f, self.sizes.value_features
        with f.when(adds):
            for row in f.range(left, left + count):
                self.scale_row(self.mixed.from_(row), features, (self.shrinks + row).load())
        weights, shape = self.scores.transposed(), (count, features, depth)
        blocks.multiply(self.sizes.multiply, self.mixed.from_(left), weights, values, shape, adds)


def single_shapes(sizes: Sizes[_Size]) -> list[tuple[_Size | int, _Size | int]]:
    return [(1, sizes.key_block), (1, sizes.key_block), (1, sizes.value_features)]


class _OneByOne(_Forward):
    """For contiguous features, of which the values have whole vectors."""

    def function(self) -> KernelFunction:
        f, sizes = self.f, self.sizes
        self.scores, self.mask, mixed = (self.scratch.block(*each) for each in single_shapes(sizes))
        for item in f.range(f.first, f.last):
            entry, row = item // sizes.parts, item % sizes.parts
            batch, head = entry // sizes.heads, entry % sizes.heads
            query, group = self.matrix(QUERY, batch, head).from_(row), self.group_of(head)
            peak, total = (Variable(f.constant(start, self.dtype)) for start in (-math.inf, 0))
            seen = self.keys_seen(row + 1)
            for front in f.range(0, seen, sizes.key_block):
                count, earlier = (seen - front).minimum(sizes.key_block), peak.value
                key, value = (self.matrix(at, batch, group).from_(front) for at in (KEY, VALUE))
                blocks.dots(sizes.dots, self.scores, query, key, (1, count, sizes.features))
                if self.variant.mask is not None:
                    mask = self.matrix(MASK, batch, head).from_(row, front)
                    blocks.pack(sizes.pack_mask, self.mask, mask, 1, count)
                peak.value = self._peak(earlier, count)
                level = level_of(peak.value)
                shrink = quick_exp(earlier - level)
                positions = self.positions(entry, row, front, f.constant(1))
                total.value = total.value.multiply_add(shrink, self._weigh(level, positions, count))
                with f.when(front > 0):
                    self.scale_row(mixed, sizes.value_features, shrink)
                shape = 1, sizes.value_features, count
                blocks.multiply(sizes.multiply, mixed, self.scores, value, shape, front > 0)
            self.finish(batch, head, row, mixed, peak.value, total.value)
        return f

    def _peak(self, earlier: Value, count: Value) -> Value:
        peaks = Variable(earlier.splat(self.span))
        for column in self.f.range(0, count, self.span):
            score = self.finished(self.scores.at(0, column).load(self.span), self.mask, 0, column)
            score = self.f.first_lanes(count - column, self.span).select(score, -math.inf)
            self.scores.at(0, column).store(score)
            peaks.value = larger(peaks.value, score)
        return peaks.value.fold(larger)

    def _weigh(self, level: Value, positions: Value, count: Value) -> Value:
        totals = Variable(self.filled(0))
        for column in self.f.range(0, count, self.span):
            weight = quick_exp(self.scores.at(0, column).load(self.span) - level)
            totals.value += weight
            is_dropped = self.is_dropped(positions + column.convert(int32))
            self.scores.at(0, column).store(is_dropped.select(0, weight))
        return totals.value.fold(Value.__add__)


def panel_kernel(variant: Variant, target: Target) -> KernelFunction:
    return _InPanels(variant, target).function()


def single_kernel(variant: Variant, target: Target) -> KernelFunction:
    return _OneByOne(variant, target).function()
