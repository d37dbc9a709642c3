"""Lowers a Nest to vector loops for one thread's share of the work.

    for item in first..last:              a step of the outer loops, and a block of lanes
        for lanes in the block:           if the vector loop is independent
            values and reductions that no inner loop changes
            for inner loops:              the vector loop comes last, if it is one of them
                store

Every value is computed in the outermost place where its loops are open. The order of a
reduction depends on sizes alone, never on the number of threads.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oarlock.codegen import scalars
from oarlock.codegen.lowered import Integer, KernelFunction, Pointer, Value, Variable
from oarlock.codegen.nest import STRIDED, Form, Nest, Node, Write
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType, bool_, float32, float64, int64

_CHEAP = {"index", "load", "cast", "constant", "given", "add", "sub", "mul", "reduce", "scan"}


class Partition(NamedTuple):
    """The sizes that follow the nest's own, and say how its work is cut into items.

    A long reduction takes two launches. In the first, each of `chunks` stretches of its
    outermost loop `saves` its total in one more buffer; the second `merges` that many.
    """

    block: Integer
    blocks: Integer
    chunk: Integer
    chunks: Integer
    saves: Integer
    merges: Integer


def splittable(nest: Nest) -> list[int]:
    """The reductions, if they are one shared pass whose totals are all that is stored."""
    folds = [at for at, node in enumerate(nest.nodes) if node.operation in ("reduce", "scan")]
    outer = {nest.vector} if nest.vector_is_outer else set()
    passes = {nest.nodes[at].detail[1] for at in folds}
    fits = (
        len(passes) == 1
        and not nest.short.issuperset(*passes)
        and all(outer.issuperset(write.loops) for write in nest.writes)
        and all(outer >= nest.nodes[at].free and not _below(nest, at).intersection(folds) for at in folds)
    )
    return folds if fits else []


def _below(nest: Nest, position: int) -> set[int]:
    """Every node that one depends on."""
    found = set(nest.nodes[position].operands)
    for at in range(position - 1, -1, -1):
        if at in found:
            found.update(nest.nodes[at].operands)
    return found


def lower(nest: Nest, target: Target) -> KernelFunction:
    return _Lowering(nest, target).function()


class _Scope(NamedTuple):
    """The loops that are open, and the values that are known there."""

    steps: dict[int, Value]
    values: dict[int, Value]
    lanes: int = 1
    mask: Value | None = None

    def lanes_of(self, node: Node, vector: int | None) -> int:
        return self.lanes if vector in node.free else 1


class _Lowering:
    def __init__(self, nest: Nest, target: Target) -> None:
        self.nest, self.nodes = nest, nest.nodes
        self.f = f = KernelFunction()
        self.sizes = [f.size(slot) for slot in range(nest.sizes + len(Partition._fields))]
        self.extents = self.sizes[nest.outer :]
        self.partition = Partition(*self.sizes[nest.sizes :])
        dtypes = {node.detail: node.dtype for node in self.nodes if node.operation == "load"}
        dtypes |= {write.buffer: self.nodes[write.value].dtype for write in nest.writes}
        self.buffers = {buffer: f.buffer(buffer, dtype) for buffer, dtype in dtypes.items()}
        self.split = splittable(nest)
        self.lanes = target.lanes(float32)
        self.wide = self.lanes * self._unrolling(target)
        self.failed = Variable(f.constant(False, bool_))
        self.running: dict[int, Variable] = {}
        self.origins: dict[int, Value] = {}

    def _unrolling(self, target: Target) -> int:
        """How many vectors a fold keeps in flight, to hide the latency of its chain."""
        forms = [node.detail for node in self.nodes if node.operation == "index"]
        if any(form.vector_step == STRIDED for form in forms) or self.nest.short:
            return 1
        folds = sum(node.operation in ("reduce", "scan") for node in self.nodes)
        light = folds == 1 and all(node.operation in _CHEAP or not node.free for node in self.nodes)
        return 4 if light else 2

    def function(self) -> KernelFunction:
        nest, f = self.nest, self.f
        for chunk, *coordinates, block in self._items():
            self.chunk, self.coordinates = chunk, coordinates
            self._set_origins()
            scope = _Scope({}, {})
            if not nest.vector_is_outer:
                self._item(scope)
                continue
            assert nest.vector is not None
            start = block * self.partition.block
            stop = (start + self.partition.block).minimum(self.extents[nest.vector])
            self._prepare(self._roots(nest.writes), scope)
            width = self.wide if nest.loops > 1 else self.lanes
            for inside in self._vector_loop(scope, start, stop, width):
                self._item(inside)
        f.result = self.failed.value.convert(int64)
        return f

    def _items(self) -> Iterator[list[Value]]:
        """Count through the chunks, the outer loops and the blocks, dividing only once."""
        f = self.f
        counts = [self.partition.chunks, *self.sizes[: self.nest.outer], self.partition.blocks]
        digits: list[Variable] = []
        rest = f.first
        for count in reversed(counts):
            digits.insert(0, Variable(rest % count))
            rest = rest // count
        for _ in f.range(f.first, f.last):
            yield [digit.value for digit in digits]
            carry = f.constant(1)
            for digit, count in zip(reversed(digits), reversed(counts), strict=True):
                stepped = digit.value + carry
                wraps = stepped.equals(count)
                digit.value, carry = wraps.select(0, stepped), wraps.convert(int64)

    def _set_origins(self) -> None:
        """The part of each index that the outer loops decide."""
        for at, node in enumerate(self.nodes):
            if node.operation == "index":
                origin, *factors = self.sizes[node.detail.slot :]
                for coordinate, factor in zip(self.coordinates * node.detail.moves, factors, strict=False):
                    origin = origin + coordinate * factor
                self.origins[at] = origin

    def _item(self, scope: _Scope) -> None:
        if not self.split:
            self._writes(self.nest.writes, scope)
            return
        self._reduce_in_chunks(scope)
        with self.f.when(self.f.integer(self.partition.saves).equals(0)):
            self._writes(self.nest.writes, scope._replace(values=dict(scope.values)))

    # Loops

    def _vector_loop(self, scope: _Scope, start: Integer, stop: Value, width: int) -> Iterator[_Scope]:
        """Whole vectors of `width` lanes, then masked ones over what is left."""
        f, vector = self.f, self.nest.vector
        assert vector is not None
        whole = stop - ((stop - start) & (width - 1))
        for step in f.range(start, whole, width):
            yield self._opened(scope, vector, step)._replace(lanes=width, mask=None)
        for step in f.range(whole, stop, self.lanes):
            mask = f.first_lanes(stop - step, self.lanes)
            yield self._opened(scope, vector, step)._replace(lanes=self.lanes, mask=mask)

    def _opened(self, scope: _Scope, loop: int, step: Value) -> _Scope:
        kept = {at: value for at, value in scope.values.items() if loop not in self.nodes[at].free}
        return scope._replace(steps=scope.steps | {loop: step}, values=kept)

    def _loops(
        self,
        loops: Sequence[int],
        roots: list[int],
        scope: _Scope,
        width: int,
        first_range: tuple[Value, Value] | None = None,
    ) -> Iterator[_Scope]:
        """Open `loops`, computing on the way whatever `roots` need that they do not change."""
        self._prepare(roots, scope, loops)
        if not loops:
            yield scope
            return
        loop, *deeper = self._in_order(loops)
        start, stop = first_range or (self.f.constant(0), self.extents[loop])
        self._start_scans(loop, scope)
        if loop == self.nest.vector:
            scopes = self._vector_loop(scope, start, stop, width)
        else:
            scopes = (self._opened(scope, loop, step) for step in self.f.range(start, stop))
        for inside in scopes:
            yield from self._loops(deeper, roots, inside, width)

    def _in_order(self, loops: Sequence[int]) -> list[int]:
        return sorted(loops, key=lambda loop: loop == self.nest.vector)

    def _prepare(self, roots: Sequence[int], scope: _Scope, opening: Sequence[int] = ()) -> None:
        """Compute what `roots` need and the open loops decide. Sibling reductions share a pass."""
        ready: set[int] = set()
        visited: set[tuple[int, frozenset[int]]] = set()

        def visit(at: int, usable: frozenset[int]) -> None:
            node = self.nodes[at]
            if (at, usable) in visited or (at in scope.values and node.free <= usable):
                return
            visited.add((at, usable))
            if node.free <= usable:
                ready.add(at)
            for operand in node.operands:
                visit(operand, usable.difference(node.detail[1]) if node.operation == "reduce" else usable)

        for root in roots:
            visit(root, frozenset(scope.steps).difference(opening))
        waiting = [at for at in sorted(ready) if self.nodes[at].operation == "reduce"]
        while waiting:
            loops = self.nodes[waiting[0]].detail[1]
            group = [
                at
                for at in waiting
                if self.nodes[at].detail[1] == loops and not _below(self.nest, at).intersection(waiting)
            ]
            for at, total in zip(group, self._reduce(group, scope), strict=True):
                scope.values[at] = total.convert(self.nodes[at].dtype)
            waiting = [at for at in waiting if at not in group]
        for at in sorted(ready):
            if self.nodes[at].operation != "index":  # an address needs no vector of its own
                self._value(at, scope)

    # Folds

    def _accumulator(self, node: Node, lanes: int) -> Variable:
        combine, loops = node.detail
        # Long float32 sums run in float64, so that their error does not grow with their length.
        widens = combine == "add" and node.dtype is float32 and not self.nest.short.issuperset(loops)
        dtype = float64 if widens else node.dtype
        return Variable(self.f.constant(_identity(combine, dtype), dtype, lanes))

    def _reduce(
        self, group: list[int], scope: _Scope, first_range: tuple[Value, Value] | None = None
    ) -> list[Value]:
        """One pass for several reductions. The totals are in their accumulators' dtypes."""
        nodes, vector = [self.nodes[at] for at in group], self.nest.vector
        loops = nodes[0].detail[1]
        across_lanes = vector in loops
        widths = [sorted({self.lanes, self.wide}) if across_lanes else [scope.lanes_of(node, vector)] for node in nodes]
        totals = [{lanes: self._accumulator(n, lanes) for lanes in w} for n, w in zip(nodes, widths, strict=True)]
        terms = [node.operands[0] for node in nodes]
        for inside in self._loops(loops, terms, scope, self.wide, first_range):
            for node, term, by_width in zip(nodes, terms, totals, strict=True):
                total = by_width[inside.lanes if across_lanes else min(by_width)]
                earlier = total.value
                combined = scalars.compute(node.detail[0], earlier, self._value(term, inside).convert(total.dtype))
                masked = across_lanes and inside.mask is not None
                total.value = inside.mask.select(combined, earlier) if masked and inside.mask is not None else combined
        return [self._total(node, by_width, across_lanes) for node, by_width in zip(nodes, totals, strict=True)]

    def _total(self, node: Node, by_width: dict[int, Variable], across_lanes: bool) -> Value:
        def combine(x: Value, y: Value) -> Value:
            return scalars.compute(node.detail[0], x, y)

        total, *wider = (accumulator.value for accumulator in by_width.values())
        for extra in wider:
            total = combine(total, extra.fold(combine, total.lanes))
        return total.fold(combine) if across_lanes else total

    def _reduce_in_chunks(self, scope: _Scope) -> None:
        """Reduce this item's stretch, then save the totals or merge the saved ones."""
        f, partition, vector = self.f, self.partition, self.nest.vector
        first_loop = self._in_order(self.nodes[self.split[0]].detail[1])[0]
        start = self.chunk * partition.chunk
        stop = (start + partition.chunk).minimum(self.extents[first_loop])
        totals = self._reduce(self.split, scope, (start, stop))
        # The extra buffer is [chunk][reduction][cell], with 8 bytes for each cell.
        cell, cells = f.constant(0), f.constant(1)
        steps = [*zip(self.coordinates, self.sizes, strict=False)]
        if self.nest.vector_is_outer and vector is not None:
            steps.append((scope.steps[vector], self.extents[vector]))
        for step, extent in steps:
            cell, cells = cell * extent + step, cells * extent
        saved = f.buffer(len(self.buffers), int64)
        for order, (at, total) in enumerate(zip(self.split, totals, strict=True)):
            node, merged = self.nodes[at], Variable(total)
            mask = scope.mask if total.lanes > 1 else None

            def place(chunk: Value, order: int = order, dtype: DType = total.dtype) -> Pointer:
                return (saved + (chunk * len(totals) + order) * cells).to(dtype) + cell

            with f.when(f.integer(partition.saves).differs(0)):
                place(self.chunk).store(total, mask)
            for chunk in f.range(0, partition.merges):
                part = place(chunk).load(total.lanes, mask)
                merged.value = scalars.compute(node.detail[0], merged.value, part)
            scope.values[at] = merged.value.convert(node.dtype)

    def _start_scans(self, loop: int, scope: _Scope) -> None:
        for at, node in enumerate(self.nodes):
            if node.operation == "scan" and node.detail[1] == (loop,):
                self.running[at] = self._accumulator(node, scope.lanes_of(node, self.nest.vector))

    def _scan(self, at: int, value: Value, factor: Value | None = None) -> Value:
        combine, loops = self.nodes[at].detail
        state = self.running[at] if loops else self._accumulator(self.nodes[at], 1)
        earlier = state.value if factor is None else state.value * factor.convert(state.dtype)
        total = scalars.compute(combine, earlier, value.convert(state.dtype))
        if loops:
            state.value = total
        return total.convert(value.dtype)

    # Values

    def _value(self, at: int, scope: _Scope) -> Value:
        if at not in scope.values:
            scope.values[at] = self._computed(at, scope)
        return scope.values[at]

    def _computed(self, at: int, scope: _Scope) -> Value:
        node = self.nodes[at]
        match node.operation:
            case "constant":
                return self.f.constant(node.detail, node.dtype)
            case "given":
                return scalars.cast(self.sizes[node.detail].bits_as(float64), node.dtype)
            case "index":
                return self._index(at, scope, every_lane=True)
            case "load":
                address, *guard = node.operands
                return self._load(self.buffers[node.detail], address, self._mask(scope, node, guard), scope)
        operands = [self._value(operand, scope) for operand in node.operands]
        match node.operation:
            case "cast":
                return scalars.cast(operands[0], node.dtype)
            case "scan":
                return self._scan(at, *operands)
            case "require":
                mask = self._mask(scope, node, [])
                broken = ~operands[0] if mask is None else ~operands[0] & mask
                self.failed.value |= broken.any()
                return operands[0]
        return scalars.compute(node.operation, *operands)

    def _mask(self, scope: _Scope, node: Node, guard: Sequence[int]) -> Value | None:
        mask = scope.mask if self.nest.vector in node.free else None
        for at in guard:
            mask = self._value(at, scope) if mask is None else mask & self._value(at, scope)
        return mask

    def _index(self, at: int, scope: _Scope, every_lane: bool) -> Value:
        """An index in every lane, or in the first."""
        node, nest = self.nodes[at], self.nest
        form: Form = node.detail
        factors = iter(self.sizes[form.slot + 1 + nest.outer * form.moves :])
        total, lanes = self.origins[at], None
        for loop, factor in zip(form.loops, factors, strict=False):
            known = loop == nest.vector and form.vector_step != STRIDED
            step = self.f.constant(form.vector_step) if known else factor
            total = total + scope.steps[loop] * step
            if loop == nest.vector and every_lane:
                lanes = self.f.lane_numbers(scope.lanes) * step
        for operand, factor in zip(node.operands, factors, strict=False):
            total = total + self._value(operand, scope) * factor
        return total if lanes is None else total + lanes

    # Memory

    def _load(self, buffer: Pointer, address: int, mask: Value | None, scope: _Scope) -> Value:
        step, lanes = self.nodes[address].detail.vector_step, scope.lanes
        offset = self._index(address, scope, every_lane=step == STRIDED)
        if step == 0 and mask is not None:
            # No buffer is empty, so its first element can stand in for one that is barred.
            return mask.select((buffer + mask.any().select(offset, 0)).load(), 0)
        if step != 2:
            return (buffer + offset).load(lanes if step else 1, mask)
        # Two loads that overlap by one element, since the one after the last may not exist.
        if mask is None:
            low, high = (buffer + offset).load(lanes), (buffer + (offset + (lanes - 1))).load(lanes)
            return low.shuffle([2 * lane + (2 * lane >= lanes) for lane in range(lanes)], high)
        never = self.f.constant(False, bool_, lanes)
        evens = mask.splat(lanes).shuffle([lane // 2 + lanes * (lane % 2) for lane in range(2 * lanes)], never)
        return (buffer + offset).load(2 * lanes, evens).shuffle(range(0, 2 * lanes, 2))

    def _roots(self, writes: Sequence[Write]) -> list[int]:
        return [at for w in writes for at in (w.address, w.value, w.guard) if at is not None]

    def _writes(self, writes: Sequence[Write], scope: _Scope) -> None:
        self._prepare(self._roots(writes), scope)
        groups: dict[tuple[int, ...], list[Write]] = {}
        for write in writes:
            closed = tuple([loop for loop in write.loops if loop not in scope.steps])
            groups.setdefault(closed, []).append(write)
        for loops, group in groups.items():
            for inside in self._loops(loops, self._roots(group), scope, self.lanes):
                # Every value first: an update may overwrite what another one reads.
                values = [self._value(write.value, inside) for write in group]
                for write, value in zip(group, values, strict=True):
                    self._store(write, value, inside)

    def _store(self, write: Write, value: Value, scope: _Scope) -> None:
        node, buffer = self.nodes[write.address], self.buffers[write.buffer]
        mask = self._mask(scope, node, [] if write.guard is None else [write.guard])
        if write.adds:
            terms = value, self._load(buffer, write.address, mask, scope)
            new, old = (scalars.cast(term, value.dtype.widened) for term in terms)
            value = scalars.cast(new + old, value.dtype)
        step = node.detail.vector_step
        goal = buffer + self._index(write.address, scope, every_lane=step not in (0, 1))
        if step:
            goal.store(value.splat(scope.lanes), mask)
        else:
            with self.f.when(self.f.constant(True, bool_) if mask is None else mask):
                goal.store(value)


def _identity(combine: str, dtype: DType) -> float:
    if combine in ("add", "mul"):
        return int(combine == "mul")
    if dtype.is_float:
        return -math.inf if combine == "max" else math.inf
    if dtype is bool_:
        return combine == "min"
    limits = np.iinfo(dtype.numpy)
    return int(limits.min if combine == "max" else limits.max)
