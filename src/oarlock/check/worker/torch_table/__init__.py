"""What each Paddle call means, stated in torch: the reference of `oarlock check`.

A worker loads this package by path, in an environment that may lack Oarlock, so it imports only
the standard library, NumPy and torch. Importing a family's module registers its entries.
"""

from . import (  # noqa: F401
    activations,
    attention,
    boxes,
    classification,
    compat,
    convolution,
    creation,
    decompositions,
    elementwise,
    fused,
    graphs,
    indexing,
    losses,
    methods,
    normalisation,
    ordering,
    pooling,
    products,
    reductions,
    regions,
    resampling,
    sequences,
    shapes,
    spectral,
    yolo,
)
from .entries import NotExpressible, Random, lookup
from .values import widened

__all__ = ["NotExpressible", "Random", "lookup", "widened"]
