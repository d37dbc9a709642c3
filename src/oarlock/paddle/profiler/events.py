"""What a profiler records, as a tree of events for each thread."""

import contextlib
import dataclasses
import enum
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from time import perf_counter_ns
from typing import Any, Self, cast

from oarlock.core.errors import blame
from oarlock.core.op import Op
from oarlock.core.timeline import Span, note, watch
from oarlock.paddle._public import public
from oarlock.paddle.amp.amp_lists import own_name

__all__ = ["RecordEvent", "TracerEventType"]

PACKAGE = "paddle.profiler"
_LISTED_OPS = 6


@public(PACKAGE)
class TracerEventType(enum.Enum):
    """The kinds of event."""

    Operator = 0
    Dataloader = 1
    ProfileStep = 2
    CudaRuntime = 3
    Kernel = 4
    Memcpy = 5
    Memset = 6
    UserDefined = 7
    OperatorInner = 8
    Forward = 9
    Backward = 10
    Optimization = 11
    Communication = 12
    PythonOp = 13
    PythonUserDefined = 14


_FOR_USERS = (
    "Dataloader", "ProfileStep", "Forward", "Backward", "Optimization", "PythonOp",
    "PythonUserDefined",
)  # fmt: skip


@public(PACKAGE)
class RecordEvent(contextlib.ContextDecorator):
    """A named stretch of time: a `with` block, a decorated function, or from `begin` to `end`."""

    def __init__(
        self, name: str, event_type: TracerEventType = TracerEventType.PythonUserDefined
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(blame(f"`name` must be a str, but got {type(name).__name__}"))
        self.name, self.event_type = name, event_type
        self._start: int | None = None

    def _recreate_cm(self) -> Self:
        """A decorated function may recurse, or run in several threads."""
        return type(self)(self.name, self.event_type)

    def __enter__(self) -> Self:
        self.begin()
        return self

    def __exit__(self, exc_type: object, exc_value: object, traceback: object) -> None:
        self.end()

    def begin(self) -> None:
        """Start the event, if a profiler is recording."""
        if watch.timeline is None:
            return
        if getattr(self.event_type, "name", None) in _FOR_USERS:
            self._start = perf_counter_ns()
        else:
            wanted = f"be one of {', '.join(_FOR_USERS)}"
            warnings.warn(
                blame(f"`event_type` must {wanted}, but got {self.event_type}"), stacklevel=2
            )

    def end(self) -> None:
        """End the event."""
        if self._start is not None:
            note(self._start, self.event_type.name, self.name)
            self._start = None


@dataclasses.dataclass
class Event:
    """An event, with those that lie within it. Its fields have the names of Paddle's."""

    name: str
    type: TracerEventType
    start_ns: int
    end_ns: int
    process_id: int
    thread_id: int
    input_shapes: dict[str, list[list[int]]] = dataclasses.field(default_factory=dict)
    dtypes: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    allocated_bytes: int | None = None
    children_node: list["Event"] = dataclasses.field(default_factory=list, repr=False)

    @property
    def duration(self) -> int:
        return self.end_ns - self.start_ns


def event_of(span: Span, with_shapes: bool, with_memory: bool) -> Event:
    subject = span.subject
    name = subject if isinstance(subject, str) else _label(subject)
    event = Event(name, TracerEventType[span.kind], span.start, span.end, os.getpid(), span.thread)
    if with_shapes and (tensors := [spec for spec in span.operands if not spec.is_number]):
        event.input_shapes["x"] = [[*cast(Any, spec.shape)] for spec in tensors]
        event.dtypes["x"] = [spec.dtype.label for spec in tensors]
    if with_memory and isinstance(subject, Op):
        fresh = [spec for at, spec in enumerate(span.results) if at not in subject.updates]
        event.allocated_bytes = sum(cast(int, spec.size) * spec.dtype.itemsize for spec in fresh)
    return event


def _label(op: Op) -> str:
    """An op that wraps others, as a fused one or a generic gradient does, also names them."""
    inner = list(dict.fromkeys(map(_label, _ops_among(getattr(op, name) for name in op.fields))))
    listed = ", ".join(inner[:_LISTED_OPS] + ["..."] * (len(inner) > _LISTED_OPS))
    return f"{own_name(op)}({listed})" if inner else own_name(op)


def _ops_among(values: Iterable[object]) -> Iterator[Op]:
    for value in values:
        if isinstance(value, Op):
            yield value
        elif isinstance(value, tuple):
            yield from _ops_among(value)


def trees(events: Iterable[Event]) -> dict[int, Event]:
    """Each thread's root. An event's parent is the shortest one that spans it."""
    stacks: dict[int, list[Event]] = {}
    for event in sorted(events, key=lambda event: (event.start_ns, -event.end_ns)):
        if event.thread_id not in stacks:
            ids = event.process_id, event.thread_id
            root = Event("root node", TracerEventType.UserDefined, 0, 2**64 - 1, *ids)
            stacks[event.thread_id] = [root]
        stack = stacks[event.thread_id]
        while stack[-1].end_ns < event.end_ns:
            stack.pop()
        stack[-1].children_node.append(event)
        stack.append(event)
    return {thread: stack[0] for thread, stack in stacks.items()}


def descendants(roots: Mapping[int, Event]) -> Iterator[tuple[Event, Sequence[Event]]]:
    """Every event but the roots, with its ancestors from the root down, valid until the next."""
    for root in roots.values():
        ancestors, waiting = [root], [iter(root.children_node)]
        while waiting:
            if (event := next(waiting[-1], None)) is None:
                del ancestors[-1], waiting[-1]
                continue
            yield event, ancestors
            ancestors.append(event)
            waiting.append(iter(event.children_node))
