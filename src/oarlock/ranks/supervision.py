"""Watching a job's processes, and ending all of them when one fails."""

import signal
import socket
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from oarlock.ranks.rendezvous import Rendezvous

POLL_SECONDS = 0.05
_GRACE_SECONDS = 3.0
_MOST_RANKS = 256


class Process(Protocol):
    def poll(self) -> int | None: ...
    def terminate(self) -> None: ...
    def kill(self) -> None: ...


class Failure(NamedTuple):
    rank: int
    status: int
    """Negative for a signal, and 0 for a rank that ended before it joined the others."""

    @property
    def exit_status(self) -> int:
        return 128 - self.status if self.status < 0 else self.status or 1

    def __str__(self) -> str:
        if self.status < 0:
            return f"rank {self.rank} was killed by {signal_name(-self.status)}"
        if self.status == 0:
            return f"rank {self.rank} exited while the others waited for it in init_parallel_env"
        return f"rank {self.rank} exited with status {self.status}"


def obstacle(count: int, name: str) -> str | None:
    """Why so many ranks cannot be started here, if they cannot."""
    if not 1 <= count <= _MOST_RANKS:
        return f"{name} must be from 1 to {_MOST_RANKS}, but got {count}"
    return None if hasattr(socket, "AF_UNIX") else "on this system, start the ranks with mpiexec"


def signal_name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")


def first_failure(processes: Sequence[Process], rendezvous: Rendezvous) -> Failure | None:
    """Of several, one that a signal killed is the likelier cause of the rest."""
    ended = [(rank, each.poll()) for rank, each in enumerate(processes)]
    failures = [
        Failure(rank, status)
        for rank, status in ended
        if status is not None and (status != 0 or rendezvous.awaits(rank))
    ]
    return min(failures, key=lambda each: (each.status >= 0, each.status == 0), default=None)


def have_ended(processes: Sequence[Process]) -> bool:
    return all(each.poll() is not None for each in processes)


def await_end(processes: Sequence[Process], is_urgent: Callable[[], bool] = bool) -> None:
    """Give them a few seconds to end by themselves."""
    deadline = time.monotonic() + _GRACE_SECONDS
    while not have_ended(processes) and time.monotonic() < deadline and not is_urgent():
        time.sleep(POLL_SECONDS)


def stop(processes: Sequence[Process]) -> None:
    """Ask them to end, and kill those that do not."""
    try:
        for each in processes:
            each.terminate()
        await_end(processes)
    finally:
        for each in processes:
            each.kill()
    await_end(processes)
