"""A block in Paddle's spelling, in which one operation may become several lines, or none."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from oarlock.core.tensor import Number
from oarlock.formats.pir_calls import Call, Given, Word, full, sizes
from oarlock.formats.pir_ops import call_for, snake_name
from oarlock.ir.program import Block, Operation, Value
from oarlock.ir.structural import Constant, HostCall, If, Store, While
from oarlock.ops.pointwise import UnaryGrad

_MOST_SHOWN = 16  # elements of a constant
_HOST_OPS = {"print", "py_func", "seed"}


class Vector(Value):
    """Several values as one operand."""

    def __init__(self, parts: Sequence[Value], like: Value) -> None:
        super().__init__(like.spec)
        self.parts = parts


@dataclasses.dataclass(eq=False)
class Listed:
    name: str
    operands: list[Value | None]
    results: list[Value]
    attributes: dict[str, Any]
    source: Operation | None = None
    regions: list["ListedBlock"] = dataclasses.field(default_factory=list)


class ListedBlock(NamedTuple):
    arguments: list[Value]
    operations: list[Listed]


def list_block(block: Block, inputs: Mapping[Value, Mapping[str, Any]] = {}) -> ListedBlock:
    """`inputs` has further attributes for the operations that bring the block's inputs in."""
    lister = _Lister(block, {}, {})
    for position, value in enumerate(block.inputs):
        given = dict(inputs.get(value) or {"name": value.name or f"input_{position}"})
        is_parameter = "parameter_name" in given
        if not is_parameter:
            given |= {"dtype": value.spec.dtype, "shape": sizes(value.spec.shape)}
            given["place"] = Word("Place(undefined:0)")
        lister.add("builtin.parameter" if is_parameter else "pd_op.data", [], [value], given)
    lister.add_operations()
    for position, output in enumerate(lister.operands(block.outputs)):
        lister.add("builtin.shadow_output", [output], [], {"output_name": f"output_{position}"})
    return ListedBlock([], lister.listed)


class _Lister:
    def __init__(
        self, block: Block, outer: Mapping[Value, Value], numbers: dict[Value, Number]
    ) -> None:
        self.listed: list[Listed] = []
        self._block, self._outer, self._numbers = block, outer, numbers
        self._uses, self._producers = block.uses(), block.producers()
        self._source: Operation | None = None

    def add(
        self, name: str, operands: Iterable[Value | None], results: Sequence[Value], attributes: Any
    ) -> Listed:
        stops = {"stop_gradient": [not each.spec.needs_grad for each in results]} if results else {}
        self.listed.append(
            Listed(name, [*operands], [*results], {**stops, **attributes}, self._source)
        )
        return self.listed[-1]

    def add_operations(self) -> None:
        for operation in self._block.operations:
            self._source = operation
            self._add_operation(operation)
        self._source = None

    def operands(self, values: Sequence[Value]) -> list[Value | None]:
        """The values, with a line for each constant number among them."""
        own = self._own(values)
        numbers = [
            full(self._numbers[v], v.spec.dtype, ()) if v in self._numbers else v for v in own
        ]
        return [self._operand(each, own, values[0]) for each in numbers]

    def _own(self, values: Sequence[Value]) -> list[Value]:
        return [self._outer.get(value, value) for value in values]

    def _add_operation(self, operation: Operation) -> None:
        op, operands, results = operation.op, self._own(operation.operands), operation.results
        if isinstance(op, Constant):
            self._add_constant(op, results[0])
        elif isinstance(op, Store):
            producer = self._producers.get(operation.operands[1])
            if producer is None or not producer.op.updates:  # Paddle's op for that works in place
                named = {"parameter_name": operands[0].name or ""}
                self.add("builtin.set_parameter", self.operands(operands[1:]), [], named)
        elif isinstance(op, HostCall):
            name = f"{'pd_op' if op.name in _HOST_OPS else 'oarlock'}.{op.name}"
            self.add(name, self.operands(operands), results, {})
        elif operation.regions:
            self._add_control_flow(operation, operands)
        else:
            given = [Given(at, v.spec, self._numbers.get(v)) for at, v in enumerate(operands)]
            call = call_for(op, given)
            if isinstance(op, UnaryGrad):
                call = call._replace(name=f"{call_for(op.op, given[:1]).name}_grad", attributes={})
            spelled = [*call.operands]
            for at in sorted(range(len(spelled)), key=lambda at: isinstance(spelled[at], list)):
                spelled[at] = self._operand(spelled[at], operands, results[0])  # lists come last
            self.add(call.name, spelled, results, call.attributes)

    def _add_constant(self, op: Constant, result: Value) -> None:
        spec, values = result.spec, op.data.tensor.buffer
        if spec.is_number:
            self._numbers[result] = values.item()
            return
        attributes: dict[str, Any] = {"dtype": spec.dtype, "shape": sizes(spec.shape)}
        if hasattr(values, "tolist") and values.size <= _MOST_SHOWN:
            attributes["values"] = values.ravel().tolist()
        self.add("pd_op.assign_value", [], [result], attributes)

    def _operand(self, spelled: Any, operands: Sequence[Value], like: Value) -> Value | None:
        if spelled is None or isinstance(spelled, Value):
            return spelled
        if isinstance(spelled, Given):
            return operands[spelled.position]
        is_call = isinstance(spelled, Call)
        parts: list[Any] = [
            self._operand(each, operands, like)
            for each in (spelled.operands if is_call else spelled)
        ]
        if not is_call:
            return self.add("builtin.combine", parts, [Vector(parts, like)], {}).results[0]
        made = Value(spelled.spec or like.spec)
        return self.add(spelled.name, parts, [made], spelled.attributes).results[0]

    def _add_control_flow(self, operation: Operation, operands: list[Value]) -> None:
        """Regions name outer values as Paddle's do, so only the first operands are shown."""
        op, results = operation.op, [*operation.results]
        name, shown, arguments = f"oarlock.{snake_name(type(op))}", len(operands), None
        if isinstance(op, If | While):
            name = "pd_op.if" if isinstance(op, If) else "pd_op.while"
            shown = 1 if isinstance(op, If) else len(op.body.results)
            arguments = shown - 1
            results = results if results[-1] in self._uses else results[:-1]  # the frames
        listed = self.add(name, self.operands(operands[:shown]), results, {})
        if isinstance(op, If):  # the tape learns this only after the operation has been made
            pairs = zip(*[each.results for each in op.branches], strict=True)
            stops = [not (a.spec.needs_grad or b.spec.needs_grad) for a, b in pairs]
            listed.attributes["stop_gradient"] = stops + [True] * (len(results) - len(stops))
        for block in operation.regions:
            own = block.inputs[:arguments]
            outer = dict(zip(block.inputs[len(own) :], operands[shown:], strict=True))
            inner = _Lister(block, outer, self._numbers)
            inner.add_operations()
            inner.add("cf.yield", inner.operands(block.results), [], {})
            listed.regions.append(ListedBlock(own, inner.listed))
