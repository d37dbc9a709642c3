"""Random tensors, and the generator behind them."""

from typing import TYPE_CHECKING

from oarlock.paddle._public import public

if TYPE_CHECKING:
    import numpy.random

__all__ = ["seed"]

_generator: "numpy.random.Generator | None" = None


def generator() -> "numpy.random.Generator":
    """The source of every random draw. `paddle.seed` replaces it."""
    global _generator
    if _generator is None:
        from numpy.random import default_rng

        _generator = default_rng()
    return _generator


def next_seed() -> int:
    """A random int64 that is not negative."""
    return generator().bit_generator.random_raw() >> 1


@public()
def seed(seed: int) -> None:
    """Restart the random draws from `seed`."""
    global _generator
    from numpy.random import default_rng

    _generator = default_rng(seed)
