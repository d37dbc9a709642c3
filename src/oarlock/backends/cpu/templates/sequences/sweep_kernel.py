"""The kernels that run a recurrent cell over a sequence, and back.

    for each item (a block of samples, a run of hidden units):
        for each step:
            for each group of units:
                sums = the last step's states, or its gates' gradients, times the packed weight
                apply the cell's formulas, a vector of units at a time

An item that has all the units can take all the steps. Otherwise each step is a launch.
"""

from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from oarlock.backends.cpu.templates.shared import blocks
from oarlock.backends.cpu.templates.shared.blocks import Block, Scratch
from oarlock.backends.cpu.templates.shared.tiles import panel_columns
from oarlock.codegen import scalars, vector_maths
from oarlock.codegen.lowered import Integer, KernelFunction, Pointer, Value
from oarlock.codegen.target import Target
from oarlock.core.dtype import DType, bool_
from oarlock.ops import cells
from oarlock.ops.cells import GATE_COUNTS, KEPT_COUNTS, STATE_COUNTS

_Size = TypeVar("_Size", int, Value)

_AHEAD = 2  # samples; hardware prefetchers lose track of so many short runs
_MATHS = cells.Maths(
    sigmoid=lambda x: 1 / (1 + vector_maths.exp(-x)),
    tanh=vector_maths.tanh,
    relu=lambda x: scalars.compute("max", x, x.like(0)),
    where=Value.select,
)


class Sizes(NamedTuple, Generic[_Size]):
    first_turn: _Size
    last_turn: _Size
    steps: _Size
    batch: _Size
    size: _Size
    backwards: _Size
    has_active: _Size
    row_block: _Size
    unit_block: _Size
    unit_blocks: _Size
    weight_down: _Size  # in a packed group of units: from row to row, and from panel to panel
    weight_panel: _Size
    multiply: _Size


def group_units(dtype: DType, target: Target) -> int:
    return blocks.CHAINS * target.lanes(dtype)


def weight_packer(dtype: DType, target: Target) -> KernelFunction:
    """Packs a square matrix for each gate as [gate][group of units][depth x units]."""
    f, units, width = KernelFunction(), group_units(dtype, target), panel_columns(dtype, target)
    size, gate_step, down, across, goal_down, goal_panel, pack = map(f.size, range(7))
    groups = (size + (units - 1)) // units
    for item in f.range(f.first, f.last):
        source = Block(f.buffer(0, dtype) + item // groups * gate_step, down, across)
        first = item % groups * units
        for left in f.range(0, (size - first).minimum(units), width):
            goal = f.buffer(1, dtype) + (item * size * units + left // width * goal_panel)
            columns = (size - first - left).minimum(width)
            blocks.pack(pack, Block(goal, goal_down), source.from_(0, first + left), size, columns)
    return f


class _Lanes(NamedTuple):
    """A vector of one sample's units, in buffers of [steps or states, batch, parts x size]."""

    sizes: Sizes[Value]
    sample: Value
    unit: Value
    width: int
    mask: Value | None

    def _place(self, buffer: Pointer, outer: Integer, part: int, parts: int) -> Pointer:
        row = self.sizes.batch * outer + self.sample
        place = buffer + ((row * parts + part) * self.sizes.size + self.unit)
        (place + self.sizes.size * (parts * _AHEAD)).prefetch()
        return place

    def load(self, buffer: Pointer, outer: Integer, parts: int = 1) -> list[Value]:
        places = [self._place(buffer, outer, part, parts) for part in range(parts)]
        return [place.load(self.width, self.mask) for place in places]

    def store(self, buffer: Pointer, outer: Integer, *values: Value) -> None:
        for part, value in enumerate(values):
            self._place(buffer, outer, part, len(values)).store(value, self.mask)


class _Sweeper:
    """Its first two buffers are the packed weight and `active`."""

    def __init__(self, kind: str, dtype: DType, target: Target) -> None:
        self.f = f = KernelFunction()
        self.kind, self.dtype, self.gates = kind, dtype, GATE_COUNTS[kind]
        self.lanes = 2 * target.lanes(dtype)  # two vectors hide each other's latency
        self.units = group_units(dtype, target)
        self.sizes = Sizes(*map(f.size, range(len(Sizes._fields))))
        scratch = Scratch(f, dtype)
        self.sums = [scratch.block(self.sizes.row_block, self.units) for _ in range(self.gates)]

    def buffers(self, count: int) -> list[Pointer]:
        return [self.f.buffer(2 + at, self.dtype) for at in range(count)]

    def groups(self) -> Iterator[Value]:
        """Each turn, once for each group of units. Its rows and columns become attributes."""
        f, sizes = self.f, self.sizes
        for item in f.range(f.first, f.last):
            self.top = item // sizes.unit_blocks * sizes.row_block
            self.rows = (sizes.batch - self.top).minimum(sizes.row_block)
            first = item % sizes.unit_blocks * sizes.unit_block
            for turn in f.range(sizes.first_turn, sizes.last_turn):
                for left in f.range(
                    first, sizes.size.minimum(first + sizes.unit_block), self.units
                ):
                    self.left, self.columns = left, (sizes.size - left).minimum(self.units)
                    yield turn

    def time_of(self, step: Value) -> Value:
        return self.sizes.backwards.equals(0).select(step, self.sizes.steps - 1 - step)

    def multiply(self, sums: Block, samples: Block, gate: int, adds: bool) -> None:
        sizes = self.sizes
        padded = (sizes.size + (self.units - 1)) & -self.units
        first = self.f.buffer(0, self.dtype) + (padded * gate + self.left) * sizes.size
        weight, shape = Block(first, sizes.weight_down), (self.rows, self.columns, sizes.size)
        rows = samples.from_(self.top)
        blocks.multiply(sizes.multiply, sums, rows, weight, shape, adds, sizes.weight_panel)

    def vectors(self, time: Value) -> Iterator[tuple[_Lanes, Value, list[Pointer]]]:
        """Each vector of the group, whether its sample is active, and the places of its sums."""
        f, sizes = self.f, self.sizes
        for row in f.range(0, self.rows):
            sample, is_absent = self.top + row, sizes.has_active.equals(0)
            flag = f.buffer(1, bool_) + is_absent.select(0, time * sizes.batch + sample)
            is_active = is_absent | flag.load()
            for column, mask in blocks.vectors(self.columns, self.lanes):
                lanes = _Lanes(sizes, sample, self.left + column, self.lanes, mask)
                yield lanes, is_active, [sums.at(row, column) for sums in self.sums]


def sweep_kernel(kind: str, keeps: bool, dtype: DType, target: Target) -> KernelFunction:
    """Without `keeps`, `before` has room for two steps, and there is no buffer after it."""
    own = _Sweeper(kind, dtype, target)
    f, sizes, states = own.f, own.sizes, range(STATE_COUNTS[kind])
    driven, bias, first, out, last, before, *kept_in = own.buffers(7 if keeps else 6)

    def slot(step: Value) -> Pointer:
        return before + (own.time_of(step) if keeps else step & 1) * sizes.batch * sizes.size

    for step in own.groups():
        time, is_first = own.time_of(step), step.equals(0)
        sources = first.where(is_first, slot(step)), first.where(is_first, last)
        goals = last.where((step + 1).equals(sizes.steps), slot(step + 1)), last
        for gate, sums in enumerate(own.sums):
            own.multiply(sums, Block(sources[0], sizes.size), gate, False)
        for lanes, is_active, places in own.vectors(time):
            shifts = lanes._replace(sample=f.constant(0)).load(bias, 0, own.gates)
            fed_back = [
                at.load(own.lanes) + shift for at, shift in zip(places, shifts, strict=True)
            ]
            given = lanes.load(driven, time, own.gates)
            if kind == "gru":
                inputs = cells.gru_inputs(given, fed_back)
            else:
                inputs = [a + b for a, b in zip(given, fed_back, strict=True)]
            old = [lanes.load(sources[at], at)[0] for at in states]
            new, kept = cells.advance(kind, _MATHS, inputs, old)
            lanes.store(out, time, new[0])
            for at in states:
                lanes.store(goals[at], at, is_active.select(new[at], old[at]))
            if keeps:
                lanes.store(kept_in[0], time, *kept)
                with f.when(is_first):
                    lanes.store(before, time, old[0])
    return f


def sweep_gradient_kernel(kind: str, dtype: DType, target: Target) -> KernelFunction:
    """It takes one turn more than there are steps. `for_first` carries the states' gradients."""
    own = _Sweeper(kind, dtype, target)
    f, sizes, states = own.f, own.sizes, range(STATE_COUNTS[kind])
    kept, before, for_out, for_last, shares, for_first = own.buffers(6)
    for turn in own.groups():
        step, is_first = sizes.steps - 1 - turn, turn.equals(0)
        with f.when(~is_first):
            later = own.time_of(step + 1) + (sizes.steps if kind == "gru" else 0)
            fed_back = Block(shares, own.gates * sizes.size).from_(later * sizes.batch)
            for gate in range(own.gates):
                own.multiply(own.sums[0], fed_back.from_(0, sizes.size * gate), gate, gate > 0)
        time, carried = own.time_of(step.maximum(0)), for_last.where(is_first, for_first)
        for lanes, is_active, places in own.vectors(time):
            grads = [lanes.load(carried, at)[0] for at in states]
            grads[0] += is_first.select(0, places[0].load(own.lanes))
            with f.when(step < 0):
                lanes.store(for_first, 0, grads[0])
            with f.when(step >= 0):
                gates = lanes.load(kept, time, KEPT_COUNTS[kind])
                (hidden,) = lanes.load(before, time)
                grads = [*lanes.load(for_out, time), *grads]
                for_inputs, grads = cells.retreat_where(
                    is_active, kind, _MATHS, gates, hidden, grads
                )
                for at, share in enumerate(cells.shares_of(kind, for_inputs)):
                    lanes.store(shares, sizes.steps * at + time, *share)
                for at in states:
                    lanes.store(for_first, at, grads[at])
    return f
