"""Exchanges in flight, and waiting for them without taking a core from the other ranks.

MPI's blocking calls spin. So an exchange is a generator that starts nonblocking calls and yields
each. Whoever waits for a task advances them all, and a thread does so while nobody waits.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from oarlock.core.errors import blame

_Result = TypeVar("_Result")

_ARRIVAL_SPIN = 0.0005
_TRANSFER_SPIN = 0.1
_LONGEST_SLEEP = 0.005
_BACKGROUND_SLEEP = 0.0002
_CROWDED_SLEEP = 0.0005
_TIME_SLICE = 0.001


class Step(NamedTuple):
    request: Any
    """MPI's, or anything with its `Test`."""
    is_transfer: bool = True
    """Whether all ranks are known to be at it. Data moves only while they poll."""


Steps: TypeAlias = Generator[Step, None, _Result]


class MismatchError(RuntimeError, ValueError):
    """The ranks do not agree on a call."""


class Lane:
    """Tasks that run one after another, and that the ranks in `peers` number alike."""

    def __init__(
        self,
        key: Hashable,
        peers: Sequence[int],
        timeout: float,
        check: Callable[["Task"], object] = bool,
    ) -> None:
        self.key, self.peers, self.timeout = key, peers, timeout
        self.check = check
        """Raises if a task that is taking long can never finish."""
        self.queue: deque[Task] = deque()
        self.finished = 0


class _Progress:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # MPI is called under it, by one thread at a time
        self.lanes: dict[Lane, None] = {}
        self.unreported: list[Task] = []
        """Tasks that failed, and that nobody has waited for."""
        self.waiters: set[int] = set()
        self.moved = self._crowded_until = 0.0
        self._thread: threading.Thread | None = None

    def advance(self) -> bool:
        """Poll the first task of each lane, and tell whether any is moving data."""
        is_transfer = False
        with self.lock:
            for lane in list(self.lanes):
                while lane.queue and lane.queue[0].poll():
                    lane.queue.popleft()
                    lane.finished += 1
                if lane.queue:
                    is_transfer |= lane.queue[0].is_transfer
                else:
                    del self.lanes[lane]
        return is_transfer

    def offer_core(self, now: float) -> None:
        """Yielding is the quickest, until it costs whole time slices. A sleeper is woken sooner."""
        if now < self._crowded_until or not hasattr(os, "sched_yield"):
            return time.sleep(min(abs(now - self.moved) / 2, _CROWDED_SLEEP))
        os.sched_yield()
        if time.monotonic() - now > _TIME_SLICE:
            self._crowded_until = now + 100 * _TIME_SLICE
        return None

    def continue_in_background(self) -> None:
        with self.lock:
            if self.lanes and self._thread is None:
                self._thread = threading.Thread(target=self._run, name="oarlock-mpi", daemon=True)
                self._thread.start()

    def _run(self) -> None:
        while True:
            idle = time.monotonic() - self.moved
            time.sleep(_LONGEST_SLEEP if self.waiters else _BACKGROUND_SLEEP + _sleep_after(idle))
            with self.lock:
                if not self.lanes:
                    self._thread = None
                    return
                if not self.waiters:
                    self.advance()


progress = _Progress()


def _sleep_after(idle: float) -> float:
    """Sleeping adds at most a sixteenth to a wait."""
    return min(max(idle, 0) / 16, _LONGEST_SLEEP)


class Task:
    """An exchange with other ranks, which may still be going on."""

    def __init__(self, lane: Lane, steps: Steps[Any], is_sync: bool) -> None:
        self.lane, self._steps, self._is_sync = lane, steps, is_sync
        self._request: Any = None
        self.is_transfer = self.is_done = False
        self.result: Any = None
        self.error: BaseException | None = None
        with progress.lock:
            lane.queue.append(self)
            self.number = lane.finished + len(lane.queue)
            progress.lanes[lane] = None
            progress.advance()
        if is_sync:
            self.wait()
        else:
            progress.continue_in_background()

    def poll(self) -> bool:
        try:
            while not self.is_done and (self._request is None or self._request.Test()):
                progress.moved = time.monotonic()
                self._request, self.is_transfer = next(self._steps)
        except StopIteration as end:
            self.result, self.is_done = end.value, True
        except BaseException as error:
            self.error, self.is_done = error, True
            if not isinstance(error, Exception):  # Ctrl-C
                raise
            progress.unreported.append(self)
        return self.is_done

    def Test(self) -> bool:
        """As on a request of MPI, so that a step of another task can wait for this one."""
        return self.is_done

    def is_completed(self) -> bool:
        """Whether `wait` would return at once."""
        progress.advance()
        return self.is_done

    def is_sync(self) -> bool:
        """Whether the call that made it has waited for it."""
        return self._is_sync

    def wait(self, timeout: Any = None) -> bool:
        """Wait until it is done, for at most `timeout`: a timedelta, by default the group's."""
        if not self.is_done:
            progress.waiters.add(threading.get_ident())
            try:
                self._await(timeout.total_seconds() if timeout else self.lane.timeout)
            finally:
                progress.waiters.discard(threading.get_ident())
        if self.error is not None and self in progress.unreported:
            progress.unreported.remove(self)
        if isinstance(self.error, MismatchError):
            raise MismatchError(blame(str(self.error))) from None
        if self.error is not None:
            raise self.error
        return True

    def synchronize(self) -> None:
        """`wait`."""
        self.wait()

    def _await(self, seconds: float) -> None:
        start = time.monotonic()
        while True:
            spin = _TRANSFER_SPIN if progress.advance() else _ARRIVAL_SPIN
            if self.is_done:
                return
            now = time.monotonic()
            if now - progress.moved < spin:
                progress.offer_core(now)
                continue
            self.lane.check(self)
            if now - start > seconds:
                others = ", ".join(map(str, self.lane.peers))
                raise TimeoutError(blame(f"waited {seconds:g} seconds in vain for rank {others}"))
            time.sleep(_sleep_after(now - progress.moved))
