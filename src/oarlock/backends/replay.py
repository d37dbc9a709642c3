"""Runs a compiled graph's launches again and again, each time on that run's buffers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from oarlock.core.spec import Spec


class Place(NamedTuple):
    """An array that starts `offset` bytes into one of a run's buffers."""

    buffer: int
    offset: int
    spec: Spec


Step: TypeAlias = tuple[Callable[..., Any], Sequence[Place]]
"""A launch, and where its buffers lie."""

Replay: TypeAlias = Callable[..., int | None]
"""Takes a run's buffers. Gives the position of the step that failed, after which none runs."""


def in_turn(view: Callable[[Any, Spec, int], Any], steps: Sequence[Step], first: int = 0) -> Replay:
    """The replay that any device can do. Positions count from `first`."""

    def replay(*buffers: Any) -> int | None:
        for position, (launch, places) in enumerate(steps, first):
            given = [
                buffers[at] if spec.is_number else view(buffers[at], spec, offset)
                for at, offset, spec in places
            ]
            if launch(*given):
                return position
        return None

    return replay
