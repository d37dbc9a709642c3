"""The seed of the random draws."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle._public import public
from oarlock.paddle.tensor.generators import Generator

__all__ = ["initial_seed"]


@public("paddle.random")
def initial_seed() -> int:
    """The seed that the draws last started from."""
    return Generator().initial_seed()


__getattr__ = module_getattr(__name__)
