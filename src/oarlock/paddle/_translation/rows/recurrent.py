"""Recurrent networks, and the decoding of sequences of tags."""

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtype import int64
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._translation.operands import constant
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


@row("viterbi_decode")
def _viterbi(
    emissions: Tensor, transitions: Tensor, lengths: Tensor, *, include_bos_eos_tag: bool
) -> tuple[Tensor, Tensor]:
    """Each sequence's best score and its tags, padded with 0.

    With `include_bos_eos_tag`, the last row of `transitions` scores a sequence's first tag, and the
    row before it its last tag.
    """
    batch, steps, tags = emissions.spec.shape
    require_shape(transitions.spec, (tags, tags), "transitions")
    require_shape(lengths.spec, (batch,), "lengths")
    emitted, moves, counts = map(args.values_of, (emissions, transitions, lengths))
    if not all(0 <= count <= emitted.shape[1] for count in counts):
        raise ValueError(f"the lengths must lie in [0, {steps}], but are {counts}")
    first, last = moves[:-3:-1] if include_bos_eos_tag else (0, 0)
    scores, paths = [], np.zeros((len(counts), counts.max(initial=0)), np.int64)
    for sequence, count, path in zip(emitted, counts, paths, strict=True):
        best, sources = sequence[0] + first, []
        for step in sequence[1:count]:
            options = best[:, None] + moves
            best = options.max(0) + step
            sources.append(options.argmax(0))
        best = best + last if count else best
        scores.append(best.max())
        backwards = [best.argmax()]
        for source in reversed(sources):
            backwards.append(source[backwards[-1]])
        path[:count] = backwards[::-1]
    return constant(scores, emissions.spec.dtype), constant(paths, int64)
