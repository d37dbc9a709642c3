"""Sequences of varying length: masks, beams, and losses summed over alignments."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .entries import Family, require, require_finite
from .losses import reduced
from .values import single, with_gradient_of

functional = Family("nn.functional.", in_float32=True)


@functional
def sequence_mask(x: Tensor, maxlen: Any, dtype: Any) -> Tensor:
    width = single(maxlen, -1)
    return (torch.arange(int(x.max()) if width < 0 else width) < x[..., None]).to(dtype)


@functional
def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    beams = torch.arange(ids.shape[2]).expand(ids.shape[1:])
    traced = torch.empty_like(ids)
    for step in reversed(range(len(ids))):
        traced[step] = ids[step].gather(1, beams)
        beams = parents[step].gather(1, beams).long()
    return traced


@functional
def ctc_loss(
    logits: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int,
    reduction: str,
    norm_by_times: bool,
    zero_infinity: bool,
) -> Tensor:
    """Paddle applies the softmax itself, and `norm_by_times` divides only the gradient."""
    is_read = torch.arange(labels.shape[-1]) < label_lengths[:, None]
    if logits.requires_grad:  # torch's own formula for the gradient is then wrong
        require(not (labels == blank)[is_read].any(), "the gradient for a label that is the blank")
    if norm_by_times:
        logits = with_gradient_of(logits / input_lengths[:, None], logits)
    alignment = labels.long(), input_lengths, label_lengths, blank
    return F.ctc_loss(logits.log_softmax(-1), *alignment, reduction, zero_infinity)


def _transducer_likelihood(waits: Tensor, emits: Tensor) -> Tensor:
    """The log of the summed chances of all paths through a lattice of frames by labels."""
    reached = F.pad(emits[0].cumsum(0), (1, 0))
    for frame in range(1, len(waits)):
        along = F.pad(emits[frame].cumsum(0), (1, 0))
        reached = along + torch.logcumsumexp(reached + waits[frame - 1] - along, 0)
    return reached[-1] + waits[-1, -1]


@functional
def rnnt_loss(
    x: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int,
    fastemit_lambda: float,
    reduction: str,
) -> Tensor:
    """`x` holds log-probabilities. FastEmit scales the gradient of emitting a label."""
    require_finite(input=x)  # the running sums below are subtracted again
    losses = []
    for scores, tokens, frames, count in zip(x, label, input_lengths, label_lengths, strict=True):
        emits = scores[:frames, torch.arange(count), tokens[:count].long()]
        emits = with_gradient_of(emits * (1 + fastemit_lambda), emits)
        losses.append(-_transducer_likelihood(scores[:frames, : count + 1, blank], emits))
    return reduced(torch.stack(losses), reduction)
