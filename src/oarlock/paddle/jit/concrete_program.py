"""A function's graph as a `Program`."""

from collections.abc import Sequence
from typing import NamedTuple

from oarlock.compiler.function import CompiledFunction
from oarlock.core.tensor import Tensor
from oarlock.ir.program import Value
from oarlock.ir.structural import Store
from oarlock.paddle.static.program import Program


class ConcreteProgram(NamedTuple):
    """The forward pass for one kind of call. An executor can run it, on the layers' own memory."""

    inputs: list[Tensor]
    outputs: list[Tensor]
    parameters: Sequence[Tensor]
    main_program: Program
    startup_program: Program


def concrete_program(compiled: CompiledFunction, names: Sequence[str | None]) -> ConcreteProgram:
    """`names` has one for each tensor argument, or None."""
    program, block = Program(), compiled.forward.source
    trace, count = program.trace, len(block.inputs) - len(compiled.states)
    given = [*names, *[None] * count]
    inputs = [
        trace.add_input(given[at] or f"input_{at}", value.spec)
        for at, value in enumerate(block.inputs[:count])
    ]
    owners = [each.tensor() for each in compiled.states]
    state = [twin if x is None else x for x, twin in zip(owners, compiled.state, strict=True)]
    cells = dict(zip(block.inputs, map(trace.cell_of, [*inputs, *state]), strict=True))
    own: dict[Value, Value] = {value: cell.value for value, cell in cells.items()}
    for operation in block.operations:
        operands = [own.get(value, value) for value in operation.operands]
        if isinstance(operation.op, Store):
            cells[operation.operands[0]].value = operands[1]
        else:
            trace.top.append(operation.reading(operands))
    outputs = [trace.tensor(own.get(value, value)) for value in block.results]
    for position, x in enumerate(outputs):
        vars(x)["_output_position"] = position  # for `jit.save`'s `output_spec`
    return ConcreteProgram(inputs, outputs, program.all_parameters(), program, Program())
