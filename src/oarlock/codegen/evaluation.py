"""Computes a Nest's values, and moves them to and from memory, inside loops that are open."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from oarlock.codegen import scalars
from oarlock.codegen.lowered import KernelFunction, Pointer, Value, Variable
from oarlock.codegen.nest import STRIDED, Form, Nest, Node, Write
from oarlock.core.dtype import DType, bool_, float32, float64
from oarlock.loops import Expr

CACHE_LINE = 64


class Scope(NamedTuple):
    """The step of each open loop, the values known there, and the vector loop's lanes."""

    steps: dict[int, Value]
    values: dict[int, Value]
    lanes: int = 1
    mask: Value | None = None
    streams: bool = False
    """Whether whole vectors are stored past the caches."""


class Evaluator:
    """Reductions open loops, so the schedule puts their values in the scope beforehand."""

    def __init__(self, f: KernelFunction, nest: Nest) -> None:
        self.f, self.nest, self.nodes = f, nest, nest.nodes
        self.sizes = [f.size(slot) for slot in range(nest.sizes)]
        dtypes = {node.detail: node.dtype for node in self.nodes if node.operation == "load"}
        dtypes |= {write.buffer: self.nodes[write.value].dtype for write in nest.writes}
        self.buffers = {buffer: f.buffer(buffer, dtype) for buffer, dtype in dtypes.items()}
        self.failed = Variable(f.constant(False, bool_))
        self._running: dict[int, Variable] = {}
        self._origins: dict[int, Value] = {}

    def start_item(self, coordinates: Sequence[Value]) -> None:
        """Work out the part of each index that the outer loops decide."""
        for at, node in enumerate(self.nodes):
            if node.operation == "index":
                origin, *factors = self.sizes[node.detail.slot :]
                if node.detail.moves:
                    for coordinate, factor in zip(coordinates, factors, strict=False):
                        origin += coordinate * factor
                self._origins[at] = origin

    def start_scans(self, loop: int, scope: Scope) -> None:
        for at, node in enumerate(self.nodes):
            if node.operation == "scan" and node.detail[1] == (loop,):
                self._running[at] = self.accumulator(node, self.lanes_of(node, scope))

    def lanes_of(self, node: Node, scope: Scope) -> int:
        return scope.lanes if self.nest.vector in node.free else 1

    def accumulator(self, fold: Node, lanes: int) -> Variable:
        combine, loops = fold.detail
        # Long float32 sums run in float64, so that their error does not grow with their length.
        is_long_sum = combine == "add" and not self.nest.short.issuperset(loops)
        dtype = float64 if is_long_sum and fold.dtype is float32 else fold.dtype
        return Variable(self.f.constant(identity(combine, dtype), dtype, lanes))

    def value(self, at: int, scope: Scope) -> Value:
        if at not in scope.values:
            scope.values[at] = self._computed(at, scope)
        return scope.values[at]

    def _computed(self, at: int, scope: Scope) -> Value:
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
                return self._load(node.detail, address, self._mask(node, guard, scope), scope)
        operands = [self.value(operand, scope) for operand in node.operands]
        match node.operation:
            case "cast":
                return scalars.cast(operands[0], node.dtype)
            case "scan":
                return self._scan(at, *operands)
            case "require":
                mask = self._mask(node, [], scope)
                self.failed.value |= (~operands[0] if mask is None else ~operands[0] & mask).any()
                return operands[0]
        return scalars.compute(node.operation, *operands)

    def _scan(self, at: int, value: Value, factor: Value | None = None) -> Value:
        node = self.nodes[at]
        combine, loops = node.detail
        # A scan of one step has lost its loop.
        lanes = max(value.lanes, 1 if factor is None else factor.lanes)
        state = self._running[at] if loops else self.accumulator(node, lanes)
        earlier = state.value if factor is None else state.value * factor.convert(state.dtype)
        state.value = scalars.compute(combine, earlier, value.convert(state.dtype))
        return state.value.convert(node.dtype)

    def _mask(self, node: Node, guards: Sequence[int], scope: Scope) -> Value | None:
        mask = scope.mask if self.nest.vector in node.free else None
        for guard in guards:
            holds = self.value(guard, scope)
            mask = holds if mask is None else mask & holds
        return mask

    def _factors(self, form: Form) -> list[Value]:
        """Those of an index's loops, then those of its operands."""
        return self.sizes[form.slot + 1 + self.nest.outer * form.moves :]

    def lane_step(self, form: Form) -> Value:
        if form.vector_step != STRIDED:
            return self.f.constant(form.vector_step)
        return self._factors(form)[form.loops.index(self.nest.vector)]

    def _index(self, at: int, scope: Scope, every_lane: bool) -> Value:
        """An index in every lane, or in the first."""
        node, vector = self.nodes[at], self.nest.vector
        form: Form = node.detail
        total, factors = self._origins[at], iter(self._factors(form))
        for loop, factor in zip(form.loops, factors, strict=False):
            total += scope.steps[loop] * (self.lane_step(form) if loop == vector else factor)
        for operand, factor in zip(node.operands, factors, strict=False):
            total += self.value(operand, scope) * factor
        if every_lane and vector in form.loops and scope.lanes > 1:
            total += self.f.lane_numbers(scope.lanes) * self.lane_step(form)
        return total

    def place(self, buffer: int, address: int, scope: Scope) -> Pointer:
        """Where the first lane's element is."""
        return self.buffers[buffer] + self._index(address, scope, every_lane=False)

    def prefetch(self, buffer: int, address: int, count: int, scope: Scope) -> None:
        """Ask for so many consecutive elements, unless their address depends on data."""
        if not self.nodes[address].operands:
            first = self.place(buffer, address, scope)
            for at in range(0, count, CACHE_LINE // first.dtype.itemsize):
                (first + at).prefetch()

    def _step(self, address: int, scope: Scope) -> int:
        step: int = self.nodes[address].detail.vector_step
        return step if scope.lanes > 1 else 0

    def _one_by_one(self, buffer: int, address: int, scope: Scope) -> list[Pointer] | None:
        """Each lane's address, if they are evenly spaced. That beats a gather or a scatter."""
        node = self.nodes[address]
        if any(self.nest.vector in self.nodes[at].free for at in node.operands):
            return None
        first = self.place(buffer, address, scope)
        return [first + self.lane_step(node.detail) * lane for lane in range(scope.lanes)]

    def _load(self, buffer: int, address: int, mask: Value | None, scope: Scope) -> Value:
        step, lanes = self._step(address, scope), scope.lanes
        if step == STRIDED and mask is None and (each := self._one_by_one(buffer, address, scope)):
            return self.f.vector([pointer.load() for pointer in each])
        start, offset = self.buffers[buffer], self._index(address, scope, step == STRIDED)
        if step in (0, STRIDED) and mask is not None:
            # No buffer is empty, so its first element can stand in for one that is barred.
            # That also spares a gather its branch for each lane.
            return mask.select((start + (mask if step else mask.any()).select(offset, 0)).load(), 0)
        if mask is not None and mask.lanes == 1:  # a branch is cheaper than a masked access
            loaded = Variable(self.f.constant(0, start.dtype, lanes))
            with self.f.when(mask):
                loaded.value = self._load(buffer, address, None, scope)
            return loaded.value
        source = start + offset
        if step == -1:
            back = range(lanes - 1, -1, -1)
            mask = None if mask is None else mask.shuffle(back)
            return (source + (1 - lanes)).load(lanes, mask).shuffle(back)
        if step != 2:
            return source.load(lanes if step else 1, mask)
        if mask is not None:
            return source.load(2 * lanes, self._even(mask, lanes)).shuffle(range(0, 2 * lanes, 2))
        # Two loads that overlap by one element, since the one after the last may not exist.
        low, high = source.load(lanes), (source + (lanes - 1)).load(lanes)
        return low.shuffle([2 * lane + (2 * lane >= lanes) for lane in range(lanes)], high)

    def _even(self, mask: Value, lanes: int) -> Value:
        """`mask`, spread over the even ones of twice as many lanes."""
        order = [lane // 2 + lanes * (lane % 2) for lane in range(2 * lanes)]
        return mask.shuffle(order, self.f.constant(False, bool_, lanes))

    def stored(self, write: Write, scope: Scope) -> Value:
        """What is now at the place of `write`."""
        return self._load(write.buffer, write.address, self._mask_of(write, scope), scope)

    def _mask_of(self, write: Write, scope: Scope) -> Value | None:
        guards = [] if write.guard is None else [write.guard]
        return self._mask(self.nodes[write.address], guards, scope)

    def store(self, write: Write, value: Value, scope: Scope) -> None:
        buffer, address, lanes = write.buffer, write.address, scope.lanes
        step, mask = self._step(address, scope), self._mask_of(write, scope)
        if write.guard is not None and mask is not None and mask.lanes == 1:
            self._index(address, scope, every_lane=False)  # what it needs must outlast the branch
            with self.f.when(mask):
                self.store(write._replace(guard=None), value, scope)
            return
        if write.adds:
            terms = value, self.stored(write, scope)
            new, old = (scalars.cast(term, value.dtype.widened) for term in terms)
            value = scalars.cast(new + old, value.dtype)
        is_far = step not in (0, 1)
        if is_far and mask is None and (each := self._one_by_one(buffer, address, scope)):
            for lane, pointer in enumerate(each):
                pointer.store(value.splat(lanes).shuffle([lane]))
            return
        goal = self.buffers[buffer] + self._index(address, scope, is_far)
        if step == 0:
            with self.f.when(self.f.constant(True, bool_) if mask is None else mask):
                goal.store(value)
        elif scope.streams:
            goal.stream(value.splat(lanes))
        else:
            goal.store(value.splat(lanes), mask)


def evaluate(formula: Expr, loaded: Sequence[Value]) -> Value:
    """An elementwise formula, for templates. `loaded` has what it reads from each buffer."""
    f = loaded[0].function
    values: dict[Expr, Value] = {}

    def computed(expr: Expr) -> Value:
        if expr.operation == "load":
            return cast(Value, loaded[expr.detail])
        operands = [value(each) for each in expr.operands]
        if not operands:
            return f.constant(expr.detail, expr.dtype)
        if expr.operation == "cast":
            return scalars.cast(operands[0], expr.dtype)
        return scalars.compute(expr.operation, *operands)

    def value(expr: Expr) -> Value:
        if expr not in values:
            values[expr] = computed(expr)
        return values[expr]

    return value(formula)


def identity(combine: str, dtype: DType) -> float:
    if combine in ("add", "mul"):
        return int(combine == "mul")
    if dtype.is_float:
        return -math.inf if combine == "max" else math.inf
    if dtype is bool_:
        return combine == "min"
    limits = np.iinfo(dtype.numpy)
    return int(limits.min if combine == "max" else limits.max)
