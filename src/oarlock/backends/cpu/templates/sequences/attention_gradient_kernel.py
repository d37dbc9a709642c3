"""The backward kernel of attention, which works the weights out again block by block.

    for each item (a batch entry, a group of heads), each of its heads, each block of queries:
        for each block of keys:
            for each panel of queries:
                scores = keys queries^T, and slopes = values grads^T
                turn them into the weights and the gradient of the scores
                for_query += slopes^T keys
            for_value += weights grads, and for_key += slopes queries

To occupy more threads than there are groups, an item can instead be one block of keys, for which
it gives `for_key` and `for_value`, or one block of one head's queries. The bits are the same.
"""

import math
from typing import NamedTuple, TypeVar

from oarlock.backends.cpu.templates.sequences.attention_kernel import (
    GAIN,
    KEY,
    MASK,
    QUERY,
    VALUE,
    Attending,
    Sizes,
    Variant,
)
from oarlock.backends.cpu.templates.shared import blocks
from oarlock.backends.cpu.templates.shared.blocks import Block
from oarlock.codegen.lowered import KernelFunction, Value, Variable
from oarlock.codegen.target import Target
from oarlock.codegen.vector_maths import quick_exp
from oarlock.core.dtype import int32

_Size = TypeVar("_Size", int, Value)

GRAD, OUT, PEAK, TOTAL, FOR_QUERY, FOR_KEY, FOR_VALUE = range(GAIN + 1, GAIN + 8)


def gradient_shapes(sizes: Sizes[_Size], width: int) -> list[tuple[_Size | int, _Size | int]]:
    """The blocks that the kernel keeps in its scratch memory."""
    queries, keys = sizes.query_block, sizes.key_block
    shapes: list[tuple[_Size | int, _Size | int]] = [
        shape
        for features in (sizes.features, sizes.value_features)
        for shape in [(queries, features), (features, queries), (keys, features), (keys, features)]
    ]
    shapes += [(keys, queries), (keys, queries), (keys, width)]  # of scores
    shapes += [(queries, sizes.features), (sizes.value_features, queries), (3, queries)]
    return shapes


class _Side(NamedTuple):
    """The queries and the keys, or the result's gradient and the values."""

    features: Value
    rows: Block
    columns: Block
    """The transpose of `rows`."""
    by_key: Block
    for_key: Block


class _Place(NamedTuple):
    batch: Value
    head: Value
    top: Value
    queries: Value
    """How many, from `top` on."""


class _Backward(Attending):
    def function(self) -> KernelFunction:
        f, sizes = self.f, self.sizes
        room = [self.scratch.block(*shape) for shape in gradient_shapes(sizes, self.width)]
        self.scoring = _Side(sizes.features, *room[:4])
        self.mixing = _Side(sizes.value_features, *room[4:8])
        self.weights, self.slopes, self.mask, self.for_query, self.outs, statistics = room[8:]
        self.peaks, self.shares, self.levels = map(statistics.at, range(3))
        run = sizes.heads // sizes.groups
        query_blocks = (sizes.queries + (sizes.query_block - 1)) // sizes.query_block
        for item in f.range(f.first, f.last):
            entry, part = item // sizes.parts, item % sizes.parts
            batch, group = entry // sizes.groups, entry % sizes.groups
            is_whole, key_part = sizes.parts.equals(1), part - run * query_blocks
            for_queries, for_keys = key_part < 0, is_whole | (key_part >= 0)
            first_key = key_part.maximum(0) * sizes.key_block
            end = for_queries.select(sizes.keys, sizes.keys.minimum(first_key + sizes.key_block))
            with f.when(for_keys):
                self._clear(batch, group, first_key, end)
            turns = for_keys.select(0, part), for_keys.select(run * query_blocks, part + 1)
            for turn in f.range(*turns):
                head, top = (
                    group * run + turn // query_blocks,
                    turn % query_blocks * sizes.query_block,
                )
                place = _Place(batch, head, top, (sizes.queries - top).minimum(sizes.query_block))
                self._queries(place, first_key, end, for_queries, for_keys)
        return f

    def _clear(self, batch: Value, group: Value, first: Value, end: Value) -> None:
        for buffer, side in ((FOR_KEY, self.scoring), (FOR_VALUE, self.mixing)):
            for key in self.f.range(first, end):
                row = self.matrix(buffer, batch, group).at(key)
                for column, mask in blocks.vectors(side.features, self.lanes):
                    (row + column).store(self.filled(0, self.lanes), mask)

    def _queries(
        self, place: _Place, first: Value, end: Value, for_queries: Value, for_keys: Value
    ) -> None:
        """One block of queries against the keys from `first` up to `end`."""
        f, sizes, (batch, head, top, count) = self.f, self.sizes, place
        seen, group = self.keys_seen(top + count).minimum(end), self.group_of(head)
        with f.when(first < seen):
            self._pack_queries(place)
        for front in f.range(first, seen, sizes.key_block):
            depth = (seen - front).minimum(sizes.key_block)
            for buffer, side in ((KEY, self.scoring), (VALUE, self.mixing)):
                source = self.matrix(buffer, batch, group).from_(front)
                blocks.pack(sizes.pack, side.by_key, source, depth, side.features)
            for left in f.range(0, count, self.width):
                self._panel(place, front, depth, left, for_queries)
            with f.when(for_keys):
                for buffer, side, factors, gain in (
                    (FOR_KEY, self.scoring, self.slopes, self.scale),
                    (FOR_VALUE, self.mixing, self.weights, self.gain),
                ):
                    shape = depth, side.features, count
                    blocks.multiply(sizes.multiply, side.for_key, factors, side.rows, shape)
                    self._add(self.matrix(buffer, batch, group).from_(front), side, depth, gain)
        with f.when(for_queries):
            for row in f.range(0, count):
                goal = self.matrix(FOR_QUERY, batch, head).from_(top + row)
                self.store_row(goal, self.for_query.from_(row), sizes.features, self.scale)

    def _pack_queries(self, place: _Place) -> None:
        f, sizes, (batch, head, top, count) = self.f, self.sizes, place
        for buffer, side in ((QUERY, self.scoring), (GRAD, self.mixing)):
            source = self.matrix(buffer, batch, head).from_(top)
            blocks.pack(sizes.pack, side.rows, source, count, side.features)
            blocks.pack(sizes.pack, side.columns, side.rows.transposed(), side.features, count)
        out, peak, total = (self.matrix(at, batch, head).from_(top) for at in (OUT, PEAK, TOTAL))
        blocks.pack(sizes.pack, self.outs, out.transposed(), sizes.value_features, count)
        # Summed in the order of the slopes, so that the two cancel where one key has all weight.
        for left in f.range(0, count, self.span):
            level = Variable(self.filled(0))
            for feature in f.range(0, sizes.value_features):
                grad, result = (x.at(feature, left) for x in (self.mixing.columns, self.outs))
                level.value = grad.load(self.span).multiply_add(result.load(self.span), level.value)
            (self.levels + left).store(level.value)
        for row in f.range(0, count):
            (self.peaks + row).store(peak.at(row).load())
            (self.shares + row).store(1 / total.at(row).load())

    def _panel(
        self, place: _Place, front: Value, depth: Value, left: Value, for_queries: Value
    ) -> None:
        f, sizes, (batch, head, top, count) = self.f, self.sizes, place
        columns = (count - left).minimum(self.width)
        rows = (self.keys_seen(top + left + columns) - front).minimum(depth).maximum(0)
        for side, goal in ((self.scoring, self.weights), (self.mixing, self.slopes)):
            panel, shape = side.columns.from_(0, left), (rows, columns, side.features)
            blocks.multiply(sizes.multiply, goal.from_(0, left), side.by_key, panel, shape)
        if self.variant.mask is not None:
            mask = self.matrix(MASK, batch, head).from_(top + left, front)
            blocks.pack(sizes.pack_mask, self.mask, mask.transposed(), rows, columns)
        for column in f.range(0, columns, self.span):
            self._differentiate(place, front, rows, left, column)
            for row in f.range(rows, depth):
                for block in (self.weights, self.slopes):
                    block.at(row, left + column).store(self.filled(0))
        with f.when(for_queries):
            slopes, shape = self.slopes.transposed().from_(left), (columns, sizes.features, rows)
            goal = self.for_query.from_(left)
            blocks.multiply(sizes.multiply, goal, slopes, self.scoring.by_key, shape, front > 0)

    def _differentiate(
        self, place: _Place, front: Value, rows: Value, left: Value, column: Value
    ) -> None:
        """Turn one vector of queries' two products into the weights and the scores' gradient."""
        lanes, at = self.span, left + column
        peak, share, level = ((x + at).load(lanes) for x in (self.peaks, self.shares, self.levels))
        entry, lag = place.batch * self.sizes.heads + place.head, self.lag(place.top + at, front)
        positions = Variable(self.positions(entry, place.top + at, front, self.sizes.keys))
        for row in self.f.range(0, rows):
            weights, slopes = self.weights.at(row, at), self.slopes.at(row, at)
            score = self.finished(weights.load(lanes), self.mask, row, column)
            score = (lag < row.convert(int32)).select(-math.inf, score)
            weight, is_dropped = quick_exp(score - peak) * share, self.is_dropped(positions.value)
            weights.store(is_dropped.select(0, weight))
            slopes.store(
                weight * is_dropped.select(0, slopes.load(lanes)).multiply_add(self.gain, -level)
            )
            positions.value += 1

    def _add(self, goal: Block, side: _Side, rows: Value, gain: Value) -> None:
        for row in self.f.range(0, rows):
            for column, mask in blocks.vectors(side.features, self.lanes):
                place, term = goal.at(row) + column, side.for_key.at(row, column).load(self.lanes)
                place.store(term.multiply_add(gain, place.load(self.lanes, mask)), mask)


def gradient_kernel(variant: Variant, target: Target) -> KernelFunction:
    return _Backward(variant, target).function()
