"""What a run measured, and the ratios that follow from it."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from oarlock.check.bench import estimates
from oarlock.check.bench.estimates import Ratio

FORWARD, BACKWARD = "forward", "backward"

Pair = tuple[Sequence[float], Sequence[float]]


class Problem(NamedTuple):
    kind: str  # unsupported, error, crash, timeout, or differs
    detail: str

    @property
    def is_fatal(self) -> bool:
        return self.kind in ("crash", "timeout")


@dataclass
class Timing:
    """One build's times for one call: for each setting, the seconds in each process."""

    samples: dict[str, list[float]] = field(default_factory=dict)
    problem: Problem | None = None
    calls: int = 1  # how many calls torch needs for this one

    @property
    def is_usable(self) -> bool:
        return bool(self.samples) and self.problem is None

    def ranked(self) -> list[str]:
        """The settings that every process tried, fastest first."""
        most = max(map(len, self.samples.values()))
        tried = [name for name, times in self.samples.items() if len(times) == most]
        return sorted(tried, key=lambda name: statistics.median(self.samples[name]))

    @property
    def best(self) -> list[float]:
        return self.samples[self.ranked()[0]]

    @property
    def seconds(self) -> float:
        return statistics.median(self.best)


@dataclass
class Row:
    """One case in one phase. The subject's timing comes first."""

    case: str
    phase: str
    timings: dict[str, Timing]
    change: Ratio | None = None  # the subject's time over the baseline's
    verdict: str = ""  # on that change
    paces: list[float] = field(default_factory=list)  # a fixed loop's time in each subject process

    @property
    def subject(self) -> Timing:
        return next(iter(self.timings.values()))

    def fastest(self, labels: Iterable[str]) -> str | None:
        usable = [label for label in labels if self.timings[label].is_usable]
        return min(usable, key=lambda label: self.timings[label].seconds, default=None)

    def pair(self, labels: Iterable[str]) -> Pair | None:
        """The times of the fastest of `labels`, and those of the subject."""
        label = self.fastest(labels)
        if label is None or not self.subject.is_usable:
            return None
        theirs = self.timings[label].best  # fewer, if it dropped out
        return theirs, self.subject.best[: len(theirs)]

    def speed_up(self, labels: Iterable[str]) -> Ratio | None:
        pair = self.pair(labels)
        return estimates.paired(*pair) if pair else None

    @property
    def is_subject_at_fault(self) -> bool:
        """Whether it died, refused a call that another build made, or agrees with none."""
        problem, others = self.subject.problem, list(self.timings.values())[1:]
        if problem is None:
            differs = any(each.problem and each.problem.kind == "differs" for each in others)
            return differs and not any(each.is_usable for each in others)
        others_ran = any(each.samples for each in others)
        return problem.is_fatal or (problem.kind == "error" and others_ran)


class Growth(NamedTuple):
    """How one call's time followed its work as one of its sizes grew."""

    case: str
    phase: str
    label: str
    grown: str  # the largest line that was timed
    points: Sequence[tuple[float, float]]  # work and seconds
    exponent: float
    is_superlinear: bool


class Unscaled(NamedTuple):
    """A call whose growth could not be measured."""

    case: str
    phase: str
    label: str
    problem: Problem


@dataclass
class Results:
    subject: str
    peers: Sequence[str]
    machine: str
    tuned: bool = False  # whether the builds were tried at several settings
    identities: dict[str, str] = field(default_factory=dict)  # what each build really imported
    rows: list[Row] = field(default_factory=list)
    growths: list[Growth] = field(default_factory=list)
    unscaled: list[Unscaled] = field(default_factory=list)


def mean_speed_up(rows: Iterable[Row], labels: Sequence[str]) -> tuple[Ratio, int] | None:
    """The geometric mean against the fastest of `labels`, and how many rows have a part in it."""
    pairs = [pair for row in rows if (pair := row.pair(labels))]
    return (estimates.geometric_mean(pairs), len(pairs)) if pairs else None
