"""How far two right answers may lie apart."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]


class Precision(NamedTuple):
    epsilon: float  # the gap between 1 and the next number
    tolerance: float  # relative, for a result that sums nothing
    ceiling: float  # which no length of a sum raises the tolerance past
    smallest: float  # below which a number may be flushed to zero
    largest: float


FLOAT32 = Precision(2.0**-23, 1e-5, 2e-4, 2.0**-126, 3.4028235e38)
FLOAT64 = Precision(2.0**-52, 1e-11, 1e-9, 2.0**-1022, math.inf)
PRECISIONS = {
    "float8_e5m2": Precision(2.0**-2, 0.25, 0.5, 2.0**-16, 57344.0),
    "float8_e4m3fn": Precision(2.0**-3, 0.125, 0.25, 2.0**-9, 448.0),
    "bfloat16": Precision(2.0**-7, 1.6e-2, 6e-2, 2.0**-126, 3.39e38),
    "float16": Precision(2.0**-10, 2e-3, 1e-2, 2.0**-23, 65520.0),
    "float32": FLOAT32,
    "complex64": FLOAT32,
    "float64": FLOAT64,
    "complex128": FLOAT64,
    "float": FLOAT64,
    "complex": FLOAT64,
}

_SAMPLE = 1024


class Tolerance(NamedTuple):
    """Allows `rtol * |expected| + atol`. With neither, values must be equal."""

    rtol: float = 0.0
    atol: float | Values = 0.0


def coarsest(dtypes: list[str]) -> Precision:
    return max((PRECISIONS[dtype] for dtype in dtypes if dtype in PRECISIONS), default=FLOAT64)


def tolerance_for(precision: Precision, length: int, expected: Values) -> Tolerance:
    """Rounding errors of a sum grow with the root of its `length`.

    The absolute part follows the results' usual size, so small results are held as tightly
    as large ones, and one that happens to cancel is not.
    """
    rtol = min(precision.tolerance * (1 + (math.sqrt(length) - 1) / 8), precision.ceiling)
    return Tolerance(rtol, rtol * usual_size(expected) + precision.smallest)


def usual_size(values: Values) -> float:
    """The median magnitude of the finite values that are not zero."""
    flat = values.reshape(-1)
    # An odd step does not fall on one column of the usual sizes.
    sizes = np.abs(flat[:: (flat.size // _SAMPLE) | 1])
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    middle = (sizes.size - 1) // 2
    return float(np.partition(sizes, middle)[middle]) if sizes.size else 0.0
