"""Check many cases at once, and give their outcomes in order."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from oarlock.check.checker import Checker
from oarlock.check.outcome import Job, Outcome

# How far the other workers may run ahead of a slow case. It bounds memory.
_WINDOW = 2048


class Executor(Protocol):
    def run(self, jobs: Iterable[Job]) -> Iterator[Outcome]:
        """An outcome for each job, in their order, taking jobs only as they are needed."""


class LocalPool:
    """Each thread drives one pair of worker processes, and mostly waits for them."""

    def __init__(self, checker: Checker, workers: int) -> None:
        self._checker, self._workers = checker, workers

    def run(self, jobs: Iterable[Job]) -> Iterator[Outcome]:
        threads = ThreadPoolExecutor(self._workers)
        pending: deque[Future[Outcome]] = deque()
        try:
            for job in jobs:
                pending.append(threads.submit(self._checker.check, job))
                while pending and (len(pending) >= _WINDOW or pending[0].done()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            # Closing the checker ends the workers that busy threads are waiting for.
            threads.shutdown(wait=False, cancel_futures=True)
