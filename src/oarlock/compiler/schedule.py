"""A block at known sizes, as a list of launches over planned memory.

The interpreter runs the block once in a mode whose plans only note each launch.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from oarlock import ops
from oarlock.backends.api import Backend, Buffer, Launch, Place, Replay, Stages, backend, from_host
from oarlock.backends.cpu.native_plans import allocating
from oarlock.compiler.layouts import laid_out
from oarlock.compiler.memory import lay_out
from oarlock.compiler.slots import ConstantSlot, Derived, DerivedSlot, Slot
from oarlock.core.dtype import uint8
from oarlock.core.mode import Mode, Plan, run, using
from oarlock.core.op import Op, View
from oarlock.core.placement import devices_of
from oarlock.core.spec import CPU, Spec
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.timeline import timed_stages, watch
from oarlock.eager.host import explain_failure
from oarlock.eager.planner import launch_for
from oarlock.ir.interpreter import interpret
from oarlock.ir.program import Block
from oarlock.ir.structural import Sizes
from oarlock.ops.copies import Cast

_LIGHT_BYTES = 1 << 20


class OtherDevice(Exception):
    """A call involves a device that is not the schedule's, such as a 0-D tensor's on the CPU."""


class _Step(NamedTuple):
    launch: Launch
    slots: list[Slot]
    op: Op
    operands: list[Slot]


class _Recorder:
    def __init__(self, device: Backend) -> None:
        self.device = device
        self.steps: list[_Step] = []
        self.constants: dict[int, Slot] = {}
        self.images: set[Slot] = set()
        """The memory that was laid out channels-last, and copies of it."""
        self.mode = Mode(records=False)
        self.mode.planner = self._plan

    def slot_of(self, x: Tensor) -> Slot:
        if isinstance(x.buffer, Slot):
            return x.buffer
        return self.constants.setdefault(id(x.buffer), ConstantSlot(x.spec, id(x.buffer), x))

    def _plan(self, mode: Mode, op: Op, specs: tuple[Spec, ...]) -> Plan:
        results = op.results(*specs)
        if devices_of([*specs, *results]) - {self.device.device}:
            raise OtherDevice
        if isinstance(op, View):
            return lambda x: wrap(Slot(results[0], self.slot_of(x), op), results[0])

        @functools.cache
        def launch_into(layouts: tuple[Spec, ...]) -> Launch | None:
            return launch_for(self.device, op, specs, layouts)

        def plan(*operands: Tensor) -> Any:
            sources = [*map(self.slot_of, operands)]
            images = [slot.spec for slot in sources if slot.root in self.images]
            layouts = laid_out(op, images, results)
            if (launch := launch_into(layouts)) is None:
                parts = op.expand(*operands)
                parts = parts if isinstance(parts, tuple) else (parts,)
                made = [ops.copy(x, spec.dtype) for x, spec in zip(parts, results, strict=True)]
            else:
                made = [
                    operands[op.updates[at]] if at in op.updates else wrap(Slot(spec), spec)
                    for at, spec in enumerate(layouts)
                ]
                goals = [*map(self.slot_of, made)]
                if layouts is not results or (images and isinstance(op, Cast)):
                    self.images.update(goals)
                self._note(launch, [*sources, *goals], op, sources)
            return tuple(made) if len(made) > 1 else made[0]

        return plan

    def _note(self, launch: Launch, slots: list[Slot], op: Op, operands: list[Slot]) -> None:
        if not isinstance(launch, Stages):
            self.steps.append(_Step(launch, slots, op, operands))
            return
        every = [*slots, *map(Slot, reversed(launch.temporaries))]
        for number, (stage, positions) in enumerate(launch.stages):
            if number in launch.recipes and isinstance(every[positions[0]].root, ConstantSlot):
                source, goal = (every[position] for position in positions)
                every[positions[1]] = DerivedSlot(goal.spec, launch.recipes[number], stage, source)
            else:
                self._note(stage, [every[position] for position in positions], op, operands)

    def in_order(self, x: Tensor) -> Slot:
        """An output, which is row-major if it has memory of its own."""
        slot = self.slot_of(x)
        is_rearranged = slot.root in self.images and not slot.root.spec.is_dense
        return self.slot_of(ops.copy(x)) if is_rearranged else slot


class Schedule:
    def __init__(self, block: Block, specs: Sequence[Spec], sizes: Sizes, derived: Derived) -> None:
        self._device = backend(device_of(block))
        recorder, inputs = _Recorder(self._device), [Slot(spec) for spec in specs]
        with using(recorder.mode):
            given = interpret(block, [wrap(slot, slot.spec) for slot in inputs], dict(sizes))
            outputs = [*map(recorder.in_order, given)]
        self._steps = recorder.steps
        read = [slot for step in self._steps for slot in (*step.slots, *step.operands)]
        roots = dict.fromkeys(slot.root for slot in (*read, *outputs))
        constants = [root for root in roots if isinstance(root, ConstantSlot)]
        self._constants = [slot.tensor(derived) for slot in constants]
        known = dict.fromkeys([*inputs, *constants])
        fresh = [root for root in dict.fromkeys(slot.root for slot in outputs) if root not in known]
        self._positions = {slot: at for at, slot in enumerate([*known, *fresh])}
        self._outputs = [
            _as_root(slot, outputs) if slot.root in fresh else slot for slot in outputs
        ]
        self._picks = [self._positions[slot.root] for slot in outputs]
        self._views = [at for at, slot in enumerate(self._outputs) if slot.parent is not None]
        shown = {slot.root: slot.spec for slot in self._outputs if slot.parent is None}

        # An op's operands outlive all of its stages, so that a failure can be explained.
        used = [[slot.root for slot in (*step.slots, *step.operands)] for step in self._steps]
        temporary = {root for roots in used for root in roots} - self._positions.keys()
        needs = {root: cast(int, root.spec.size) * root.spec.dtype.itemsize for root in temporary}
        self._offsets, self.temporary_bytes = lay_out(used, needs)
        specs = [shown.get(root, root.spec) for root in fresh]
        workspace = Spec((self.temporary_bytes,), uint8, self._device.device)
        self._allocate = _allocating(self._device, [*specs, workspace])
        derives = any(isinstance(slot, DerivedSlot) for slot in constants)
        self.is_light = self.temporary_bytes < _LIGHT_BYTES and not (derives or recorder.images)
        """Whether its launches are brief, and the very ones that eager calls would make."""
        self._idle: list[Replay] = []
        self._watched: list[Replay] = []

    def __call__(self, operands: Sequence[Tensor]) -> list[Tensor]:
        tensors = [*operands, *self._constants, *self._allocate()]
        buffers = [*map(_buffer_of, tensors)]
        idle = self._idle if watch.timeline is None else self._watched
        try:
            replay = idle.pop()
        except IndexError:  # the first run, or another thread is in one
            launches = [s.launch for s in self._steps] if idle is self._idle else self._timed()
            places = [[*map(self._place, step.slots)] for step in self._steps]
            replay = self._device.replay([*zip(launches, places, strict=True)])
        failed = replay(*buffers)
        if failed is not None:
            self._explain(self._steps[failed], buffers)
        idle.append(replay)
        outputs = [*map(tensors.__getitem__, self._picks)]
        for position in self._views:
            outputs[position] = _viewed(self._outputs[position], outputs[position])
        return outputs

    def _timed(self) -> list[Launch]:
        """The launches for a profiler, which is told of each op once its last stage has run."""
        launches: list[Launch] = []
        for _, group in itertools.groupby(self._steps, lambda step: id(step.operands)):
            steps = list(group)
            specs = [slot.spec for slot in steps[0].operands]
            launches += timed_stages([step.launch for step in steps], steps[0].op, specs)
        return launches

    def _place(self, slot: Slot) -> Place:
        if slot.root in self._positions:
            return Place(self._positions[slot.root], slot.offset, slot.spec)
        return Place(len(self._positions), self._offsets[slot.root] + slot.offset, slot.spec)

    def _explain(self, step: _Step, buffers: list[Buffer]) -> None:
        device, copies = self._device, list[Tensor]()

        def copy(*operands: Buffer) -> None:
            for buffer, spec in zip(operands, [slot.spec for slot in step.operands], strict=True):
                if spec.is_number:
                    copies.append(wrap(buffer.copy(), spec))
                else:
                    copies.append(from_host(device.read(buffer, spec).copy(), device.device))

        device.replay([(copy, [*map(self._place, step.operands)])])(*buffers)
        explain_failure(device, step.op, *copies)


_buffer_of = operator.attrgetter("buffer")


def device_of(block: Block) -> str:
    results = (value.spec for each in block.operations for value in each.results)
    return next((spec.device for spec in results if not spec.is_number), CPU)


def _allocating(device: Backend, specs: list[Spec]) -> Callable[[], Sequence[Tensor]]:
    if device.device == CPU:
        return allocating(specs)
    allocators = [(device.allocator(spec), spec) for spec in specs]
    return lambda: [wrap(allocate(), spec) for allocate, spec in allocators]


def _as_root(output: Slot, outputs: list[Slot]) -> Slot:
    """A result that only reshapes its memory can have it allocated in that shape."""
    root, spec = output.root, output.spec
    is_whole = spec.is_dense and (spec.size, spec.dtype) == (root.spec.size, root.spec.dtype)
    if not is_whole or sum(other.root is root for other in outputs) > 1:
        return output
    whole = Slot(spec.dense())
    whole.root = root
    return whole


def _viewed(slot: Slot, root: Tensor) -> Tensor:
    if slot.parent is None or slot.view is None:
        return root
    view: Tensor = run(slot.view, _viewed(slot.parent, root))
    return view
