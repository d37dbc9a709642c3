"""Results that change when the inputs do not."""

from dataclasses import replace

from oarlock.check.calls import Call
from oarlock.check.judging.comparison import Mismatch, compare
from oarlock.check.judging.findings import Finding
from oarlock.check.judging.observation import Observation, Part
from oarlock.check.judging.parts import Parts
from oarlock.check.outcome import Verdict
from oarlock.check.runner import Runner, Way

# Ones make NaN, which survives even a product with zero. Only zeros change a boolean.
# The plain run comes first, since it shows the worker the sizes of the blocks to soil.
PLAIN = Way(fill=0xFF, watch=True)
WITH_ONES = Way(backward=True, fill=0xFF)
WITH_ZEROS = Way(backward=True, fill=0x00)


def instability(
    runner: Runner, parts: Parts, call: Call, verdict: Verdict, may_vary: bool = False
) -> Finding | None:
    """What changes with the bytes in new memory, or even without them."""
    ways = [PLAIN, WITH_ONES, WITH_ZEROS, WITH_ONES]
    results = runner.run(call, ways, parts.losses.weighting, parts.losses.members)
    if len(results) < len(ways):
        ways = [replace(way, backward=False) for way in ways]
        results = runner.run(call, ways)
    if len(results) < len(ways):
        return None
    _, first, other, again = (Observation(call, result) for result in results)
    if (found := first_difference(parts, first, other)) is None:
        return None
    part, mismatch = found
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
        if one is other or one is None or other is None:
            continue
        if one.values.shape != other.values.shape:
            return part, None
        if one.values.tobytes() != other.values.tobytes():
            tolerance = parts.tolerance(part, other.values, longest=True)
            if mismatch := compare(one.values, other.values, tolerance):
                return part, mismatch
    return None
