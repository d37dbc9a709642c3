"""A whole run: from jobs, through an executor, to whatever reports on them."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from oarlock.check.journal import Journal
from oarlock.check.outcome import Job, Outcome
from oarlock.check.pool import Executor


class Sink(Protocol):
    def add(self, outcome: Outcome) -> None: ...

    def finish(self) -> None:
        """Called once, after the last outcome of a run that was not interrupted."""


def run(
    jobs: Iterable[Job], executor: Executor, sinks: Sequence[Sink], journal: Journal | None = None
) -> bool:
    """Check the jobs that `journal` lacks, tell the sinks of all, and say if any is a finding."""
    remaining = iter(jobs)
    has_findings = False

    def report(outcome: Outcome) -> None:
        nonlocal has_findings
        has_findings |= outcome.verdict.is_finding
        for sink in sinks:
            sink.add(outcome)

    for outcome in journal.replay(remaining) if journal else ():
        report(outcome)
    for outcome in executor.run(remaining):
        if journal:
            journal.add(outcome)
        report(outcome)
    for sink in sinks:
        sink.finish()
    return has_findings
