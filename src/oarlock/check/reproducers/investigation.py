"""Find a finding again, shrink it, and write its script."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from oarlock.check.calls import Call
from oarlock.check.cases import Case, parse
from oarlock.check.checker import Checker
from oarlock.check.inputs import InputError
from oarlock.check.judging.findings import Finding
from oarlock.check.outcome import Outcome, Verdict
from oarlock.check.reproducers.script import Evidence, write_script
from oarlock.check.reproducers.shrinking import shrink
from oarlock.check.reproducers.spelling import TooLarge


@dataclass(frozen=True)
class Reproduction:
    case: str
    detail: str
    script: str = ""
    obstacle: str = ""  # why there is no script


# Takes a finding, and the seconds that shrinking it may take.
Investigator = Callable[[Outcome, float], Reproduction]


def investigate(checker: Checker, outcome: Outcome, seconds: float) -> Reproduction:
    """Whatever goes wrong here costs one script, and not the reports of a long run."""
    try:
        return _reproduction(checker, outcome, seconds)
    except Exception as error:
        obstacle = f"the checker itself failed with {type(error).__name__}: {error}"
        return Reproduction(outcome.case, outcome.detail, obstacle=obstacle)


def _reproduction(checker: Checker, outcome: Outcome, seconds: float) -> Reproduction:
    inquiry = _Inquiry(checker, outcome, seconds)
    case = parse(outcome.case)
    if inquiry.shows_fault(case):
        if inquiry.can_shrink:
            shrink(case, inquiry.shows_fault, inquiry.has_time, inquiry.needs_caution)
    elif not inquiry.is_unchecked_mistake(case):
        return Reproduction(outcome.case, outcome.detail, obstacle="it did not happen again")
    evidence = inquiry.evidence()
    found = Reproduction(evidence.call.case.line, evidence.finding.detail)
    try:
        return replace(found, script=write_script(evidence, checker.settings))
    except (TooLarge, MemoryError) as error:
        return replace(found, obstacle=str(error) or "its arrays do not fit in memory twice")


class _Inquiry:
    """Remembers the last case that showed the fault."""

    def __init__(self, checker: Checker, outcome: Outcome, seconds: float) -> None:
        self._checker, self._outcome = checker, outcome
        self._deadline = time.monotonic() + seconds
        self._last: tuple[Call, Finding] | None = None
        self._reference_failure: str | None = None

    def has_time(self) -> bool:
        return time.monotonic() < self._deadline

    @property
    def can_shrink(self) -> bool:
        # Each try at a hang would wait for the limit. And a call that only a sweep knows to
        # be invalid could shrink into a valid one, with nobody to say so.
        assert self._last is not None
        is_unwitnessed = self._last[1].aspect == "accepts" and self._reference_failure != "raised"
        return self._outcome.verdict is not Verdict.TIMEOUT and not is_unwitnessed

    @property
    def needs_caution(self) -> bool:
        """Invalid calls crash for reasons of their own, and no reference would point one out."""
        is_unwitnessed = self._reference_failure not in (None, "raised")
        outcome = self._outcome
        return outcome.verdict is Verdict.CRASH and not outcome.invalid and is_unwitnessed

    def is_unchecked_mistake(self, case: Case) -> bool:
        """A stray write crashes only now and then, but the call fails to raise every time."""
        outcome = self._outcome
        is_crash = outcome.verdict is Verdict.CRASH and bool(outcome.invalid)
        return is_crash and self.shows_fault(case, rerun=False) and self._must_raise

    @property
    def _must_raise(self) -> bool:
        return bool(self._outcome.invalid) and self._reference_failure == "raised"

    def shows_fault(self, case: Case, rerun: bool = True) -> bool:
        """The cause must be the same, and so must the reference's view of the call's validity."""
        outcome, settings = self._outcome, self._checker.settings
        try:
            call = Call.of(case, settings.seed, settings.memory << 20)
            if self._last and call.is_unmet != self._last[0].is_unmet:
                return False
            finding = Finding(outcome.verdict, outcome.cause, outcome.detail)
            if rerun and outcome.verdict is not Verdict.TIMEOUT:
                finding = self._checker.judge(call, outcome.invalid)
            if (finding.verdict, finding.cause) != (outcome.verdict, outcome.cause):
                return False
            theirs = self._checker.run(call, "reference")
        except (InputError, MemoryError):
            return False
        failure = "absent" if theirs is None else theirs.failure.kind if theirs.failure else None
        if self._last and failure != self._reference_failure:
            return False
        self._last, self._reference_failure = (call, finding), failure
        return True

    def evidence(self) -> Evidence:
        assert self._last is not None
        call, finding = self._last
        result = self._checker.run(call, "subject") if finding.at else None
        is_valid = self._reference_failure is None and not (self._outcome.invalid or call.is_unmet)
        may_raise = finding.verdict is not Verdict.ERROR and not is_valid
        if finding.at:  # a wrong result is mended by an exception only if the reference raises
            may_raise = self._reference_failure == "raised"
        outputs = (result and result.outputs) or []
        return Evidence(call, finding, outputs, may_raise, self._must_raise)
