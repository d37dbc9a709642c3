"""What a rule sees: one tensor to fill, and the rest of its call."""

import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
from numpy.random.bit_generator import ISeedSequence

from oarlock.check.cases import TensorSpec, leaves
from oarlock.check.inputs.storage import Array

# Larger tensors repeat their values. A prime, so that no two rows are likely to be equal.
PERIOD = 4_194_301

Recipe: TypeAlias = Callable[["Slot"], npt.ArrayLike]
"""Gives a tensor's values, in any dtype. Too few are repeated."""

Rules: TypeAlias = dict[str, dict[str, Recipe]]
"""Recipes by function and parameter. A key may list several names, with spaces between."""


class Unsatisfiable(ValueError):
    """No values make the call valid, as with an index into an empty axis."""


@dataclass(frozen=True)
class constant:
    """Marks a recipe whose tensor has no gradient, such as a label or a running mean."""

    recipe: Recipe

    def __call__(self, slot: "Slot") -> npt.ArrayLike:
        return self.recipe(slot)


class _Seed(ISeedSequence):
    """A generator's state as the hash of a text, which is quicker than NumPy's own seeding."""

    def __init__(self, text: str) -> None:
        self._hash = hashlib.shake_128(text.encode())

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Array:
        return np.frombuffer(self._hash.digest(n_words * np.dtype(dtype).itemsize), dtype)


class Slot:
    """A tensor of a call. In `arguments`, slots stand where the case has tensors."""

    def __init__(self, spec: TensorSpec, seed: str, fill: Callable[["Slot"], Array]) -> None:
        self.spec = spec
        self.shape = spec.shape
        self.size = spec.size
        self.kind = spec.kind
        self.count = min(self.size, PERIOD)
        self.parameter = ""
        self.arguments: dict[str, Any] = {}
        self._seed = seed
        self._fill = fill

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        seed: Any = _Seed(self._seed)  # NumPy's annotations leave out its own interface
        return np.random.Generator(np.random.SFC64(seed))

    @functools.cached_property
    def values(self) -> Array:
        return self._fill(self)

    def twin(self) -> "Slot":
        """The slot with its generator rewound, so that several tensors can share one draw."""
        twin = Slot(self.spec, self._seed, self._fill)
        twin.parameter, twin.arguments = self.parameter, self.arguments
        return twin

    @property
    def subject(self) -> "Slot":
        """The first tensor of the call, which axes and indices refer to."""
        everything = leaves(tuple(self.arguments.values()))
        return next(leaf for leaf in everything if isinstance(leaf, Slot))

    def shape_of(self, parameter: str) -> tuple[int, ...]:
        shape: tuple[int, ...] = self.arguments[parameter].shape
        return shape

    def numbers(self, parameter: str) -> list[Any]:
        """An argument as a flat list of numbers, whether or not tensors hold them."""
        found: list[Any] = []
        for leaf in leaves(self.arguments.get(parameter)):
            if isinstance(leaf, Slot):
                found += leaf.values.flat[:PERIOD].tolist()
            elif leaf is not None:
                found.append(leaf)
        return found

    def number(self, parameter: str, default: Any = None) -> Any:
        return next(iter(self.numbers(parameter)), default)
