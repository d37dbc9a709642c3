"""One thing that the judge noticed about a call."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from oarlock.check.judging.observation import Part
from oarlock.check.judging.tolerances import Tolerance, Values
from oarlock.check.outcome import Verdict

# What a rule can be about. Crashes, hangs and unstable results have no aspect: none excuses them.
Aspect = Literal[
    "count", "dtype", "shape", "values", "gradient", "kink", "input", "raises", "accepts"
]
ASPECTS: tuple[str, ...] = get_args(Aspect)

_PARTICULARS = re.compile(r"\[[-\d, ]*\]|\([-\d, ]+\)|(?<![A-Za-z\d])-?\d[\d.]*(e[-+]?\d+)?")
_MAX_CAUSE = 120


class Standard(NamedTuple):
    """What a part was held to: these values, or this slope along a `direction` of the input."""

    values: Values
    tolerance: Tolerance
    direction: Values | None = None


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    cause: str
    detail: str = ""
    aspect: Aspect | None = None
    part: str = ""  # "output 0", "gradient of x"
    got: str = ""  # the subject's dtype, shape or exception; "none" for a missing gradient
    expected: str = ""
    error: float = float("inf")  # relative, for values and gradients
    at: Part | None = None  # these two are what a reproducer checks
    standard: Standard | None = None
    circumstance: str = ""  # what all the elements that differ have in common


def generalised(message: str) -> str:
    """A message without its sizes and numbers, which is the same for every case of a fault."""
    return _PARTICULARS.sub("N", message)[:_MAX_CAUSE].strip()
