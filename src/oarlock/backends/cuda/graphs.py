"""Replays a compiled program's launches as CUDA graphs, with no Python between its kernels.

A graph holds addresses and numbers. So one is recorded for each set of addresses that returns, and
a step is left out of it if it takes a number that changes, or needs the host in any other way.
"""

import bisect
import itertools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from oarlock.backends.api import Buffer, Replay, Spec, Step
from oarlock.backends.cuda.precision import CUBLAS, allows_tf32
from oarlock.backends.gpu import DeviceBuffer, Memory
from oarlock.backends.gpu.pool import Pool
from oarlock.backends.replay import in_turn
from oarlock.core.timeline import watch

_MOST_RECORDINGS = 8
_FEWEST_STEPS = 3


class Recorder(Protocol):
    def view(self, buffer: Buffer, spec: Spec, offset: int) -> Buffer: ...

    def address(self, buffer: Buffer) -> int: ...

    def host_visits(self) -> int:
        """A count of the copies, waits and allocations so far, which no graph can hold."""

    def recorded(self, work: Callable[[], object]) -> Callable[[], None]:
        """A function that queues what `work` would have queued."""


class RepeatingPool(Pool):
    """Lends its lowest idle address, so a step's addresses do not depend on the order of frees."""

    loans = 0

    def lend(self, size: int) -> DeviceBuffer:
        self.loans += 1
        return super().lend(size)

    def take_back(self, memory: Memory, size: int) -> None:
        with self._lock:
            super().take_back(memory, size)
            idle = self._idle[size]
            bisect.insort(idle, idle.pop(), key=lambda each: -each.ptr)


class GraphReplay:
    def __init__(self, device: Recorder, steps: Sequence[Step]) -> None:
        self._device, self._steps, self._plain = device, steps, in_turn(device.view, steps)
        places = {place.buffer: place.spec.is_number for _, own in steps for place in own}
        self._memories = [at for at, is_number in places.items() if not is_number]
        self._numbers = {at: b"" for at, is_number in places.items() if is_number}
        """The values of those that have not changed so far."""
        self._left_out: set[int] | None = None
        self._recordings: dict[tuple[int, ...], list[Replay] | None] = {}

    def __call__(self, *buffers: Buffer) -> int | None:
        if watch.timeline is not None:  # a profiler times each launch
            return self._plain(*buffers)
        if self._left_out is None:
            return self._observed(buffers)
        self._leave_out_changed(self._left_out, buffers)
        address = self._device.address
        key = allows_tf32[CUBLAS], *[address(buffers[at]) for at in self._memories]
        is_known, pieces = key in self._recordings, self._recordings.pop(key, None)
        if is_known and pieces is None:
            pieces = self._record(self._left_out, buffers)
        self._recordings[key] = pieces
        if len(self._recordings) > _MOST_RECORDINGS:
            del self._recordings[next(iter(self._recordings))]
        for piece in pieces or [self._plain]:
            if (failed := piece(*buffers)) is not None:
                return failed
        return None

    def _observed(self, buffers: Sequence[Buffer]) -> int | None:
        """The first run finds out which steps need the host."""
        device, left_out = self._device, set[int]()
        for position, step in enumerate(self._steps):
            visits = device.host_visits()
            if in_turn(device.view, [step])(*buffers) is not None:
                return position
            if device.host_visits() != visits:
                left_out.add(position)
        self._left_out = left_out
        self._numbers = {at: buffers[at].tobytes() for at in self._numbers}
        return None

    def _leave_out_changed(self, left_out: set[int], buffers: Sequence[Buffer]) -> None:
        changed = {at for at, value in self._numbers.items() if buffers[at].tobytes() != value}
        if changed:
            for position, (_, places) in enumerate(self._steps):
                if any(place.buffer in changed for place in places):
                    left_out.add(position)
            self._numbers = {at: v for at, v in self._numbers.items() if at not in changed}
            self._recordings.clear()

    def _record(self, left_out: set[int], buffers: Sequence[Buffer]) -> list[Replay]:
        pieces = []
        for needs_host, stretch in itertools.groupby(
            range(len(self._steps)), left_out.__contains__
        ):
            first, *others = stretch
            steps = self._steps[first : first + 1 + len(others)]
            plain = in_turn(self._device.view, steps, first)
            is_plain = needs_host or len(steps) < _FEWEST_STEPS
            pieces.append(plain if is_plain else self._as_graph(plain, buffers))
        return pieces

    def _as_graph(self, plain: Replay, buffers: Sequence[Buffer]) -> Replay:
        launch = self._device.recorded(lambda: plain(*buffers))

        def replay(*same: Any) -> None:
            launch()

        return replay
