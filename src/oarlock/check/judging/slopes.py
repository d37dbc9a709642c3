"""Finite differences: the gradient as the forward pass alone defines it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oarlock.check.calls import Call
from oarlock.check.judging.comparison import widen
from oarlock.check.judging.freedoms import freedom_of
from oarlock.check.judging.observation import Losses, Part
from oarlock.check.judging.tolerances import Values, usual_size
from oarlock.check.runner import Runner
from oarlock.check.worker.wire import Array

_STEP = 1e-6
_NOISE = 1e-8  # what float64 rounding leaves in a slope taken over that step
_KINK = 1e-2  # how far the two sides of a smooth function's slope can differ
_STEEP = 0.1 / _STEP**0.5  # under what a square root has at zero


class Slope(NamedTuple):
    """How a loss changes along `direction`, to the left and to the right."""

    element: tuple[int, ...]
    direction: Values
    left: float
    right: float

    @property
    def value(self) -> float:
        return (self.left + self.right) / 2

    @property
    def uncertainty(self) -> float:
        return abs(self.left - self.right) + _NOISE * (1 + abs(self.value))

    @property
    def is_kink(self) -> bool:
        """Whether the function has a corner, jump or pole here, and so no one gradient."""
        gap = abs(self.left - self.right)
        return not gap <= _KINK * max(abs(self.left), abs(self.right), _KINK) < np.inf

    @property
    def is_corner(self) -> bool:
        """Whether the two sides differ, and neither is as steep as at a jump or a pole."""
        return self.is_kink and abs(self.left) < _STEEP and abs(self.right) < _STEEP

    def predicted_by(self, gradient: Values) -> float:
        moved = self.direction != 0
        return float(np.vdot(self.direction[moved], widen(gradient)[moved]).real)


class Slopes:
    """Measures slopes of the losses of `call`, which is in float64."""

    def __init__(self, runner: Runner, call: Call, losses: Losses, at: Sequence[Array]) -> None:
        self._runner, self._call, self._losses, self._at = runner, call, losses, at

    def measure(self, part: Part, flat_index: int, unit: complex = 1) -> Slope | None:
        """The slope along one element of an input, or None if it cannot be had."""
        assert part.backward is not None
        x = self._call.tensors[part.position].array
        direction = np.zeros(x.shape, x.dtype)
        direction.flat[flat_index] = unit if x.dtype.kind == "c" else 1
        direction = np.asarray(freedom_of(self._call).projected(part.position, direction))
        size = abs(x.flat[flat_index])
        if not np.isfinite(size):
            return None
        # Small beside the element, yet not lost in a large mean or across zero.
        step = _STEP * (min(size, max(1.0, 1e-3 * size)) or min(usual_size(x), 1.0) or 1.0)
        step = max(step, min(_STEP, size / 1024))
        sides = []
        for signed in (-step, step):
            moved = self._call.with_array(part.position, x + signed * direction)
            outputs = self._runner.forward(moved).outputs
            if outputs is None or not self._losses.fits(outputs):
                return None
            sides.append(self._losses.change(part.backward, outputs, self._at) / signed)
        if not any(sides) and not all(np.isfinite(each.values).all() for each in self._at):
            return None  # the element may feed only results that are stuck at NaN or infinity
        index = tuple(map(int, np.unravel_index(flat_index, x.shape)))
        return Slope(index, direction, *sides)
