"""The formulas of recurrent cells, which serve both tensors and the values of a kernel.

A cell's `inputs` are its gates before their activations. A GRU has four: its candidate's share
from the input and that from the hidden state stay apart.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock import ops
from oarlock.core.tensor import Tensor

__all__ = ["GATE_COUNTS"]

GATE_COUNTS = {"tanh": 1, "relu": 1, "gru": 3, "lstm": 4}
STATE_COUNTS = {"tanh": 1, "relu": 1, "gru": 1, "lstm": 2}
KEPT_COUNTS = {"tanh": 1, "relu": 1, "gru": 4, "lstm": 5}


class Maths(NamedTuple):
    sigmoid: Callable[[Any], Any]
    tanh: Callable[[Any], Any]
    relu: Callable[[Any], Any]
    where: Callable[[Any, Any, Any], Any]


def tensor_maths() -> Maths:
    return Maths(ops.sigmoid, ops.tanh, ops.relu, ops.where)


def pieces(x: Tensor, count: int) -> list[Tensor]:
    """Equal parts along the last axis."""
    last = x.spec.rank - 1
    width = x.spec.shape[last] // count
    return [ops.narrow(x, last, at * width, width) for at in range(count)] if count > 1 else [x]


def gru_inputs(driven: Sequence[Any], fed_back: Sequence[Any]) -> list[Any]:
    return [driven[0] + fed_back[0], driven[1] + fed_back[1], driven[2], fed_back[2]]


def inputs_of(kind: str, driven: Tensor, fed_back: Tensor) -> list[Tensor]:
    """From the input's share of all the gates, and the hidden state's."""
    if kind == "gru":
        return gru_inputs(pieces(driven, 3), pieces(fed_back, 3))
    return pieces(driven + fed_back, GATE_COUNTS[kind])


def shares_of(kind: str, for_inputs: Sequence[Any]) -> list[Sequence[Any]]:
    """The gates' gradients for the input's share, then for the hidden state's if they differ."""
    return [for_inputs[:3], [*for_inputs[:2], for_inputs[3]]] if kind == "gru" else [for_inputs]


def advance(
    kind: str, maths: Maths, inputs: Sequence[Any], states: Sequence[Any]
) -> tuple[list[Any], list[Any]]:
    """The next states, hidden one first, and what `retreat` needs."""
    if kind == "gru":
        reset, update = map(maths.sigmoid, inputs[:2])
        candidate = maths.tanh(inputs[2] + reset * inputs[3])
        return [(states[0] - candidate) * update + candidate], [reset, update, candidate, inputs[3]]
    if kind != "lstm":
        hidden = (maths.tanh if kind == "tanh" else maths.relu)(inputs[0])
        return [hidden], [hidden]
    admit, keep, reveal = (maths.sigmoid(inputs[at]) for at in (0, 1, 3))
    candidate = maths.tanh(inputs[2])
    memory = keep * states[1] + admit * candidate
    return [reveal * maths.tanh(memory), memory], [admit, keep, candidate, reveal, states[1]]


def retreat(
    kind: str, maths: Maths, kept: Sequence[Any], hidden: Any, grads: Sequence[Any]
) -> tuple[list[Any], list[Any]]:
    """The gradients of `advance`'s inputs, and those that reach its states directly, or 0."""
    grad = grads[0]
    if kind == "gru":
        reset, update, candidate, recalled = kept
        for_candidate = grad * (1 - update) * (1 - candidate * candidate)
        for_reset = for_candidate * recalled * reset * (1 - reset)
        for_update = grad * (hidden - candidate) * update * (1 - update)
        return [for_reset, for_update, for_candidate, for_candidate * reset], [grad * update]
    if kind == "tanh":
        return [grad * (1 - kept[0] * kept[0])], [0]
    if kind == "relu":
        return [maths.where(kept[0] > 0, grad, 0)], [0]
    admit, keep, candidate, reveal, memory = kept
    squashed = maths.tanh(keep * memory + admit * candidate)
    for_memory = grads[1] + grad * reveal * (1 - squashed * squashed)
    for_inputs = [
        for_memory * candidate * admit * (1 - admit),
        for_memory * memory * keep * (1 - keep),
        for_memory * admit * (1 - candidate * candidate),
        grad * squashed * reveal * (1 - reveal),
    ]
    return for_inputs, [0, for_memory * keep]


def retreat_where(
    active: Any, kind: str, maths: Maths, kept: Sequence[Any], hidden: Any, grads: Sequence[Any]
) -> tuple[list[Any], list[Any]]:
    """`retreat` from the gradients of the output and then of the states, which stood still
    wherever they were not `active`."""
    for_output, *for_states = grads
    moved = [maths.where(active, grad, 0) for grad in for_states]
    for_inputs, direct = retreat(kind, maths, kept, hidden, [for_output + moved[0], *moved[1:]])
    pairs = zip(for_states, direct, strict=True)
    return for_inputs, [maths.where(active, 0, grad) + own for grad, own in pairs]
