"""Results that change when the inputs do not."""

from oarlock.check.judging.comparison import Mismatch, compare
from oarlock.check.judging.findings import Finding
from oarlock.check.judging.observation import Observation, Part, observe
from oarlock.check.judging.parts import Parts
from oarlock.check.outcome import Verdict
from oarlock.check.runner import Runner

# Ones make NaN, which survives even a product with zero. Only zeros change a boolean.
FILL, OTHER_FILL = 0xFF, 0x00


def instability(
    runner: Runner, parts: Parts, first: Observation, verdict: Verdict, may_vary: bool = False
) -> Finding | None:
    """Run again with other bytes in new memory, where `first` ran with `FILL`."""
    other = observe(runner, first.call, parts.losses, first.outputs, OTHER_FILL)
    if (found := first_difference(parts, first, other)) is None:
        return None
    part, mismatch = found
    again = observe(runner, first.call, parts.losses, first.outputs, FILL)
    if first_difference(parts, first, again) is None:
        cause = "changes with the contents of freshly allocated memory"
    elif may_vary:
        return None
    else:
        cause = "changes from run to run, as uninitialised memory would"
    detail = f"{cause}: {mismatch.describe('another run')}" if mismatch else cause
    return parts.finding(verdict, part, cause, detail, aspect=None)


def first_difference(
    parts: Parts, first: Observation, second: Observation
) -> tuple[Part, Mismatch | None] | None:
    """The first part that both have and that differs; with no mismatch if its shape does."""
    for part in filter(second.has, first.parts()):
        one, other = first.array(part), second.array(part)
        if one is None or other is None:
            continue
        if one.values.shape != other.values.shape:
            return part, None
        if one.values.tobytes() != other.values.tobytes():
            tolerance = parts.tolerance(part, other.values, longest=True)
            if mismatch := compare(one.values, other.values, tolerance):
                return part, mismatch
    return None
