"""Times each operation of a block on its own, as an eager call."""

import time
import warnings
from collections.abc import Sequence

from oarlock import ops
from oarlock.compiler.writes import lower_writes
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor
from oarlock.ir.interpreter import apply, learn_sizes, with_sizes
from oarlock.ir.nesting import mapped
from oarlock.ir.program import Block, Operation
from oarlock.ir.rewriter import PassManager
from oarlock.ir.structural import Sizes, Store
from oarlock.paddle.tensor.generators import drawing_from, seeded

_REPEATS = 4  # the first one compiles
_lower = PassManager(lower_writes)


def seconds_per_operation(block: Block, inputs: Sequence[Tensor]) -> dict[Operation, float]:
    """The best of a few runs. It leaves the inputs and the random generator as they were."""
    tensors, seconds = dict(zip(block.inputs, inputs, strict=True)), {}
    sizes: Sizes = {}
    learn_sizes(block.inputs, inputs, sizes)
    with using(mode().recording(False).casting(None)), drawing_from(seeded(0)):
        for operation in (each for each in block.operations if not isinstance(each.op, Store)):
            try:
                operands = [tensors[value] for value in operation.operands]
                results, seconds[operation] = _timed(operation, operands, sizes)
            except (ArithmeticError, LookupError, ValueError, RuntimeError) as error:
                advice = "give inputs that the graph can run on"
                warnings.warn(
                    f"oarlock.show: the times end early ({error}); {advice}", stacklevel=4
                )
                break
            learn_sizes(operation.results, results, sizes)
            tensors.update(zip(operation.results, results, strict=True))
    return seconds


def _timed(
    operation: Operation, operands: list[Tensor], sizes: Sizes
) -> tuple[Sequence[Tensor], float]:
    op = (
        mapped(_lower, Block, operation.op)
        if operation.regions
        else with_sizes(operation.op, sizes)
    )
    written, seconds = set(op.updates.values()), []
    for _ in range(1 if operation.has_effect else _REPEATS):
        given = [ops.copy(x) if at in written else x for at, x in enumerate(operands)]
        start = time.perf_counter()
        results = apply(op, given, sizes)
        seconds.append(time.perf_counter() - start)
    return results, min(seconds)
