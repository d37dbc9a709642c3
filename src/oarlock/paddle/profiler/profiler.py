"""`Profiler`, which turns recording on and off as the steps go by."""

import enum
import os
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from oarlock.core.errors import blame
from oarlock.core.timeline import Span, note, watch
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.profiler.events import PACKAGE, event_of
from oarlock.paddle.profiler.files import Result, exporter
from oarlock.paddle.profiler.pace import Pace
from oarlock.paddle.profiler.schedules import ProfilerState, Scheduler, scheduler_of
from oarlock.paddle.profiler.tables import NANOSECONDS, SortedKeys, Summary, SummaryView

__all__ = ["Profiler", "ProfilerTarget"]

_RECORDING = (ProfilerState.RECORD, ProfilerState.RECORD_AND_RETURN)


@public(PACKAGE)
class ProfilerTarget(enum.Enum):
    """The devices whose work can be recorded."""

    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM_DEVICE = 3


@public(PACKAGE)
class Profiler:
    """Records the ops, layers and phases of the steps that `scheduler` chooses, in all threads.

    Each result goes to `on_trace_ready`, which by default writes a Chrome trace into
    ./profiler_log. `timer_only` records nothing, and only times the steps for `step_info`.
    """

    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: Scheduler | Sequence[int] | None = None,
        on_trace_ready: Callable[["Profiler"], None] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: list[str] = [],  # noqa: B006
        with_flops: bool = False,
    ) -> None:
        lacking = {"emit_nvtx": emit_nvtx, "custom_device_types": custom_device_types}
        for name, is_asked in (lacking | {"with_flops": with_flops}).items():
            if is_asked:
                raise checks.unsupported(f"`{name}`")
        asked = set(targets or [ProfilerTarget.CPU])
        self.targets = asked & {ProfilerTarget.CPU, ProfilerTarget.CUSTOM_DEVICE}
        for target in asked - self.targets:
            warnings.warn(blame(f"there is no {target} to profile"), stacklevel=2)
        self.scheduler = scheduler_of(scheduler)
        self.on_trace_ready = on_trace_ready or exporter("profiler_log", None, "json")
        self.record_shapes, self.profile_memory = record_shapes, profile_memory
        self.timer_only, self.emit_nvtx, self.with_flops = timer_only, emit_nvtx, with_flops
        self.step_num = 0
        self.previous_state, self.current_state = ProfilerState.CLOSED, self.scheduler(0)
        self.profiler_result: Result | None = None
        self._pace = Pace()
        self._spans: list[Span] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, exc_type: object, exc_val: object, exc_tb: object) -> None:
        self.stop()

    def start(self) -> None:
        """Start the first step."""
        if self._pace.read not in watch.readers:
            self._begin_step()
            self._pace = Pace()
            watch.readers.append(self._pace.read)

    def stop(self) -> None:
        """End the last step, and hand over what has been recorded."""
        if self._pace.read in watch.readers:
            watch.readers.remove(self._pace.read)
            self._end_step(is_last=True)
            for line in self._pace.summary():
                print(line)

    def step(self, num_samples: int | None = None) -> None:
        """End a step of `num_samples`, and start the next."""
        self._pace.step(num_samples)
        if self.timer_only or self._pace.read not in watch.readers:
            return
        following = self.scheduler(self.step_num + 1)
        self.previous_state, self.current_state = self.current_state, following
        is_last = self.previous_state is not ProfilerState.RECORD or following not in _RECORDING
        try:
            self._end_step(is_last, self.step_num + 1)
        finally:
            self._begin_step()

    def step_info(self, unit: str | None = None) -> str:
        """The mean time to read a batch and to take a step, and the speed, since the last call."""
        return self._pace.since_last_asked(unit or "samples")

    def _begin_step(self) -> None:
        if self._spans is None and self.current_state in _RECORDING and not self.timer_only:
            if watch.timeline is not None:
                raise RuntimeError(blame("another profiler is recording; stop it first"))
            self._spans = watch.timeline = []
            self._clocks = time.perf_counter(), time.process_time()
        self._step_start = time.perf_counter_ns()

    def _end_step(self, is_last: bool, next_step: int | None = None) -> None:
        name = f"ProfileStep#{self.step_num}"
        self.step_num = self.step_num if next_step is None else next_step
        if (spans := self._spans) is None:
            return
        note(self._step_start, "ProfileStep", name)
        if not is_last:
            return
        self._spans = watch.timeline = None
        wall, cpu = time.perf_counter() - self._clocks[0], time.process_time() - self._clocks[1]
        share = cpu / max(wall, 1e-9) / (os.cpu_count() or 1)
        kept = spans if ProfilerTarget.CPU in self.targets else []
        events = [event_of(span, self.record_shapes, self.profile_memory) for span in kept]
        self.profiler_result = Result(events, {"Process Cpu Utilization": f"{share:f}"})
        self.on_trace_ready(self)

    def export(self, path: str = "", format: str = "json") -> None:
        """Write the latest result: a Chrome trace as "json", or Paddle's protobuf as "pb"."""
        if self.profiler_result is not None:
            if not path:
                raise ValueError(blame("`path` must name a file, but is empty"))
            self.profiler_result.save(path, format)

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: SummaryView | list[SummaryView] | None = None,
    ) -> None:
        """Print the latest result. `op_detail` splits each op's time by phase and by shapes."""
        if time_unit not in NANOSECONDS:
            wanted = f"one of {', '.join(NANOSECONDS)}"
            raise ValueError(blame(f"`time_unit` must be {wanted}, but got {time_unit!r}"))
        chosen = [views] if isinstance(views, SummaryView) else views or list(SummaryView)
        if (result := self.profiler_result) is not None:
            summary = Summary(result.get_data(), op_detail, thread_sep)
            lines = summary.lines(chosen, SortedKeys(sorted_by), time_unit, result.get_extra_info())
            print(*lines, sep="\n")
