"""The JSON Lines file of a run, from which it can resume."""

import json
import os
from collections.abc import Iterator
from typing import Self

from oarlock.check.outcome import Job, Outcome, Verdict
from oarlock.check.settings import Settings, UsageError


class Journal:
    """One record for each case, in the order of the cases, each written as soon as it can be.

    So whatever a kill leaves is the records of the first cases, and perhaps half a line.
    """

    def __init__(self, path: str, settings: Settings, resume: bool) -> None:
        self._path, self._setup = path, str(settings)
        self._resumes = resume and os.path.isfile(path)
        try:
            self._file = open(path, "r+b" if self._resumes else "wb")  # noqa: SIM115
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def replay(self, jobs: Iterator[Job]) -> Iterator[Outcome]:
        """The outcomes that are already recorded, taking their jobs from `jobs`."""
        if not self._resumes:
            return
        end = 0
        for number, line in enumerate(self._file, 1):
            if not line.endswith(b"\n"):
                break
            yield self._recorded(line, number, next(jobs, None))
            end += len(line)
        self._file.seek(end)
        self._file.truncate()

    def add(self, outcome: Outcome) -> None:
        record = {"case": outcome.case, **outcome.to_json(), "setup": self._setup}
        try:
            self._file.write(json.dumps(record).encode() + b"\n")
            self._file.flush()
        except OSError as error:
            raise UsageError(f"cannot write {self._path}: {error.strerror}") from None

    def _recorded(self, line: bytes, number: int, job: Job | None) -> Outcome:
        problem = f"cannot resume: {self._path}:{number}"
        try:
            record = json.loads(line)
            outcome, setup = Outcome.from_json(record), record["setup"]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise UsageError(f"{problem} is not a record of `oarlock check`") from None
        if setup != self._setup:
            raise UsageError(f"{problem} checked {setup}, and this run checks {self._setup}")
        # A malformed line is recorded with its bad bytes replaced.
        is_garbled = outcome.verdict is Verdict.MALFORMED and "\ufffd" in outcome.case
        if job is None or not (is_garbled or job.text == outcome.case):
            raise UsageError(f"{problem} is about another case than this run has in that place")
        return outcome
