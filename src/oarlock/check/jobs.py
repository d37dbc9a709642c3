"""The lines that a run checks, as a stream."""

import re
from collections.abc import Iterator, Sequence

from oarlock.check.cases import CaseLine, parse_line, read_lines
from oarlock.check.outcome import Invalid, Job
from oarlock.check.settings import UsageError
from oarlock.check.sweeps import derive

COMMAND_LINE = "--case"


def read_jobs(
    files: Sequence[str],
    lines: Sequence[str] = (),
    api: re.Pattern[str] | None = None,
    sweeps: Sequence[str] = (),
) -> Iterator[Job]:
    """Each line whose API matches, followed by the cases that the sweeps derive from it."""
    for job in _written(files, lines):
        if api is None or api.search(job.text.partition("(")[0].strip()):
            yield job
            if sweeps:
                yield from _derived(job, sweeps)


def _written(files: Sequence[str], lines: Sequence[str]) -> Iterator[Job]:
    for number, text in enumerate(lines, 1):
        yield Job(text.strip(), COMMAND_LINE, number)
    for file in files:
        try:
            for number, text in read_lines(file):
                yield Job(text, file, number)
        except OSError as error:
            raise UsageError(f"cannot read {file}: {error.strerror}") from None


def _derived(job: Job, sweeps: Sequence[str]) -> Iterator[Job]:
    line = parse_line(job.file, job.line, job.text)
    if isinstance(line, CaseLine):
        for each in derive(line.case, sweeps):
            perhaps = Invalid.PERHAPS if each.invalid else Invalid.NO
            invalid = Invalid.SURELY if each.must_raise else perhaps
            yield Job(each.case.line, job.file, job.line, each.kind, job.text, invalid)
