"""What each Paddle call means, stated in torch: the reference of `oarlock check`.

A worker loads this package by path, in an environment that may lack Oarlock, so it imports only
the standard library, NumPy and torch. Importing a family's module registers its entries.
"""

from . import (  # noqa: F401
    creation,
    elementwise,
    indexing,
    methods,
    ordering,
    reductions,
    shapes,
)
from .entries import NotExpressible, Random, lookup
from .values import widened

__all__ = ["NotExpressible", "Random", "lookup", "widened"]
