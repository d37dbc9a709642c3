"""Who is wrong when two results differ: decided in float64, and by finite differences."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from oarlock.check.calls import Call
from oarlock.check.judging.circumstances import (
    by_infinities,
    by_nan_in_reference,
    by_nan_in_subject,
    by_noise,
    by_overflow,
    by_range,
    by_singularity,
    by_spoiling,
    by_ties,
)
from oarlock.check.judging.comparison import Mismatch, compare, distance, outside, widen
from oarlock.check.judging.findings import Finding, Standard
from oarlock.check.judging.observation import Losses, Observation, Part, observe
from oarlock.check.judging.parts import Parts
from oarlock.check.judging.slopes import Slope, Slopes
from oarlock.check.judging.tolerances import (
    FLOAT64,
    PRECISIONS,
    Precision,
    Tolerance,
    Values,
    usual_size,
)
from oarlock.check.outcome import Verdict
from oarlock.check.runner import Runner

_MARGIN = 4  # over the error that rounding the inputs causes, or that the reference itself has
_DRAWS = 3
_NUDGE = 2.0**-44  # too small to move a continuous result by `_JUMP` of its size
_JUMP = 1e-4
_FLOAT64_ROUNDING = 4 * FLOAT64.epsilon
_PROPORTION = 16  # a quarter of the ratio of `_NUDGE` to the nudge that stands for float64 rounding
_CANCELLED = 1e-12  # what float64 leaves of a result that is zero
_CANCELLATION_EPSILONS = 32
_PROBES = 4
_POLE = 1e10


class Arbiter:
    """Judges the parts of one call. Each recomputation is made once, and only when needed."""

    def __init__(self, subject: Runner, reference: Runner, parts: Parts, got: Observation) -> None:
        self._subject, self._reference, self._parts, self._got = subject, reference, parts, got
        self._call: Call = got.call
        self._losses: Losses = parts.losses
        self._nudged: dict[tuple[float, int], Observation] = {}
        self._standards: dict[Part, Standard] = {}
        self._unconfirmed: dict[Part, Values] = {}  # where the subject is off the float64 result

    def rule_on(self, part: Part, expected: Observation, mismatch: Mismatch) -> Finding:
        verdict, cause, evidence = self._decide(part, expected)
        wanted = expected.values(part)
        usual = Standard(wanted, self._parts.tolerance(part, wanted))
        if part.is_gradient:
            got = _with_poles_of(wanted, self._got.values(part).reshape(wanted.shape))
            mismatch = compare(got, wanted, usual.tolerance) or mismatch
        detail = mismatch.describe(self._parts.source) + (f"; {evidence}" if evidence else "")
        finding = self._parts.finding(verdict, part, cause, detail, error=mismatch.error)
        finding = replace(finding, standard=self._standards.get(part, usual))
        if verdict.is_finding:
            finding = replace(finding, circumstance=self._circumstance(part, wanted))
        if part.is_gradient:
            mine, theirs = (_presence(each, part) for each in (self._got, expected))
            if mine == "none" and verdict is not Verdict.REFERENCE_WRONG:
                note = f"{finding.part}: there is none, but {evidence or 'the reference has one'}"
                finding = replace(finding, detail=note)
            aspect = "kink" if cause == _AT_A_KINK else finding.aspect
            return replace(finding, aspect=aspect, got=mine, expected=theirs)
        return finding

    def confirm(self, part: Part) -> Finding | None:
        """Check a gradient that has no reference against the subject's own forward pass."""
        gradient, precision = self._got.values(part), self._parts.precision(part)
        random = np.random.default_rng(self._call.seed % 2**32)
        chosen = random.choice(gradient.size, min(gradient.size, _PROBES), replace=False)
        slopes = [self._measure(part, int(index), 1) for index in chosen]
        smooth = [slope for slope in slopes if slope and not slope.is_kink]
        if slopes and not smooth:
            return self._parts.finding(Verdict.NOT_COMPARED, part, "no slope could be measured")
        slack = max(precision.ceiling * _MARGIN, 1e-5)
        floor = slack * usual_size(gradient) + _CANCELLATION_EPSILONS * precision.epsilon
        for slope in smooth:
            error = abs(slope.predicted_by(gradient) - slope.value)
            if not error <= _MARGIN * slope.uncertainty + slack * abs(slope.value) + floor:
                detail = f"got {slope.predicted_by(gradient):.9g}; {_told(slope)}"
                cause = _NO_GRADIENT if self._got.array(part) is None else _WRONG
                finding = self._parts.finding(Verdict.SUBJECT_WRONG, part, cause, detail)
                finding = replace(finding, standard=_held_to(slope, slack, floor))
                return replace(finding, got=_presence(self._got, part), expected="none")
        return None

    def _circumstance(self, part: Part, wanted: Values) -> str:
        got, whole = self._got.values(part).reshape(wanted.shape), self._got.array(part)
        if whole is None:
            return ""

        def recomputed(call: Call) -> Values | None:
            other = self._observe(self._exact[0], call)
            fits = other.has(part) and other.values(part).shape == wanted.shape
            return other.values(part) if fits else None

        tolerance = self._parts.tolerance(part, wanted, longest=True)
        differs = outside(got, wanted, tolerance)
        if (narrowed := differs & self._unconfirmed.get(part, True)).any():
            differs = narrowed
        precision = self._parts.precision(part)
        first = (
            by_overflow(self._call, got, wanted, differs, precision, recomputed)
            or by_infinities(got, wanted, differs)
            or by_spoiling(self._call, whole.values, got, wanted, differs, precision)
        )
        if part.is_gradient:
            last = by_ties(self._call.tensors[part.position].array, got, wanted, tolerance)
        else:
            last = by_nan_in_subject(self._call, got, differs)
        holding = [first, by_nan_in_reference(self._call, wanted, differs), last]
        holding.append(by_range(self._call, got, wanted, differs, precision))
        if self._call.tensors and self._call.case.api.startswith("paddle.linalg."):
            holding.append(by_singularity(self._call, differs, precision))
        if part in self._unconfirmed:
            truth = self._exact[1].values(part)
            is_jump = self._jumps(part, truth)[differs].all()
            noise = distance(wanted, truth)
            if precision == FLOAT64:  # nothing is more exact, so the inputs are rounded otherwise
                noise = self._spread(part, truth, _FLOAT64_ROUNDING)
            holding += by_noise(got, truth, noise), "jump" if is_jump else ""
        return ", ".join(filter(None, holding))

    def _decide(self, part: Part, expected: Observation) -> tuple[Verdict, str, str]:
        got, wanted = self._got.values(part), expected.values(part)
        got = got.reshape(wanted.shape)
        runner, exact = self._exact
        if not exact.has(part) or exact.values(part).shape != wanted.shape:
            return Verdict.DISAGREE, "values differ", "there is no float64 result to judge by"
        truth = _within_range(exact.values(part), self._got.array(part))
        if expected.call.wide:
            wanted = _within_range(wanted, self._got.array(part))
        tolerance = self._allowance(part, truth, wanted)
        off = compare(got, truth, tolerance)
        if off is not None:
            self._standards[part] = Standard(truth, tolerance)
            self._unconfirmed[part] = outside(got, truth, tolerance)
        reference_is_off = compare(wanted, truth, tolerance) is not None
        if off is None and not reference_is_off:
            return Verdict.ROUNDING, "rounding errors", ""
        if off is None and runner is self._reference:
            return Verdict.REFERENCE_WRONG, "wrong in the reference", "in float64 it agrees"
        if self._agrees_with_float32_scalars(part):
            return Verdict.ROUNDING, "a scalar argument is rounded to float32", ""
        if part.is_gradient:
            other = wanted if off is None else truth
            if self._is_at_a_pole(part, truth):
                got = np.where(np.isfinite(got), got, other)
            return self._by_slopes(part, got, other, tolerance)
        if off and reference_is_off and self._jumps(part, truth)[self._unconfirmed[part]].all():
            return Verdict.ROUNDING, "rounding decides the result, also in the reference", ""
        if off is None or reference_is_off:
            return Verdict.DISAGREE, "values differ", "float64 confirms neither"
        is_news = wanted.dtype != truth.dtype
        evidence = f"in float64 it gives {off.expected!s}" if is_news else ""
        return Verdict.SUBJECT_WRONG, _WRONG, evidence

    @functools.cached_property
    def _exact(self) -> tuple[Runner, Observation]:
        """The call in float64: on the reference, or on the subject if only that can run it."""
        wide = self._call.widened()
        exact = self._observe(self._reference, wide)
        if exact.outputs or self._reference is self._subject:
            return self._reference, exact
        return self._subject, self._observe(self._subject, wide)

    def _observe(self, runner: Runner, call: Call) -> Observation:
        return observe(runner, call, self._losses)

    def _allowance(self, part: Part, truth: Values, wanted: Values) -> Tolerance:
        """What a careful implementation in this precision could be off by."""
        precision = self._parts.precision(part)
        usual = self._parts.tolerance(part, truth, longest=True)
        moved = self._spread(part, truth, max(precision.epsilon / 2, _FLOAT64_ROUNDING))
        # At an exact tie or step the inputs leave no doubt, however steep the function is.
        jumps = self._jumps(part, truth)
        if precision == FLOAT64:  # an ill-conditioned result moves in proportion, and a jump not
            nudged = self._spread(part, truth, _NUDGE)
            jumps &= ~((_PROPORTION * moved <= nudged) & (nudged < _sizes(truth)))
        moved[jumps] = 0
        atol = usual.atol + _MARGIN * (moved + _median(moved))
        if truth.dtype.kind in "fc":
            atol += self._noise(precision, truth, wanted, usual)
        return Tolerance(usual.rtol, np.asarray(atol))

    def _jumps(self, part: Part, truth: Values) -> Values:
        """The elements that the least change of the inputs moves by much."""
        moved = self._spread(part, truth, _NUDGE)
        return np.asarray(~(moved <= _JUMP * _sizes(truth) + _CANCELLED))

    def _noise(
        self, precision: Precision, truth: Values, wanted: Values, usual: Tolerance
    ) -> float:
        """The error of terms that cancel, which is in proportion to them and not to the result."""
        floor = _CANCELLATION_EPSILONS * precision.epsilon
        if usual_size(truth) < _CANCELLED:
            return floor
        errors = distance(wanted, truth)[outside(wanted, truth, usual)]
        largest = float(abs(truth[np.isfinite(truth)]).max(initial=0.0))
        bound = floor + max(precision.epsilon**0.5 * usual_size(truth), usual.rtol * largest)
        return _MARGIN * float(errors[errors <= bound].max(initial=0.0))

    def _spread(self, part: Part, truth: Values, amount: float) -> Values:
        """How far each element moves when the inputs are changed by this relative amount."""
        spread = np.zeros(truth.shape)
        runner, exact = self._exact
        for draw in range(_DRAWS):
            if (amount, draw) not in self._nudged:
                nudged = _nudged(exact.call, amount, draw)
                self._nudged[amount, draw] = self._observe(runner, nudged)
            other = self._nudged[amount, draw]
            if other.has(part) and other.values(part).shape == truth.shape:
                spread = np.maximum(spread, distance(other.values(part), exact.values(part)))
        return np.where(np.isfinite(spread), spread, 0.0 if amount > _NUDGE else np.inf)

    def _is_at_a_pole(self, part: Part, truth: Values) -> bool:
        """Whether even in float64 the gradient is huge noise, as at a singular matrix."""
        moved = self._spread(part, truth, _NUDGE)
        return bool((moved >= np.maximum(abs(truth) / 2, _POLE)).any())

    def _agrees_with_float32_scalars(self, part: Part) -> bool:
        """Paddle keeps arguments such as `epsilon` in a C `float`, also for float64 tensors."""
        if self._parts.precision(part) != FLOAT64 or self._with_float32_scalars is None:
            return False
        got, expected = self._with_float32_scalars
        if not (got.has(part) and expected.has(part)):
            return False
        first, second = got.values(part), expected.values(part)
        tolerance = self._parts.tolerance(part, second, longest=True)
        return first.size == second.size and compare(first, second, tolerance) is None

    @functools.cached_property
    def _with_float32_scalars(self) -> tuple[Observation, Observation] | None:
        if (call := self._call.with_float32_scalars()) is None:
            return None
        return self._observe(self._subject, call), self._observe(self._reference, call)

    def _by_slopes(
        self, part: Part, got: Values, other: Values, tolerance: Tolerance
    ) -> tuple[Verdict, str, str]:
        """Measure the gradient where the two differ most, and see whose it is."""
        wrong = _NO_GRADIENT if self._got.array(part) is None else _WRONG
        rulings = []
        for slope in self._slopes_where_they_differ(part, got, other, tolerance):
            mine, theirs = (
                np.nan_to_num(
                    abs(slope.predicted_by(each) - slope.value), nan=np.inf, posinf=np.inf
                )
                for each in (got, other)
            )
            slack = slope.uncertainty + tolerance.rtol * abs(slope.value)
            if slope.is_corner and np.isinf(mine) != np.isinf(theirs):
                # Any value between the two sides' slopes will do at a corner, but NaN is none.
                if np.isinf(mine):
                    return Verdict.SUBJECT_WRONG, "not finite at a corner", _told(slope)
                rulings.append((Verdict.REFERENCE_WRONG, "wrong in the reference", _told(slope)))
            elif slope.is_kink:
                rulings.append((Verdict.DISAGREE, _AT_A_KINK, _told(slope)))
            elif mine > _MARGIN * (theirs + slope.uncertainty) or min(mine, theirs) > 100 * slack:
                if theirs > 100 * slack:
                    self._standards[part] = _held_to(slope, tolerance.rtol, slack)
                return Verdict.SUBJECT_WRONG, wrong, _told(slope)
            elif theirs > _MARGIN * (mine + slope.uncertainty):
                rulings.append((Verdict.REFERENCE_WRONG, "wrong in the reference", _told(slope)))
            else:
                rulings.append((Verdict.DISAGREE, "values differ", _told(slope)))
        none = (Verdict.DISAGREE, _AT_A_KINK, "no slope can be measured there")
        return min(rulings, key=lambda each: (each[0].rank, each[1] == _AT_A_KINK), default=none)

    def _slopes_where_they_differ(
        self, part: Part, got: Values, other: Values, tolerance: Tolerance
    ) -> Iterator[Slope]:
        """The largest difference, and others down to the smallest: a kink may hide a fault."""
        gaps = distance(got, other).reshape(-1)
        differing = np.flatnonzero(outside(_with_poles_of(other, got), other, tolerance))
        ordered = differing[np.argsort(-gaps[differing], kind="stable")]
        for at in np.unique(
            np.linspace(0, ordered.size - 1, min(ordered.size, _PROBES), dtype=int)
        ):
            gap = complex(got.flat[ordered[at]]) - complex(other.flat[ordered[at]])
            unit = 1j if abs(gap.imag) > abs(gap.real) else 1
            if slope := self._measure(part, int(ordered[at]), unit):
                yield slope

    def _measure(self, part: Part, index: int, unit: complex) -> Slope | None:
        runner, exact = self._exact
        if not self._losses.fits(exact.outputs):
            return None
        return Slopes(runner, exact.call, self._losses, exact.outputs).measure(part, index, unit)


_WRONG = "wrong values"
_NO_GRADIENT = "missing"
_AT_A_KINK = "differs where the function has no derivative"


def _with_poles_of(other: Values, gradient: Values) -> Values:
    """NaN against an infinity is two ways to say that there is no slope."""
    is_pole = (np.isnan(gradient) & np.isinf(other)) | (np.isinf(gradient) & np.isnan(other))
    return np.where(is_pole, other, gradient)


def _presence(observation: Observation, part: Part) -> str:
    return "none" if observation.array(part) is None else "gradient"


def _held_to(slope: Slope, rtol: float, floor: float) -> Standard:
    tolerance = Tolerance(rtol, _MARGIN * slope.uncertainty + floor)
    return Standard(np.array(slope.value), tolerance, slope.direction)


def _told(slope: Slope) -> str:
    where = f" at {list(slope.element)}" if slope.element else ""
    if slope.is_kink:
        return f"the slope{where} is {slope.left:.6g} to the left, {slope.right:.6g} to the right"
    return f"finite differences{where} give {slope.value:.9g}"


def _sizes(values: Values) -> Values:
    return np.asarray(np.maximum(abs(widen(values)), usual_size(widen(values))))


def _median(values: Values) -> float:
    return float(np.median(values)) if values.size else 0.0


def _within_range(truth: Values, like: object) -> Values:
    """A float64 result, overflowing where the subject's dtype must. Paddle's float8 saturates."""
    dtype = getattr(like, "dtype", "")
    precision = PRECISIONS.get(dtype)
    if precision is None or truth.dtype.kind != "f":
        return truth
    if dtype.startswith("float8"):
        return np.asarray(np.clip(truth, -precision.largest, precision.largest))
    return np.where(abs(truth) > precision.largest, truth * np.inf, truth)


def _nudged(call: Call, amount: float, draw: int) -> Call:
    """The call with each float changed by a relative `amount`, up or down."""
    random = np.random.default_rng(draw)
    for position, tensor in enumerate(call.tensors):
        if tensor.array.dtype.kind in "fc":
            signs = random.integers(0, 2, tensor.array.shape, np.int8) * 2 - 1
            call = call.with_array(position, tensor.array * (1 + amount * signs))
    return call
