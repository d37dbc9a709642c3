"""Runs the rows of `formats.spelling`, and collects the lines that they write."""

import contextlib
import functools
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, cast

from oarlock import ops
from oarlock.core.dim import Dim, Symbolic, evaluate, symbols_of
from oarlock.core.dtype import int64
from oarlock.core.mode import Mode, using
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor, number, wrap
from oarlock.core.tracing import OpenSize, current_tracer, no_values, tracer
from oarlock.formats.spelling.calls import (
    ROWS,
    Held,
    Operand,
    Step,
    filled,
    pir,
    refuse,
    sizes,
    snake_name,
    typed,
)
from oarlock.formats.spelling.formulas import by_formula
from oarlock.ir.lines import Listed, ListedBlock, Vector
from oarlock.ir.nesting import leaves
from oarlock.ir.program import Operation, Value
from oarlock.ops.pointwise import Pointwise

_SIZE_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "floordiv": ops.floor_divide,
    "min": ops.minimum,
    "broadcast": lambda a, b: ops.where(ops.equal(a, 1), b, a),
}


def held(value: Value) -> Tensor:
    return wrap(Held(value), value.spec.with_grad(False))


class Speller:
    """It stands in for the trace while rows run, so that the ops that they call come back to it."""

    read = contents = sizes = no_values
    shown, is_function, may_be_saved = OpenSize, True, True

    def __init__(self, is_for_file: bool) -> None:
        self.is_for_file, self.predicts, self.is_deferred = is_for_file, False, False
        self.wanted: Sequence[Spec] = ()
        self.is_used: Callable[[int], bool] = lambda result: True
        self.lines: list[Listed] = []
        self.source: Operation | None = None
        self.passes_gradients = True
        self.trained: set[Value] = set()
        """The inputs that need a gradient, which their types do not say."""
        self.known_sizes: ChainMap[Dim, Tensor] = ChainMap()
        self._holders: ChainMap[Dim, tuple[Tensor, int]] = ChainMap()

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        token = current_tracer.set(cast(Any, self))
        try:
            with using(_SPELLING):
                yield
        finally:
            current_tracer.reset(token)

    @contextlib.contextmanager
    def region(self, arguments: list[Value]) -> Iterator[ListedBlock]:
        outer = self.lines, self.known_sizes, self._holders, self.source, self.passes_gradients
        self.lines, self.known_sizes = [], self.known_sizes.new_child()
        self._holders = self._holders.new_child()
        try:
            yield ListedBlock(arguments, self.lines)
        finally:
            self.lines, self.known_sizes, self._holders, self.source, self.passes_gradients = outer

    def needs_grad(self, value: Value | None) -> bool:
        if isinstance(value, Vector):
            return any(map(self.needs_grad, value.parts))
        return value is not None and (value.spec.needs_grad or value in self.trained)

    def add(
        self, name: str, operands: Iterable[Value | None], results: Sequence[Value], attributes: Any
    ) -> Listed:
        stops = (
            {"stop_gradient": [not self.needs_grad(each) for each in results]} if results else {}
        )
        self.lines.append(Listed(name, [*operands], [*results], stops | attributes, self.source))
        return self.lines[-1]

    def value_of(self, x: Tensor) -> Value:
        value: Value = typed(x, x.spec.dtype).buffer.value
        return value

    def line(
        self, name: str, operands: Sequence[Operand], results: Any, attributes: Mapping[str, Any]
    ) -> list[Any]:
        if self.is_for_file and leaves(Symbolic, dict(attributes)):
            refuse(f"Paddle's `{name}` takes only fixed sizes as attributes")
        given = [self._operand(each) for each in operands]
        flows = self.passes_gradients and any(map(self.needs_grad, given))

        def made(spec: Any) -> Value:
            if isinstance(spec, list):
                return Vector([*map(made, spec)])
            return Value(spec.dense().with_grad(flows and spec.dtype.is_inexact))

        values = self.add(f"pd_op.{name}", given, [*map(made, results)], attributes).results
        for vector in values:
            if isinstance(vector, Vector):
                self.add("builtin.split", [vector], vector.parts, {})
        return [[*map(held, v.parts)] if isinstance(v, Vector) else held(v) for v in values]

    def _operand(self, given: Operand) -> Value | None:
        if not isinstance(given, list):
            return None if given is None else self.value_of(given)
        parts = [*map(self.value_of, given)]
        return self.add("builtin.combine", parts, [Vector(parts)], {}).results[0]

    def loop(self, flag: Tensor, step: Step, carried: Sequence[Tensor]) -> list[Tensor]:
        operands = [*map(self.value_of, (flag, *carried))]
        flows = self.passes_gradients
        specs = [x.spec.dense().with_grad(flows and x.spec.dtype.is_inexact) for x in carried]
        with self.region([*map(Value, specs)]) as body:
            self.end_turn(step(*map(held, body.arguments)))
        line = self.add("pd_op.while", operands, [*map(Value, specs)], {})
        line.regions.append(body)
        return [*map(held, line.results)]

    def end_turn(self, results: Sequence[Tensor]) -> None:
        """Paddle's loops take over the memory that a turn yields, so it must be the turn's own."""
        values: list[Value] = []
        own = {result for line in self.lines for result in line.results}
        for x in results:
            is_borrowed = (value := self.value_of(x)) not in own or value in values
            if is_borrowed and self.is_for_file:
                value = self.value_of(pir("assign", held(value), like=value.spec))
            values.append(value)
        self.add("cf.yield", values, [], {})

    def spelled(self, row: Callable[[], Any], wanted: Sequence[Spec], is_used: Any = None) -> Any:
        """What `row` gives, for a call with these results."""
        outer = self.wanted, self.is_used
        self.wanted, self.is_used = [each.dense() for each in wanted], is_used or (lambda _: True)
        try:
            return row()
        finally:
            self.wanted, self.is_used = outer

    def results_of(self, op: Op, operands: Sequence[Tensor]) -> Sequence[Tensor | None]:
        """By the op's row. A file can do without one, by the op's other rules."""
        given: Any = None
        if self.is_for_file and all(
            0 in spec.shape and not spec.is_symbolic for spec in self.wanted
        ):
            given = [filled(0, spec.dtype, spec.shape) for spec in self.wanted]
        if given is None and type(op) in ROWS:
            given = ROWS[type(op)](op, *operands)
        if given is None and self.is_for_file and op.has("expand"):
            given = op.expand(*operands)
        if given is None and self.is_for_file and isinstance(op, Pointwise):
            given = by_formula(op, *operands)
        if given is None:
            refuse(f"Paddle has no op for `{snake_name(type(op))}`")
        return [given] if isinstance(given, Tensor) else cast(Sequence[Tensor | None], given)

    def apply(self, op: Op, operands: Sequence[Tensor]) -> Any:
        specs = op.results(*[x.spec for x in operands])
        given = self.spelled(functools.partial(self.results_of, op, operands), specs)
        pairs = zip(given, specs, strict=True)
        results = [wrap(typed(x, spec.dtype).buffer, spec.dense()) for x, spec in pairs]
        self.hold_sizes(results, only_new=True)
        return results[0] if len(results) == 1 else tuple(results)

    def call(
        self, name: str, function: Any, arguments: Any, results: Sequence[Spec]
    ) -> list[Tensor]:
        """A draw, by a public function that a row has called."""
        return [ROWS[name](*arguments)] if name in ROWS else no_values()

    def hold_sizes(self, tensors: Iterable[Tensor], only_new: bool = False) -> None:
        """Let their shapes be where open sizes are read from."""
        for x in tensors:
            for axis, size in enumerate(x.spec.shape if x.spec.is_symbolic else ()):
                is_new = any(
                    n not in self._holders and n not in self.known_sizes for n in symbols_of([size])
                )
                if isinstance(size, Symbolic) and (is_new or not only_new):
                    self._holders.setdefault(size, (x, axis))

    def size(self, size: Symbolic) -> Tensor:
        if size not in self.known_sizes:
            found = self._measured(*self._holders[size]) if size in self._holders else None
            self.known_sizes[size] = self._computed(size) if found is None else found
        return wrap(self.known_sizes[size].buffer, number(0).spec)

    def _measured(self, x: Tensor, axis: int) -> Tensor:
        shape = pir("shape64", x, like=Spec((x.spec.rank,), int64))
        settings = {"axes": [0], "infer_flags": [1], "decrease_axis": [0]}
        return pir(
            "slice", shape, sizes([axis]), sizes([axis + 1]), like=Spec((), int64), **settings
        )

    def _computed(self, size: Symbolic) -> Tensor:
        if symbols_of([size]) == {size}:
            refuse("one of its sizes is known only inside a call that Paddle makes as one op")
        found: Tensor = evaluate(
            size, lambda part: typed(ops.size_of(part), int64), _SIZE_FUNCTIONS
        )
        return found


def _plan(chosen: Mode, op: Op, specs: tuple[Spec, ...]) -> Callable[..., Any]:
    return lambda *operands: cast(Speller, tracer()).apply(op, operands)


_SPELLING = Mode(records=False)
_SPELLING.planner = _plan
