"""Time workloads on every contender: in fresh processes, interleaved, one at a time."""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from oarlock.check.bench import agreement
from oarlock.check.bench.contenders import BASELINE, Build, Contender, contenders_of, machine
from oarlock.check.bench.crew import Crew, Failed
from oarlock.check.bench.results import Problem, Results, Row, Timing
from oarlock.check.bench.workloads import Requests, Workload
from oarlock.check.inputs import InputError
from oarlock.check.worker.wire import Message

_RIVAL_SETTINGS = 2  # after the first process, only so many of a build's settings go on
_HOPELESS = 1.5  # and none that is this much slower than its best
_FEWEST_ROUNDS = 3
# Shared among a process's rows. Starting it costs more, and a machine's slow spells are shorter.
_PROCESS_SECONDS = 0.3

Progress = Callable[[Sequence[Any], str], Iterable[Any]]


@dataclass(frozen=True)
class Plan:
    builds: Sequence[Build]  # the subject first
    tune: bool = True
    rounds: int | None = None  # otherwise as many as a process has time for
    round_seconds: float = 0.005
    timeout: float = 60.0
    memory: int = 4096  # MiB for one worker
    brief: bool = False  # peers always keep their heap, and a hopeless peer is timed only once

    def contenders(self) -> list[Contender]:
        every = [each for build in self.builds for each in contenders_of(build, self.tune)]
        if not (self.brief and self.tune):
            return every
        return [each for each in every if each.keeps_heap or each.build.framework == "oarlock"]

    def empty_results(self) -> Results:
        subject, *others = (build.label for build in self.builds)
        peers = [label for label in others if label != BASELINE]
        return Results(subject, peers, machine(), self.tune)


def quietly(items: Sequence[Any], title: str) -> Iterable[Any]:
    return items


class Session:
    def __init__(
        self, plan: Plan, workloads: Iterable[Workload], progress: Progress = quietly
    ) -> None:
        self._plan, self._progress = plan, progress
        self._contenders = plan.contenders()
        self._work = [
            (workload, [self._new_row(workload, phase) for phase in workload.phases])
            for workload in workloads
        ]
        self._absent: set[int] = set()
        self._sampled = 0
        self.results = plan.empty_results()

    def sample(self, wanted: Callable[[Row], bool] = lambda row: True) -> None:
        """Give each wanted row one more sample, from a new process for each contender."""
        self._sampled += 1
        work = [
            (workload, chosen)
            for workload, rows in self._work
            if (chosen := [row for row in rows if self._rivals(row) and wanted(row)])
        ]
        needed = {each for _, rows in work for row in rows for each in self._rivals(row)}
        contenders = [each for each in self._contenders if each in needed]
        with Crew(contenders, self._plan.timeout, self._plan.memory) as crew:
            self.results.identities |= crew.identities
            for workload, rows in self._progress(work, f"process {self._sampled}"):
                self._sample_workload(crew, workload, rows)
        every = (row for _, rows in self._work for row in rows)
        self.results.rows = [row for row in every if id(row) not in self._absent]

    def _new_row(self, workload: Workload, phase: str) -> Row:
        return Row(workload.name, phase, {build.label: Timing() for build in self._plan.builds})

    def _rivals(self, row: Row) -> list[Contender]:
        """Who is still to be timed on `row`."""
        if id(row) in self._absent:
            return []
        beaten = _beaten(row, self.results.peers) if self._plan.brief else ()
        return [
            each
            for each in self._contenders
            if each.build.label not in beaten
            and _is_in_the_running(each.setting, row.timings[each.build.label])
        ]

    def _sample_workload(self, crew: Crew, workload: Workload, rows: Sequence[Row]) -> None:
        try:
            requests = workload.load()
        except InputError as error:
            for timing in (each for row in rows for each in row.timings.values()):
                timing.problem = Problem("error", str(error))
            return
        for at, row in enumerate(rows):
            staged = self._stage(crew, row, requests)
            self._time(crew, row, staged)
            for label, timing in row.timings.items():
                if timing.problem and timing.problem.kind != "differs":
                    for later in rows[at + 1 :]:  # its backward pass would only fail again
                        later.timings[label].problem = timing.problem

    def _stage(self, crew: Crew, row: Row, requests: Requests) -> list[Contender]:
        """Have everyone make the call once, and return those whose results agree."""
        replies: dict[Contender, Message] = {}
        for contender in self._rivals(row):
            timing = row.timings[contender.build.label]
            request = requests(contender.build.framework, row.phase)
            if timing.problem:  # at another setting
                continue
            try:
                reply = crew.ask(contender, "stage", **request)
            except Failed as failure:
                timing.problem = failure.problem
                continue
            if reply.get("absent"):
                timing.problem = Problem("unsupported", "no output has a gradient")
                if timing is row.subject:
                    self._absent.add(id(row))
                    return []
                continue
            timing.calls, replies[contender] = reply.get("calls", 1), reply
            first = next(iter(replies))
            if first.build.label == self.results.subject and timing is not row.subject:
                how = agreement.difference(replies[first], reply, request["has_one_answer"])
                timing.problem = Problem("differs", how) if how else None
        return list(replies)

    def _time(self, crew: Crew, row: Row, staged: Sequence[Contender]) -> None:
        fastest: dict[Contender, float] = {}
        pace = math.inf
        for turn in self._rounds() if staged else ():
            # Nobody is always first.
            for contender in staged[:: 1 if (turn + self._sampled) % 2 else -1]:
                timing = row.timings[contender.build.label]
                if timing.problem and timing.problem.kind != "differs":
                    continue
                try:
                    reply = crew.ask(contender, "time", seconds=self._plan.round_seconds)
                except Failed as failure:
                    timing.problem = failure.problem
                    continue
                # The best round, since other load only ever adds time.
                fastest[contender] = min(reply["seconds"], fastest.get(contender, math.inf))
                pace = min(pace, reply["pace"]) if timing is row.subject else pace
        if pace < math.inf:
            row.paces.append(pace)
        for contender, seconds in fastest.items():
            samples = row.timings[contender.build.label].samples
            samples.setdefault(contender.setting, []).append(seconds)

    def _rounds(self) -> Iterator[int]:
        if self._plan.rounds:
            return iter(range(self._plan.rounds))
        deadline = time.monotonic() + _PROCESS_SECONDS / sum(len(rows) for _, rows in self._work)
        return itertools.takewhile(
            lambda turn: turn < _FEWEST_ROUNDS or time.monotonic() < deadline, itertools.count()
        )


def _beaten(row: Row, peers: Sequence[str]) -> list[str]:
    """The peers that were far behind another in the first process."""
    firsts = {
        label: min(times[0] for times in row.timings[label].samples.values())
        for label in peers
        if row.timings[label].is_usable
    }
    return [label for label, first in firsts.items() if first > _HOPELESS * min(firsts.values())]


def _is_in_the_running(setting: str, timing: Timing) -> bool:
    if timing.problem or not timing.samples:
        return not timing.problem
    if setting not in timing.ranked()[:_RIVAL_SETTINGS]:
        return False
    return min(timing.samples[setting]) <= _HOPELESS * timing.seconds
