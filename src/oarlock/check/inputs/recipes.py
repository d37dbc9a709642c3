"""Recipes that many families of functions share."""

import functools
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from oarlock.check.cases import DTYPES
from oarlock.check.inputs.slots import Recipe, Slot, Unsatisfiable
from oarlock.check.inputs.storage import Array, exact_dtype, limits

# How far values stay from a point where the function is not smooth.
MARGIN = 0.05
# The least gap between distinct values: far above a step of finite differences.
_LEAST_GAP = 1e-3


def ordinary(slot: Slot) -> Array:
    """Numbers of either sign and of moderate size. Floats avoid zero, the commonest kink."""
    if slot.kind == "f":
        return _off_zero(slot, slot.count)
    if slot.kind == "c":
        return _off_zero(slot, 2 * slot.count).view(np.complex128)
    return whole(slot, -9, 9)


def _off_zero(slot: Slot, count: int) -> Array:
    values = slot.rng.uniform(-1.4, 1.4, count)
    values += np.copysign(0.1, values)
    return values


def whole(slot: Slot, low: int, high: int) -> Array:
    """Integers from `low` to `high` inclusive, as far as the dtype reaches."""
    least, greatest = limits(slot.spec.dtype)
    low, high = int(max(low, least)), int(min(high, greatest))
    if low > high:
        raise Unsatisfiable(f"no integer lies between {low} and {high}")
    return slot.rng.integers(low, high, slot.count, endpoint=True)


def below(slot: Slot, count: int) -> Array:
    return whole(slot, 0, count - 1)


def distinct_below(slot: Slot, count: int, shape: tuple[int, ...], axis: int = -1) -> Array:
    """Integers below `count` that repeat along `axis` only if it is longer than that."""
    if count < 1:
        raise Unsatisfiable("there is nothing to index")
    length = (shape or (1,))[axis]
    order = np.resize(slot.rng.choice(count, min(count, length), replace=False), length)
    # Each lane is that order, shifted by an amount of its own.
    lanes = np.moveaxis(np.empty(shape or 1, int), axis, -1)
    lanes[...] = (order + slot.rng.integers(count, size=(*lanes.shape[:-1], 1))) % count
    return np.moveaxis(lanes, -1, axis)


def integers(low: int, high: int) -> Recipe:
    """Whole numbers in any dtype."""
    return lambda slot: whole(slot, low, high)


def between(low: float, high: float) -> Recipe:
    """Numbers in an interval. For a complex tensor it bounds the real parts."""

    def recipe(slot: Slot) -> Array:
        if slot.kind in "biu":
            return whole(slot, min(int(np.ceil(low)), int(high)), int(high))
        values = slot.rng.uniform(low, high, slot.count)
        return values + 0.5j * _off_zero(slot, slot.count) if slot.kind == "c" else values

    return recipe


def one_of(*choices: float) -> Recipe:
    return lambda slot: np.take(choices, slot.rng.integers(len(choices), size=slot.count))


def by_kind(floats: Recipe = ordinary, others: Recipe = ordinary) -> Recipe:
    """One recipe for real and complex numbers, another for integers and booleans."""
    return lambda slot: (floats if slot.kind in "fc" else others)(slot)


def signed(magnitudes: Recipe) -> Recipe:
    def recipe(slot: Slot) -> npt.ArrayLike:
        values = np.asarray(magnitudes(slot))
        return values if slot.kind in "bu" else values * one_of(-1, 1)(slot)

    return recipe


def clear_of(kinks: Callable[[Slot], list[float]], spread: float = 1.5) -> Recipe:
    """Values on both sides of each kink, and none within MARGIN of one."""

    def recipe(slot: Slot) -> Array:
        points = sorted(point for point in kinks(slot) if abs(point) < 1e4) or [0.0]
        values = slot.rng.uniform(points[0] - spread, points[-1] + spread, slot.count)
        for point in points:
            values[abs(values - point) < MARGIN] = point + 2 * MARGIN
        return values

    return lambda slot: (recipe if slot.kind == "f" else ordinary)(slot)


def distinct(slot: Slot) -> Array:
    """Values without ties, or, if the dtype has too few, without ties along the call's axis."""
    if slot.kind in "bc":
        return ordinary(slot)
    pool = _pool(slot)
    if len(pool) >= slot.size or slot.count < slot.size:
        return slot.rng.permutation(pool)[: slot.count]
    axis = slot.number("axis", -1)
    axis = axis if type(axis) is int and abs(axis + 0.5) < len(slot.shape) else -1
    lanes = np.moveaxis(np.empty(slot.shape), axis, -1)
    lanes[...] = np.resize(slot.rng.permutation(pool), lanes.shape)
    return np.moveaxis(lanes, -1, axis)


def _pool(slot: Slot) -> Array:
    """As many different values as the tensor needs, or all that its dtype offers."""
    if slot.kind in "iu":
        least, greatest = limits(slot.spec.dtype)
        low = max(least, -slot.count - 4)
        return np.arange(low, min(greatest, low + 2 * slot.count + 8) + 1)
    if DTYPES[slot.spec.dtype].itemsize <= 2:
        return _narrow_floats(slot.spec.dtype)
    steps = np.arange(slot.count) - slot.count // 2 + slot.rng.uniform(0.25, 0.75, slot.count)
    return steps * max(3 / slot.count, _LEAST_GAP)


@functools.cache
def _narrow_floats(dtype: str) -> Array:
    size = DTYPES[dtype].itemsize
    values = np.arange(256**size, dtype=f"u{size}").view(exact_dtype(dtype)).astype(np.float32)
    return values[(abs(values) >= 1 / 16) & (abs(values) < 16)]


def ascending(recipe: Recipe) -> Recipe:
    """The recipe's values, sorted along the last axis."""
    return lambda slot: np.sort(np.resize(recipe(slot), slot.shape or 1))


def distribution(slot: Slot, axis: int = -1) -> Array:
    """Positive values that sum to 1 along an axis."""
    weights = slot.rng.uniform(0.1, 1, slot.shape or 1)
    return np.asarray(weights / weights.sum(axis, keepdims=True))


def partition(slot: Slot, total: int, parts: int) -> Array:
    """Counts that sum to `total`, all positive if there is enough to go round."""
    least = int(total >= parts)
    return least + slot.rng.multinomial(total - least * parts, np.full(parts, 1 / parts))


positive = by_kind(between(0.25, 3), integers(1, 9))
nonzero = signed(by_kind(between(0.5, 2), integers(1, 9)))
probability = between(0.05, 0.95)
