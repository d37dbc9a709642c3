"""Functions that compare values: no ties where a gradient depends on the winner, else many."""

import math

import numpy as np
import numpy.typing as npt

from oarlock.check.inputs.recipes import (
    ascending,
    between,
    by_kind,
    clear_of,
    distinct,
    integers,
    one_of,
    ordinary,
    positive,
    probability,
)
from oarlock.check.inputs.slots import Recipe, Rules, Slot, constant
from oarlock.check.inputs.storage import Array

_repeating = by_kind(one_of(-1.5, -0.5, 0, 0, 0.5, 1, 2), integers(-2, 3))


def _interleaved(phase: int) -> Recipe:
    """Floats that even in bfloat16 differ from all those of the other phase, and from zero."""

    def recipe(slot: Slot) -> Array:
        cells = 2 * slot.rng.integers(-12, 12, slot.count) + phase
        return (cells + slot.rng.uniform(0.25, 0.75, slot.count)) / 16

    return lambda slot: (recipe if slot.kind == "f" else ordinary)(slot)


def _often_the_same(slot: Slot) -> npt.ArrayLike:
    """Two random tensors would never be equal throughout."""
    other = slot.subject
    return other.values if other is not slot and slot.rng.random() < 0.5 else ordinary(slot)


def _mostly(value: bool) -> Recipe:
    """Truth values of which a reduction is as likely to be true as false."""

    def recipe(slot: Slot) -> npt.ArrayLike:
        axes = slot.numbers("axis")
        length = math.prod(slot.shape[axis] for axis in axes) if axes and slot.shape else slot.size
        return np.asarray(np.equal(slot.rng.random(slot.count) < 0.5 ** (1 / length), value))

    return recipe


def _sorted_unless_indexed(slot: Slot) -> npt.ArrayLike:
    return (ascending(distinct) if slot.arguments.get("sorter") is None else distinct)(slot)


def _bin_edges(slot: Slot) -> Array:
    return np.linspace(-1.4, 1.4, slot.size) + slot.rng.uniform(0, 1 / slot.size, slot.size)


def _in_ranges(slot: Slot) -> npt.ArrayLike:
    """Points of which most fall into some bin."""
    if not (bounds := slot.numbers("ranges")):
        return ordinary(slot)
    low, high = np.reshape(bounds, (-1, 2)).T
    return np.asarray(low + (high - low) * slot.rng.uniform(-0.1, 1.1, slot.shape))


_LOW, _HIGH = _interleaved(0), _interleaved(1)

RULES: Rules = {
    "sort argsort topk kthvalue max min amax amin argmax argmin cummax cummin median nanmedian": {
        "x": distinct
    },
    "msort": {"input": distinct},
    "quantile nanquantile": {"x": distinct, "q": constant(probability)},
    "max_pool1d max_pool2d max_pool3d maxout fractional_max_pool2d fractional_max_pool3d": {
        "x": distinct
    },
    "adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d": {"x": distinct},
    "maximum minimum fmax fmin dist cdist pairwise_distance": {"x": _LOW, "y": _HIGH},
    "l1_loss": {"input": _LOW, "label": _HIGH},
    "clip clamp": {
        "x": clear_of(lambda slot: slot.numbers("min")[:9] + slot.numbers("max")[:9]),
        "min": constant(by_kind(between(-1, -0.25), integers(-5, 0))),
        "max": constant(by_kind(between(0.25, 1), integers(1, 5))),
    },
    "equal not_equal less less_than less_equal greater greater_than greater_equal isclose": {
        "x y": _repeating
    },
    "eq ne lt le gt ge __eq__ __ne__ __lt__ __le__ __gt__ __ge__": {"x y": _repeating},
    "logical_and logical_or logical_xor": {"x y": _repeating},
    "logical_not nonzero count_nonzero unique unique_consecutive mode": {"x": constant(_repeating)},
    "argwhere": {"input": _repeating},
    "equal_all allclose": {"y": _often_the_same},
    "isin": {
        "x test_x": lambda slot: (distinct if slot.arguments["assume_unique"] else _repeating)(slot)
    },
    "all": {"x": _mostly(True)},
    "any": {"x": _mostly(False)},
    "searchsorted bucketize": {"sorted_sequence": _sorted_unless_indexed},
    "searchsorted": {"sorter": lambda slot: np.argsort(slot.subject.values)},
    "histogram": {"weight": constant(positive)},
    "histogramdd": {
        "x": constant(_in_ranges),
        "bins": constant(_bin_edges),
        "weights": constant(positive),
    },
    "trapezoid cumulative_trapezoid": {"dx": positive},
}
