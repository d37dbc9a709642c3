"""Traces a function once, for a file: no guard, no gradient and no compiled code."""

import contextlib
import gc
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from oarlock.autograd.node import carries_grad
from oarlock.capture.reach import Reach
from oarlock.capture.run_sizes import RunSize
from oarlock.capture.snapshot import Snapshot
from oarlock.capture.statements import convert
from oarlock.capture.tracing import converting_layers, printing_later
from oarlock.core.mode import mode, using
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, detached, wrap
from oarlock.ir.cells import Cell
from oarlock.ir.extraction import extract
from oarlock.ir.inference import for_inference
from oarlock.ir.program import Block, Value
from oarlock.ir.regions import following, stand_in
from oarlock.ir.tracer import Capture, Trace
from oarlock.ops.copies import Assign, Cast


class _ExportTrace(Trace):
    def __init__(self) -> None:
        super().__init__(may_pin=lambda x: not x.persistable or not x.spec.dtype.is_inexact)
        self.shown, self.is_function, self.may_be_saved = RunSize, True, True
        self._passes_gradients = False

    def apply(self, records: bool, op: Op, operands: Sequence[Tensor]) -> Any:
        if isinstance(op, Assign):
            value = operands[1] if records else detached(operands[1])
            operands = operands[0], self._stopped(value)
            with self._below_the_tape():
                return super().apply(records, op, operands)
        is_taped = records and not op.updates and any(carries_grad(x.spec) for x in operands)
        return super().apply(records, op, [*map(self._stopped, operands)] if is_taped else operands)

    def _value_in(self, cell: Cell) -> Value:
        with self._below_the_tape():
            return super()._value_in(cell)

    @contextlib.contextmanager
    def _below_the_tape(self) -> Iterator[None]:
        """The updates that stand for a write, and views that are derived again, pass gradients."""
        was, self._passes_gradients = self._passes_gradients, True
        try:
            yield
        finally:
            self._passes_gradients = was

    def emit(self, op: Op, operands: Sequence[Value], specs: Sequence[Spec]) -> tuple[Value, ...]:
        if self._passes_gradients and any(each.spec.needs_grad for each in operands):
            specs = [each.with_grad(each.dtype.is_inexact) for each in specs]
        return super().emit(op, operands, specs)

    def _stopped(self, x: Tensor) -> Tensor:
        """A file has no tape, so a detached tensor needs a value of its own."""
        if x.spec.needs_grad or x.spec.is_number or not (value := self.value_of(x)).spec.needs_grad:
            return x
        return self.tensor(self.emit(Cast(x.spec.dtype), [value], [x.spec])[0])


def traced_for_file(
    function: Callable[..., Any],
    call: Callable[[Callable[..., Any], list[Tensor]], Sequence[Tensor]],
    specs: Sequence[Spec],
) -> tuple[Block, list[Capture]]:
    """The graph of `call(function, inputs)` as it predicts, and the tensors that it also reads."""
    trace, reach = _ExportTrace(), Reach([function])
    before = Snapshot(reach)
    try:
        with (
            trace.active(),
            using(mode().recording(True)),
            printing_later(),
            converting_layers(reach),
        ):
            given = [trace.input(spec) for spec in specs]
            inputs = [trace.value_of(wrap(x.buffer, x.spec.with_grad(False))) for x in given]
            for x in given:
                x.node = (
                    following(stand_in(x.spec), x.buffer).node if carries_grad(x.spec) else None
                )
            outputs = [*map(trace.value_of, call(convert(function), given))]
    finally:
        trace.top.undo_writes()
        trace.top.written.clear()
        before.restore()
    if any(each.aliases() and not each.is_persistable for each in trace.captures.values()):
        gc.collect()  # or a cycle could pass a local tensor off as one that lasts
    block, states = extract(trace, inputs, outputs, lambda each: each.aliases() is not None)
    return for_inference(block, lambda value: value, trace.substitutes), states
