"""The recipes that a line can name with `values=`. Each changes the ordinary values."""

from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from oarlock.check.cases import DTYPES
from oarlock.check.inputs.slots import Slot
from oarlock.check.inputs.storage import Array, limits, repeated

Override = Callable[[Slot, Array], npt.ArrayLike]


def _sprinkle(slot: Slot, values: Array, special: npt.ArrayLike) -> Array:
    """Replace a quarter of the values, and at least one."""
    chosen = slot.rng.permutation(values.size)[: (values.size + 3) // 4]
    values[chosen] = repeated(np.asarray(special, values.dtype), len(chosen))
    return values


def _large_mean(slot: Slot, values: Array) -> Array:
    """A mean whose square swamps the variance, while the dtype still tells values apart."""
    size = DTYPES[slot.spec.dtype].itemsize // (2 if slot.kind == "c" else 1)
    return values + {1: 4, 2: 32, 4: 3000, 8: 10**8}[size]


def _extremes(slot: Slot, values: Array) -> Array:
    least, greatest = limits(slot.spec.dtype)
    tiny = [1 / greatest] if slot.kind in "fc" else []
    return _sprinkle(slot, values, np.array([greatest, least, *tiny], values.dtype))


OVERRIDES: dict[str, Override] = {
    "nan": lambda slot, values: _sprinkle(slot, values, np.nan),
    "inf": lambda slot, values: _sprinkle(slot, values, [np.inf, -np.inf]),
    "-inf": lambda slot, values: _sprinkle(slot, values, -np.inf),
    "zeros": lambda slot, values: _sprinkle(slot, values, 0),
    "extremes": _extremes,
    "large-mean": _large_mean,
    "large": lambda slot, values: values * 30.0,
    "very-negative": lambda slot, values: values - 700.0,
    "ties": lambda slot, values: slot.rng.choice(values[:3], values.size),
    "reversed": lambda slot, values: values[::-1],
}
NEED_FLOATS = ("nan", "inf", "-inf")
