"""Running any cell over a sequence: one call for each step, unless the cell is Oarlock's own."""

from functools import partial
from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim
from oarlock.core.dtype import int64
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import tracer
from oarlock.ops.rules import require_rank, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle import _nests as nests
from oarlock.paddle._public import public
from oarlock.paddle.nn.functional.sequences import within_lengths
from oarlock.paddle.nn.layer.layers import Layer
from oarlock.paddle.nn.layer.rnn.cells import GRUCell, LSTMCell, SimpleRNNCell
from oarlock.paddle.tensor.joins import concat, stack

__all__ = ["RNN", "BiRNN"]


def swap_time(x: Tensor) -> Tensor:
    """Between [batch, steps, ...] and [steps, batch, ...]."""
    require_rank(args.tensor(x, "inputs").spec, 2, "inputs")
    return ops.transpose(x, (1, 0, *range(2, x.spec.rank)))


def active_steps(sequence_length: Tensor, steps: Dim, batch: Dim) -> Tensor:
    """Whether each sample is still running, as [steps, batch]."""
    require_shape(args.tensor(sequence_length, "sequence_length").spec, (batch,), "sequence_length")
    return swap_time(within_lengths(sequence_length, steps))


def by_sample(condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor:
    """`where`, with a condition for the leading axes."""
    spread = (*condition.spec.shape, *[1] * (chosen.spec.rank - condition.spec.rank))
    return ops.where(ops.reshape(condition, spread), chosen, otherwise)


def joined_steps(steps: list[Any], time_major: bool) -> Any:
    """One nest of sequences, from a nest for each step."""
    axis = 0 if time_major else 1
    return nests.mapped(lambda *parts: stack(parts, axis), *steps)


def _runs_in_one_call(cell: Layer, inputs: Any, states: Any) -> bool:
    """Whether the steps would run only Oarlock's own code, and broadcast nothing."""
    is_stock = type(cell) in (GRUCell, LSTMCell, SimpleRNNCell) and "forward" not in vars(cell)
    if not is_stock or cell._forward_pre_hooks or cell._forward_post_hooks or mode().policy:
        return False
    if not isinstance(inputs, Tensor) or inputs.spec.rank != 3:
        return False
    batch, sizes = inputs.spec.shape[1], nests.leaves(cell.state_shape)
    given = [isinstance(x, Tensor) and x.spec.dense() for x in nests.leaves(states)]
    return given == [inputs.spec.dense((batch, size)) for size in sizes]


def _unrolled(
    cell: Layer,
    inputs: Any,
    states: Any,
    sequence_length: Tensor | None,
    time_major: bool,
    is_reverse: bool,
    keywords: dict[str, Any],
) -> tuple[Any, Any]:
    if states is None:
        states = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=1 if time_major else 0)
    inputs = inputs if time_major else nests.mapped(swap_time, inputs)
    first = args.tensor(nests.leaves(inputs)[0], "inputs")
    require_rank(first.spec, 2, "inputs")
    count, batch, *_ = args.sizes_of(first)
    if (trace := tracer()) is not None and trace.may_be_saved and not isinstance(count, int):
        active = None if sequence_length is None else active_steps(sequence_length, count, batch)
        whole, states = _looped(partial(cell, **keywords), inputs, states, active, is_reverse)
        return whole if time_major else nests.mapped(swap_time, whole), states
    if not count:
        raise ValueError(blame("`inputs` must have a step, from which the cell shapes its outputs"))
    active = None if sequence_length is None else active_steps(sequence_length, count, batch)
    if not keywords and _runs_in_one_call(cell, inputs, states):
        flags = None if active is None else active[..., None]
        out, *last = cell._run(inputs, nests.leaves(states), flags, is_reverse)
        out = out if time_major else ops.contiguous(swap_time(out))
        return out, tuple(last) if last[1:] else last[0]
    order, outputs = -1 if is_reverse else 1, []
    feeds = nests.mapped(lambda x: iter(ops.steps_of(x)[::order]), inputs)
    for step in range(count)[::order]:
        output, new = cell(nests.mapped(next, feeds), states, **keywords)
        states = (
            new if active is None else nests.mapped(partial(by_sample, active[step]), new, states)
        )
        outputs.append(output)
    return joined_steps(outputs[::order], time_major), states


def _looped(
    cell: Any, inputs: Any, states: Any, active: Tensor | None, is_reverse: bool
) -> tuple[Any, Any]:
    """For an open number of steps. The first is taken outside the loop, and shapes the outputs."""
    from oarlock.ir.control_flow import while_loop

    count = nests.leaves(inputs)[0].spec.shape[0]

    def step(turn: Tensor, outputs: Any, states: Any) -> tuple[Any, Any]:
        at = ops.reshape(ops.size_of(count - 1) - turn if is_reverse else turn, (1,))
        output, new = cell(nests.mapped(lambda x: ops.gather_nd(x, at), inputs), states)
        if active is not None:
            new = nests.mapped(partial(by_sample, ops.gather_nd(active, at)), new, states)
        if outputs is None:
            return nests.mapped(lambda y: ops.broadcast_to(y, (count, *y.spec.shape)), output), new
        return nests.mapped(
            lambda whole, y: ops.scatter_nd(whole, at, y, False), outputs, output
        ), new

    def nested(tensors: Any) -> Any:
        places = iter(tensors)
        return nests.mapped(lambda _: next(places), first)

    def listed(nest: Any) -> list[Tensor]:
        found: list[Tensor] = []
        nests.mapped(found.append, nest)
        return found

    def body(turn: Tensor, *carried: Tensor) -> tuple[Tensor, list[Tensor]]:
        return turn + 1 < ops.size_of(count), [turn + 1, *listed(step(turn, *nested(carried)))]

    first, second = step(ops.full((), 0, int64), None, states), ops.full((), 1, int64)
    _, *last = while_loop(second < ops.size_of(count), body, [second, *listed(first)])
    outputs, states = nested(last)
    return outputs, states


@public("paddle.nn")
class RNN(Layer):
    """Runs `cell` over [batch, steps, ...], or with `time_major` over [steps, batch, ...]."""

    def __init__(self, cell: Layer, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, Any]:
        """The outputs and the last states. A sample's states stand still beyond its length."""
        order = self.time_major, self.is_reverse
        return _unrolled(self.cell, inputs, initial_states, sequence_length, *order, kwargs)


@public("paddle.nn")
class BiRNN(Layer):
    """Runs one cell forwards and one backwards, and joins their outputs along the last axis."""

    def __init__(self, cell_fw: Layer, cell_bw: Layer, time_major: bool = False) -> None:
        super().__init__()
        if cell_fw.input_size != cell_bw.input_size:
            got = f"{cell_fw.input_size} and {cell_bw.input_size}"
            raise ValueError(blame(f"the cells must have one `input_size`, but got {got}"))
        self.cell_fw, self.cell_bw, self.time_major = cell_fw, cell_bw, time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, tuple[Any, Any]]:
        """The outputs, and the pair of both cells' last states."""
        starts = (None, None) if initial_states is None else initial_states
        if len(starts) != 2:
            raise AssertionError(blame(f"`initial_states` must be a pair, but got {len(starts)}"))
        (ahead, ahead_states), (behind, behind_states) = (
            _unrolled(cell, inputs, start, sequence_length, self.time_major, reverse, kwargs)
            for cell, start, reverse in zip(
                (self.cell_fw, self.cell_bw), starts, (False, True), strict=True
            )
        )
        outputs = nests.mapped(lambda *pair: concat(pair, -1), ahead, behind)
        return outputs, (ahead_states, behind_states)
