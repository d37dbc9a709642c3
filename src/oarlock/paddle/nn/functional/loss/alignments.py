"""Losses summed over every way to align labels with frames. The sums are kept in float64."""

import math

from oarlock import ops
from oarlock.core.dim import Dim
from oarlock.core.dtype import float64, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.ops.rules import require_indices, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import not_complex, through_float32
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.loss.reduction import below, reduced
from oarlock.paddle.tensor.joins import stack

__all__ = ["ctc_loss", "rnnt_loss"]

_PACKAGE = "paddle.nn.functional"
_NEVER = -math.inf


def _lengths(lengths: Tensor, batch: Dim, longest: Dim, name: str, least: int = 0) -> Tensor:
    """A column of checked lengths."""
    if checks.ranked(lengths, name, 1, 2).spec.rank == 1:
        require_shape(lengths.spec, (batch,), name)
    return ops.cast(ops.reshape(below(lengths, longest + 1, name, least), (batch, 1)), int64)


def _tokens(
    labels: Tensor, lengths: Tensor, batch: Dim, classes: Dim, blank: int, name: str
) -> tuple[Tensor, Tensor]:
    """The labels, with blanks for their padding and one more at the end, and their lengths."""
    width = checks.ranked(labels, name, 2).spec.shape[1]
    require_shape(labels.spec, (batch, width), name)
    require_indices(labels.spec, name)
    if not 0 <= args.integer(blank, "blank") < classes:
        raise ValueError(blame(f"`blank` must lie in [0, {classes}), but got {blank}"))
    counts = _lengths(lengths, batch, width, "label_lengths")
    tokens = ops.where(ops.numbering((width,)) < counts, ops.cast(labels, int64), blank)
    return ops.concat([below(tokens, classes, name), ops.full((batch, 1), blank, int64)], 1), counts


def _log_likelihoods(moves: list[Tensor], steps: Tensor, states: Tensor) -> Tensor:
    """The paths from state 0 that are at `states` after `steps`, which are both columns.

    `moves[jump]` holds the log-chances of that jump, as [steps, batch, states].
    """
    _, batch, count = moves[0].spec.shape
    start = ops.where(ops.numbering((count,)) > 0, _NEVER, ops.full((batch, 1), 0, float64))
    nodes = ops.path_sums(ops.cast(stack(moves, 2), float64), start)
    return ops.gather_nd(nodes, ops.concat([steps, ops.numbering((batch, 1)), states], 1))


def _with_slope(x: Tensor, factor: Tensor | float) -> Tensor:
    """`x` itself, whose gradient is multiplied by `factor`."""
    fixed = detached(x)
    return fixed + ops.where(ops.isfinite(fixed), x - fixed, 0) * factor


@public(_PACKAGE)
@through_float32
def ctc_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
) -> Tensor:
    """Connectionist temporal classification, of logits shaped [frames, batch, classes].

    The mean first divides each loss by its number of labels. `norm_by_times` divides only the
    gradient, by the number of frames. Labels that need more frames than there are have a loss
    of 0; `zero_infinity` gives that to other impossible ones too.
    """
    frames, batch, classes = checks.ranked(log_probs, "log_probs", 3).spec.shape
    tokens, counts = _tokens(labels, label_lengths, batch, classes, blank, "labels")
    lengths = _lengths(input_lengths, batch, frames, "input_lengths")

    # The states are a blank before each token. The last token is only ever jumped towards.
    width = tokens.spec.shape[1]
    states = ops.reshape(stack([ops.zeros_like(tokens) + blank, tokens], 2), (batch, 2 * width))
    ahead = ops.concat([states, ops.full((batch, 2), blank, int64)], 1)
    is_label = ops.not_equal(states, blank)
    repeats = ops.logical_and(is_label, ops.equal(states, ops.narrow(ahead, 1, 2, 2 * width)))
    index = ops.broadcast_to(ahead, (frames, *ahead.spec.shape))
    emitted = ops.take_along(ops.log_softmax(log_probs, 2), index, 2)
    emitted = ops.where(ops.numbering((frames, 1, 1)) < lengths, emitted, 0)

    # One more step, which costs nothing, joins the paths that end on the last label or after it.
    emitted = ops.concat([emitted, ops.full((1, *ahead.spec.shape), 0, emitted.spec.dtype)], 0)
    stay, advance, skip = (ops.narrow(emitted, 2, jump, 2 * width) for jump in range(3))
    skip = ops.where(ops.logical_and(is_label, ops.logical_not(repeats)), skip, _NEVER)
    losses = -_log_likelihoods([stay, advance, skip], lengths + 1, counts * 2)

    needed = counts + ops.reduce_sum(repeats, (1,), True)
    is_void = (lengths < needed)[:, 0]
    is_void = ops.logical_or(is_void, ops.isinf(losses)) if zero_infinity else is_void
    losses = ops.cast(ops.where(is_void, 0, losses), log_probs.spec.dtype)
    if norm_by_times:
        losses = _with_slope(losses, 1 / _divisors(lengths, losses))
    if reduction == "mean":
        losses = losses / _divisors(counts, losses)
    return reduced(losses, reduction, AssertionError)


def _divisors(counts: Tensor, losses: Tensor) -> Tensor:
    return ops.cast(ops.maximum(counts[:, 0], 1), losses.spec.dtype)


@public(_PACKAGE)
@through_float32
def rnnt_loss(
    input: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    fastemit_lambda: float = 0.001,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The transducer loss, of log-probabilities shaped [batch, frames, labels + 1, classes].

    FastEmit multiplies the gradient of emitting a label by 1 + fastemit_lambda.
    """
    batch, frames, width, classes = checks.ranked(
        not_complex(input, "input"), "input", 4
    ).spec.shape
    tokens, counts = _tokens(label, label_lengths, batch, classes, blank, "label")
    require_shape(label.spec, (batch, width - 1), "label")
    lengths = _lengths(input_lengths, batch, frames, "input_lengths", 1)

    # Each step waits for the next frame or emits the next label, so a state is a label count.
    state = ops.numbering((width,))
    frame = ops.numbering((frames + width - 1, 1, 1)) - state
    is_live = ops.logical_and(ops.logical_and(frame >= 0, frame < lengths), state <= counts)
    row = ops.numbering((batch, 1)) * ops.size_of(frames) + frame
    cell = (row * ops.size_of(width) + state) * ops.size_of(classes)
    flat = ops.reshape(input, (input.spec.size,))
    wait, emit = (
        ops.where(is_live, ops.gather_nd(flat, ops.where(is_live, cell + at, 0)[..., None]), _NEVER)
        for at in (blank, tokens)
    )
    emit = _with_slope(emit, 1 + checks.real(fastemit_lambda, "fastemit_lambda"))
    losses = -_log_likelihoods([wait, emit], lengths + counts, counts)
    return reduced(ops.cast(losses, input.spec.dtype), reduction, AssertionError)
