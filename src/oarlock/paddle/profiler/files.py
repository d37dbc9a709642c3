"""A profiler's result, and its files: Chrome's trace format, and Paddle's protobuf."""

import datetime
import json
import os
import platform
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from oarlock import system
from oarlock.core.errors import blame
from oarlock.formats.legacy.wire import Wire, encoded
from oarlock.formats.pickles import FormatError
from oarlock.paddle._public import public
from oarlock.paddle.profiler.events import PACKAGE, Event, TracerEventType, descendants, trees

__all__ = ["export_chrome_tracing", "export_protobuf", "load_profiler_result"]

_VERSION = "1.0.2"  # of Paddle's format


class Result:
    """What one stretch of recording found."""

    def __init__(self, events: Iterable[Event], extra: Mapping[str, str]) -> None:
        self._roots, self._extra = trees(events), dict(extra)

    def get_data(self) -> dict[int, Event]:
        """The root of each thread's events."""
        return self._roots

    def get_extra_info(self) -> dict[str, str]:
        """The share of the machine's processors that the process used."""
        return self._extra

    def save(self, path: str | os.PathLike[str], format: str = "json") -> None:
        """Write a Chrome trace as "json", or Paddle's protobuf as "pb"."""
        if format not in ("json", "pb"):
            raise ValueError(blame(f"`format` must be 'json' or 'pb', but got {format!r}"))
        content = self._chrome_trace() if format == "json" else self._protobuf()
        with system.atomic_file(path) as file:
            file.write(content)

    def _chrome_trace(self) -> bytes:
        events = [
            {
                "name": event.name,
                "cat": event.type.name,
                "ph": "X",
                "pid": event.process_id,
                "tid": event.thread_id,
                "ts": event.start_ns / 1e3,
                "dur": event.duration / 1e3,
                "args": {
                    name: getattr(event, name)
                    for name in ("input_shapes", "dtypes", "allocated_bytes")
                    if getattr(event, name)
                },
            }
            for event, _ in descendants(self._roots)
        ]
        trace = {"displayTimeUnit": "ms", "traceEvents": events, "ExtraInfo": self._extra}
        return json.dumps(trace).encode()

    def _protobuf(self) -> bytes:
        threads = [[(1, thread), *_nodes(root)] for thread, root in self._roots.items()]
        extra = [[(1, key), (2, value)] for key, value in self._extra.items()]
        return encoded(
            [(1, _VERSION), (2, 0), *((3, x) for x in threads), *((4, x) for x in extra)]
        )


def _nodes(root: Event) -> Iterator[tuple[int, Any]]:
    """Each event with its number and its parent's."""
    numbers = {id(None): -1}
    pairs = [(event, ancestors[-1]) for event, ancestors in descendants({0: root})]
    for event, parent in [(root, None), *pairs]:
        number = numbers[id(event)] = len(numbers) - 1
        times = event.start_ns, event.end_ns, event.process_id, event.thread_id
        fields = [*enumerate((event.name, event.type.value, *times), 1)]
        yield 2, [(1, number), (2, numbers[id(parent)]), (3, fields)]


@public(PACKAGE)
def load_profiler_result(filename: str) -> Result:
    """The names and times of the host's events in a file from `export_protobuf`, Paddle's too."""
    with open(filename, "rb") as file:
        content = file.read()
    try:
        return _parsed(content)
    except (FormatError, LookupError, ValueError) as error:
        problem = f"{filename} must be a profiler's protobuf file, but is not, or is damaged"
        raise ValueError(blame(problem)) from error


def _parsed(content: bytes) -> Result:
    read, events = Wire().fields, []
    whole = read(content, {1: "bytes", 3: "bytes", 4: "bytes"})
    if 1 not in whole:
        raise ValueError("it has no version")
    for thread in whole.get(3, ()):
        for node in read(thread, {2: "bytes"}).get(2, ()):
            parts = read(node, {2: "integer", 3: "bytes"})
            if parts[2][0] < 0:  # the root, which is made anew
                continue
            fields = read(parts[3][0], {1: "bytes", **dict.fromkeys(range(2, 7), "integer")})
            name, kind, start, end, process, owner = (fields[at][0] for at in range(1, 7))
            text = name.decode(errors="replace")
            events.append(Event(text, TracerEventType(kind), start, end, process, owner))
    pairs = [read(each, {1: "bytes", 2: "bytes"}) for each in whole.get(4, ())]
    return Result(events, {pair[1][0].decode(): pair[2][0].decode() for pair in pairs})


@public(PACKAGE)
def export_chrome_tracing(dir_name: str, worker_name: str | None = None) -> Callable[[Any], None]:
    """An `on_trace_ready` that writes each result into a folder, as a Chrome trace."""
    return exporter(_made(dir_name), worker_name, "json")


@public(PACKAGE)
def export_protobuf(dir_name: str, worker_name: str | None = None) -> Callable[[Any], None]:
    """An `on_trace_ready` that writes each result into a folder, for `load_profiler_result`."""
    return exporter(_made(dir_name), worker_name, "pb")


def exporter(folder: str, worker: str | None, format: str) -> Callable[[Any], None]:
    def export(profiler: Any) -> None:
        name = worker or f"host_{platform.node()}pid_{os.getpid()}"
        file = f"{name}_time_{datetime.datetime.now():%Y_%m_%d_%H_%M_%S_%f}.paddle_trace.{format}"
        profiler.export(os.path.join(_made(folder), file), format)

    return export


def _made(folder: str) -> str:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise RuntimeError(blame(f"cannot make the folder {folder}: {error.strerror}")) from None
    return folder
