"""Several ops as one, whose loop has each op's expression in the place of its consumer's load."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from oarlock import loops
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.ir.interpreter import apply
from oarlock.loops import Axes, Expr, Inlined, Operand, Put
from oarlock.ops.reductions import Reduction
from oarlock.ops.rules import broadcast_shapes
from oarlock.ops.views import BroadcastTo

_Item = TypeVar("_Item")


class Step(NamedTuple):
    op: Op
    operands: tuple[int, ...]
    """Positions among the fused op's operands, and then the steps' results."""


class Fused(Op):
    """Every value in it broadcasts to one shape, whose axes are the kernel's loops."""

    steps: tuple[Step, ...]
    given: tuple[int, ...]
    """The positions of the results."""

    differentiable = 0

    def _every(self, operands: Sequence[_Item], compute: Callable[..., _Item]) -> list[_Item]:
        values = list(operands)
        for op, positions in self.steps:
            values.append(compute(op, *[values[position] for position in positions]))
        return values

    def _specs(self, operands: Sequence[Spec]) -> list[Spec]:
        return self._every(operands, lambda op, *specs: op.results(*specs)[0].dense())

    def infer(self, *operands: Spec) -> tuple[Spec, ...]:
        specs = self._specs(operands)
        return tuple([specs[position] for position in self.given])

    def expand(self, *operands: Tensor) -> Any:
        values = self._every(operands, lambda op, *tensors: apply(op, tensors, {})[0])
        return tuple([values[position] for position in self.given])

    def loop(self, _: Axes, *operands: Operand) -> tuple[Put, ...] | None:
        specs = self._specs([operand.spec for operand in operands])
        domain = broadcast_shapes(*[spec.shape for spec in specs])
        if 0 in domain:
            return None
        at = loops.axes(domain)
        values = [Inlined(operand[at], operand.spec) for operand in operands]
        for (op, positions), spec in zip(self.steps, specs[len(operands) :], strict=True):
            sources = [values[position] for position in positions]
            if (isinstance(op, Reduction) or op.span()) and sources[0].shape != domain:
                return None  # a symbol is 1 in this run, and broadcasts
            value = _element(op, at[len(at) - spec.rank :], sources)
            if value is None:
                return None
            values.append(Inlined(value.cast(spec.dtype), spec))
        return tuple([_stored(values[position], at) for position in self.given])


def _element(op: Op, at: Axes, operands: list[Inlined]) -> Expr | None:
    if isinstance(op, BroadcastTo):
        return operands[0].value
    if isinstance(op, Reduction):
        return op.fold(operands[0].value.widened(), tuple([at[axis] for axis in op.axes]))
    element: Expr | None = op.loop(at, *operands)
    return element


def _stored(result: Inlined, at: Axes) -> Put:
    pairs = zip(at[len(at) - result.rank :], result.shape, strict=True)
    return Put([axis if axis.extent == size else 0 for axis, size in pairs], result.value)
