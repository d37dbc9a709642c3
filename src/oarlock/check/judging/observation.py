"""Everything that a call gives on one framework, in parts that can be compared."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oarlock.check.calls import Call
from oarlock.check.judging.comparison import widen
from oarlock.check.judging.freedoms import freedom_of
from oarlock.check.judging.tolerances import PRECISIONS, Values
from oarlock.check.runner import Failure, Pass, Result, Runner
from oarlock.check.worker.wire import Array

_MAX_ALONE = 16
_WEIGHTS = 8191  # a prime, so that the pattern repeats along no usual axis


class Part(NamedTuple):
    """An output, or the gradient of an input in one backward pass."""

    position: int
    backward: int | None = None

    @property
    def is_gradient(self) -> bool:
        return self.backward is not None


class Losses:
    """The weighted sums of a call's outputs that get differentiated: all, then each alone.

    Every framework and precision gets the same weights, which `outputs` only shape.
    """

    def __init__(self, call: Call, outputs: Sequence[Array]) -> None:
        self.freedom = freedom_of(call)
        can_flow = any(tensor.differentiable for tensor in call.tensors)
        self._weights = {
            index: self._draw(index, output, call.seed)
            for index, output in enumerate(outputs)
            if can_flow and output.dtype in PRECISIONS and output.dtype not in ("float", "complex")
        }
        every = list(self._weights)
        alone = every if len(every) <= _MAX_ALONE else [*every[: _MAX_ALONE - 1], every[-1]]
        self.members = [every] if every else []
        self.members += [[index] for index in alone if len(every) > 1]
        self._count = len(outputs)

    def suffix(self, backward: int) -> str:
        return f" from output {self.members[backward][0]} alone" if backward else ""

    def fits(self, outputs: Sequence[Array]) -> bool:
        return len(outputs) == self._count and all(
            outputs[index].values.size == weights.size for index, weights in self._weights.items()
        )

    def passes(self, outputs: Sequence[Array]) -> list[Pass]:
        """The cotangents of each loss, for a framework that gave these outputs."""
        cotangents = {
            index: Array(self._cotangent(index, outputs[index].values), outputs[index].dtype)
            for index in self._weights
        }
        return [
            (
                "backward" + self.suffix(backward),
                [cotangents[index] if index in members else None for index in range(self._count)],
            )
            for backward, members in enumerate(self.members)
        ]

    def change(self, backward: int, after: Sequence[Array], before: Sequence[Array]) -> float:
        """How much a loss grew. Subtracting first keeps unchanged elements out of the rounding."""
        total = 0.0
        for index in self.members[backward]:
            new, old = (widen(outputs[index].values).reshape(-1) for outputs in (after, before))
            if index in self.freedom.squared:
                new, old = abs(new) ** 2 / 2, abs(old) ** 2 / 2
            moved = (new != old) & ~(np.isnan(new) & np.isnan(old))
            total += np.vdot(self._weights[index].reshape(-1)[moved], (new - old)[moved]).real
        return total

    def _cotangent(self, index: int, output: Values) -> Values:
        weights = self._weights[index]
        return weights * output.reshape(weights.shape) if index in self.freedom.squared else weights

    def _draw(self, index: int, output: Array, seed: int) -> Values:
        # Sixteenths are exact in half precision, and float32 values in float64.
        pool = _weight_pool(seed, coarse=PRECISIONS[output.dtype].epsilon > 1e-4)
        shape = output.values.shape
        weights = np.resize(np.roll(pool, -997 * index)[: max(output.values.size, 1)], shape)
        if output.values.dtype.kind == "c" and index not in self.freedom.squared:
            weights = weights + 1j * np.resize(pool[::-1], shape)
        return self.freedom.weights(index, weights)


@functools.lru_cache(maxsize=4)
def _weight_pool(seed: int, coarse: bool) -> Values:
    """Mostly positive, so that sums of them do not cancel, and never near zero."""
    random = np.random.default_rng([seed % 2**32, 1])
    pool = random.uniform(0.5, 1.5, _WEIGHTS) * random.choice([1, 1, 1, -1], _WEIGHTS)
    return (np.round(pool * 16) / 16 if coarse else pool).astype(np.float32)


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


def observe(
    runner: Runner,
    call: Call,
    losses: Losses | None = None,
    like: Sequence[Array] = (),
    fill: int | None = None,
) -> Observation:
    """Run `call`, and backward if there are `losses`, whose outputs should be `like` these."""
    if losses is None or not losses.members:
        return Observation(call, runner.run(call, fill=fill, sizes=result_sizes(call, like, fill)))
    if losses.freedom.squared or not like:
        forward = runner.run(call, fill=fill)
        if forward.outputs is None or not losses.fits(forward.outputs):
            return Observation(call, forward)
        like = forward.outputs
    sizes = result_sizes(call, like, fill)
    return Observation(call, runner.run(call, losses.passes(like), fill=fill, sizes=sizes))


def result_sizes(call: Call, outputs: Sequence[Array], fill: int | None) -> list[int]:
    """The bytes of each output and gradient."""
    arrays = [*(output.values for output in outputs), *(tensor.array for tensor in call.tensors)]
    return [] if fill is None else sorted({array.nbytes for array in arrays} - {0})
