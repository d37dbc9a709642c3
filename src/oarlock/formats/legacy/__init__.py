"""Paddle's older format of programs, `.pdmodel` or `__model__`, rewritten into PIR's terms."""

from collections.abc import Sequence

from oarlock.core.tensor import Array
from oarlock.formats.exported import Model, Node, Parameter, Port, values_in, walk
from oarlock.formats.legacy.calls import Call
from oarlock.formats.legacy.control_flow import PREFIX, rewrite
from oarlock.formats.legacy.descriptions import Block, read_blocks
from oarlock.formats.legacy.scopes import Scope, Values, value_of
from oarlock.formats.pickles import FormatError

__all__ = ["PREFIX", "Program", "read_program"]


class Program:
    """A program that still lacks the values of its parameters."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._stored = {
            name: variable
            for block in reversed(blocks)
            for name, variable in block.variables.items()
            if variable.is_stored
        }
        self.parameter_names = sorted(self._stored)
        """In the order of a combined file's records."""
        self.parameter_types = [self._stored[name].type for name in self.parameter_names]

    def model(self, arrays: Sequence[Array]) -> Model:
        """The model whose parameters are `arrays`, in the order of `parameter_names`."""
        values, trainable = Values(self._blocks), self._trainable()
        scope, parameters, inputs = Scope(values, self._blocks[0]), [], []
        for name, array in zip(self.parameter_names, arrays, strict=True):
            parameters.append(Parameter(name, values.new(), array, name in trainable))
            values.stored[name] = parameters[-1].value
            values.types[parameters[-1].value] = self._stored[name].type
        for call in _by_column(scope, "feed"):
            inputs.append(Port(call.output(), values.new()))
            call.give(inputs[-1].value)
        rewrite(scope)
        fetched = [(call.one(), call.names("X")) for call in _by_column(scope, "fetch")]
        outputs = [Port(names[0], value) for value, names in fetched]
        if not outputs:
            raise FormatError("it has no outputs, so it is no inference model")
        _keep_state(scope)
        return Model(tuple(inputs), tuple(parameters), scope.nodes(), tuple(outputs), values.types)

    def _trainable(self) -> set[str]:
        """Older files do not mark their parameters, so there all floats but statistics are."""
        is_marked = any(variable.is_parameter for variable in self._stored.values())
        statistics = {
            name
            for block in self._blocks
            for op in block.ops
            for name in (*op.inputs.get("Mean", ()), *op.inputs.get("Variance", ()))
        }
        return {
            name
            for name, (type_, _, is_parameter, stop_gradient) in self._stored.items()
            if type_.dtype is not None and type_.dtype.is_inexact
            if (is_parameter or not is_marked) and not stop_gradient and name not in statistics
        }


def read_program(data: bytes) -> Program:
    return Program(read_blocks(data))


def _by_column(scope: Scope, name: str) -> list[Call]:
    calls = [Call(op, scope) for op in scope.block.ops if op.name == name]
    return sorted(calls, key=lambda call: call.attribute("col", int))


def _keep_state(scope: Scope) -> None:
    """A stored variable that a run reads and then assigns has the new value in the next run."""
    stored = scope.values.stored
    assigned = [name for name in scope.held if name in stored]
    nodes = walk(scope.nodes() if assigned else ())
    read = {value for node in nodes for value in values_in(node.operands)}
    for name in assigned:
        if stored[name] in read:
            scope.steps.append(Node("assign_out", (value_of(scope.held[name]), stored[name]), ()))
