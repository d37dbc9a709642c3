"""A cell without a projection, run over a sequence in one kernel, and the way back.

`driven` is [steps, batch, gates], and `weight` is [hidden, gates]. The states are stacked, as
[states, batch, hidden]. A number stands for an absent `bias` or `active`.
"""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, cast

from oarlock import ops
from oarlock.core.dim import Dim
from oarlock.core.dtype import bool_, float32, float64
from oarlock.core.mode import mode, run
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.ops import cells
from oarlock.ops.cells import GATE_COUNTS, KEPT_COUNTS, STATE_COUNTS
from oarlock.ops.rules import require_dtype, require_rank, require_shape

__all__ = ["stacked", "steps_of"]


def steps_of(x: Tensor) -> list[Tensor]:
    """The slices along the first axis.

    They are cut by halving, since the gradient of each cut fills a tensor of its parent's size.
    """
    count = cast(int, x.spec.shape[0])
    if count < 2:
        return [ops.reshape(x, x.spec.shape[1:])] if count else []
    half = count // 2
    return steps_of(ops.narrow(x, 0, 0, half)) + steps_of(ops.narrow(x, 0, half, count - half))


def stacked(steps: Sequence[Tensor]) -> Tensor:
    """The inverse of `steps_of`, for one step or more."""
    return ops.concat([ops.reshape(step, (1, *step.spec.shape)) for step in steps], 0)


class _Sweeping(Op):
    kind: str
    backwards: bool

    dtypes = (float32, float64)
    differentiable = 2

    def sizes(self, sequence: Spec, weight: Spec, active: Spec, states: Spec) -> tuple[Dim, ...]:
        """The steps, the batch and the hidden size."""
        require_rank(sequence, 3, "inputs")
        require_rank(weight, 2, "weight_hh")
        (steps, batch, *_), size = sequence.shape, weight.shape[0]
        _require(weight, sequence.dense((size, GATE_COUNTS[self.kind] * size)), "weight_hh")
        _require(states, sequence.dense((STATE_COUNTS[self.kind], batch, size)), "initial_states")
        if not active.is_number:
            _require(active, sequence.dense((steps, batch, 1), bool_), "active")
        return steps, batch, size

    def in_order(self, *sequences: Tensor) -> list[Any]:
        """Each step's slices, in the order of the run, with True for those of a number."""
        cut = [None if x.spec.is_number else steps_of(x) for x in sequences]
        steps = [[True if x is None else x[at] for x in cut] for at in range(len(cut[0] or ()))]
        return steps[::-1] if self.backwards else steps

    def joined(self, steps: Sequence[Tensor], like: Spec) -> Tensor:
        """The inverse of `in_order`."""
        if not steps:
            return ops.zeros(like)
        return stacked(steps[::-1] if self.backwards else steps)


def _require(spec: Spec, wanted: Spec, name: str) -> None:
    require_shape(spec, wanted.shape, name)
    require_dtype(spec, wanted.dtype, name)


def _where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    return chosen if condition is True else ops.where(condition, chosen, otherwise)


class Sweep(_Sweeping):
    """Each step's hidden state, and the last states."""

    outputs: ClassVar[tuple[str, ...]] = ("out", "last")

    def infer(
        self, driven: Spec, weight: Spec, bias: Spec, active: Spec, first: Spec
    ) -> tuple[Spec, ...]:
        steps, batch, size = self.sizes(driven, weight, active, first)
        require_shape(driven, (steps, batch, weight.shape[1]), "inputs")
        if not bias.is_number:
            _require(bias, driven.dense(weight.shape[1:]), "bias_hh")
        out, kept = (driven.dense((steps, batch, n * size)) for n in (1, KEPT_COUNTS[self.kind]))
        return (out, first.dense(), out, kept)[: len(self.outputs)]

    def expand(self, *operands: Tensor) -> tuple[Tensor, ...]:
        driven, weight, bias, active, first = operands
        states, records = steps_of(first), []
        for step, is_active in self.in_order(driven, active):
            fed_back = ops.linear(states[0], weight, None if bias.spec.is_number else bias)
            inputs = cells.inputs_of(self.kind, step, fed_back)
            new, kept = cells.advance(self.kind, cells.tensor_maths(), inputs, states)
            records.append(
                [new[0], *([states[0], ops.concat(kept, 1)] if self.outputs[2:] else [])]
            )
            states = [_where(is_active, *pair) for pair in zip(new, states, strict=True)]
        out, _, *others = self.infer(*[x.spec for x in operands])
        sequences = [
            self.joined([record[at] for record in records], spec)
            for at, spec in enumerate([out, *others])
        ]
        return sequences[0], stacked(states), *sequences[1:]

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        operands = draw(3, 4, 15), draw(5, 15) / 9, 0, draw.mask(3, 4, 1), draw(1, 4, 5)
        yield Sample(*operands, kind="gru", backwards=True)


class KeepingSweep(Sweep):
    """Also the hidden state `before` each step, and what its cell `kept` for the gradient."""

    outputs = ("out", "last", "before", "kept")

    def vjp(
        self, grad: Any, call: Call, driven: Tensor, weight: Tensor, bias: Tensor, active: Tensor,
        first: Tensor, before: Tensor, kept: Tensor,
    ) -> Grads:  # fmt: skip
        if mode().records:  # higher derivatives go through what was kept too
            before, kept = self.expand(driven, weight, bias, active, first)[2:]
        for_out, for_last = (
            ops.zeros(like.spec.dense()) if given is None else given
            for given, like in zip(grad, (before, first), strict=True)
        )
        operands = kept, before, weight, active, for_out, for_last
        shares, for_first = run(SweepGrad(self.kind, self.backwards), *operands)
        for_driven, for_fed_back = (steps_of(shares)[at] for at in (0, -1))
        steps, batch, size = before.spec.shape
        tall = ops.reshape(for_fed_back, (steps * batch, weight.spec.shape[1]))
        # Transposed, since the weight is a view of a parameter that lies so.
        for_weight = ops.matmul(tall, ops.reshape(before, (steps * batch, size)), True)
        return for_driven, ops.swap_last(for_weight), tall, None, for_first

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        operands = draw(3, 4, 20), draw(5, 20) / 9, draw(20), 0, draw(2, 4, 5)
        yield Sample(*operands, kind="lstm", backwards=False)
        yield from Sweep.samples(draw)


class SweepGrad(_Sweeping):
    """The gradients of the gates, stacked as `cells.shares_of` lists them, and the first states."""

    outputs = ("shares", "for_first")

    def infer(
        self, kept: Spec, before: Spec, weight: Spec, active: Spec, for_out: Spec, for_last: Spec
    ) -> tuple[Spec, ...]:
        steps, batch, size = self.sizes(kept, weight, active, for_last)
        require_shape(kept, (steps, batch, KEPT_COUNTS[self.kind] * size), "kept")
        for spec in (before, for_out):
            _require(spec, kept.dense((steps, batch, size)), "grad")
        count = 2 if self.kind == "gru" else 1
        return kept.dense((count, steps, batch, weight.shape[1])), for_last.dense()

    def expand(self, *operands: Tensor) -> tuple[Tensor, ...]:
        kept, before, weight, active, for_out, for_last = operands
        maths, grads, records = cells.tensor_maths()._replace(where=_where), steps_of(for_last), []
        for own, hidden, is_active, grad in self.in_order(kept, before, active, for_out)[::-1]:
            parts = cells.pieces(own, KEPT_COUNTS[self.kind])
            step = is_active, self.kind, maths, parts, hidden
            for_inputs, grads = cells.retreat_where(*step, [grad, *grads])
            shares = [ops.concat(each, 1) for each in cells.shares_of(self.kind, for_inputs)]
            grads[0] = grads[0] + ops.matmul(shares[-1], weight, False, True)
            records.append(shares)
        shape = self.infer(*[x.spec for x in operands])[0].shape
        like = kept.spec.dense(shape[1:])
        columns = [[record[at] for record in records[::-1]] for at in range(cast(int, shape[0]))]
        return stacked([self.joined(column, like) for column in columns]), stacked(grads)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        for kind, count in STATE_COUNTS.items():
            kept = draw(3, 4, 5 * KEPT_COUNTS[kind], low=-0.5, high=1)
            weight, active = draw(5, 5 * GATE_COUNTS[kind]) / 9, draw.mask(3, 4, 1)
            operands = kept, draw(3, 4, 5), weight, active, draw(3, 4, 5), draw(count, 4, 5)
            yield Sample(*operands, kind=kind, backwards=kind == "lstm")
