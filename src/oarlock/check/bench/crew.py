"""One fresh process for each contender."""

import contextlib
from collections.abc import Iterable
from typing import Any

from oarlock.check.bench.contenders import Contender
from oarlock.check.bench.results import Problem
from oarlock.check.calls import Call
from oarlock.check.cases import Case
from oarlock.check.settings import UsageError
from oarlock.check.worker.wire import Message
from oarlock.check.workers import Launcher, Worker, WorkerDied

_PROBE = Call.of(Case("paddle.ones", ((1,),)))
_KINDS = {"unsupported": "unsupported", "inexpressible": "unsupported"}


class Failed(Exception):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.detail)
        self.problem = problem


class Crew(contextlib.ExitStack):
    """Workers forked by one launcher share its layout, so only a new crew is a new sample."""

    def __init__(self, contenders: Iterable[Contender], timeout: float, memory: int) -> None:
        super().__init__()
        self._contenders, self._timeout, self._memory = list(contenders), timeout, memory
        self._launchers: dict[Contender, Launcher] = {}
        self._workers: dict[Contender, Worker] = {}
        self.identities: dict[str, str] = {}

    def __enter__(self) -> "Crew":
        """Import side by side, and wait for all, so that no import disturbs a timing."""
        try:
            for contender in self._contenders:
                self._launchers[contender] = Launcher(contender.target(), self._memory)
                self.callback(self._dismiss, contender)
            for contender in self._contenders:
                self.identities[contender.build.label] = self._identify(contender)
        except BaseException:
            self.close()
            raise
        return self

    def ask(self, contender: Contender, do: str, **request: Any) -> Message:
        """Raises Failed. A worker that died is replaced for the next request."""
        if contender not in self._workers:
            self._workers[contender] = self._launchers[contender].start()
        try:
            reply = self._workers[contender].ask({**request, "do": do}, self._timeout)
        except WorkerDied as death:
            del self._workers[contender]
            late = Problem("timeout", f"no answer in {self._timeout:g} s")
            raise Failed(late if death.timed_out else Problem("crash", death.how)) from None
        if failure := reply.get("failure"):
            raise Failed(Problem(_KINDS.get(failure["kind"], "error"), failure["message"]))
        return reply

    def _identify(self, contender: Contender) -> str:
        build = contender.build
        try:
            found = self.ask(contender, "describe", **_PROBE.message(build.framework == "torch"))
        except Failed as failure:
            raise UsageError(f"{build.label} cannot run {_PROBE.case.line}: {failure}") from None
        description = f"{found['framework']} {found['version']} from {found['path']}"
        if found["framework"] != build.framework:
            raise UsageError(f"{build.label} should be {build.framework}, but is {description}")
        return description

    def _dismiss(self, contender: Contender) -> None:
        if worker := self._workers.get(contender):
            worker.close()
        self._launchers[contender].close()
