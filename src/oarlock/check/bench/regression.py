"""Whether the subject is slower than a baseline, beyond noise."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from oarlock.check.bench import estimates
from oarlock.check.bench.contenders import BASELINE
from oarlock.check.bench.estimates import Ratio
from oarlock.check.bench.results import Results, Row
from oarlock.check.bench.session import Session
from oarlock.check.bench.storage import Saved

SLOWER, FASTER, SAME, UNDECIDED = "slower", "faster", "same", "undecided"
BROKEN = "broken"  # the baseline could make the call, and the subject cannot

_FALSE_ALARMS = 0.01  # of one look at all the rows together
_PATIENCE = 4  # an undecided row gets up to so many times the usual number of processes


def verdict_on(change: Ratio, tolerance: float, rows: int, drift: float = 1.0) -> str:
    """Judge one of `rows` ratios of a new time to an old one.

    It is the same once it is surely under twice the tolerance, or a change of just the
    tolerance could never be decided. `drift` is the machine's own slowdown since the old time: it
    can excuse a change, but not show that there was none.
    """
    low, high = change.interval(1 - 2 * _FALSE_ALARMS / rows)
    if low > (1 + tolerance) * max(drift, 1):
        return SLOWER
    if high < min(drift, 1) / (1 + tolerance):
        return FASTER
    return SAME if change.interval()[1] < (1 + 2 * tolerance) * min(drift, 1) else UNDECIDED


@dataclass(frozen=True)
class Gate:
    tolerance: float
    saved: Saved | None = None  # otherwise the baseline is among the builds

    def settle(self, session: Session, processes: int) -> None:
        """Judge a session that has sampled `processes` times, and sample on where it is unclear."""
        for _ in range((_PATIENCE - 1) * processes):
            if not self.judge(session.results):
                return
            session.sample(lambda row: row.verdict == UNDECIDED)
        self.judge(session.results)

    def judge(self, results: Results) -> Sequence[Row]:
        """Give each row its change and verdict, and return the undecided."""
        for row in results.rows:
            row.change, row.verdict = self._change(row), ""
        compared = sum(row.change is not None for row in results.rows)
        for row in results.rows:
            if row.change is not None:
                row.verdict = verdict_on(row.change, self.tolerance, compared, self._drift(row))
            elif row.subject.problem and self._baseline_ran(row):
                row.verdict = BROKEN
        return [row for row in results.rows if row.verdict == UNDECIDED]

    def _change(self, row: Row) -> Ratio | None:
        if self.saved is None:
            speed_up = row.speed_up([BASELINE])
            return speed_up.inverse() if speed_up else None
        before = self.saved.rows.get((row.case, row.phase))
        if before is None or not row.subject.is_usable:
            return None
        return estimates.unpaired(row.subject.best, before.samples)

    def _baseline_ran(self, row: Row) -> bool:
        if self.saved is None:
            return bool(row.timings[BASELINE].samples)
        return (row.case, row.phase) in self.saved.rows

    def _drift(self, row: Row) -> float:
        if self.saved is None:
            return 1.0
        return statistics.median(row.paces) / self.saved.rows[row.case, row.phase].pace
