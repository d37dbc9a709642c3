"""What a profiler sees. Without one, a call pays for one look at `watch.timeline`."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from threading import get_native_id
from time import perf_counter_ns
from typing import Any, NamedTuple

from oarlock.core.op import Op
from oarlock.core.spec import Spec


class Span(NamedTuple):
    start: int
    end: int
    thread: int
    kind: str  # a name in Paddle's `TracerEventType`
    subject: str | Op
    operands: Sequence[Spec] = ()
    results: Sequence[Spec] = ()


class _Watch:
    """One for the process. Generated code reads `timeline` from its slot."""

    __slots__ = ("readers", "timeline")

    def __init__(self) -> None:
        self.timeline: list[Span] | None = None
        self.readers: list[Callable[[int], None]] = []
        """Each is told the nanoseconds that a data loader took for a batch."""


watch = _Watch()


def note(start: int, kind: str, subject: str | Op, *specs: Sequence[Spec]) -> None:
    """Add what has run from `start` until now."""
    if (timeline := watch.timeline) is not None:
        timeline.append(Span(start, perf_counter_ns(), get_native_id(), kind, subject, *specs))


@contextlib.contextmanager
def span(kind: str, name: str) -> Iterator[None]:
    start = perf_counter_ns()
    try:
        yield
    finally:
        note(start, kind, name)


def timed(
    launch: Callable[..., Any],
    op: Op,
    operands: Sequence[Spec],
    results: Sequence[Spec],
    *given: Any,
) -> Any:
    """Call an op's `launch` on what is `given`, as a span."""
    start = perf_counter_ns()
    outcome = launch(*given)
    note(start, "Operator", op, operands, results)
    return outcome


def timed_stages(
    stages: Sequence[Callable[..., Any]], op: Op, operands: Sequence[Spec]
) -> list[Callable[..., Any]]:
    """Launches for one thread at a time, whose runs from the first to the last make one span."""
    start = 0

    def run(position: int, *given: Any) -> Any:
        nonlocal start
        start = start if position else perf_counter_ns()
        outcome = stages[position](*given)
        if position == len(stages) - 1:
            note(start, "Operator", op, operands)
        return outcome

    return [functools.partial(run, position) for position in range(len(stages))]
