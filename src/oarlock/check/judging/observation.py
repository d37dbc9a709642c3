"""Everything that a call gives on one framework, in parts that can be compared."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oarlock.check.calls import Call
from oarlock.check.judging.comparison import widen
from oarlock.check.judging.freedoms import freedom_of
from oarlock.check.judging.tolerances import FLOAT32, Values, coarsest
from oarlock.check.runner import Failure, Result, Runner, Way
from oarlock.check.worker.losses import Weighting, losses_of
from oarlock.check.worker.wire import Array


class Part(NamedTuple):
    """An output, or the gradient of an input in one backward pass."""

    position: int
    backward: int | None = None

    @property
    def is_gradient(self) -> bool:
        return self.backward is not None


def weighting_of(call: Call) -> Weighting:
    freedom = freedom_of(call)
    coarse = coarsest([tensor.dtype for tensor in call.tensors]) > FLOAT32
    return Weighting(call.seed % 2**32, coarse, freedom.squared, freedom.uniform_axis, freedom.kept)


class Losses:
    """The losses that the subject's outputs allow. Every later run differentiates the same."""

    def __init__(self, call: Call, weighting: Weighting, outputs: Sequence[Array]) -> None:
        can_flow = any(tensor.differentiable for tensor in call.tensors)
        self.members = losses_of(outputs) if can_flow else []
        self.weighting = weighting
        self._sizes = [output.values.size for output in outputs]

    def fits(self, outputs: Sequence[Array]) -> bool:
        return self._sizes == [output.values.size for output in outputs]

    def change(self, number: int, after: Sequence[Array], before: Sequence[Array]) -> float:
        """How much a loss grew. Subtracting first keeps unchanged elements out of the rounding."""
        total = 0.0
        for index in self.members[number]:
            weights = self.weighting.weights(index, before[index].values).reshape(-1)
            new, old = (widen(outputs[index].values).reshape(-1) for outputs in (after, before))
            if index in self.weighting.squared:
                new, old = abs(new) ** 2 / 2, abs(old) ** 2 / 2
            moved = (new != old) & ~(np.isnan(new) & np.isnan(old))
            total += np.vdot(weights[moved], (new - old)[moved]).real
        return total


@dataclass(frozen=True)
class Observation:
    call: Call
    result: Result

    @property
    def failure(self) -> Failure | None:
        return self.result.failure

    @property
    def outputs(self) -> list[Array]:
        return self.result.outputs or []

    def parts(self) -> list[Part]:
        wanted = [at for at, tensor in enumerate(self.call.tensors) if tensor.differentiable]
        passes = range(len(self.result.gradients))
        gradients = [Part(position, backward) for backward in passes for position in wanted]
        return [*map(Part, range(len(self.outputs))), *gradients]

    def has(self, part: Part) -> bool:
        if part.backward is None:
            return part.position < len(self.outputs)
        return part.backward < len(self.result.gradients)

    def array(self, part: Part) -> Array | None:
        """The part as it came. None is a gradient that the framework did not give."""
        if part.backward is None:
            return self.outputs[part.position]
        return self.result.gradients[part.backward][part.position]

    def values(self, part: Part) -> Values:
        """What all right answers share of the part. A gradient that was not given is zero."""
        if part.backward is None:
            return self._invariants[part.position]
        given, array = self.call.tensors[part.position].array, self.array(part)
        if array is None or array.values.size != given.size:
            return np.zeros_like(given)
        gradient = array.values.reshape(given.shape)
        return freedom_of(self.call).projected(part.position, gradient) if given.size else gradient

    @functools.cached_property
    def _invariants(self) -> Sequence[Values]:
        outputs = [output.values for output in self.outputs]
        try:
            return freedom_of(self.call).invariants(outputs)
        except (ValueError, IndexError, TypeError):
            return outputs  # not the shapes or indices of a right answer, so compared as they are


def observe(runner: Runner, call: Call, losses: Losses) -> Observation:
    """Run `call` forward and backward."""
    (result,) = runner.run(call, [Way(backward=True)], losses.weighting, losses.members)
    return Observation(call, result)
