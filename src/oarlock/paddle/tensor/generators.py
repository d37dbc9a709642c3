"""The source of every random draw, and its state."""

import copy
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, number
from oarlock.core.tracing import tracer
from oarlock.paddle._public import public
from oarlock.paddle.device.places import require_available

if TYPE_CHECKING:
    import numpy.random

__all__ = [
    "Generator", "get_cuda_rng_state", "get_rng_state", "manual_seed", "seed",
    "set_cuda_rng_state", "set_rng_state",
]  # fmt: skip


class GeneratorState:
    """A point in the stream of draws. It can be pickled."""

    def __init__(self, seed: int, position: Mapping[str, Any]) -> None:
        self.seed, self.position = seed, position

    def current_seed(self) -> int:
        """The seed that the stream started from."""
        return self.seed


@public()
class Generator:
    """The process's one source of random numbers."""

    _only: "Generator | None" = None
    _seed: int
    draws: "numpy.random.Generator"

    def __new__(cls, device: Any = None) -> "Generator":
        require_available(device, "device")
        if Generator._only is None:
            made = super().__new__(cls)
            made.seed()
            Generator._only = made
        return Generator._only

    def manual_seed(self, seed: int) -> "Generator":
        """Restart the draws from `seed`."""
        self.draws, self._seed = seeded(seed), seed
        return self

    def seed(self) -> int:
        """Restart the draws from a seed that cannot be foreseen, and give it."""
        return self.manual_seed(int.from_bytes(os.urandom(7))).initial_seed()

    def initial_seed(self) -> int:
        """The last seed."""
        return self._seed

    def random(self) -> int:
        """64 random bits."""
        return self.draws.bit_generator.random_raw()

    def get_state(self) -> GeneratorState:
        """Where the draws stand now."""
        return GeneratorState(self._seed, self.draws.bit_generator.state)

    def set_state(self, state: GeneratorState) -> None:
        """Go on from where `get_state` was called."""
        if not isinstance(state, GeneratorState):
            raise TypeError(blame(f"a state must be a GeneratorState, but got {state!r}"))
        self.manual_seed(state.seed).draws.bit_generator.state = copy.deepcopy(state.position)


def seeded(seed: int) -> "numpy.random.Generator":
    from numpy.random import default_rng  # a tenth of the whole start-up, so it loads late

    if not 0 <= seed < 2**64:
        raise TypeError(blame(f"`seed` must lie in [0, 2**64), but got {seed}"))
    return default_rng(seed)


def generator() -> "numpy.random.Generator":
    """What to draw from. `paddle.seed` replaces it."""
    return (Generator._only or Generator()).draws


def next_seed() -> Tensor:
    """A random int64 that is not negative, as an operand. A graph draws a new one on each run."""
    if (trace := tracer()) is not None:
        return trace.call("seed", next_seed, (), [number(0).spec])[0]
    return number(generator().bit_generator.random_raw() >> 1)


@public(synonyms=("manual_seed",))
def seed(seed: int) -> Generator:
    """Restart the random draws from `seed`. They repeat from run to run, but are not Paddle's."""
    return Generator().manual_seed(int(seed))


@public()
def get_rng_state(device: Any = None) -> list[GeneratorState]:
    """The state of each generator of a kind of device."""
    return [Generator(device).get_state()]


@public()
def set_rng_state(state_list: Sequence[GeneratorState], device: Any = None) -> None:
    """Restore what `get_rng_state` gave."""
    if len(state_list) != 1:
        raise ValueError(blame(f"`state_list` must hold one state, but got {len(state_list)}"))
    Generator(device).set_state(state_list[0])


@public()
def get_cuda_rng_state() -> list[GeneratorState]:
    """The state of each GPU's generator, of which there is none."""
    return []


@public()
def set_cuda_rng_state(state_list: Sequence[GeneratorState]) -> None:
    """Restore the generator of each GPU. Without GPUs, as in Paddle, that is nothing."""
