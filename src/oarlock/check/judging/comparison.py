"""Where two arrays of one shape differ."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.check.judging.tolerances import Tolerance, Values, usual_size

_CHUNK = 1 << 20


@dataclass(frozen=True)
class Mismatch:
    count: int
    size: int
    index: tuple[int, ...]  # of the worst element
    got: Any
    expected: Any
    error: float  # the largest, relative to the element or to the usual size if that is more

    def describe(self, source: str) -> str:
        where = f" at {list(self.index)}" if self.index else ""
        relative = f", by up to {self.error:.1e}" if np.isfinite(self.error) else ""
        values = f"got {self.got!s}{where}, {source} gives {self.expected!s}"
        return f"{values} ({self.count} of {self.size} differ{relative})"


@np.errstate(all="ignore")
def compare(got: Values, expected: Values, tolerance: Tolerance) -> Mismatch | None:
    """None if every element is within tolerance. NaN equals NaN, and an infinity itself."""
    flat_got, flat_expected = got.reshape(-1), expected.reshape(-1)
    count, worst, worst_error = 0, 0, -1.0
    for start in range(0, got.size, _CHUNK):
        chunk = slice(start, start + _CHUNK)
        atol = tolerance.atol
        atol = atol.reshape(-1)[chunk] if isinstance(atol, np.ndarray) else atol
        wrong = np.flatnonzero(
            outside(flat_got[chunk], flat_expected[chunk], Tolerance(tolerance.rtol, atol))
        )
        if wrong.size:
            count += wrong.size
            wanted = flat_expected[chunk][wrong]
            scale = np.maximum(abs(widen(wanted)), usual_size(widen(expected)))
            errors = distance(flat_got[chunk][wrong], wanted) / scale
            errors[np.isnan(errors)] = np.inf
            if errors.max() > worst_error:
                worst, worst_error = start + int(wrong[errors.argmax()]), float(errors.max())
    if not count:
        return None
    index = tuple(map(int, np.unravel_index(worst, got.shape)))
    return Mismatch(count, got.size, index, flat_got[worst], flat_expected[worst], worst_error)


def outside(got: Values, expected: Values, tolerance: Tolerance) -> Values:
    """Which elements are not within tolerance."""
    differs: Values = got != expected
    if not differs.any() or (expected.dtype.kind in "biu" and not np.any(tolerance.atol)):
        return differs
    got, expected = widen(got), widen(expected)
    near = abs(got - expected) <= tolerance.rtol * abs(expected) + tolerance.atol
    excused = near & np.isfinite(expected) | np.isnan(got) & np.isnan(expected)
    if expected.dtype.kind == "c":
        # Libraries differ on which part of a complex infinity is NaN.
        excused |= ~np.isfinite(got) & ~np.isfinite(expected)
    return np.asarray(differs & ~excused)


def distance(first: Values, second: Values) -> Values:
    """The size of each difference: 0 where both are the same NaN or infinity, else inf there."""
    gaps = np.asarray(abs(widen(first) - widen(second)))
    same = (first == second) | np.isnan(widen(first)) & np.isnan(widen(second))
    return np.where(same, 0.0, np.where(np.isnan(gaps), np.inf, gaps))


def widen(values: Values) -> Values:
    return values.astype(complex if values.dtype.kind == "c" else float, copy=False)
