"""The search for a step that meets the strong Wolfe conditions (Nocedal and Wright, 3.5)."""

import math
from collections.abc import Callable
from typing import NamedTuple

from oarlock.core.tensor import Tensor

_DECREASE, _CURVATURE = 1e-4, 0.9
_MAX_TRIALS = 25
_SHORTEST_MOVE = 1e-9
_MARGIN = 0.1
"""The share of a bracket, at either end, in which a trial tells too little."""


class Trial(NamedTuple):
    """What the loss does at `step` times the direction."""

    step: float
    loss: float
    slope: float
    grad: Tensor


def strong_wolfe(
    attempt: Callable[[float], Trial], start: Trial, step: float, longest: float
) -> Trial:
    """The best trial found. `longest` is the size of the direction's largest element."""

    def is_too_high(trial: Trial) -> bool:
        return trial.loss > start.loss + _DECREASE * trial.step * start.slope

    def is_flat(trial: Trial) -> bool:
        return abs(trial.slope) <= -_CURVATURE * start.slope

    before, trial = start, attempt(step)
    for used in range(_MAX_TRIALS):
        overshot = is_too_high(trial) or (used > 1 and trial.loss >= before.loss)
        if not overshot and is_flat(trial):
            return trial
        if overshot or trial.slope >= 0:
            break
        least = trial.step + 0.01 * (trial.step - before.step)
        before, trial = trial, attempt(_cubic_minimum(before, trial, least, 10 * trial.step))
    else:
        return start if start.loss <= trial.loss else trial

    best, other = (before, trial) if before.loss <= trial.loss else (trial, before)
    was_close = False
    for _ in range(used, _MAX_TRIALS):
        low, high = sorted([best.step, other.step])
        if (high - low) * longest < _SHORTEST_MOVE:
            break
        step, margin = _cubic_minimum(best, other, low, high), _MARGIN * (high - low)
        is_close = min(high - step, step - low) < margin
        if is_close and (was_close or not low < step < high):
            step, is_close = high - margin if high - step < step - low else low + margin, False
        was_close, trial = is_close, attempt(step)
        if is_too_high(trial) or trial.loss >= best.loss:
            best, other = (best, trial) if best.loss <= trial.loss else (trial, best)
        elif is_flat(trial):
            return trial
        else:
            best, other = trial, best if trial.slope * (other.step - best.step) >= 0 else other
    return best


def _cubic_minimum(one: Trial, another: Trial, least: float, most: float) -> float:
    """Where the cubic through two trials is lowest, within bounds; without one, their middle."""
    a, b = sorted([one, another], key=lambda trial: trial.step)
    bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step)
    square = bend * bend - a.slope * b.slope
    root = math.sqrt(square) if square >= 0 else math.nan
    divisor = b.slope - a.slope + 2 * root
    if not math.isfinite(divisor) or divisor == 0:
        return (least + most) / 2
    return min(max(b.step - (b.step - a.step) * (b.slope + root - bend) / divisor, least), most)
