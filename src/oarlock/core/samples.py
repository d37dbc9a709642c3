"""The vocabulary in which an op describes its sample calls."""

from typing import Any

import numpy as np

from oarlock.core.tensor import Array, Number


class Sample:
    """One call: operands, then attributes by name.

    The suite converts float64 arrays to each dtype that the op accepts. Other arrays, such
    as indices, and Python numbers are passed as they are.
    """

    def __init__(self, *operands: Array | Number, **attributes: Any) -> None:
        self.operands = operands
        self.attributes = attributes


class Draw:
    """Seeded sample values."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def __call__(self, *shape: int, low: float = -3.0, high: float = 3.0) -> Array:
        return np.asarray(self._random.uniform(low, high, shape))

    def positive(self, *shape: int) -> Array:
        """Values that stay positive in every dtype."""
        return self(*shape, low=1.0, high=4.0)

    def indices(self, *shape: int, below: int, low: int = 0) -> Array:
        return np.asarray(self._random.integers(low, below, shape))

    def mask(self, *shape: int) -> Array:
        return np.asarray(self(*shape) > 0)
