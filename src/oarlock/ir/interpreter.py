"""Runs a block one operation at a time, on the current mode's plans."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from oarlock import ops
from oarlock.core import placement
from oarlock.core.dim import Symbolic, substitute
from oarlock.core.mode import run
from oarlock.core.op import Op, View
from oarlock.core.placement import on_device
from oarlock.core.tensor import Tensor
from oarlock.ir.nesting import mapped
from oarlock.ir.program import Block, Operation, Value
from oarlock.ir.structural import HostCall, Sizes, Structural


class _Step(NamedTuple):
    operation: Operation
    has_symbols: bool
    learns_sizes: bool
    last_used: list[Value]


_steps: WeakKeyDictionary[Block, list[_Step]] = WeakKeyDictionary()


def interpret(
    block: Block, inputs: Sequence[Tensor], sizes: Sizes, has_input_sizes: bool = False
) -> list[Tensor]:
    """The block's outputs. Ops that update an operand do so, as `lower_writes` has prepared."""
    steps = _steps.get(block)
    if steps is None:
        steps = _steps[block] = _steps_of(block)
    tensors = dict(zip(block.inputs, inputs, strict=True))
    tensor_of = tensors.__getitem__
    if not has_input_sizes:
        learn_sizes(block.inputs, inputs, sizes)
    for operation, has_symbols, learns_sizes, last_used in steps:
        op = with_sizes(operation.op, sizes) if has_symbols else operation.op
        try:
            operands = [*map(tensor_of, operation.operands)]
            if placement.uses_devices and isinstance(op, HostCall) and operation.results:
                results = _placed_results(op, operands, operation.results, sizes)
            else:
                results = apply(op, operands, sizes)
        except Exception as error:
            locate(error, operation)
            raise
        if learns_sizes:
            learn_sizes(operation.results, results, sizes)
        tensors.update(zip(operation.results, results, strict=True))
        for value in last_used:
            del tensors[value]
    return [*map(tensor_of, block.outputs)]


def apply(op: Op, operands: Sequence[Tensor], sizes: Sizes) -> Sequence[Tensor]:
    if isinstance(op, Structural):
        return op.execute(interpret, sizes, *operands)
    results = ops.viewed(op, *operands) if isinstance(op, View) else run(op, *operands)
    return results if isinstance(results, tuple) else (results,)


def _placed_results(
    op: HostCall, operands: Sequence[Tensor], wanted: Sequence[Value], sizes: Sizes
) -> Sequence[Tensor]:
    """The graph says where they lie, whichever device is the current one by now."""
    with on_device(wanted[0].spec.device):
        results = apply(op, operands, sizes)
    return [ops.transfer(x, value.spec.device) for x, value in zip(results, wanted, strict=True)]


def locate(error: Exception, operation: Operation) -> None:
    if operation.location and not hasattr(error, "__notes__"):
        error.add_note(f"The graph got this operation at: {operation.location}")


def with_sizes(op: Op, sizes: Sizes) -> Op:
    concrete: Op = mapped(lambda size: substitute(size, sizes), Symbolic, op)
    return concrete


def learn_sizes(values: Sequence[Value], tensors: Sequence[Tensor], sizes: Sizes) -> None:
    for value, tensor in zip(values, tensors, strict=True):
        if value.spec.is_symbolic:
            actual: Any = tensor.spec.shape
            for size, known in zip(value.spec.shape, actual, strict=True):
                if isinstance(size, Symbolic):
                    sizes.setdefault(size, known)


def _steps_of(block: Block) -> list[_Step]:
    steps, later = [], {*block.inputs, *block.outputs}
    for each in reversed(block.operations):
        last_used = list({*each.operands, *each.results} - later)
        later.update(last_used)
        has_symbols = bool(each.symbols) and not each.regions
        steps.append(_Step(each, has_symbols, bool(each.new_symbols), last_used))
    return steps[::-1]
