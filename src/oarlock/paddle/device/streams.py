"""Streams and events. A device has one queue, so work on any stream runs in the order of its calls.

That meets whatever a program asks a stream to wait for, though two streams never overlap.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.device.accelerators import accelerator, device_guard
from oarlock.paddle.device.places import place_of

_PACKAGE = "paddle.device"


@public(_PACKAGE)
class Event:
    """A point in an accelerator's work. The hint `blocking` does nothing."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise NotImplementedError(blame("`interprocess` is not implemented yet"))
        self._backend, self._mark = accelerator(None), None
        self.device, self.enable_timing = place_of(self._backend.device), enable_timing

    def record(self, stream: "Stream | None" = None) -> None:
        """Stand for the work that has been asked for so far."""
        self._backend = self._backend if stream is None else stream._backend
        self._mark = self._backend.mark()

    def query(self) -> bool:
        """Whether that work is done. It waits until it is."""
        self.synchronize()
        return True

    def synchronize(self) -> None:
        """Wait until that work is done."""
        self._backend.synchronize()

    def elapsed_time(self, end_event: "Event") -> float:
        """The milliseconds from this event to another."""
        for event in (self, end_event):
            if not event.enable_timing or event._mark is None:
                raise RuntimeError(blame("both events need `enable_timing`, and a `record`"))
        return 1000 * self._backend.seconds_between(self._mark, end_event._mark)


@public(_PACKAGE)
class Stream:
    """A name for an accelerator's queue. The hint `priority` does nothing."""

    def __init__(self, device: Any = None, priority: int = 2, stream_base: Any = None) -> None:
        if stream_base is not None:
            raise NotImplementedError(blame("`stream_base` is not implemented yet"))
        self._backend = accelerator(device)
        self.device = place_of(self._backend.device)

    def wait_event(self, event: Event) -> None:
        """Let later work start only after `event`."""
        if event._backend is not self._backend:
            event.synchronize()

    def wait_stream(self, stream: "Stream") -> None:
        """Let later work start only after what `stream` has been given."""
        if stream._backend is not self._backend:
            stream.synchronize()

    def record_event(self, event: Event | None = None) -> Event:
        """Record `event`, or a new one, here."""
        with device_guard(self.device):
            event = event or Event()
        event.record(self)
        return event

    def query(self) -> bool:
        """Whether all work is done. It waits until it is."""
        self.synchronize()
        return True

    def synchronize(self) -> None:
        """Wait until all work is done."""
        self._backend.synchronize()

    def __repr__(self) -> str:
        return f"<paddle.device.Stream device={self.device}>"


_current: dict[str, Stream] = {}


@public(_PACKAGE)
def current_stream(device: Any = None) -> Stream:
    """The stream in use on an accelerator."""
    name = accelerator(device).device
    return _current.setdefault(name, Stream(name))


@public(_PACKAGE)
def set_stream(stream: Stream) -> Stream:
    """Use `stream` on its device, and give the one that was in use."""
    earlier = current_stream(stream.device)
    _current[stream._backend.device] = stream
    return earlier


@contextlib.contextmanager
@public(_PACKAGE)
def stream_guard(stream: Stream | None = None) -> Iterator[None]:
    """Use `stream`, and its device, in a `with` block."""
    with contextlib.ExitStack() as undoing:
        if stream is not None:
            undoing.enter_context(device_guard(stream.device))
            undoing.callback(set_stream, set_stream(stream))
        yield
