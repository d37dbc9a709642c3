"""The log folder of PaddleAPITest's engineV2: a list of lines for each class of result."""

import contextlib
import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from oarlock.check.cases import read_lines
from oarlock.check.console import describe
from oarlock.check.jobs import COMMAND_LINE
from oarlock.check.outcome import Job, Outcome, Verdict
from oarlock.check.reports.outputs import is_same_file, writing

CHECKPOINT, _LOG, _LIST = "checkpoint.txt", "log_inorder.log", "api_config_{}.txt"

_CLASSES = {
    Verdict.PASS: "pass",
    Verdict.ROUNDING: "pass",
    Verdict.DESIGN_DIFFERENCE: "pass",
    Verdict.SUBJECT_WRONG: "accuracy_error",
    Verdict.DISAGREE: "accuracy_error",
    Verdict.ERROR: "paddle_error",
    Verdict.CRASH: "crash",
    Verdict.TIMEOUT: "timeout",
    Verdict.REFERENCE_WRONG: "torch_error",
    Verdict.INVALID_CASE: "skip",
    Verdict.UNSUPPORTED: "skip",
    Verdict.NOT_COMPARED: "paddle_to_torch_failed",
    Verdict.MALFORMED: "config_parse",
}
# Causes that engineV2 files apart from the rest of their verdict.
_BY_CAUSE = (
    (Verdict.ERROR, "out of memory", "oom"),
    (Verdict.NOT_COMPARED, "too large", "oom"),
    (Verdict.NOT_COMPARED, "gives no result", "torch_error"),
    (Verdict.NOT_COMPARED, "the values are random", "skip"),
    (Verdict.NOT_COMPARED, "there is no reference", "pass"),  # all that --paddle_only asks
)


def class_of(outcome: Outcome) -> str:
    for verdict, words, name in _BY_CAUSE:
        if outcome.verdict is verdict and words in outcome.cause:
            return name
    return _CLASSES[outcome.verdict]


def is_written(path: str, folder: str) -> bool:
    """Whether a run with this log folder may add lines to `path`."""
    classes = {*_CLASSES.values(), *(name for _, _, name in _BY_CAUSE)}
    names = [CHECKPOINT, _LOG, *map(_LIST.format, classes)]
    return any(is_same_file(path, os.path.join(folder, name)) for name in names)


class ResultLists:
    """A sink. A line reaches the checkpoint after its list, so a kill loses nothing."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._files: dict[str, BinaryIO] = {}
        self._skipped = 0

    def unchecked(self, jobs: Iterable[Job]) -> Iterator[Job]:
        """Each line of a file that the checkpoint lacks, once, and any that is asked for alone.

        The lines that were seen are kept on disk, not in memory.
        """
        with contextlib.closing(sqlite3.connect("", check_same_thread=False)) as seen:
            seen.execute("CREATE TABLE lines (digest BLOB PRIMARY KEY) WITHOUT ROWID")

            def is_new(text: str) -> bool:
                digest = hashlib.blake2b(_line(text), digest_size=16).digest()
                added = seen.execute("INSERT OR IGNORE INTO lines VALUES (?)", [digest])
                return added.rowcount > 0

            checkpoint = os.path.join(self._folder, CHECKPOINT)
            with writing(checkpoint), contextlib.suppress(FileNotFoundError):
                for _, text in read_lines(checkpoint):
                    is_new(text)
            for job in jobs:
                if is_new(job.text) or job.file == COMMAND_LINE:
                    yield job
                else:
                    self._skipped += 1

    def add(self, outcome: Outcome) -> None:
        self._append(_LOG, describe(outcome))
        self._append(_LIST.format(class_of(outcome)), outcome.case)
        self._append(CHECKPOINT, outcome.case)

    def finish(self) -> None:
        print(f"\nresult lists: {self._folder}")
        if self._skipped:
            print(f"skipped as repeated or listed in {CHECKPOINT}: {self._skipped:,}")

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def _append(self, name: str, text: str) -> None:
        path, line = os.path.join(self._folder, name), _line(text)
        with writing(path):
            if name not in self._files:
                file = self._files[name] = open(path, "a+b", buffering=0)  # noqa: SIM115
                file.seek(max(0, file.seek(0, os.SEEK_END) - len(line) - 1))
                tail = file.read()
                if tail in (line, b"\n" + line):
                    return  # a run was killed between the list and the checkpoint
                if tail and not tail.endswith(b"\n"):
                    line = b"\n" + line
            self._files[name].write(line)


def _line(text: str) -> bytes:
    """Bytes that are not UTF-8 become U+FFFD, as they do in an outcome."""
    readable = text.strip().replace("\n", " ").translate(_BAD_BYTES)
    return readable.encode(errors="replace") + b"\n"


_BAD_BYTES = dict.fromkeys(range(0xDC80, 0xDD00), "\ufffd")
