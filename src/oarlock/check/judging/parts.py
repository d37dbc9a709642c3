"""What the parts of one call's result are called, and how closely each must match."""

from collections.abc import Sequence
from typing import Any

from oarlock.check.calls import Call
from oarlock.check.judging.findings import Finding
from oarlock.check.judging.observation import Losses, Part
from oarlock.check.judging.tolerances import Precision, Tolerance, Values, coarsest, tolerance_for
from oarlock.check.outcome import Verdict
from oarlock.check.settings import Settings
from oarlock.check.worker.losses import origin
from oarlock.check.worker.wire import Array


class Parts:
    def __init__(
        self, call: Call, outputs: Sequence[Array], losses: Losses, settings: Settings
    ) -> None:
        self._call, self._outputs, self.settings = call, outputs, settings
        self.losses = losses
        self.expected: Sequence[Array] = outputs  # the reference's, once they are known
        self.source = settings.against

    def name(self, part: Part) -> str:
        if part.backward is None:
            return f"output {part.position}"
        return f"gradient of {self._call.tensor_names[part.position]}"

    def finding(
        self, verdict: Verdict, part: Part, cause: str, detail: str = "", **fields: Any
    ) -> Finding:
        suffix = "" if part.backward is None else origin(self.losses.members, part.backward)
        # Positions in a list of inputs or a long list of outputs are particular to a case.
        name = self.name(part)
        label = name.partition("[")[0] if len(self._outputs) <= 4 or part.is_gradient else "output"
        fields.setdefault("aspect", "gradient" if part.is_gradient else "values")
        cause = f"{label}{' from one output alone' if suffix else ''}: {cause}"
        detail = f"{name}{suffix}: {detail or cause}"
        return Finding(verdict, cause, detail, part=name, at=part, **fields)

    def precision(self, part: Part) -> Precision:
        """That of the coarsest dtype on the way to this part."""
        chosen = slice(None) if part.is_gradient else slice(part.position, part.position + 1)
        outputs = [*self._outputs[chosen], *self.expected[chosen]]
        dtypes = [each.dtype for each in self._call.tensors] + [each.dtype for each in outputs]
        return coarsest([*dtypes, self.settings.amp or ""])

    def tolerance(self, part: Part, expected: Values, longest: bool = False) -> Tolerance:
        """`longest` assumes a sum along the longest axis even if no shape shrinks, as in a scan."""
        settings = self.settings
        if expected.dtype.kind not in "fc":
            return Tolerance()
        inputs = [tensor.array for tensor in self._call.tensors]
        sources = [*inputs, *(each.values for each in self._outputs if part.is_gradient)]
        length = max((each.size for each in sources), default=1) // max(expected.size, 1)
        if longest or any(each.shape != expected.shape and each.size > 1 for each in sources):
            length = max(length, *(max(each.shape, default=1) for each in [*sources, expected]))
        rtol, atol = tolerance_for(self.precision(part), max(length, 1), expected)
        return Tolerance(
            rtol if settings.rtol is None else settings.rtol,
            atol if settings.atol is None else settings.atol,
        )
