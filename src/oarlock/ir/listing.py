"""A block in Paddle's spelling, in which one operation may become several lines, or none."""

import functools
import itertools
from collections import ChainMap, Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import on_host
from oarlock.core.dim import UndecidedError
from oarlock.core.op import Op
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.tracing import UntraceableError
from oarlock.formats.spelling.calls import ROWS, NoSpellingError, filled, pir, refuse, snake_name
from oarlock.formats.spelling.signatures import ANY_PLACE
from oarlock.ir.deferred import call_op
from oarlock.ir.lines import Listed, ListedBlock, Vector, walk
from oarlock.ir.nesting import leaves, mapped
from oarlock.ir.program import Block, Operation, Origin, Value, symbols_in
from oarlock.ir.spelling import Speller, held
from oarlock.ir.structural import Argument, Constant, HostCall, If, SizeOf, Store, While
from oarlock.ops.pointwise import UnaryGrad

_MOST_SHOWN = 16  # elements of a constant
_SHOWN_AS = {
    "print": "print", "py_func": "py_func", "seed": "seed", "softmax_grad": "softmax_grad",
    "cross_entropy_grad": "cross_entropy_with_softmax_grad",
}  # fmt: skip
_UNSPELLED = NoSpellingError, UndecidedError, UntraceableError


def list_block(
    block: Block, inputs: Mapping[Value, Mapping[str, Any]] = {}, by_calls: bool = False
) -> ListedBlock:
    """For reading. `inputs` has further attributes for the lines that bring the inputs in."""
    lister = Lister(Speller(is_for_file=False), by_calls)
    for position, output in enumerate(lister.add_block(block, inputs)):
        lister.speller.add(
            "builtin.shadow_output", [output], [], {"output_name": f"output_{position}"}
        )
    return ListedBlock([], lister.speller.lines)


def open_sizes(value: Value) -> list[int]:
    return [size if isinstance(size, int) else -1 for size in value.spec.shape]


class Lister:
    """With `by_calls`, a public call that Paddle has as one op becomes that op."""

    def __init__(self, speller: Speller, by_calls: bool) -> None:
        self.speller, self._by_calls = speller, by_calls
        self._tensors: ChainMap[Value, Tensor] = ChainMap()

    def add_block(self, block: Block, inputs: Mapping[Value, Mapping[str, Any]]) -> list[Value]:
        """Gives the values of its outputs."""
        for position, value in enumerate(block.inputs):
            given = dict(inputs.get(value) or {"name": value.name or f"input_{position}"})
            is_parameter = "parameter_name" in given
            if not is_parameter:
                given |= {"dtype": value.spec.dtype, "shape": open_sizes(value), "place": ANY_PLACE}
            own = Value(value.spec.with_grad(False)) if self.speller.is_for_file else value
            if value.spec.dtype.is_inexact and not given.get("stop_gradient", [True])[0]:
                self.speller.trained.add(own)
            self.speller.add(
                "builtin.parameter" if is_parameter else "pd_op.data", [], [own], given
            )
            self._bind([value], [held(own)])
        with self.speller.active():
            self._add_operations(block)
            self.speller.source = None
            return self._values(block.outputs)

    def _values(self, values: Sequence[Value]) -> list[Value]:
        return [self.speller.value_of(self._tensors[value]) for value in values]

    def _bind(
        self, values: Sequence[Value], tensors: Sequence[Tensor], weakly: bool = False
    ) -> None:
        bound = [
            wrap(x.buffer, v.spec.with_grad(False)) for v, x in zip(values, tensors, strict=True)
        ]
        self._tensors.update(zip(values, bound, strict=True))
        self.speller.hold_sizes(bound, only_new=weakly)

    def _add_operations(self, block: Block) -> None:
        uses = Counter({value: len(users) for value, users in block.uses().items()})
        updated = {v for each in block.operations if each.op.updates for v in each.results}
        for origin, group in itertools.groupby(block.operations, lambda each: each.origin):
            operations = list(group)
            if origin and self._by_calls and self._add_call(origin, operations, uses):
                continue
            for each in operations:
                self.speller.source = each
                if not isinstance(each.op, Store):
                    self._add_operation(each, uses)
                elif each.operands[1] not in updated:  # Paddle's op for an update works in place
                    named = {"parameter_name": each.operands[0].name or ""}
                    self.speller.add(
                        "builtin.set_parameter", self._values(each.operands[1:]), [], named
                    )

    def _add_call(self, origin: Origin, operations: list[Operation], uses: Counter[Value]) -> bool:
        """One op in the place of `operations`, unless others rely on how they go about it."""
        made = {result for each in operations for result in each.results}
        inside = Counter(operand for each in operations for operand in each.operands)
        is_sealed = all(uses[value] == inside[value] for value in made.difference(origin.results))
        is_whole = all(
            value in made or not (uses[value] or value in self._tensors) for value in origin.results
        )
        shown = {size for value in origin.results for size in value.spec.shape}
        learned = {size for each in operations for size in each.new_symbols}
        hides_sizes = not shown.issuperset(learned & symbols_in(origin.results))
        if not is_sealed or not is_whole or hides_sizes or made.isdisjoint(origin.results):
            return False
        if not all(value in self._tensors for value in origin.operands):
            return False
        given = mapped(lambda at: self._tensors[origin.operands[at]], Argument, origin.arguments)

        def row() -> Any:
            results = ROWS[origin.name](**given)
            return refuse("its row declines") if results is None else leaves(Tensor, results)

        self.speller.source, self.speller.predicts = operations[-1], origin.predicts
        self.speller.is_deferred = any(
            isinstance(each.op, HostCall) and each.op.name.startswith("paddle")
            for each in operations
        )
        return self._add_row(row, origin.results, uses) is None

    def _add_operation(self, operation: Operation, uses: Counter[Value]) -> None:
        op, results = operation.op, operation.results
        operands = [self._tensors[value] for value in operation.operands]
        problem: str | None = f"Paddle has no op for `{_name_of(op)}`"
        if isinstance(op, Constant):
            return self._add_constant(op.data.tensor, results[0])
        if isinstance(op, If | While):
            return self._add_control_flow(operation, operands, uses)
        if isinstance(op, SizeOf):
            try:
                self._tensors[results[0]] = ops.size_of(op.size)
                return None
            except NoSpellingError as error:
                problem = str(error)
        elif isinstance(op, HostCall):
            if row := self._host_row(op, mapped(operands.__getitem__, Argument, op.arguments)):
                problem = self._add_row(row, results, uses)
        elif not operation.regions:
            row = functools.partial(self.speller.results_of, op, operands)
            problem = self._add_row(row, results, uses)
        return None if problem is None else self._add_foreign(operation, problem)

    def _host_row(self, op: HostCall, arguments: Any) -> Callable[[], Any] | None:
        if op.function is call_op:
            return functools.partial(self.speller.results_of, arguments[0], arguments[1:])
        if op.name == "sizes":
            rule = ROWS.get(op.function.args[0])  # type: ignore[attr-defined]
            return rule and functools.partial(self._learn_sizes, rule, arguments)
        is_draw = op.name in ROWS and not op.name.startswith("paddle.")
        return (lambda: [ROWS[op.name](*arguments)]) if is_draw else None

    def _learn_sizes(self, rule: Callable[..., Any], arguments: Any) -> list[None]:
        symbols = self.speller.wanted[0].shape[1:]
        self.speller.known_sizes.update(zip(symbols, rule(*arguments), strict=True))
        return [None]

    def _add_row(
        self, row: Callable[[], Any], results: Sequence[Value], uses: Counter[Value]
    ) -> str | None:
        """Gives the reason if it fails. The lines that it wrote until then are used by none."""
        speller, start = self.speller, len(self.speller.lines)
        speller.passes_gradients = any(each.spec.needs_grad for each in results)
        try:
            given = speller.spelled(
                row, [v.spec for v in results], lambda at: uses[results[at]] > 0
            )
            pairs = [
                (v, self._as_result(x, v, start))
                for v, x in zip(results, given, strict=True)
                if x is not None
            ]
        except _UNSPELLED as error:
            return str(error)
        self._bind([value for value, _ in pairs], [x for _, x in pairs])
        return None

    def _as_result(self, x: Tensor, result: Value, start: int) -> Tensor:
        """A listing has the graph's own values. A file only has to stop gradients as they do."""
        own, lines = self.speller.value_of(x), self.speller.lines
        if self.speller.is_for_file:
            assert (own.spec.dtype, own.spec.rank) == (result.spec.dtype, result.spec.rank)
            must_stop = self.speller.needs_grad(own) and not result.spec.needs_grad
            return pir("assign", x, like=own.spec) if must_stop else x
        if not any(own in line.results for line in lines[start:]):
            own = self.speller.value_of(pir("assign", held(own), like=own.spec))
        else:
            x.buffer.value = result
        for line in walk(lines[start:]):
            _rename(line, own, result)
        return held(result)

    def _add_constant(self, data: Tensor, result: Value) -> None:
        if result.spec.is_number:
            self._tensors[result] = data
            return None
        values, spec = on_host(data), result.spec
        if (
            self.speller.is_for_file
            and values.size
            and values.tobytes() == values.flat[0].tobytes() * values.size
        ):
            first = values.flat[0].item()
            return self._bind([result], [filled(first, spec.dtype, spec.shape)])
        attributes: dict[str, Any] = {"dtype": spec.dtype, "shape": open_sizes(result)}
        if self.speller.is_for_file or values.size <= _MOST_SHOWN:
            attributes["values"] = (
                np.ravel(values) if self.speller.is_for_file else values.ravel().tolist()
            )
        self.speller.add("pd_op.assign_value", [], [result], attributes)
        return self._bind([result], [held(result)])

    def _add_foreign(self, operation: Operation, problem: str) -> None:
        """A line that only describes an operation, with Oarlock's own operands."""
        op, name = operation.op, _name_of(operation.op)
        has_fields = not isinstance(op, HostCall | UnaryGrad) and not operation.regions
        attributes = {field: getattr(op, field) for field in op.fields if has_fields}
        is_paddles = isinstance(op, UnaryGrad) or name.endswith("_step") or name in _SHOWN_AS
        name = (
            f"pd_op.{_SHOWN_AS.get(name) or name.removesuffix('step')}"
            if is_paddles
            else f"oarlock.{name}"
        )
        line = self.speller.add(
            name, self._values(operation.operands), operation.results, attributes
        )
        line.problem = problem
        for block in operation.regions:
            with self.speller.region(list(block.inputs)) as region:
                self._add_region(block, [*map(held, block.inputs)], is_turn=False)
            line.regions.append(region)
        self._bind(operation.results, [*map(held, operation.results)], weakly=True)

    def _add_region(self, block: Block, inputs: Sequence[Tensor], is_turn: bool) -> None:
        self._tensors = self._tensors.new_child()
        self._bind(block.inputs, inputs)
        self._add_operations(block)
        self.speller.passes_gradients = True
        if is_turn:
            self.speller.end_turn([self._tensors[value] for value in block.results])
        else:
            self.speller.add("cf.yield", self._values(block.results), [], {})
        self._tensors = self._tensors.parents

    def _add_control_flow(
        self, operation: Operation, operands: list[Tensor], uses: Counter[Value]
    ) -> None:
        """Regions name outer values as Paddle's do, so only the first operands are the op's."""
        op, speller, regions = operation.op, self.speller, []
        count = len(op.body.results) if isinstance(op, While) else 1
        given = self._values(operation.operands[:count])
        for block in operation.regions:
            arguments = block.inputs[: count - 1]
            if speller.is_for_file:
                arguments = [
                    Value(v.spec.dense().with_grad(v.spec.dtype.is_inexact)) for v in arguments
                ]
            with speller.region(arguments) as region:
                self._add_region(
                    block, [*map(held, arguments), *operands[count:]], isinstance(op, While)
                )
            regions.append(region)
        results = operation.results if uses[operation.results[-1]] else operation.results[:-1]
        # The tape learns what needs a gradient only after the operation has been made.
        yielded = zip(
            *[each.operations[-1].operands[isinstance(op, While) :] for each in regions],
            strict=True,
        )
        needs = [any(map(speller.needs_grad, each)) for each in yielded] + [False]
        own = [
            Value(v.spec.with_grad(need)) if speller.is_for_file else v
            for v, need in zip(results, needs, strict=False)
        ]
        stops = {"stop_gradient": [not need for need in needs[: len(own)]]}
        speller.add(f"pd_op.{_name_of(op)}", given, own, stops).regions.extend(regions)
        self._bind(results, [*map(held, own)])


def _name_of(op: Op) -> str:
    if isinstance(op, UnaryGrad):
        return f"{_name_of(op.op)}_grad"
    return op.name if isinstance(op, HostCall) else snake_name(type(op))


def _rename(line: Listed, old: Value, new: Value) -> None:
    vectors = [each.parts for each in (*line.operands, *line.results) if isinstance(each, Vector)]
    lists: list[Any] = [line.operands, line.results, *vectors]
    for values in lists:
        values[:] = [new if each is old else each for each in values]
    if new in line.results:
        line.attributes["stop_gradient"][line.results.index(new)] = not new.spec.needs_grad
