"""Generating sequences step by step, and beam search."""

import itertools
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from oarlock import ops
from oarlock.core.dtype import bool_, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_rank
from oarlock.paddle import _args as args
from oarlock.paddle import _nests as nests
from oarlock.paddle._beside import beside_its_tensors
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.layer.rnn.unrolling import by_sample, joined_steps, swap_time
from oarlock.paddle.tensor.dtypes import dtype_or_default
from oarlock.paddle.tensor.sorting import topk

__all__ = ["BeamSearchDecoder", "dynamic_decode"]

_UNLIKELY = -1e9


@public("paddle.nn.decode")
class Decoder:
    """What `dynamic_decode` drives."""

    def initialize(self, inits: Any) -> tuple[Any, Any, Tensor]:
        """The first inputs and states, and which samples are finished."""
        raise NotImplementedError(blame(f"{type(self).__name__} must define `initialize`"))

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, the next states and inputs, and which samples are finished."""
        raise NotImplementedError(blame(f"{type(self).__name__} must define `step`"))

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        """The outputs, whose first axis is time, and the states that the caller gets."""
        return outputs, final_states

    @property
    def tracks_own_finished(self) -> bool:
        """Whether `step` may move samples, so that a finished position can open again."""
        return False


def _merged(x: Tensor) -> Tensor:
    batch, beams, *rest = x.spec.shape
    return ops.reshape(x, (batch * beams, *rest))


def _for_each_beam(x: Tensor, beams: int) -> Tensor:
    require_rank(args.tensor(x, "x").spec, 1, "x")
    return ops.copy(ops.broadcast_to(x[:, None], (x.spec.shape[0], beams, *x.spec.shape[1:])))


@public("paddle.nn")
class BeamSearchDecoder(Decoder):
    """Keeps each sample's `beam_size` likeliest sequences.

    `embedding_fn` turns tokens into the cell's inputs, and `output_fn` its outputs into logits.
    """

    class OutputWrapper(NamedTuple):
        scores: Tensor
        predicted_ids: Tensor
        parent_ids: Tensor

    class StateWrapper(NamedTuple):
        cell_states: Any
        log_probs: Tensor
        finished: Tensor
        lengths: Tensor

    def __init__(
        self,
        cell: Callable[..., Any],
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Callable[[Tensor], Any] | None = None,
        output_fn: Callable[[Any], Tensor] | None = None,
    ) -> None:
        self.cell, self.embedding_fn, self.output_fn = cell, embedding_fn, output_fn
        self.start_token, self.end_token = start_token, end_token
        self.beam_size = checks.at_least(beam_size, "beam_size", 1)

    @staticmethod
    def tile_beam_merge_with_batch(x: Tensor, beam_size: int) -> Tensor:
        """Each sample of `x` `beam_size` times in a row, as the cell sees the beams."""
        return _merged(_for_each_beam(x, beam_size))

    def _embedded(self, tokens: Tensor) -> Any:
        return tokens if self.embedding_fn is None else self.embedding_fn(tokens)

    def _split(self, x: Tensor) -> Tensor:
        rows, *rest = x.spec.shape
        return ops.reshape(x, (rows // self.beam_size, self.beam_size, *rest))

    def initialize(self, initial_cell_states: Any) -> tuple[Any, Any, Tensor]:
        states = nests.mapped(partial(_for_each_beam, beams=self.beam_size), initial_cell_states)
        shape = nests.leaves(states)[0].spec.shape[:2]
        zeros = ops.full(shape, 0, dtype_or_default(None).widened)
        log_probs = ops.where(ops.numbering(shape[1:]) > 0, _UNLIKELY, zeros)  # the beams are alike
        finished, lengths = ops.full(shape, False, bool_), ops.full(shape, 0, int64)
        inputs = self._embedded(
            ops.full(shape, args.integer(self.start_token, "start_token"), int64)
        )
        return inputs, self.StateWrapper(states, log_probs, finished, lengths), finished

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, ...]:
        stepped = self.cell(*nests.mapped(_merged, (inputs, states.cell_states)), **kwargs)
        outputs, cell_states = nests.mapped(self._split, tuple(stepped))
        logits = outputs if self.output_fn is None else self.output_fn(outputs)
        batch, beams, words = args.sizes_of(checks.ranked(logits, "output_fn's result", 3))
        end = args.axis(self.end_token, words, "end_token", IndexError)

        # A finished beam can only repeat its end, at no cost.
        gains = ops.cast(ops.log_softmax(ops.widened(logits), 2), states.log_probs.spec.dtype)
        ending = ops.where(
            ops.equal(ops.numbering((words,)), end), ops.zeros_like(gains), _UNLIKELY
        )
        totals = by_sample(states.finished, ending, gains) + states.log_probs[..., None]
        scores, best = topk(ops.reshape(totals, (batch, beams * words)), beams)
        parents, tokens = ops.floor_divide(best, words), ops.remainder(best, words)

        rows = (parents + ops.numbering((batch, 1)) * beams)[..., None]
        cell_states, finished, lengths = nests.mapped(
            lambda x: ops.gather_nd(_merged(x), rows),
            (cell_states, states.finished, states.lengths),
        )
        lengths = ops.where(finished, lengths, lengths + 1)
        finished = ops.logical_or(finished, ops.equal(tokens, end))
        states = self.StateWrapper(cell_states, scores, finished, lengths)
        return self.OutputWrapper(scores, tokens, parents), states, self._embedded(tokens), finished

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        return ops.gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states

    @property
    def tracks_own_finished(self) -> bool:
        return True


@beside_its_tensors
@public("paddle.nn")
def dynamic_decode(
    decoder: Decoder,
    inits: Any = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Step `decoder` until every sample is finished, or through step `max_step_num`, from 0.

    It gives the outputs and the last states, and with `return_length` each sample's length.
    `impute_finished` keeps the states of finished samples. `is_test` is a hint for static graphs.
    """
    inputs, states, finished = decoder.initialize(inits)
    lengths, steps = ops.full(finished.spec.shape, 0, int64), []
    last = None if max_step_num is None else max(args.integer(max_step_num, "max_step_num"), 0)
    for time in itertools.count():
        output, new, inputs, ended = decoder.step(
            ops.full((1,), time, int64), inputs, states, **kwargs
        )
        steps.append(output)
        if not decoder.tracks_own_finished:
            # As in Paddle, the step that finishes a sample neither counts nor moves its states.
            ended = ops.logical_or(ended, finished)
            lengths = ops.where(ended, lengths, lengths + 1)
            new = nests.mapped(partial(by_sample, ended), states, new) if impute_finished else new
        elif hasattr(new, "lengths"):
            lengths = new.lengths
        else:
            warnings.warn(blame("the states have no `lengths`, so all lengths are 0"), stacklevel=2)
        states, finished = new, ended
        if time == last or ops.reduce_all(finished, args.axes(None, finished.spec.rank)):
            break
    outputs, states = decoder.finalize(joined_steps(steps, True), states, lengths)
    outputs = outputs if output_time_major else nests.mapped(swap_time, outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)
