"""What can be timed, and the requests that stage it in a worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from oarlock.check.bench.results import BACKWARD, FORWARD
from oarlock.check.calls import Call
from oarlock.check.cases import Case
from oarlock.check.judging.freedoms import Freedom, freedom_of
from oarlock.check.judging.randomness import is_random, is_unspecified
from oarlock.check.worker.wire import Message

Requests = Callable[[str, str], Message]
"""Gives the request for a framework and a phase."""


class Workload(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def phases(self) -> Sequence[str]: ...

    def load(self) -> Requests:
        """Make the inputs, which are dropped again with the result. May raise InputError."""


@dataclass(frozen=True)
class CaseWorkload:
    case: Case
    wanted: Sequence[str] = (FORWARD, BACKWARD)

    @property
    def name(self) -> str:
        return self.case.line

    @property
    def phases(self) -> Sequence[str]:
        has_floats = any(tensor.kind in "fc" for tensor in self.case.tensors())
        return [phase for phase in self.wanted if has_floats or phase == FORWARD]

    def load(self) -> Requests:
        call = Call.of(self.case)
        has_one_answer = not (
            is_random(call) or is_unspecified(call) or type(freedom_of(call)) is not Freedom
        )
        return lambda framework, phase: {
            **call.message(by_name=framework == "torch"),
            "backward": phase == BACKWARD,
            "has_one_answer": has_one_answer,
        }
