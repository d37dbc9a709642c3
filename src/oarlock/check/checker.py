"""Check one case at a time, from any number of threads."""

import contextlib
import queue
import traceback
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

from oarlock.check.calls import Call
from oarlock.check.cases import Case, MalformedLine, parse_line
from oarlock.check.inputs.builder import InputError, TooLarge
from oarlock.check.judging.failures import OUT_OF_MEMORY, TOO_LARGE
from oarlock.check.judging.findings import Finding, generalised
from oarlock.check.judging.rules import Rules
from oarlock.check.judging.trial import examine
from oarlock.check.outcome import Invalid, Job, Outcome, Verdict
from oarlock.check.runner import Identity, Result, Runner
from oarlock.check.settings import Settings, UsageError
from oarlock.check.workers import Launcher, Target


class _Pair(NamedTuple):
    subject: Runner
    reference: Runner | None

    def close(self) -> None:
        for runner in filter(None, self):
            runner.close()


class Checker:
    """Owns the workers of a subject and a reference. Use it in a `with` block."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.identities: dict[str, Identity] = {}
        self._rules = Rules(settings)
        self._launchers: list[Launcher] = []
        self._idle: queue.LifoQueue[_Pair] = queue.LifoQueue()

    def __enter__(self) -> Self:
        try:
            for target in _targets(self.settings):
                self._launchers.append(Launcher(target, self.settings.memory))
            with self._pair() as pair:
                runners = zip(("subject", "reference"), pair, strict=True)
                self.identities = {role: each.identify() for role, each in runners if each}
            self._verify_identities()
        except BaseException:
            self.__exit__()
            raise
        if not self.identities["subject"].autocasts:
            self.settings = replace(self.settings, amp=None)  # so tolerances stay tight
        return self

    def __exit__(self, *_: object) -> None:
        try:
            while not self._idle.empty():
                self._idle.get().close()
        finally:
            for launcher in self._launchers:
                launcher.close()

    def check(self, job: Job) -> Outcome:
        origin = (job.file, job.line)
        line = parse_line(*origin, job.text)
        if isinstance(line, MalformedLine):
            cause = generalised(line.message)
            return Outcome(
                line.text, Verdict.MALFORMED, "", cause, line.message, *origin, line.column
            )
        finding = self._finding(line.case, job.invalid)
        verdict = (finding.verdict, line.case.api, finding.cause, finding.detail)
        return Outcome(job.text, *verdict, *origin, 0, job.sweep, job.origin, job.invalid)

    def run(self, call: Call, role: str) -> Result | None:
        """The forward pass alone, on the `subject`, or on the `reference` if there is one."""
        with self._pair() as pair:
            runner: Runner | None = getattr(pair, role) if role in self.identities else None
            return runner.forward(call) if runner else None

    def judge(self, call: Call, invalid: Invalid = Invalid.NO) -> Finding:
        """The gravest finding about `call`."""
        invalid = invalid or (Invalid.PERHAPS if call.is_unmet else Invalid.NO)
        with self._pair() as pair:
            had_history = pair.subject.has_history
            finding = self._gravest(call, pair, invalid)
            if had_history and finding.cause.endswith((OUT_OF_MEMORY, TOO_LARGE)):
                return self._gravest(call, pair, invalid)  # earlier cases may have leaked
            if had_history and finding.verdict is Verdict.CRASH:
                again = self._gravest(call, pair, invalid)
                if again.verdict is not Verdict.CRASH:
                    note = "not in a fresh process, so an earlier case may have corrupted memory"
                    cause, detail = (
                        f"{text}, but {note}" for text in (finding.cause, finding.detail)
                    )
                    return Finding(Verdict.CRASH, cause, detail)
            return finding

    def _finding(self, case: Case, invalid: Invalid) -> Finding:
        if lacks := self.identities["subject"].lacks:
            return Finding(Verdict.UNSUPPORTED, generalised(lacks), lacks)
        try:
            call = Call.of(case, self.settings.seed, self.settings.memory << 20)
            return self.judge(call, invalid)
        except (TooLarge, MemoryError) as error:
            return Finding(Verdict.NOT_COMPARED, TOO_LARGE, str(error))
        except InputError as error:
            return Finding(Verdict.INVALID_CASE, generalised(str(error)), str(error))
        except UsageError:
            raise
        except Exception as error:  # like a crash, a fault of the checker costs one case
            where = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"the checker itself failed with {type(error).__name__} in {where.name}"
            return Finding(Verdict.ERROR, cause, f"{cause}: {error}")

    def _gravest(self, call: Call, pair: _Pair, invalid: Invalid) -> Finding:
        findings = self._rules.applied(examine(call, *pair, self.settings, invalid), call)
        return min(findings, key=lambda each: each.verdict.rank, default=Finding(Verdict.PASS, ""))

    @contextlib.contextmanager
    def _pair(self) -> Iterator[_Pair]:
        """A subject and a reference that no other thread is using."""
        try:
            pair = self._idle.get_nowait()
        except queue.Empty:
            subject, *others = (Runner(each, self.settings.timeout) for each in self._launchers)
            stand_in = subject if self.settings.against == "float64" else None
            pair = _Pair(subject, others[0] if others else stand_in)
        try:
            yield pair
        except Exception:
            pair.close()
            raise
        self._idle.put(pair)  # after an interrupt it may be busy, and its launcher ends it

    def _verify_identities(self) -> None:
        for launcher, (role, identity) in zip(
            self._launchers, self.identities.items(), strict=False
        ):
            wanted = launcher.target.framework
            if identity.framework != wanted:
                raise UsageError(
                    f"the {role} should be {wanted}, but its worker imported {identity}"
                )
            if role == "reference" and identity.lacks:
                raise UsageError(f"the reference cannot run: {identity.lacks}")
        if len(self._launchers) == 2:
            subject, reference = self.identities.values()
            first, second = (
                replace(each.target, python=None, amp=each.target.amp if it.autocasts else None)
                for each, it in zip(self._launchers, (subject, reference), strict=True)
            )
            if first == second and subject.path == reference.path:
                raise UsageError(f"the subject and the reference are both {subject}, run alike")


def _targets(settings: Settings) -> list[Target]:
    """The subject, then the reference if it needs processes of its own."""
    is_paddle = settings.subject == "paddle"
    python = settings.python if is_paddle or settings.against != "paddle" else None
    subject = Target(settings.subject, python, settings.mode, settings.device, settings.amp)
    if settings.against == "torch":
        return [subject, Target("torch")]
    if settings.against == "paddle":
        return [subject, Target("paddle", None if is_paddle else settings.python, amp=settings.amp)]
    if settings.against == "eager":
        amp = None if settings.mode == "eager" else settings.amp
        return [subject, Target(settings.subject, python, amp=amp)]
    return [subject]
