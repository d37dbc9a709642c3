"""The same graph on another device, for a program whose executor chooses where it runs."""

import functools
from typing import Any

from oarlock.backends.api import placed_now
from oarlock.core.spec import Spec
from oarlock.ir.nesting import mapped
from oarlock.ir.program import Block, Operation, Value
from oarlock.ir.structural import Data
from oarlock.ops.copies import Cast, Transfer

_PARTS: Any = Value, Block, Data


def moved(block: Block, device: str) -> Block:
    @functools.cache
    def value_of(old: Value) -> Value:
        spec = old.spec
        there = Spec(spec.shape, spec.dtype, device, needs_grad=spec.needs_grad)
        return Value(spec if spec.is_number else there, old.name)

    def part_of(old: Value | Block | Data) -> Any:
        if isinstance(old, Data):
            return Data(placed_now(old.tensor, device))
        if isinstance(old, Value):
            return value_of(old)
        inputs, outputs, kept = mapped(value_of, Value, (old.inputs, old.outputs, old.kept))
        return Block(inputs, [*map(operation_of, old.operations)], outputs, kept)

    def operation_of(old: Operation) -> Operation:
        op = mapped(part_of, _PARTS, old.op)
        if isinstance(op, Transfer):
            op = Cast(old.results[0].spec.dtype)
        elif "device" in op.fields:
            op = type(op)(**{name: getattr(op, name) for name in op.fields} | {"device": device})
        operands, results = mapped(value_of, Value, (old.operands, old.results))
        return old.but(op=op, operands=operands, results=results)

    result: Block = part_of(block)
    return result
