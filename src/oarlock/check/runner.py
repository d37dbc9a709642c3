"""Run calls on one framework, and turn whatever happens into a result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from oarlock.check.calls import Call
from oarlock.check.cases import parse
from oarlock.check.settings import UsageError
from oarlock.check.worker.losses import Weighting
from oarlock.check.worker.wire import Array, Message
from oarlock.check.workers import Launcher, Worker, WorkerDied

_SIMPLEST_CASE = 'paddle.matmul(Tensor([1, 1],"float32"), Tensor([1, 1],"float32"), )'
_DESCRIBE_SECONDS = 300.0


@dataclass(frozen=True)
class Identity:
    """What a worker really imported."""

    framework: str
    version: str
    path: str
    autocasts: bool  # whether mixed precision has an effect
    lacks: str  # why it cannot run in this mode or on this device, if so

    def __str__(self) -> str:
        return f"{self.framework} {self.version} from {self.path}"


@dataclass(frozen=True)
class Failure:
    kind: Literal["raised", "unsupported", "inexpressible", "memory", "crash", "timeout"]
    stage: str  # "inputs", "forward", or the name of a backward pass
    name: str  # of the exception's class, or of the signal
    message: str
    bases: Sequence[str] = ()  # the built-in classes that catch it

    def __str__(self) -> str:
        return f"{self.name}: {self.message}" if self.message else self.name


@dataclass(frozen=True)
class Result:
    outputs: list[Array] | None = None
    gradients: list[list[Array | None]] = field(default_factory=list)  # by loss, then by input
    inputs: list[Array | None] = field(default_factory=list)  # those that the call changed
    random: bool = False
    failure: Failure | None = None


@dataclass(frozen=True)
class Way:
    """How to run a call."""

    backward: bool = False
    fill: int | None = None  # the byte that new memory holds
    watch: bool = False  # whether to report the inputs that the call changes


def _result(reply: Message) -> Result:
    failure = reply.pop("failure", None)
    return Result(**reply, failure=failure and Failure(**failure))


class Runner:
    """Keeps one worker, and replaces it when it dies. For one thread at a time."""

    def __init__(self, launcher: Launcher, timeout: float) -> None:
        self._launcher, self._timeout = launcher, timeout
        self._worker: Worker | None = None
        self._by_name = launcher.target.framework == "torch"
        self.target = launcher.target
        self.name = launcher.target.framework

    @property
    def has_history(self) -> bool:
        """Whether the next call meets a process that has run others."""
        return self._worker is not None and self._worker.status is None

    def identify(self) -> Identity:
        request = Call.of(parse(_SIMPLEST_CASE)).message(self._by_name) | {"do": "describe"}
        try:
            return Identity(**self._ask(request, _DESCRIBE_SECONDS))
        except WorkerDied as death:
            raise UsageError(f"{self.name} cannot run the simplest call: {death}") from None

    def forward(self, call: Call) -> Result:
        return self.run(call, [Way()])[0]

    def run(
        self,
        call: Call,
        ways: Sequence[Way],
        weighting: Weighting | None = None,
        losses: Sequence[Sequence[int]] | None = None,
    ) -> list[Result]:
        """A result for each way, up to the first that fails. After a crash, only that one.

        Going backward needs a `weighting`. Without `losses`, the outputs decide them.
        """
        if self._by_name and call.arguments is None:
            reason = "the arguments fit no known signature"
            return [Result(failure=Failure("inexpressible", "inputs", "TypeError", reason))]
        request = call.message(self._by_name) | {"do": "evaluate", "losses": losses}
        request |= {"ways": list(map(vars, ways)), "weighting": weighting and vars(weighting)}
        try:
            results = [_result(each) for each in self._ask(request, self._timeout)["results"]]
        except WorkerDied as death:
            return [Result(failure=self._fatal(death))]
        if results[-1].failure and results[-1].failure.kind == "memory":
            self.close()
        return results

    def _fatal(self, death: WorkerDied) -> Failure:
        stage = death.stage or "inputs"
        if death.timed_out:
            return Failure("timeout", stage, "timeout", f"no result within {self._timeout:g} s")
        return Failure("crash", stage, death.how, death.last_words)

    def distrust(self) -> None:
        """The worker ran a call that may be invalid, after which Paddle's memory may be corrupt.

        The others promise to check their arguments, so a later crash of theirs is a finding.
        """
        if self.name == "paddle":
            self.close()

    def close(self) -> None:
        """End the worker. A later call starts a new one."""
        if self._worker is not None:
            self._worker.close()
            self._worker = None

    def _ask(self, request: Message, timeout: float) -> Message:
        if self._worker is not None and self._worker.status is not None:
            self.close()  # its time ran out just as it answered
        if self._worker is None:
            self._worker = self._launcher.start()
        return self._worker.ask(request, timeout)
