"""Lowers a Nest to vector loops, for one thread's share of the work.

    for item in first..last:              a step of the outer loops, and a block of lanes
        for lanes in the block:           if the vector loop is independent
            values and reductions that no inner loop changes
            for inner loops:              the vector loop comes last, if it is one of them
                store

A scatter of rows opens its inner loops first, so that it passes along each row.
Every value is computed in the outermost place where its loops are open. The order of a
reduction depends on sizes alone, never on the number of threads.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar, cast

from oarlock.codegen import scalars
from oarlock.codegen.cpu_traits import (
    can_stream,
    is_light,
    is_map,
    only_moves,
    parked_terms,
    scatters_rows,
    splittable,
    vector_widths,
)
from oarlock.codegen.evaluation import CACHE_LINE, Evaluator, Scope
from oarlock.codegen.lowered import KernelFunction, Pointer, Value, Variable
from oarlock.codegen.nest import Nest, Write
from oarlock.codegen.target import Target
from oarlock.core.dtype import int64

_Size = TypeVar("_Size", int, Value)
_AHEAD = 512  # elements


class Partition(NamedTuple, Generic[_Size]):
    """The sizes that follow the nest's own, and say how its work is cut into items.

    An independent vector loop is cut into `blocks` of `block` steps. A long reduction takes
    two launches. In the first, each of `chunks` stretches of `chunk` steps of its outermost
    loop `saves` its total in one more buffer; the second `merges` that many totals.
    """

    block: _Size
    blocks: _Size
    chunk: _Size
    chunks: _Size
    saves: _Size
    merges: _Size


def lower(nest: Nest, target: Target) -> KernelFunction:
    return Lowering(nest, target).function()


def _roots(writes: Sequence[Write]) -> list[int]:
    return [at for w in writes for at in (w.address, w.value, w.guard) if at is not None]


def _step(digits: Sequence[Variable], counts: Sequence[Value]) -> None:
    """Add 1 to a number whose digits have those bases."""
    carry = counts[0].like(1)
    for digit, count in zip(reversed(digits), reversed(counts), strict=True):
        stepped = digit.value + carry
        wraps = stepped.equals(count)
        digit.value, carry = wraps.select(0, stepped), wraps.convert(int64)


class Lowering:
    def __init__(self, nest: Nest, target: Target) -> None:
        self.nest, self.nodes = nest, nest.nodes
        self.f = f = KernelFunction()
        self.evaluator = Evaluator(f, nest)
        self.extents = self.evaluator.sizes[nest.outer :]
        slots = range(nest.sizes, nest.sizes + len(Partition._fields))
        self.partition = Partition(*map(f.size, slots))
        self.lanes, self.wide = vector_widths(nest, target)
        self.split, self.parked = splittable(nest), parked_terms(nest)
        self.masks_cheaply = target.has("avx512f")

    def function(self) -> KernelFunction:
        nest, partition = self.nest, self.partition
        for chunk, coordinates, start, stop in self._items():
            self.evaluator.start_item(coordinates)
            for scope in self.block(chunk, start, stop):
                if self.split:
                    self._reduce_chunk(chunk, coordinates, scope)
                    with self.f.when(partition.saves.equals(0)):
                        self._write(nest.writes, scope)
                else:
                    self._write(nest.writes, scope)
        if nest.streams:
            self.f.effect("end_streams")
        self.f.result = self.evaluator.failed.value.convert(int64)
        return self.f

    def _items(self) -> Iterator[tuple[Value, list[Value], Value, Value]]:
        """Each one's chunk, its steps of the outer loops, and where its block starts and stops."""
        f, nest, partition = self.f, self.nest, self.partition
        counts = [partition.chunks, *self.evaluator.sizes[: nest.outer], partition.blocks]
        digits: list[Variable] = []
        rest = f.first
        for count in reversed(counts):
            digits.insert(0, Variable(rest % count))
            rest //= count
        item, (*_, rows, blocks) = Variable(f.first), counts
        with f.repeat_while(lambda: item.value < f.last):
            chunk, *slow, top, block = (digit.value for digit in digits)
            start = block * partition.block
            stop = start + partition.block
            if nest.vector is not None:
                stop = stop.minimum(self.extents[nest.vector])
            # Rows of one block may be short, so they get a plain loop of their own.
            count = blocks.equals(1).select((f.last - item.value).minimum(rows - top), 1)
            for row in f.range(top, top + count):
                yield chunk, [*slow, row], start, stop
            item.value += count
            digits[-2].value = top + count - 1
            _step(digits, counts)

    def block(self, chunk: Value, start: Value, stop: Value) -> Iterator[Scope]:
        nest, scope = self.nest, Scope({}, {})
        if nest.vector is None or not nest.vector_is_outer:
            yield scope
            return
        if is_map(nest) or scatters_rows(nest):
            others = [loop for loop in range(nest.loops) if loop != nest.vector]
            for inside in self._loops(others, _roots(nest.writes), 1, scope):
                yield from self.row(nest.vector, start, stop, inside)
            return
        if not self.split:  # a split reduction must wait for its chunk
            self._prepare(_roots(nest.writes), scope)
        width = self.wide if nest.loops > 1 else self.lanes
        yield from self._vectors(nest.vector, start, stop, [width], scope)

    def row(self, loop: int, start: Value, stop: Value, scope: Scope) -> Iterator[Scope]:
        """The lanes of a map, in several vectors a step. A light one needs no slow masked store."""
        self._prepare(_roots(self.nest.writes), scope)
        if self.nest.streams:
            return self._streamed(loop, start, stop, scope)
        if not is_light(self.nest):
            return self._vectors(loop, start, stop, [self.wide], scope)
        if can_stream(self.nest) and not self.masks_cheaply:
            return self._overlapping(loop, start, stop, scope)
        widths = [self.wide, self.lanes, *[1] * (not self.masks_cheaply)]
        return self._vectors(loop, start, stop, widths, scope)

    def _overlapping(self, loop: int, start: Value, stop: Value, scope: Scope) -> Iterator[Scope]:
        """The last vector computes some elements again. A row that fills none goes one by one."""
        f, is_short = self.f, stop - start < self.lanes
        whole = stop - ((stop - start) & (self.wide - 1))
        for step in f.range(start, whole, self.wide):
            yield self.opened(loop, step, scope)._replace(lanes=self.wide)
        with f.when(~is_short):
            for step in f.range(whole, stop, self.lanes):
                inside = self.opened(loop, step.minimum(stop - self.lanes), scope)
                yield inside._replace(lanes=self.lanes)
        with f.when(is_short):
            yield from self._vectors(loop, start, stop, [1], scope)

    def _streamed(self, loop: int, start: Value, stop: Value, scope: Scope) -> Iterator[Scope]:
        """Whole cache lines pass the caches. One that met both kinds of store would be slow."""
        f, (write,) = self.f, self.nest.writes
        goal = self.evaluator.place(write.buffer, write.address, self.opened(loop, start, scope))
        line = CACHE_LINE // goal.dtype.itemsize
        first = stop.minimum(start + (-goal.address() & (CACHE_LINE - 1)) // goal.dtype.itemsize)
        last = stop - ((stop - first) & (max(self.wide, line) - 1))
        for step in f.range(last, stop, line):
            (goal + (step - start)).prefetch()
        for step in f.range(first, last, self.wide):
            yield self.opened(loop, step, scope)._replace(lanes=self.wide, streams=True)
        for end in f.range(0, 2):
            left, right = end.equals(0).select(start, last), end.equals(0).select(first, stop)
            for step in f.range(left, right, self.lanes):
                mask = f.first_lanes(right - step, self.lanes)
                yield self.opened(loop, step, scope)._replace(lanes=self.lanes, mask=mask)

    def _vectors(
        self, loop: int, start: Value, stop: Value, widths: Sequence[int], scope: Scope
    ) -> Iterator[Scope]:
        """Whole vectors of each of `widths` in turn, then masked ones over what is left."""
        for width in widths:
            whole = stop - ((stop - start) & (width - 1))
            for step in self.f.range(start, whole, width):
                yield self.opened(loop, step, scope)._replace(lanes=width, mask=None)
            start = whole
        for step in self.f.range(start, stop, self.lanes) if widths[-1] > 1 else ():
            mask = self.f.first_lanes(stop - step, self.lanes)
            yield self.opened(loop, step, scope)._replace(lanes=self.lanes, mask=mask)

    def opened(self, loop: int, step: Value, scope: Scope) -> Scope:
        kept = {at: value for at, value in scope.values.items() if loop not in self.nodes[at].free}
        return scope._replace(steps=scope.steps | {loop: step}, values=kept)

    def _loops(
        self,
        loops: Sequence[int],
        roots: Sequence[int],
        width: int,
        scope: Scope,
        first_range: tuple[Value, Value] | None = None,
    ) -> Iterator[Scope]:
        """Open `loops`, computing on the way whatever `roots` need that they do not change."""
        self._prepare(roots, scope, loops)
        if not loops:
            yield scope
            return
        loop, *deeper = self.nest.in_order(loops)
        start, stop = first_range or (self.f.constant(0), self.extents[loop])
        self.evaluator.start_scans(loop, scope)
        if loop == self.nest.vector:
            # A short row would spend most of its time on masks.
            widths = {width, self.lanes} if only_moves(self.nest) else {width}
            scopes = self._vectors(loop, start, stop, sorted(widths, reverse=True), scope)
        else:
            scopes = (self.opened(loop, step, scope) for step in self.f.range(start, stop))
        for inside in scopes:
            yield from self._loops(deeper, roots, width, inside)

    def _prepare(self, roots: Sequence[int], scope: Scope, opening: Sequence[int] = ()) -> None:
        """Compute what `roots` need and the open loops decide. Sibling reductions share a pass."""
        ready = self._ready(roots, scope, frozenset(scope.steps).difference(opening))
        waiting = [at for at in ready if self.nodes[at].operation == "reduce"]
        while waiting:
            loops = self.nodes[waiting[0]].detail[1]
            siblings = [at for at in waiting if self.nodes[at].detail[1] == loops]
            group = [at for at in siblings if self.nest.below(at).isdisjoint(waiting)]
            for at, total in zip(group, self._reduce(group, scope), strict=True):
                scope.values[at] = total.convert(self.nodes[at].dtype)
            waiting = [at for at in waiting if at not in group]
        for at in ready:
            if self.nodes[at].operation != "index":  # an address needs no vector of its own
                self.evaluator.value(at, scope)

    def _ready(self, roots: Sequence[int], scope: Scope, known: frozenset[int]) -> list[int]:
        """The nodes under `roots` that have no value yet, and vary with `known` loops only."""
        ready, visited = set(), set()
        stack = [(root, known) for root in roots]
        while stack:
            at, usable = visit = stack.pop()
            node = self.nodes[at]
            if visit in visited or (at in scope.values and node.free <= usable):
                continue
            visited.add(visit)
            if node.free <= usable:
                ready.add(at)
            if node.operation == "reduce":
                usable = usable.difference(node.detail[1])
            stack += [(operand, usable) for operand in node.operands]
        return sorted(ready)

    def _reduce(
        self, group: list[int], scope: Scope, first_range: tuple[Value, Value] | None = None
    ) -> list[Value]:
        """One pass for several reductions. The totals are in their accumulators' dtypes."""
        evaluator, folds = self.evaluator, [self.nodes[at] for at in group]
        loops, terms = folds[0].detail[1], [fold.operands[0] for fold in folds]
        across_lanes = self.nest.vector in loops
        combiners = [functools.partial(scalars.compute, fold.detail[0]) for fold in folds]
        # Across lanes, the single vectors have one accumulator and the wide ones another.
        widths = sorted({self.lanes, self.wide}) if across_lanes else [0]
        totals = [
            [
                evaluator.accumulator(fold, lanes or evaluator.lanes_of(fold, scope))
                for lanes in widths
            ]
            for fold in folds
        ]
        for inside in self._loops(loops, terms, self.wide, scope, first_range):
            mask = inside.mask if across_lanes else None
            if (
                inside.lanes == self.wide > 1
                and inside.mask is None
                and self.nest.short.isdisjoint(loops)
            ):
                self._prefetch(terms, loops, inside, _AHEAD if across_lanes else 2 * inside.lanes)
            for term, combine, accumulators in zip(terms, combiners, totals, strict=True):
                value, total = (
                    evaluator.value(term, inside),
                    accumulators[-1 if inside.lanes == self.wide else 0],
                )
                combined = combine(total.value, value.convert(total.dtype))
                total.value = combined if mask is None else mask.select(combined, total.value)
                if term in self.parked:
                    evaluator.store(self.parked[term], value, inside)
        results = []
        for combine, (narrow, *wider) in zip(combiners, totals, strict=True):
            for accumulator in wider:
                with self.f.when(self.extents[cast(int, self.nest.vector)] >= self.wide):
                    folded = accumulator.value.fold(combine, narrow.lanes)
                    narrow.value = combine(narrow.value, folded)
            results.append(narrow.value.fold(combine) if across_lanes else narrow.value)
        return results

    def _prefetch(self, terms: list[int], loops: Sequence[int], scope: Scope, lead: int) -> None:
        """The processor foresees neither a row's next page nor the next strip of columns."""
        nest, vector = self.nest, cast(int, self.nest.vector)
        ahead = Scope(scope.steps | {vector: scope.steps[vector] + lead}, {})
        for at in sorted({*terms}.union(*map(nest.below, terms))):
            load = self.nodes[at]
            is_swept = load.operation == "load" and {*loops} <= load.free <= scope.steps.keys()
            if is_swept and self.nodes[load.operands[0]].detail.vector_step == 1:
                self.evaluator.prefetch(load.detail, load.operands[0], scope.lanes, ahead)

    def _reduce_chunk(self, chunk: Value, coordinates: list[Value], scope: Scope) -> None:
        """Reduce this item's stretch, then save the totals or merge the saved ones."""
        f, nest, partition = self.f, self.nest, self.partition
        first_loop = nest.in_order(self.nodes[self.split[0]].detail[1])[0]
        start = chunk * partition.chunk
        stop = (start + partition.chunk).minimum(self.extents[first_loop])
        totals = self._reduce(self.split, scope, (start, stop))
        # The extra buffer is [reduction][chunk][cell], with 8 bytes for each cell.
        cell, cells = f.constant(0), f.constant(1)
        steps = [*zip(coordinates, self.evaluator.sizes, strict=False)]
        steps += [(step, self.extents[loop]) for loop, step in scope.steps.items()]
        for step, extent in steps:
            cell, cells = cell * extent + step, cells * extent
        saved: Pointer = f.buffer(len(self.evaluator.buffers), int64)
        for at, total in zip(self.split, totals, strict=True):
            node, merged = self.nodes[at], Variable(total)
            first, mask = saved.to(total.dtype) + cell, scope.mask if total.lanes > 1 else None
            with f.when(partition.saves.differs(0)):
                (first + chunk * cells).store(total, mask)
            for earlier in f.range(0, partition.merges):
                part = (first + earlier * cells).load(total.lanes, mask)
                merged.value = scalars.compute(node.detail[0], merged.value, part)
            scope.values[at] = merged.value.convert(node.dtype)
            saved += partition.chunks.maximum(partition.merges) * cells

    def _write(self, writes: Sequence[Write], scope: Scope) -> None:
        evaluator = self.evaluator
        self._prepare(_roots(writes), scope)
        groups: dict[tuple[int, ...], list[Write]] = {}
        for write in writes:
            closed = tuple([loop for loop in write.loops if loop not in scope.steps])
            groups.setdefault(closed, []).append(write)
        for loops, group in groups.items():
            parked = {term: write for term, write in self.parked.items() if write in group}
            # Preparing a parked term's users would compute it again.
            for inside in self._loops(loops, [] if parked else _roots(group), self.lanes, scope):
                inside.values.update({t: evaluator.stored(w, inside) for t, w in parked.items()})
                self._prepare(_roots(group), inside)
                # Every value first: an update may overwrite what another one reads.
                values = [evaluator.value(write.value, inside) for write in group]
                for write, value in zip(group, values, strict=True):
                    evaluator.store(write, value, inside)
