"""Recurrent networks."""

from typing import Any

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.paddle._translation.table import row
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.rnn.unrolling import active_steps

_KINDS = {"LSTM": "lstm", "GRU": "gru", "RNN_TANH": "tanh", "RNN_RELU": "relu"}


@row("rnn")
def _rnn(
    x: Tensor,
    states: list[Tensor],
    weights: list[Tensor],
    lengths: Tensor | None,
    dropout_state: Any,
    *,
    mode: str,
    num_layers: int,
    is_bidirec: bool,
    dropout_prob: float = 0.0,
    is_test: bool = True,
) -> tuple[Any, ...]:
    """`x` has its steps first. `weights` has each cell's two matrices, and then their biases."""
    directions = 1 + bool(is_bidirec)
    count = num_layers * directions
    if len(weights) not in (2 * count, 4 * count):
        raise ValueError(f"{count} cells cannot have {len(weights)} weights")
    biases: list[Any] = weights[2 * count :] or [None] * (2 * count)
    active = None if lengths is None else active_steps(lengths, *x.spec.shape[:2])[..., None]
    ends = []
    for layer in range(num_layers):
        x = F.dropout(x, dropout_prob) if layer and not is_test else x
        outputs = []
        for backwards in range(directions):
            at = layer * directions + backwards
            inward, onward = map(ops.swap_last, weights[2 * at : 2 * at + 2])
            cell = ops.Cell(_KINDS[mode], onward, biases[2 * at + 1], None)
            driven, starts = ops.linear(x, inward, biases[2 * at]), [each[at] for each in states]
            output, *last = ops.run_cell(cell, driven, starts, active, bool(backwards))
            outputs.append(output)
            ends.append(last)
        x = ops.concat(outputs, 2) if outputs[1:] else outputs[0]
        x = x if active is None else ops.where(active, x, 0)
    return x, dropout_state, [ops.stacked(each) for each in zip(*ends, strict=True)]
