"""The tables of `Profiler.summary`."""

import enum
import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from oarlock.paddle._public import public
from oarlock.paddle.profiler.events import PACKAGE, Event, TracerEventType, descendants

__all__ = ["SortedKeys", "SummaryView"]

NANOSECONDS = {"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1.0}
_PHASES = ("Dataloader", "Forward", "Backward", "Optimization")
_USERS = ("PythonUserDefined", "UserDefined", "PythonOp")
_ORDERS: list[Callable[[list[int]], Any]] = [sum, statistics.mean, max, lambda times: -min(times)]
_Groups = dict[str, list[int]]


@public(PACKAGE)
class SortedKeys(enum.Enum):
    """What orders a table's rows. With no GPU, its keys order by the CPU's times too."""

    CPUTotal = 0
    CPUAvg = 1
    CPUMax = 2
    CPUMin = 3
    GPUTotal = 4
    GPUAvg = 5
    GPUMax = 6
    GPUMin = 7


@public(PACKAGE)
class SummaryView(enum.Enum):
    """The tables of a summary. One without rows is left out, as those about GPUs always are."""

    DeviceView = 0
    OverView = 1
    ModelView = 2
    DistributedView = 3
    KernelView = 4
    OperatorView = 5
    MemoryView = 6
    MemoryManipulationView = 7
    UDFView = 8


class Summary:
    def __init__(self, roots: Mapping[int, Event], op_detail: bool, thread_sep: bool) -> None:
        self._kinds: _Groups = defaultdict(list)
        self._phases: _Groups = defaultdict(list)
        self._ops: _Groups = defaultdict(list)
        self._details: dict[str, _Groups] = defaultdict(lambda: defaultdict(list))
        self._users: _Groups = defaultdict(list)
        self._bytes: _Groups = defaultdict(list)
        for event, ancestors in descendants(roots):
            kind, outer = event.type.name, [each.type.name for each in ancestors[1:]]
            phase = next((each for each in outer if each in _PHASES), None)
            name = f"{event.name} (thread {event.thread_id})" if thread_sep else event.name
            if kind not in outer:
                self._kinds[kind].append(event.duration)
            if kind in _PHASES and phase is None:
                self._phases[kind].append(event.duration)
            if kind in _USERS:
                self._users[name].append(event.duration)
            if event.type is TracerEventType.Operator:
                self._ops[name].append(event.duration)
                if op_detail:
                    shapes = [str(each) for part in event.input_shapes.values() for each in part]
                    detail = " ".join([phase or "Others", *shapes])
                    self._details[name][detail].append(event.duration)
            if event.allocated_bytes:
                self._bytes[name].append(event.allocated_bytes)

    def lines(
        self, views: Collection[SummaryView], key: SortedKeys, unit: str, extra: Mapping[str, str]
    ) -> Iterator[str]:
        steps = self._kinds.get("ProfileStep", [])
        whole = sum(steps) or sum(map(sum, self._phases.values())) or 1
        order = _ORDERS[key.value % len(_ORDERS)]

        def rows(groups: _Groups, details: Mapping[str, _Groups]) -> Iterator[list[str]]:
            for name, times in sorted(groups.items(), key=lambda pair: -order(pair[1])):
                figures = sum(times), statistics.fmean(times), max(times), min(times)
                shown = [f"{each / NANOSECONDS[unit]:.3f}" for each in figures]
                yield [name, str(len(times)), *shown, f"{100 * sum(times) / whole:.2f}"]
                yield from ([f"  {row[0]}", *row[1:]] for row in rows(details.get(name, {}), {}))

        if SummaryView.DeviceView in views:
            shares = [[name, f"{float(value):.2%}"] for name, value in extra.items()]
            yield from _table("Device Summary", ["Name", "Share"], shares)
        phases = dict(self._phases)
        if steps:
            others = max(whole - sum(map(sum, phases.values())), 0)
            phases |= {"ProfileStep": steps, "Others": [others]}
        timed = {
            SummaryView.OverView: ("Overview", self._kinds),
            SummaryView.ModelView: ("Model", phases),
            SummaryView.OperatorView: ("Operator", self._ops),
            SummaryView.UDFView: ("UserDefined", self._users),
        }
        head = ["Name", "Calls", *(f"{each} ({unit})" for each in ("Total", "Avg", "Max", "Min"))]
        for view, (title, groups) in timed.items():
            if view in views:
                found = rows(groups, self._details if groups is self._ops else {})
                yield from _table(f"{title} Summary", [*head, "Ratio (%)"], list(found))
        if SummaryView.MemoryView in views:
            largest = sorted(self._bytes.items(), key=lambda pair: -sum(pair[1]))
            sizes = [[name, *(str(f(each)) for f in (len, sum, max))] for name, each in largest]
            yield from _table("Memory Summary", ["Name", "Calls", "Allocated bytes", "Max"], sizes)


def _table(title: str, head: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if not rows:
        return
    first, *widths = (max(map(len, column)) for column in zip(head, *rows, strict=True))
    yield title.center(first + sum(widths) + 2 * len(widths), "-")
    for name, *cells in (head, *rows):
        yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])
    yield ""
