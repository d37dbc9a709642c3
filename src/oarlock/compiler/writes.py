"""The way back from pure values to memory: updates in place, and results that own their memory."""

from collections import defaultdict
from collections.abc import Sequence

from oarlock.core.op import View
from oarlock.ir.program import Block, Operation, Value
from oarlock.ir.structural import If, Store, Structural, While
from oarlock.ops.copies import Assign, Cast
from oarlock.ops.views import Reshape


class _Memory:
    """Which values may share memory. A private one has row-major memory that the block made."""

    def __init__(self, block: Block) -> None:
        self.roots: dict[Value, set[Value]] = {value: {value} for value in block.inputs}
        self.private: set[Value] = set()
        self.frames = {e.results[-1] for e in block.operations if isinstance(e.op, If | While)}
        for operation in block.operations:
            op, operands = operation.op, operation.operands
            shares = isinstance(op, View | Structural)
            shared = set().union(*[self.roots[each] for each in operands]) if shares else set()
            for result in operation.results:
                self.roots[result] = shared if isinstance(op, View) else {result, *shared}
                if not shares or (isinstance(op, Reshape) and operands[0] in self.private):
                    self.private.add(result)


def _copied(value: Value, into: list[Operation]) -> Value:
    copy = Value(value.spec.dense())
    into.append(Operation(Cast(value.spec.dtype), (value,), (copy,)))
    return copy


def own_results(block: Block) -> Block:
    """Copy what a caller could not safely hold, and what a Store would overwrite too early."""
    memory = _Memory(block)
    stores = [each for each in block.operations if isinstance(each.op, Store)]
    operations = [each for each in block.operations if not isinstance(each.op, Store)]
    overwritten = {store.operands[0] for store in stores}
    stored = overwritten.union(*[memory.roots[store.operands[1]] for store in stores])
    taken, outputs = set(stored), []
    for position, value in enumerate(block.outputs):
        if position < len(block.results):
            is_safe = value in memory.private and taken.isdisjoint(memory.roots[value])
            taken |= memory.roots[value] if is_safe else set()
        else:
            is_safe = value in memory.frames or stored.isdisjoint(memory.roots[value])
        outputs.append(value if is_safe else _copied(value, operations))
    ordered = []
    for store in stores:
        destination, value = store.operands
        is_safe = overwritten.isdisjoint(memory.roots[value])
        ordered.append(
            store.reading([destination, value if is_safe else _copied(value, operations)])
        )
    return block.running([*operations, *ordered], outputs)


def lower_writes(block: Block) -> Block:
    """Let each update overwrite its operand, after a copy if the old values are still needed."""
    if not any(each.op.updates or isinstance(each.op, Store) for each in block.operations):
        return block
    memory = _Memory(block)
    stores = {each.operands: each for each in block.operations if isinstance(each.op, Store)}
    reads = _reads(block, memory)
    operations: list[Operation] = []
    for position, operation in enumerate(block.operations):
        operands = list(operation.operands)
        if isinstance(operation.op, Store):
            if operation.operands in stores:
                operations.append(operation.but(op=Assign(), results=(Value(operands[0].spec),)))
            continue
        for result, place in operation.op.updates.items():
            value, write = operands[place], (operands[place], operation.results[result])
            later = [at for root in memory.roots[value] for at in reads[root] if at >= position]
            if len(later) == 1 and (value in memory.private or write in stores):
                stores.pop(write, None)
            else:
                operands[place] = _copied(value, operations)
        operations.append(operation.reading(operands))
    return block.running(operations)


def _reads(block: Block, memory: _Memory) -> dict[Value, list[int]]:
    """For each root, the position of every read of its memory."""
    found: dict[Value, list[int]] = defaultdict(list)
    read: list[Sequence[Value]] = [
        each.operands[isinstance(each.op, Store) :] for each in block.operations
    ]
    for position, values in enumerate([*read, block.outputs]):
        for root in (root for value in values for root in memory.roots[value]):
            found[root].append(position)
    return found
