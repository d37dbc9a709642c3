"""The script for a finding: the call, its inputs, and what a right result would satisfy."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oarlock.check.calls import Call
from oarlock.check.judging.findings import Finding, Standard
from oarlock.check.judging.freedoms import Freedom, freedom_of
from oarlock.check.judging.observation import Losses, Part, weighting_of
from oarlock.check.judging.parts import Parts
from oarlock.check.judging.stability import WITH_ONES, WITH_ZEROS
from oarlock.check.outcome import Verdict
from oarlock.check.reproducers import harness
from oarlock.check.reproducers.excerpts import excerpt
from oarlock.check.reproducers.spelling import call_function, keywords, literal, wrapped
from oarlock.check.settings import Settings
from oarlock.check.worker.wire import Array

# A script that is not about time makes several passes, perhaps on a slower machine.
_PATIENCE = 10

_SUBJECT_IMPORTS = {
    "paddle": "import paddle",
    "oarlock": "import oarlock\n\noarlock.install()\nimport paddle",
}
_TEMPLATE = '''\
"""Reproduces a fault that `oarlock check` found. It needs only {subject} and NumPy.

The exit status is 1 while the fault is there, and 0 once it is fixed.
"""

from __future__ import annotations

{imports}

{subject_import}

{body}


# The rest does not depend on the case.

{definitions}


{main}
'''


@dataclass(frozen=True)
class Evidence:
    """A finding, and what else its script has to know."""

    call: Call
    finding: Finding
    outputs: list[Array] = field(default_factory=list)  # the subject's, if a part is wrong
    may_raise: bool = False  # whether an exception would mend the fault
    must_raise: bool = False  # whether nothing else would


def write_script(evidence: Evidence, settings: Settings) -> str:
    """Raises TooLarge if the inputs or the expected result do not fit in a script."""
    call, finding = evidence.call, evidence.finding
    check = _Check(evidence, settings)
    statements = check.statements()
    body = "\n".join(
        [
            f"CASE = {call.case.line!r}",
            f"FAULT = {f'{finding.verdict}: {finding.detail or finding.cause}'!r}",
            f"FOUND_ON = {str(settings)!r}\n\n",
            call_function(call, in_graph=settings.mode != "eager"),
            "\n\ndef check():\n    tensors = [",
            *(wrapped(_input(call, at), " " * 8) for at in range(len(call.tensors))),
            "    ]",
            f"    subject = {settings.mode.title()}({', '.join(check.subject_arguments())})",
            *(wrapped(statement, " " * 4) for statement in statements),
        ]
    )
    seconds = settings.timeout * (1 if finding.verdict is Verdict.TIMEOUT else _PATIENCE)
    limits = f"seconds={min(seconds, 1e6):g}, memory_mib={settings.memory}"
    main = (
        'if __name__ == "__main__":\n    print(ascii(CASE)[1:-1])\n'
        f"    sys.exit(reproduce(check, {limits}))"
    )
    used = excerpt(f"{body}\n{main}", [harness.__name__, Freedom.__module__])
    return _TEMPLATE.format(
        subject=settings.subject.title(),
        imports="\n".join(used.imports),
        subject_import=_SUBJECT_IMPORTS[settings.subject],
        body=body,
        definitions="\n\n\n".join(used.definitions),
        main=main,
    )


def _input(call: Call, position: int) -> str:
    tensor = call.tensors[position]
    names = ("differentiable", "strides", "place")
    options = {name: getattr(tensor, name) for name in names if getattr(tensor, name)}
    return f"Input({', '.join([literal(tensor.array), repr(tensor.dtype), *keywords(options)])}),"


class _Check:
    """The statements that end a script while the fault is there."""

    def __init__(self, evidence: Evidence, settings: Settings) -> None:
        self._evidence, self._finding, self._settings = evidence, evidence.finding, settings
        call, outputs = evidence.call, evidence.outputs
        self._parts = Parts(call, outputs, Losses(call, weighting_of(call), outputs), settings)
        self._freedom = freedom_of(call)
        self._is_free = type(self._freedom) is not Freedom and self._finding.standard is not None

    def subject_arguments(self) -> list[str]:
        call, settings = self._evidence.call, self._settings
        options: dict[str, Any] = {
            "device": settings.device != "default" and settings.device,
            "seed": call.seed % 2**32,
            "amp": settings.amp,
            "squared": self._finding.at and self._freedom.squared,
        }
        if self._is_free:
            arguments = {name: call.argument(name) for name in call.arguments or ()}
            options["arguments"] = {
                name: value
                for name, value in arguments.items()
                if not isinstance(value, tuple | dict) and np.size(value) == 1
            }
        return ["call", "tensors", *keywords({k: v for k, v in options.items() if v})]

    def statements(self) -> list[str]:
        finding = self._finding
        if finding.at is not None:
            return self._unless_it_raises(self._about(finding.at))
        if finding.aspect == "count":
            return [f'expect_equal("count", len(subject.run().outputs), {int(finding.expected)})']
        if finding.aspect == "accepts":
            return ["expect_exception(subject)"]
        if finding.verdict is Verdict.SUBJECT_WRONG:
            return [f"expect_exception(subject, {finding.expected.partition(':')[0]!r})"]
        ending = ["sys.exit(ACCEPTED)"] if self._evidence.must_raise else []
        return self._unless_it_raises(["run_every_way(subject)", *ending])

    def _unless_it_raises(self, statements: list[str]) -> list[str]:
        if not self._evidence.may_raise:
            return statements
        return ["with may_raise():", *(f"    {statement}" for statement in statements)]

    def _about(self, part: Part) -> list[str]:
        finding = self._finding
        if finding.aspect == "input" and finding.standard:
            got = f"got = subject.read(subject.run().inputs[{part.position}]).values"
            return [got, *_close(finding.standard)]
        chosen = f"{'gradients' if part.is_gradient else 'outputs'}[{part.position}]"
        weights, result = f"weights = {literal(self._weights(part))}", "subject.run(weights)"
        if finding.aspect in ("shape", "dtype"):
            got = "str(list(got.values.shape))" if finding.aspect == "shape" else "got.dtype"
            expect = f"expect_equal({finding.aspect!r}, {got}, {finding.expected!r})"
            return [weights, f"got = {result}.{chosen}", expect]
        if finding.standard is not None:
            return [weights, *self._got(part, result, chosen), *_close(finding.standard)]
        # The subject differs from itself: with and without gradients, or from run to run.
        runs = f"[subject.run(), {result}]"
        if finding.aspect is None:
            runs = (
                f"[subject.run(weights, fill) for fill in {(WITH_ONES.fill, WITH_ZEROS.fill) * 2}]"
            )
        evidence = self._evidence
        like = evidence.call.tensors[part.position].array if part.is_gradient else None
        like = evidence.outputs[part.position].values if like is None else like
        rtol = self._parts.tolerance(part, like, longest=True).rtol
        return [weights, f"runs = {runs}", f"expect_same([run.{chosen} for run in runs], {rtol:g})"]

    def _got(self, part: Part, result: str, chosen: str) -> list[str]:
        if not self._is_free:
            return [f"got = {result}.{chosen}.values"]
        note = "# Right answers may differ, so only what they share is compared."
        freedom = f"{type(self._freedom).__name__}(subject)"
        if part.is_gradient:
            return [note, f"got = {freedom}.projected({part.position}, {result}.{chosen}.values)"]
        outputs = f"outputs = [each.values for each in {result}.outputs]"
        return [outputs, note, f"got = {freedom}.invariants(outputs)[{part.position}]"]

    def _weights(self, part: Part) -> dict[int, Any] | None:
        """The weight of each output in the loss that `part` is a gradient of."""
        losses = self._parts.losses
        if part.backward is None:
            return {} if losses.members else None
        outputs, members = self._evidence.outputs, losses.members[part.backward]
        return {at: np.asarray(losses.weighting.weights(at, outputs[at].values)) for at in members}


def _close(standard: Standard) -> list[str]:
    rtol, atol = standard.tolerance
    if np.size(atol) and np.min(atol) >= 0.99 * np.max(atol):
        atol = float(np.max(atol))
    elif isinstance(atol, np.ndarray):
        atol = atol.astype(np.float32) if np.all((atol > 1e-30) & (atol < 1e30)) else atol
    tolerance = keywords({"rtol": rtol, "atol": atol}) if rtol or np.any(atol) else []
    statements = [
        f"expected = {literal(np.asarray(standard.values))}",
        f"expect_close({', '.join(['got', 'expected', *tolerance])})",
    ]
    if standard.direction is None:
        return statements
    return [f"got = slope(got, direction={literal(standard.direction)})", *statements]
