"""Cuts a block into stretches whose launches are known once their inputs' sizes are."""

import functools
import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from oarlock import system
from oarlock.compiler.schedule import OtherDevice, Schedule, device_of
from oarlock.compiler.slots import Derived
from oarlock.core.dim import Symbolic
from oarlock.core.placement import devices_of
from oarlock.core.tensor import Tensor, spec_of
from oarlock.ir.program import Block, Operation, Value, free_values
from oarlock.ir.structural import Constant, HostCall, Runner, SizeOf, Sizes, Structural

_MOST_SCHEDULES = 64
_FIRST_SCHEDULES = 4


class Segment(Structural):
    """Runs `body` from a schedule, of which it keeps those for the latest sizes."""

    body: Block

    @functools.cached_property
    def _symbols(self) -> list[Symbolic]:
        return list({size for each in self.body.operations for size in each.symbols})

    @functools.cached_property
    def schedules(self) -> dict[tuple[Any, ...], Schedule]:
        return {}

    @functools.cached_property
    def derived(self) -> Derived:
        return Derived()

    @functools.cached_property
    def _met_once(self) -> dict[tuple[Any, ...], None]:
        return {}

    def schedule_for(self, operands: Sequence[Tensor], sizes: Sizes) -> Schedule | None:
        """None if these sizes may never return, and a schedule would cost more than it saves.

        That is so while a decoder's cache grows by a token on each call.
        """
        specs = [*map(spec_of, operands)]
        key = *specs, *map(sizes.get, self._symbols)
        schedule = self.schedules.get(key)
        if schedule is None:
            recent = list(self.schedules.values())[-_FIRST_SCHEDULES:]
            is_brief = len(recent) == _FIRST_SCHEDULES and all(each.is_light for each in recent)
            if is_brief and key not in self._met_once:
                _remember(self._met_once, key, None)
                return None
            try:
                with system.pausing_collection():
                    schedule = Schedule(self.body, specs, sizes, self.derived)
            except OtherDevice:
                return None
            _remember(self.schedules, key, schedule)
        return schedule

    def execute(self, run: Runner, sizes: Sizes, *operands: Tensor) -> Sequence[Tensor]:
        schedule = self.schedule_for(operands, sizes)
        return run(self.body, operands, dict(sizes)) if schedule is None else schedule(operands)


def _remember(table: dict[Any, Any], key: object, value: Any) -> None:
    for oldest in list(table)[: 1 - _MOST_SCHEDULES]:
        table.pop(oldest, None)
    table[key] = value


def draw_early(block: Block) -> Block:
    """Move calls such as dropout's draw of a seed to the front, where they cut nothing."""
    early: list[Operation] = []
    for operation in block.operations:
        if isinstance(operation.op, HostCall) and not operation.operands and not operation.symbols:
            early.append(operation)
        elif operation.has_effect and isinstance(operation.op, Structural):
            break  # calls keep their order
    return block.running(dict.fromkeys([*early, *block.operations]))


def segment(block: Block) -> Block:
    uses = block.uses()
    constants = {e.results[0]: e for e in block.operations if isinstance(e.op, Constant)}
    operations: list[Operation] = []
    for device, members in itertools.groupby(_with_devices(block), operator.itemgetter(0)):
        body = [operation for _, operation in members]
        if device is None or all(isinstance(each.op, Structural) for each in body):
            operations += body
            continue
        inside: set[Operation | None] = set(body)
        results: list[Value] = [
            result
            for each in body
            for result in each.results
            if not inside.issuperset(uses[result])
        ]
        # A schedule can pack a constant once only if it knows it for one.
        body[:0] = [constants[value] for value in free_values(body) if value in constants]
        operands = free_values(body)
        op = Segment(Block(operands, body, results))
        operations.append(Operation(op, tuple(operands), tuple(results)))
    return block.running(operations)


def _with_devices(block: Block) -> Iterator[tuple[str | None, Operation]]:
    """Each operation, after the device whose schedule can hold it, if there is one."""
    latest = device_of(block)
    for each in block.operations:
        devices = devices_of(value.spec for value in (*each.operands, *each.results))
        is_plain = not isinstance(each.op, Structural) and not each.new_symbols
        if len(devices) > 1 or not (is_plain or isinstance(each.op, Constant | SizeOf)):
            yield None, each
        else:
            latest = devices.pop() if devices else latest  # a number can stand anywhere
            yield latest, each
