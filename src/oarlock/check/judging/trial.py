"""One call on the subject and the reference, from the first run to a list of findings."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from oarlock.check.calls import Call, wide_dtype
from oarlock.check.judging import failures
from oarlock.check.judging.arbiter import Arbiter
from oarlock.check.judging.comparison import compare
from oarlock.check.judging.findings import Finding, Standard
from oarlock.check.judging.observation import Losses, Observation, Part, observe, weighting_of
from oarlock.check.judging.parts import Parts
from oarlock.check.judging.randomness import is_random, is_unspecified
from oarlock.check.judging.stability import (
    PLAIN,
    WITH_ONES,
    WITH_ZEROS,
    first_difference,
    instability,
)
from oarlock.check.judging.tolerances import Values
from oarlock.check.outcome import Invalid, Verdict
from oarlock.check.runner import Runner, Way
from oarlock.check.settings import Settings
from oarlock.check.worker.wire import Array

# A larger call that matches the reference is not run again with other bytes in new memory.
_ALWAYS_REPEATED_ELEMENTS = 1 << 16
_RANDOM = Finding(Verdict.NOT_COMPARED, "the values are random")


def examine(
    call: Call, subject: Runner, reference: Runner | None, settings: Settings, invalid: Invalid
) -> list[Finding]:
    """All that is wrong or unknown about `call`. Nothing means that it passed."""
    is_small = sum(tensor.array.size for tensor in call.tensors) <= _ALWAYS_REPEATED_ELEMENTS
    weighting = weighting_of(call)
    results = subject.run(call, [PLAIN, WITH_ONES, WITH_ZEROS][: 3 if is_small else 2], weighting)
    judge = None if settings.against == "float64" else reference
    if fatal := failures.fatal(results[-1].failure):
        return [fatal]
    if results[0].failure is not None:
        return [failures.of_forward(results[0].failure, call, judge, settings, invalid)]
    if invalid:
        subject.distrust()
        if finding := failures.of_acceptance(call, judge, invalid):
            return [finding]
    plain, *others = (Observation(call, result) for result in results)
    if others[0].result.outputs is None:  # it fails only when gradients are recorded
        others = [Observation(call, replace(plain.result, failure=others[0].failure))]
    parts = Parts(call, plain.outputs, Losses(call, weighting, plain.outputs), settings)
    with np.errstate(all="ignore"):
        return _Trial(plain, others[0], parts, subject, reference).findings(others[1:])


class _Trial:
    """`plain` ran forward only, and `got` with gradients too."""

    def __init__(
        self,
        plain: Observation,
        got: Observation,
        parts: Parts,
        subject: Runner,
        reference: Runner | None,
    ) -> None:
        self.plain, self.got, self.parts = plain, got, parts
        self.subject, self.reference = subject, reference
        self.call, self.settings = plain.call, parts.settings

    def findings(self, repeats: Sequence[Observation]) -> list[Finding]:
        """`repeats` ran like `got`, with other bytes in new memory."""
        found = list(self._against_reference())
        if is_unspecified(self.call):
            return found
        may_vary = _RANDOM in found or is_random(self.call)
        varies = any(first_difference(self.parts, self.got, each) for each in repeats)
        if varies or (found and not repeats):
            verdict = Verdict.SUBJECT_WRONG
            if unstable := instability(self.subject, self.parts, self.call, verdict, may_vary):
                return [unstable]
        return found if may_vary else [*found, *self._without_gradients()]

    def _without_gradients(self) -> Iterator[Finding]:
        """Frameworks take other paths when nothing needs a gradient."""
        if difference := first_difference(self.parts, self.plain, self.got):
            part, mismatch = difference
            cause = "changes when no gradient is recorded"
            detail = (
                mismatch.describe("the run with gradients") if mismatch else "the shape changes"
            )
            yield self.parts.finding(Verdict.SUBJECT_WRONG, part, cause, f"{cause}: {detail}")

    def _against_reference(self) -> Iterator[Finding]:
        yield from self._malformed_gradients()
        expected = self._expected()
        if self.got.failure is not None:
            yield failures.of_backward(self.got.failure, expected.result if expected else None)
        if expected is None:
            yield Finding(Verdict.NOT_COMPARED, "there is no reference")
        elif expected.result.outputs is None:
            assert expected.failure is not None
            yield failures.of_reference(expected.failure, self.parts.source)
        elif len(expected.outputs) != len(self.got.outputs):
            got, wanted = (str(len(each.outputs)) for each in (self.got, expected))
            detail = f"got {got} outputs, {self.parts.source} gives {wanted}"
            cause = "wrong number of outputs"
            yield Finding(Verdict.SUBJECT_WRONG, cause, detail, "count", "outputs", got, wanted)
        else:
            yield from self._compared(expected)

    def _expected(self) -> Observation | None:
        """The reference's result: in float64 if it lacks the dtype, forward only if it must."""
        if self.reference is None:
            return None
        call, losses = self.call, self.parts.losses
        if self.settings.against == "float64":
            call = call.widened()
        expected = observe(self.reference, call, losses)
        failure = expected.failure
        if failure and expected.result.outputs is None and failure.kind != "inexpressible":
            if failure.kind == "unsupported" and self._has_narrow_floats and not call.wide:
                wide = observe(self.reference, call.widened(), losses)
                return wide if wide.outputs else expected
            if losses.members and (failure.kind != "timeout" or failure.stage != "forward"):
                forward = self.reference.forward(call)
                return Observation(call, replace(forward, failure=forward.failure or failure))
        return expected

    @functools.cached_property
    def _has_narrow_floats(self) -> bool:
        dtypes = {each.dtype for each in self.call.tensors} | {e.dtype for e in self.got.outputs}
        return any(wide_dtype(dtype) != dtype for dtype in dtypes)

    def _compared(self, expected: Observation) -> Iterator[Finding]:
        assert self.reference is not None
        self.parts.expected = expected.outputs
        yield from self._misshapen_outputs(expected)
        if expected.result.random or is_random(self.call) or is_unspecified(self.call):
            yield _RANDOM
            return
        if not self.got.outputs or any(each.dtype == "object" for each in self.got.outputs):
            yield Finding(Verdict.NOT_COMPARED, "the result holds no numbers")
        if self.settings.against == "float64" and not self._has_narrow_floats:
            yield Finding(Verdict.NOT_COMPARED, "the call has no floats narrower than float64")
        yield from self._changed_inputs()
        pairs = zip(self.got.outputs, expected.outputs, strict=True)
        if all(mine.values.size == theirs.values.size for mine, theirs in pairs):
            yield from self._wrong_values(self.reference, expected)

    def _misshapen_outputs(self, expected: Observation) -> Iterator[Finding]:
        for index, (mine, theirs) in enumerate(
            zip(self.got.outputs, expected.outputs, strict=True)
        ):
            # A reference in float64, or without AMP, does not say how narrow a float should be.
            is_loose = expected.call.wide or self.settings.amp not in (None, self._reference_amp)
            if is_loose and wide_dtype(mine.dtype) == wide_dtype(theirs.dtype):
                theirs = replace(theirs, dtype=mine.dtype)
            yield from self._misshapen(Part(index), mine, theirs, self.parts.source + " gives")

    @property
    def _reference_amp(self) -> str | None:
        return self.reference.target.amp if self.reference else None

    def _malformed_gradients(self) -> Iterator[Finding]:
        for part in self.got.parts():
            if part.backward == 0 and (gradient := self.got.array(part)):
                tensor = self.call.tensors[part.position]
                given = Array(tensor.array, tensor.dtype)
                yield from self._misshapen(part, gradient, given, "the input has")

    def _misshapen(self, part: Part, mine: Array, theirs: Array, says: str) -> Iterator[Finding]:
        shapes = [str(list(each.values.shape)) for each in (mine, theirs)]
        for aspect, (got, wanted) in {"shape": shapes, "dtype": (mine.dtype, theirs.dtype)}.items():
            if got != wanted:
                detail = f"got {aspect} {got}, {says} {wanted}"
                yield self.parts.finding(
                    Verdict.SUBJECT_WRONG,
                    part,
                    f"wrong {aspect}",
                    detail,
                    aspect=aspect,
                    got=got,
                    expected=wanted,
                )

    def _changed_inputs(self) -> Iterator[Finding]:
        """A call must write the same inputs as its reference does: usually none."""
        mine = self.plain.result.inputs
        is_written = self.call.case.name in _KEEP_STATE or self.call.argument("out") is not None
        if self.reference is None or not (any(mine) or is_written):
            return
        (theirs,) = self.reference.run(self.call, [Way(watch=True)])
        for position, pair in enumerate(zip(mine, theirs.inputs, strict=False)):
            tensor = self.call.tensors[position]
            got, wanted = (each.values if each else tensor.array for each in pair)
            name = self.call.tensor_names[position]
            tolerance = self.parts.tolerance(Part(position, 0), wanted, longest=True)
            cause = f"input {name.partition('[')[0]}: left with other values"
            detail = f"the call leaves {name} with other values than {self.parts.source} does"
            finding = Finding(Verdict.SUBJECT_WRONG, cause, detail, "input", name)
            finding = replace(finding, at=Part(position), standard=Standard(wanted, tolerance))
            if got.shape != wanted.shape:
                yield finding
            elif mismatch := compare(got, wanted, tolerance):
                detail = f"{detail}: {mismatch.describe(self.parts.source)}"
                yield replace(finding, detail=detail, error=mismatch.error)

    def _wrong_values(self, reference: Runner, expected: Observation) -> Iterator[Finding]:
        arbiter = Arbiter(self.subject, reference, self.parts, self.got)
        blamed: set[int] = set()  # the inputs whose gradient is known to be off
        is_trusted = False
        for part in self.got.parts():
            if part.is_gradient and part.position in blamed:
                continue
            if not expected.has(part) or (part.is_gradient and self.settings.against == "float64"):
                if finding := arbiter.confirm(part):
                    blamed.add(part.position)
                    yield finding
                if finding or not expected.has(part):
                    continue
            got, wanted = self.got.values(part), expected.values(part)
            if got.size != wanted.size:
                cause = "not a valid answer"
                standard = Standard(wanted, self.parts.tolerance(part, wanted))
                yield self.parts.finding(Verdict.SUBJECT_WRONG, part, cause, standard=standard)
                continue
            got, wanted = got.reshape(wanted.shape), _cast_like(wanted, got)
            if not (mismatch := compare(got, wanted, self.parts.tolerance(part, wanted))):
                continue
            if not is_trusted and (doubt := self._doubt(reference, expected)):
                yield doubt
                return
            is_trusted = True
            finding = arbiter.rule_on(part, expected, mismatch)
            if part.is_gradient and finding.verdict is not Verdict.ROUNDING:
                blamed.add(part.position)
            yield finding

    def _doubt(self, reference: Runner, expected: Observation) -> Finding | None:
        """Why the reference's values cannot be held against the subject, if so."""
        call = expected.call
        if unstable := instability(reference, self.parts, call, Verdict.REFERENCE_WRONG):
            return replace(unstable, cause=f"the reference's {unstable.cause}")
        reseeded = Observation(call, reference.forward(replace(call, seed=call.seed + 1)))
        return _RANDOM if first_difference(self.parts, reseeded, expected) else None


# These update running statistics, or a counter, in an input.
_KEEP_STATE = ("batch_norm", "instance_norm", "increment")


def _cast_like(wanted: Values, got: Values) -> Values:
    """Integers of another width are compared as if they had wrapped in the subject's."""
    both_integers = wanted.dtype.kind in "iu" and got.dtype.kind in "iu"
    return wanted.astype(got.dtype) if both_integers else wanted
