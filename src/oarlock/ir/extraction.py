"""Takes a finished graph out of a trace."""

from collections.abc import Callable, Sequence

from oarlock.core.errors import blame
from oarlock.core.tracing import UntraceableError
from oarlock.ir.program import Block, Operation, Value
from oarlock.ir.structural import Constant, Data, Store
from oarlock.ir.tracer import Capture, Trace


def extract(
    trace: Trace,
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    is_state: Callable[[Capture], bool],
) -> tuple[Block, list[Capture]]:
    """The graph from `inputs` to `outputs`, and the captured memory that is its further inputs.

    State is read on each run, and stored at the end if it changed. Other captures are constants.
    """
    captures = list(trace.captures.values())
    states = [each for each in captures if is_state(each)]
    constants = [
        Operation(Constant(Data(each.twin())), (), (each.value,))
        for each in captures
        if not is_state(each)
    ]
    changed = [each for each in states if each.cell.value is not each.value]
    for each in changed:
        if any(other is not each and other.aliases() is each.aliases() for other in states):
            problem = "a graph cannot write to a tensor while it reads another view of its memory"
            raise UntraceableError(blame(problem))
    stores = [Operation(Store(), (each.value, each.cell.value), ()) for each in changed]
    operations = [*constants, *trace.top.block.operations, *stores]
    return Block([*inputs, *[each.value for each in states]], operations, list(outputs)), states
