"""The gradient of a region, as a block: the ops' own rules, traced along its tape."""

from collections.abc import Sequence
from typing import NamedTuple

from oarlock.autograd import engine
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ir.program import Value, free_values, needed
from oarlock.ir.regions import Region
from oarlock.ir.tracer import Trace


class Taped(NamedTuple):
    """A finished region, and the tensors that it gives."""

    region: Region
    results: list[Tensor]

    def pull_back(
        self, seeds: Sequence[Tensor | None], leaves: Sequence[Tensor]
    ) -> list[Tensor | None]:
        """The gradient of each of `leaves`, given one or None for each result."""
        pairs = [(r, s) for r, s in zip(self.results, seeds, strict=True) if s is not None]
        return engine.gradients([r for r, _ in pairs], [s for _, s in pairs], leaves, True, False)


def close_gradient(
    trace: Trace, region: Region, grads: Sequence[Tensor]
) -> tuple[list[Value], list[Value]]:
    """Finish a gradient's region. Gives what it uses from outside, and from its forward region."""
    block, forward = region.block, region.forward
    assert forward is not None
    block.outputs = [trace.value_of(grad) for grad in grads]
    block.operations = needed(block.operations, block.outputs)
    free = [v for v in free_values(block.operations, block.outputs) if v not in region.defined]
    reads = [value for value in free if value in forward.defined]
    for value in reads:
        forward.block.keep(value)
    return [value for value in free if value not in forward.defined], reads


def refuse_second_gradient(what: str) -> NotImplementedError:
    return NotImplementedError(blame(f"a gradient of the gradient of {what} is not implemented"))
