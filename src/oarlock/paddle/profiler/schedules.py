"""Which steps a profiler records."""

import enum
import warnings
from collections.abc import Callable, Sequence
from typing import TypeAlias

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.profiler.events import PACKAGE

__all__ = ["ProfilerState", "make_scheduler"]


@public(PACKAGE)
class ProfilerState(enum.Enum):
    """Off; about to record; recording; and recording the last step before a result."""

    CLOSED = 0
    READY = 1
    RECORD = 2
    RECORD_AND_RETURN = 3


Scheduler: TypeAlias = Callable[[int], ProfilerState]


@public(PACKAGE)
def make_scheduler(
    *, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0
) -> Scheduler:
    """After `skip_first` steps, go through these numbers of steps `repeat` times, or for ever."""
    counts = {"closed": closed, "ready": ready, "repeat": repeat, "skip_first": skip_first}
    for name, count in counts.items():
        checks.at_least(count, name, 0, AssertionError)
    checks.at_least(record, "record", 1, AssertionError)
    if ready == 0:
        warnings.warn(blame("with `ready` at 0, a record may hold the warm-up"), stacklevel=2)
    return _cycling(closed, ready, record, repeat, skip_first)


def _cycling(closed: int, ready: int, record: int, repeat: int, skip_first: int) -> Scheduler:
    def state_at(step: int) -> ProfilerState:
        checks.at_least(step, "step", 0, AssertionError)
        cycle, at = divmod(step - skip_first, closed + ready + record)
        if cycle < 0 or 0 < repeat <= cycle:
            return ProfilerState.CLOSED
        return ProfilerState(
            (at >= closed) + (at >= closed + ready) + (at == closed + ready + record - 1)
        )

    return state_at


def scheduler_of(given: Scheduler | Sequence[int] | None) -> Scheduler:
    if callable(given):
        return given
    if given is None:
        return lambda step: ProfilerState.RECORD
    if not (isinstance(given, list | tuple) and len(given) == 2 and max(given[0], 0) < given[1]):
        wanted = "a function, or a range of steps [start, end)"
        raise AssertionError(blame(f"`scheduler` must be {wanted}, but got {given!r}"))
    start = max(given[0], 0)
    return _cycling(max(start - 1, 0), min(start, 1), given[1] - start, 1, 0)
