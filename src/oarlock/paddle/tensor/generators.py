"""The source of every random draw, and its state."""

import contextlib
import copy
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.backends.api import placed_now
from oarlock.backends.registry import GPU, count_of
from oarlock.core.errors import blame
from oarlock.core.placement import current_device
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, number, wrap
from oarlock.core.tracing import UntraceableError, tracer
from oarlock.paddle._public import public
from oarlock.paddle.device.places import device_named

if TYPE_CHECKING:
    import numpy.random

__all__ = [
    "Generator", "get_cuda_rng_state", "get_rng_state", "manual_seed", "seed",
    "set_cuda_rng_state", "set_rng_state",
]  # fmt: skip

_SEED = number(0).spec
_borrowed: ContextVar["numpy.random.Generator | None"] = ContextVar("oarlock_draws", default=None)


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
        device_named(device, "device")
        if Generator._only is None:
            made = super().__new__(cls)
            made._restart(_unforeseeable())
            Generator._only = made
        return Generator._only

    def manual_seed(self, seed: int) -> "Generator":
        """Restart the draws from `seed`."""
        if (trace := tracer()) is not None and trace.is_function:
            seeded(seed)  # refuses a bad one now
            trace.call("manual_seed", self._restart, (seed,), [])
        else:
            self._restart(seed)
        return self

    def _restart(self, seed: int) -> None:
        self.draws, self._seed = seeded(seed), seed

    def seed(self) -> int:
        """Restart the draws from a seed that cannot be foreseen, and give it."""
        _refuse_in_function()
        return self.manual_seed(_unforeseeable()).initial_seed()

    def initial_seed(self) -> int:
        """The last seed."""
        _refuse_in_function()
        return self._seed

    def random(self) -> int:
        """64 random bits."""
        return host_generator().bit_generator.random_raw()

    def get_state(self) -> GeneratorState:
        """Where the draws stand now."""
        return GeneratorState(self.initial_seed(), self.draws.bit_generator.state)

    def set_state(self, state: GeneratorState) -> None:
        """Go on from where `get_state` was called."""
        if not isinstance(state, GeneratorState):
            raise TypeError(blame(f"a state must be a GeneratorState, but got {state!r}"))
        _refuse_in_function()
        self.manual_seed(state.seed).draws.bit_generator.state = copy.deepcopy(state.position)


def seeded(seed: int) -> "numpy.random.Generator":
    from numpy.random import default_rng  # a tenth of the whole start-up, so it loads late

    if not 0 <= seed < 2**64:
        raise TypeError(blame(f"`seed` must lie in [0, 2**64), but got {seed}"))
    return default_rng(seed)


def _unforeseeable() -> int:
    return int.from_bytes(os.urandom(7))


def _refuse_in_function() -> None:
    if (trace := tracer()) is not None and trace.is_function:
        raise UntraceableError(blame("the generator's state is not known until the graph runs"))


def generator() -> "numpy.random.Generator":
    """What to draw a tensor's values from. A graph must do so on each run: see `on_each_run`."""
    if tracer() is not None:
        raise UntraceableError(blame("random values are not known until the graph runs"))
    return _borrowed.get() or (Generator._only or Generator()).draws


def host_generator() -> "numpy.random.Generator":
    """What Python draws from for itself, as it may while a Program is being built."""
    _refuse_in_function()
    return Generator().draws


@contextlib.contextmanager
def drawing_from(draws: "numpy.random.Generator") -> Iterator[Callable[[], bool]]:
    """Make `draws` this thread's `generator`. Gives a test of whether it has been used."""
    token, start = _borrowed.set(draws), draws.bit_generator.state
    try:
        yield lambda: draws.bit_generator.state != start
    finally:
        _borrowed.reset(token)


def on_each_run(name: str, draw: Callable[..., Tensor], result: Spec, *settings: Any) -> Tensor:
    """`draw(shape, dtype, *settings)` now, or on each run of the graph that is being built."""
    device = current_device()
    if (trace := tracer()) is None:
        return placed_now(draw(result.shape, result.dtype, *settings), device)
    result = Spec(result.shape, result.dtype, device)
    return trace.call(name, draw, (result.shape, result.dtype, *settings), [result])[0]


def next_seed() -> Tensor:
    """A random int64 that is not negative, as an operand. A graph draws a new one on each run."""
    if (trace := tracer()) is not None:
        return trace.call("seed", next_seed, (), [_SEED])[0]
    return seed_from(_borrowed.get() or (Generator._only or Generator()).draws)


def seed_from(draws: "numpy.random.Generator") -> Tensor:
    # `number` would keep it, and push out values that do recur.
    return wrap(np.array(draws.bit_generator.random_raw() >> 1, np.int64), _SEED)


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
    """The state of each GPU's generator. All devices share the one."""
    return [Generator().get_state() for _ in range(count_of(GPU))]


@public()
def set_cuda_rng_state(state_list: Sequence[GeneratorState]) -> None:
    """Restore the generator of each GPU. Without GPUs, as in Paddle, that is nothing."""
    if count_of(GPU):
        set_rng_state(state_list[:1])
