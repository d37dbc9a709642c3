"""The table from Oarlock's ops to those of Paddle's PIR, by which programs are printed and saved.

A row is a function of an op and its operands. It calls Paddle's ops through `pir`, and may call
other ops of Oarlock, which their own rows spell. It returns None if it has no spelling for a call.
"""

from oarlock.formats.spelling import (
    formulas,
    indexing,
    layers,
    linalg,
    pointwise,
    reductions,
    sequences,
    shapes,
    windows,
)

__all__ = [
    "formulas", "indexing", "layers", "linalg", "pointwise", "reductions", "sequences", "shapes",
    "windows",
]  # fmt: skip
