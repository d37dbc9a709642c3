"""Check cases on a Ray cluster. Its nodes need Oarlock and the frameworks; this one does not."""

import atexit
import contextlib
import functools
import importlib
import itertools
import logging
import os
import socket
import tempfile
import urllib.parse
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from oarlock.check.checker import Checker
from oarlock.check.judging.rules import Rules
from oarlock.check.outcome import Job, Outcome, Verdict
from oarlock.check.reproducers import Reproduction, investigate
from oarlock.check.runner import Identity
from oarlock.check.settings import Settings, UsageError

# A task costs about as much as a small case, and a death repeats the work of a whole batch.
_BATCH = 16
_BATCHES_PER_CORE, _MIN_BATCHES = 8, 128
_RETRIES = 3
_CONNECT_SECONDS = 10


class _Lost(Exception):
    """Every worker that tried a task died of it."""


class RayPool:
    """An executor, for a `with` block.

    Ray runs a task again if its worker or node dies. Only what a task returns is reported, and
    it returns once, so nothing is lost or repeated.
    """

    def __init__(self, address: str, settings: Settings) -> None:
        try:
            self._ray: Any = importlib.import_module("ray")
        except ImportError:
            raise UsageError("--ray needs Ray, which Oarlock's extra `ray` installs") from None
        Rules(settings)  # a fault in a file is reported here, under its own name
        self._address, self._asked = address, replace(settings, rules=())
        self._rules = tuple(Path(file).read_bytes() for file in settings.rules)
        self.settings = settings
        self.identities: dict[str, Identity] = {}

    def __enter__(self) -> Self:
        try:
            _knock(self._address)
            self._ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError, RuntimeError, ImportError) as error:
            raise UsageError(f"cannot reach a Ray cluster at {self._address}: {error}") from None
        try:
            self._task = self._remote_function()
            self.identities, amp = self._result(self._submit(_introduce))
        except BaseException as error:
            self.__exit__()
            if isinstance(error, _Lost):
                raise UsageError(f"the cluster's workers die as they start: {error}") from None
            raise
        self.settings = replace(self.settings, amp=amp)
        return self

    def __exit__(self, *_: object) -> None:
        self._ray.shutdown()

    def run(self, jobs: Iterable[Job]) -> Iterator[Outcome]:
        remaining = iter(jobs)
        cores = int(self._ray.cluster_resources().get("CPU", 1))
        window = max(_MIN_BATCHES, _BATCHES_PER_CORE * cores)
        pending: deque[tuple[list[Job], Any]] = deque()
        while batch := list(itertools.islice(remaining, _BATCH)):
            pending.append((batch, self._submit(_check, batch)))
            if len(pending) >= window:
                yield from self._outcomes(*pending.popleft())
        while pending:
            yield from self._outcomes(*pending.popleft())

    def investigate(self, outcome: Outcome, seconds: float) -> Reproduction:
        try:
            found: Reproduction = self._result(self._submit(investigate, outcome, seconds))
        except _Lost:
            return Reproduction(outcome.case, outcome.detail, obstacle="it kills Ray's workers")
        return found

    def _outcomes(self, batch: Sequence[Job], reference: Any) -> Iterator[Outcome]:
        try:
            yield from self._result(reference)
        except _Lost as lost:
            if len(batch) == 1:
                yield _blamed(batch[0], str(lost))
                return
            for job in batch:  # one at a time, to find the one that does it
                yield from self._outcomes([job], self._submit(_check, [job]))

    def _remote_function(self) -> Any:
        gpus = int(self._asked.device.startswith("gpu"))
        if gpus and not self._ray.cluster_resources().get("GPU"):
            raise UsageError(f"the Ray cluster at {self._address} has no GPU")
        # Without `max_calls`, Ray would start a process for each task that has a GPU.
        return self._ray.remote(num_gpus=gpus, max_calls=0, max_retries=_RETRIES)(_on_node)

    def _submit(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return self._task.remote(self._asked, self._rules, work, *arguments)

    def _result(self, reference: Any) -> Any:
        errors = self._ray.exceptions
        try:
            return self._ray.get(reference)
        except errors.RayTaskError as error:
            raise UsageError(f"on the cluster: {error.cause}") from None
        except (errors.WorkerCrashedError, errors.OutOfMemoryError, errors.NodeDiedError) as error:
            raise _Lost(type(error).__name__) from None
        except errors.RayError as error:
            raise UsageError(f"the Ray cluster failed: {error}") from None


def _knock(address: str) -> None:
    """Raises if nothing listens there, which Ray would take minutes to conclude."""
    if address == "auto":
        return
    parts = urllib.parse.urlsplit(address if "://" in address else f"//{address}")
    if not (parts.hostname and parts.port):
        raise ValueError("an address is HOST:PORT, ray://HOST:PORT or auto")
    socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()


def _blamed(job: Job, how: str) -> Outcome:
    cause = "ends the process that checks it"
    detail = f"{_RETRIES + 1} of Ray's workers died of it: {how}"
    api = job.text.partition("(")[0].strip()
    origin = (job.file, job.line, 0, job.sweep, job.origin, job.invalid)
    return Outcome(job.text, Verdict.CRASH, api, cause, detail, *origin)


def _on_node(
    settings: Settings, rules: tuple[bytes, ...], work: Callable[..., Any], *arguments: Any
) -> Any:
    return work(_checker(settings, rules), *arguments)


@functools.cache
def _checker(settings: Settings, rules: tuple[bytes, ...]) -> Checker:
    """One for each of Ray's workers. Its processes end when that worker does, however it does."""
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    with tempfile.TemporaryDirectory() as folder:
        files = tuple(os.path.join(folder, f"{number}.toml") for number in range(len(rules)))
        for file, content in zip(files, rules, strict=True):
            Path(file).write_bytes(content)
        return stack.enter_context(Checker(replace(settings, rules=files)))


def _introduce(checker: Checker) -> tuple[dict[str, Identity], str | None]:
    return checker.identities, checker.settings.amp


def _check(checker: Checker, jobs: Sequence[Job]) -> list[Outcome]:
    return [checker.check(job) for job in jobs]
