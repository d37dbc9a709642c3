"""Recurrent cells, and their run over a sequence: one op, so its length can stay symbolic."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oarlock import ops
from oarlock.core.dtype import bool_, float32, float64
from oarlock.core.errors import blame
from oarlock.core.mode import mode, run
from oarlock.core.op import Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, number
from oarlock.ops import cells
from oarlock.ops.cells import GATE_COUNTS
from oarlock.ops.rules import require_dtype, require_rank, require_shape
from oarlock.ops.sweeps import KeepingSweep, Sweep, stacked, steps_of

__all__ = ["Cell", "run_cell"]

_ABSENT = number(0)


class Cell(NamedTuple):
    """What acts on the hidden state. `weight` is [hidden, gates]; only an LSTM projects."""

    kind: str
    weight: Tensor
    bias: Tensor | None
    projection: Tensor | None

    def step(self, driven: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """The next states, hidden one first. `driven` is the input's share of the gates."""
        inputs = cells.inputs_of(self.kind, driven, ops.linear(states[0], self.weight, self.bias))
        (hidden, *others), _ = cells.advance(self.kind, cells.tensor_maths(), inputs, states)
        return hidden if self.projection is None else ops.matmul(hidden, self.projection), *others


class RunCell(Op):
    """A `Cell` run over [steps, batch, gates]: each step's hidden state, then the last states.

    A sample's states stand still at the steps where it is not `active`. A number stands for an
    absent `bias`, `projection` or `active`.
    """

    kind: str
    backwards: bool

    dtypes = (float32, float64)
    differentiable = 3

    def infer(
        self, driven: Spec, weight: Spec, bias: Spec, projection: Spec, active: Spec, *states: Spec
    ) -> tuple[Spec, ...]:
        require_rank(driven, 3, "inputs")
        require_rank(weight, 2, "weight_hh")
        if len(states) != (wanted := 2 if self.kind == "lstm" else 1):
            raise ValueError(blame(f"there must be {wanted} states, but got {len(states)}"))
        (steps, batch, *_), (width, gates, *_) = driven.shape, weight.shape
        size = gates // GATE_COUNTS[self.kind]
        sizes = [size if projection.is_number else width, size]
        for spec, shape, name in [
            (driven, (steps, batch, size * GATE_COUNTS[self.kind]), "inputs"),
            (weight, (sizes[0], size * GATE_COUNTS[self.kind]), "weight_hh"),
            (bias, (gates,), "bias_hh"),
            (projection, (size, width), "weight_ho"),
            (active, (steps, batch, 1), "active"),
            *[(state, (batch, sizes[at]), "initial_states") for at, state in enumerate(states)],
        ]:
            if not spec.is_number:
                require_shape(spec, shape, name)
                require_dtype(spec, bool_ if name == "active" else driven.dtype, name)
        return driven.dense((steps, batch, width)), *[state.dense() for state in states]

    def expand(
        self,
        driven: Tensor,
        weight: Tensor,
        bias: Tensor,
        projection: Tensor,
        active: Tensor,
        *states: Tensor,
    ) -> tuple[Tensor, ...]:
        if projection.spec.is_number:
            operands = driven, weight, bias, active, stacked(states)
            keeps = mode().records and any(x.spec.needs_grad for x in operands)
            sweep = (KeepingSweep if keeps else Sweep)(self.kind, self.backwards)
            out, last, *_ = run(sweep, *operands)
            return out, *steps_of(last)
        cell = Cell(self.kind, weight, None if bias.spec.is_number else bias, projection)
        order = -1 if self.backwards else 1
        masks = [] if active.spec.is_number else steps_of(active)
        outputs = []
        for at, step in list(enumerate(steps_of(driven)))[::order]:
            new = cell.step(step, states)
            outputs.append(new[0])
            pairs = zip(new, states, strict=True)
            states = tuple([ops.where(masks[at], *pair) for pair in pairs]) if masks else new
        if not outputs:
            nothing = ops.reshape(driven, (0, *states[0].spec.shape))
            return ops.copy(nothing), *map(ops.copy, states)
        return stacked(outputs[::order]), *states

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        cell = draw(5, 16) / 3, draw(16), draw(4, 5) / 3
        operands = draw(3, 2, 16), *cell, draw.mask(3, 2, 1), draw(2, 5), draw(2, 4)
        yield Sample(*operands, kind="lstm", backwards=True)


def run_cell(
    cell: Cell, driven: Tensor, states: Sequence[Tensor], active: Tensor | None, backwards: bool
) -> tuple[Tensor, ...]:
    optional = [_ABSENT if each is None else each for each in (cell.bias, cell.projection, active)]
    return tuple(run(RunCell(cell.kind, backwards), driven, cell.weight, *optional, *states))
