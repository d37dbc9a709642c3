"""The trace of a program, which stays open, and knows its variables by name."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from oarlock.core.errors import blame
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, original, wrap
from oarlock.ir import program as ir
from oarlock.ir.cells import Cell, ViewCell
from oarlock.ir.inference import for_inference
from oarlock.ir.tracer import Capture, Trace
from oarlock.paddle.framework import checks
from oarlock.paddle.static.scopes import is_declared
from oarlock.paddle.static.values import Value

if TYPE_CHECKING:
    from oarlock.paddle.static.program import Program


class ProgramTrace(Trace):
    def __init__(self, program: "Program") -> None:
        super().__init__(may_pin=lambda x: not x.persistable and not is_declared(x))
        self.program, self.may_be_saved = program, True
        self.version = 0
        """Grows with every change that a run could notice."""
        self.inputs: dict[str, Tensor] = {}
        self.input_values: dict[str, ir.Value] = {}
        self.variables: dict[str, Tensor] = {}
        """What lasts between runs: parameters, and other persistable tensors."""
        self.results: list[Tensor] = []
        self.replaced: dict[ir.Value, ir.Value] = {}
        """For each value that an optimizer has given a variable, the one before."""
        self._keys: dict[str, int] = {}  # of the variables' captures

    def emit(
        self, op: Op, operands: Sequence[ir.Value], specs: Sequence[Spec]
    ) -> tuple[ir.Value, ...]:
        self.version += 1
        return super().emit(op, operands, specs)

    def tensor(self, value: ir.Value, spec: Spec | None = None) -> Tensor:
        return self._adopted(super().tensor(value, spec))

    def apply(self, records: bool, op: Op, operands: Sequence[Tensor]) -> Any:
        given = super().apply(records, op, operands)
        if isinstance(given, Tensor) and isinstance(given.buffer, ViewCell):
            self._adopted(given)
        return given

    def _adopted(self, x: Tensor) -> Tensor:
        if type(x) is Tensor:
            x.__class__, vars(x)["_program"] = Value, self.program
            self.results.append(x)
        return x

    def shown_as(self, value: ir.Value) -> Value:
        """A value as the user sees it."""
        shown: Any = wrap(Cell(value, self.top), value.spec)
        shown.__class__, shown._program = Value, self.program
        return shown  # type: ignore[no-any-return]

    def add_input(self, name: str, spec: Spec) -> Tensor:
        with self.inside(self.top):
            made = self.inputs[name] = self.input(spec, name)
        self.input_values[name] = made.buffer.value
        made.name, self.version = name, self.version + 1
        return made

    def cell_of(self, x: Tensor) -> Cell:
        if (
            x.persistable
            and self._keys.get(x.name) not in (None, id(x.buffer))
            and self.variables[x.name] is x
        ):
            change = "another shape, dtype or memory, as `Layer.to` gives it,"
            raise checks.unsupported(f"a program's variable, `{x.name}`, that has got {change}")
        if isinstance(x.buffer, Cell) or x.spec.is_number or id(x.buffer) in self.captures:
            return super().cell_of(x)
        x, self.version = original(x), self.version + 1
        if x.persistable:
            known = self.variables.setdefault(x.name, x)
            if known is not x and not (is_declared(x) and is_declared(known)):
                raise ValueError(blame(f"a program cannot use two variables named `{x.name}`"))
            self._keys[x.name] = id(known.buffer)
            return super().cell_of(known)
        return super().cell_of(x)

    def capture_of(self, variable: Tensor) -> Capture:
        return self.captures[self._keys[variable.name]]

    def _store(self, destination: Tensor, value: ir.Value) -> Tensor:
        root = self.cell_of(destination).root
        before, self.version = root.value, self.version + 1
        super()._store(destination, value)
        if self.role == "optimize" and root.owner is None and root.value is not before:
            self.replaced[root.value] = before
        return destination

    def fetched(self, x: Tensor) -> ir.Value:
        """The value that `x` has at the end. A view of a variable shows it before its update."""
        cell = x.buffer
        if isinstance(cell, ViewCell) and cell.root.owner is None and self.top.sees(cell.value):
            return cell.value
        if type(cell) is Cell and self.top.sees(cell.value):
            return cell.value
        with self.active():
            return self.value_of(x)

    def before_updates(self, value: ir.Value) -> ir.Value:
        while value in self.replaced:
            value = self.replaced[value]
        return value

    def copy_to(self, twin: "ProgramTrace", for_test: bool) -> None:
        block = self.top.block
        if for_test:
            block = for_inference(block, self.before_updates, self.substitutes)
        else:
            twin.replaced, twin.substitutes = dict(self.replaced), dict(self.substitutes)
        for operation in block.operations:
            twin.top.append(operation)
        twin.inputs, twin.results = dict(self.inputs), list(self.results)
        twin.input_values = dict(self.input_values)
        twin.edge_specs, twin._edges = dict(self.edge_specs), list(self._edges)
        used, left_out = block.uses(), set()
        optimizing = {id(x.buffer) for x in self.variables.values() if vars(x).get("_optimizes")}
        for key, capture in self.captures.items():
            if for_test and capture.value not in used and key in optimizing:
                left_out.add(capture.value)
                continue
            own = twin.captures[key] = copy.copy(capture)
            own.cell = Cell(
                self.before_updates(capture.cell.value) if for_test else capture.cell.value, None
            )
        for value in block.inputs:
            if value not in left_out:
                twin.top.add_input(value)
        twin._keys = {name: key for name, key in self._keys.items() if key in twin.captures}
        twin.variables = {name: self.variables[name] for name in twin._keys}
