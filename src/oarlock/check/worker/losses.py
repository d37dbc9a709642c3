"""What gets differentiated: weighted sums of a call's outputs, the same in every framework."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .wire import Array

_MAX_ALONE = 16
_POOL_SIZE = 8191  # a prime, so that the pattern repeats along no usual axis
_OFFSET = 997


@dataclass(frozen=True)
class Weighting:
    """The last three fields make a loss blind to what may differ between two right answers."""

    seed: int
    coarse: bool  # whether weights must be exact in half precision
    squared: Sequence[int] = ()  # outputs that count as `|output|² / 2`, which has no sign
    uniform_axis: int | None = None  # along which weights are equal, so order does not matter
    kept: Sequence[Sequence[int]] = ()  # an output, an axis, and how much of that axis counts

    def weights(self, index: int, output: NDArray[Any]) -> NDArray[Any]:
        weights = self._drawn(index, output.shape)
        if output.dtype.kind == "c" and index not in self.squared:
            weights = weights + 1j * self._drawn(index + 1, output.shape)
        if self.uniform_axis is not None and output.ndim and output.size:
            weights = np.broadcast_to(np.take(weights, [0], self.uniform_axis), output.shape)
        for which, axis, count in self.kept:
            if which == index and output.ndim >= -axis:
                weights = weights.copy()
                np.moveaxis(weights, axis, 0)[count:] = 0
        return weights

    def cotangent(self, index: int, output: Array) -> Array:
        weights = self.weights(index, output.values)
        values = weights * output.values if index in self.squared else weights
        return Array(np.asarray(values, output.values.dtype), output.dtype)

    def _drawn(self, index: int, shape: tuple[int, ...]) -> NDArray[Any]:
        start, size = index * _OFFSET % _POOL_SIZE, math.prod(shape)
        cycle = _pool(self.seed, self.coarse)[start : start + _POOL_SIZE]
        return cycle[:size].reshape(shape) if size <= _POOL_SIZE else np.resize(cycle, shape)


def is_float_tensor(output: Array) -> bool:
    return output.values.dtype.kind in "fc" and output.dtype not in ("float", "complex")


def losses_of(outputs: Sequence[Array]) -> list[list[int]]:
    """The outputs in each loss: all that are floats, then each of them alone."""
    every = [index for index, output in enumerate(outputs) if is_float_tensor(output)]
    if len(every) <= 1:
        return [every] if every else []
    alone = every if len(every) <= _MAX_ALONE else [*every[: _MAX_ALONE - 1], every[-1]]
    return [every, *([index] for index in alone)]


def origin(losses: Sequence[Sequence[int]], number: int) -> str:
    """What to say after "gradient" or "backward" about one of the losses."""
    return f" from output {losses[number][0]} alone" if number else ""


@functools.lru_cache(maxsize=4)
def _pool(seed: int, coarse: bool) -> NDArray[Any]:
    """Two cycles of weights: never near zero, and mostly positive so that sums do not cancel."""
    # Unlike a Generator's, this stream is the same in every version of NumPy.
    random = np.random.RandomState(seed)
    pool = random.uniform(0.5, 1.5, _POOL_SIZE) * random.choice([1, 1, 1, -1], _POOL_SIZE)
    return np.tile(np.round(pool * 16) / 16 if coarse else pool, 2).astype(np.float32)
