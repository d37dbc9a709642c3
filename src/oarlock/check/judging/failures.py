"""What it means when one side gives no result."""

from oarlock.check.calls import Call
from oarlock.check.cases import DTYPES
from oarlock.check.judging.findings import Finding, generalised
from oarlock.check.outcome import Invalid, Verdict
from oarlock.check.runner import Failure, Result, Runner
from oarlock.check.settings import Settings

OUT_OF_MEMORY = "out of memory"
TOO_LARGE = "too large for the memory limit"


def fatal(failure: Failure | None) -> Finding | None:
    """The finding for a failure of the subject that no input excuses."""
    if failure is None:
        return None
    stage = _stage(failure)
    if failure.kind == "crash":
        words = f": {failure.message}" if failure.message else ""
        detail = f"{failure.name} in {failure.stage}{words}"
        return Finding(Verdict.CRASH, f"{failure.name} in {stage}", detail)
    if failure.kind == "timeout":
        return Finding(
            Verdict.TIMEOUT, f"too slow in {stage}", f"{failure.stage}: {failure.message}"
        )
    return None


def of_forward(
    failure: Failure, call: Call, reference: Runner | None, settings: Settings, invalid: Invalid
) -> Finding:
    """The subject gave no outputs. Whether it should have is the reference's to say."""
    if finding := _lacking(failure):
        return finding
    if invalid and not settings.exceptions:
        return _rejected(failure)
    theirs = reference.forward(call).failure if reference else None
    if failure.kind == "memory" and not invalid and (theirs is None or theirs.kind != "raised"):
        if reference is not None and theirs is None:
            return _raised(failure, f"{settings.against} runs it within the limit")
        return Finding(Verdict.NOT_COMPARED, TOO_LARGE, str(failure))
    if theirs is not None and theirs.kind in ("raised", "memory", "crash"):
        is_same_api = reference is not None and reference.name != "torch"
        if settings.exceptions and is_same_api and theirs.kind == "raised":
            return _wrong_class(failure, theirs, settings.against) or _rejected(failure)
        return _rejected(failure)
    if invalid:
        return _rejected(failure)
    if theirs is not None and theirs.kind == "unsupported" and _is_refusal(failure, call):
        return _rejected(failure)
    ran = reference is not None and theirs is None
    note = f"{settings.against} runs it" if ran else "no reference says whether the call is valid"
    return _raised(failure, note)


def of_acceptance(call: Call, reference: Runner | None, invalid: Invalid) -> Finding | None:
    """The subject ran a call that may be invalid. None if nothing says that it is."""
    theirs = reference.forward(call).failure if reference else None
    is_same_api = reference is not None and reference.name != "torch"
    if reference is not None and theirs is None:
        reference.distrust()
        return None
    rejection = str(theirs) if theirs is not None and theirs.kind == "raised" else ""
    if invalid == Invalid.SURELY or (rejection and is_same_api):
        verdict, cause = Verdict.SUBJECT_WRONG, "accepts an invalid call"
    elif rejection:
        verdict, cause = Verdict.DISAGREE, "accepts a call that torch rejects"
    else:
        return None
    detail = f"{cause}; the reference raises {rejection}" if rejection else cause
    return Finding(verdict, cause, detail, "accepts", "forward", "", rejection)


def of_backward(failure: Failure, expected: Result | None) -> Finding:
    """The subject gave outputs, but raised when gradients were asked for."""
    if finding := _lacking(failure):
        return finding
    if failure.kind == "memory" and (expected is None or expected.outputs is None):
        return Finding(Verdict.NOT_COMPARED, TOO_LARGE, str(failure))
    if expected is None or expected.outputs is None or expected.random:
        return _raised(failure, "no reference says whether there is a gradient")
    if expected.failure is not None:
        return Finding(Verdict.NOT_COMPARED, "neither side gives gradients", str(failure))
    return _raised(failure, "the reference gives gradients")


def of_reference(failure: Failure, name: str) -> Finding:
    """The subject gave outputs, and the reference none."""
    if failure.kind == "crash":
        cause = f"{name} dies of {failure.name} in {_stage(failure)}"
        return Finding(Verdict.REFERENCE_WRONG, cause)
    if failure.kind == "inexpressible":
        return Finding(Verdict.NOT_COMPARED, generalised(failure.message), failure.message)
    cause = f"{name} gives no result: {generalised(str(failure))}"
    return Finding(Verdict.NOT_COMPARED, cause, f"{name} gives no result: {failure}")


def _is_refusal(failure: Failure, call: Call) -> bool:
    """Whether an exception is about the arguments. Paddle refuses a dtype with RuntimeError."""
    names_dtype = any(dtype in failure.message and dtype in call.case.line for dtype in DTYPES)
    return names_dtype or failure.name in ("TypeError", "ValueError")


def _stage(failure: Failure) -> str:
    return "backward from one output alone" if failure.stage.endswith("alone") else failure.stage


def _lacking(failure: Failure) -> Finding | None:
    if failure.kind != "unsupported":
        return None
    cause = f"{_stage(failure)}: {generalised(failure.message or failure.name)}"
    return Finding(Verdict.UNSUPPORTED, cause, f"{failure.stage}: {failure}")


def _rejected(failure: Failure) -> Finding:
    return Finding(Verdict.INVALID_CASE, f"rejected with {failure.name}", str(failure))


def _raised(failure: Failure, note: str) -> Finding:
    what = OUT_OF_MEMORY if failure.kind == "memory" else generalised(str(failure))
    detail = f"{failure.stage} raises {failure} ({note})"
    stage = _stage(failure)
    return Finding(Verdict.ERROR, f"{stage}: {what}", detail, "raises", stage, str(failure))


def _wrong_class(mine: Failure, theirs: Failure, name: str) -> Finding | None:
    """None if code that catches the reference's exception also catches the subject's."""
    # A SystemError is Python's complaint about an extension that lost the real exception.
    if theirs.name in (mine.name, *mine.bases, "SystemError"):
        return None
    cause = f"raises {mine.name} for {theirs.name}"
    detail = f"raises {mine}; {name} raises {theirs}"
    return Finding(
        Verdict.SUBJECT_WRONG, cause, detail, "raises", "forward", str(mine), str(theirs)
    )
