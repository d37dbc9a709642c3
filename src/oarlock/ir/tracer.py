"""Records calls as operations. Writes and views become pure updates, below the tape."""

import contextlib
import functools
import itertools
import sys
import threading
import weakref
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any, cast

from oarlock import ops
from oarlock.autograd.node import Bundle, Node, carries_grad, edge_of, owner_of
from oarlock.autograd.recording import is_recorded, recorded, with_grads
from oarlock.backends.api import on_host
from oarlock.core.dim import Shape, Symbolic, UndecidedError, symbol
from oarlock.core.dtype import bool_
from oarlock.core.errors import blame
from oarlock.core.interception import intercepting
from oarlock.core.mode import ROOT, Mode, Plan, current_mode, mode, using
from oarlock.core.op import Op, View
from oarlock.core.placement import common_device
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, detached, number, original, wrap
from oarlock.core.tracing import (
    OpenSize,
    UnknownValuesError,
    UntraceableError,
    current_tracer,
    tracer,
)
from oarlock.eager.crossing import gathering
from oarlock.eager.plans import viewing
from oarlock.ir.cells import Cell, ViewCell
from oarlock.ir.contents import contents
from oarlock.ir.deferred import call_op, defer, pull_back_later
from oarlock.ir.inference import Substitutes
from oarlock.ir.interpreter import interpret, learn_sizes
from oarlock.ir.nesting import leaves, mapped
from oarlock.ir.program import Block, Location, Operation, Origin, Value, free_values, needed
from oarlock.ir.regions import Region, following
from oarlock.ir.structural import Argument, Constant, Data, HostCall, PureCall, SizeOf, Sizes
from oarlock.ops.copies import Assign


class Capture:
    """Memory that exists outside the trace, and so is an input of the graph."""

    def __init__(self, tensor: Tensor, value: Value) -> None:
        self.value, self.cell = value, Cell(value, None)
        self.buffer, self.spec = tensor.buffer, tensor.spec.with_grad(False)
        self.tensor, self.aliases = weakref.ref(tensor), weakref.ref(tensor.shared_aliases())
        self.is_persistable = bool(vars(tensor).get("persistable"))

    def twin(self) -> Tensor:
        twin = wrap(self.buffer, self.spec)
        twin.aliases = self.aliases() or twin.aliases
        vars(twin)["persistable"] = self.is_persistable
        return twin


class Trace:
    """A graph under construction. `may_pin` says which inputs' values Python may rely on."""

    def __init__(self, may_pin: Callable[[Tensor], bool] = lambda tensor: False) -> None:
        self.top = Region()
        self.regions = [self.top]
        self.captures: dict[int, Capture] = {}
        self.examples: dict[Value, Tensor] = {}
        self.pinned: dict[Value, Array] = {}
        """The inputs that Python has relied on, with their values then."""
        self.edge_specs: dict[int, Spec] = {}
        self.role = "forward"
        self.shown: Callable[[Symbolic], Any] = lambda size: -1
        self.is_function = self.may_be_saved = False
        self.locate: Callable[[], Location | None] = _user_line
        self.substitutes: Substitutes = {}
        self._may_pin = may_pin
        self._origin: Origin | None = None
        self._overwritten: list[Value] = []
        self._sealed: dict[Cell, str] = {}
        self._edges: list[object] = []  # keeps their ids in use

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        with intercepting(), _switched(self):
            yield

    def recording_ops(self) -> contextlib.AbstractContextManager[None]:
        """A cheaper `active`, for code that calls ops and no public function."""
        return _switched(self)

    @contextlib.contextmanager
    def inside(self, region: Region) -> Iterator[Region]:
        self.regions.append(region)
        try:
            yield region
        except BaseException:
            region.undo_writes()
            raise
        finally:
            self.regions.pop()

    def input(self, spec: Spec, name: str | None = None) -> Tensor:
        """A new input of the innermost region."""
        return self.tensor(self.regions[-1].add_input(Value(spec, name)), spec)

    def tensor(self, value: Value, spec: Spec | None = None) -> Tensor:
        return wrap(Cell(value, self.regions[-1]), spec or value.spec.with_grad(False))

    def emit(self, op: Op, operands: Sequence[Value], specs: Sequence[Spec]) -> tuple[Value, ...]:
        results = tuple(map(Value, specs))
        context = self.locate(), self.role, self._origin
        self.regions[-1].append(Operation(op, tuple(operands), results, *context))
        return results

    def as_one(self, name: str, arguments: dict[str, Any], compute: Callable[[], Any]) -> Any:
        """`compute()`, whose operations are marked as one call with these arguments."""
        if not self.may_be_saved or self._origin is not None or mode().policy is not None:
            return compute()
        operands, outline = self._outlined(mapped(lambda size: size.dim, OpenSize, arguments))
        origin = self._origin = Origin(name, outline, tuple(operands))
        try:
            results = compute()
            origin.results = tuple(map(self.value_of, leaves(Tensor, results)))
        finally:
            self._origin = None
        return results

    def _outlined(self, arguments: Any) -> tuple[list[Value], Any]:
        """The values of the tensors among `arguments`, and those with an `Argument` for each."""
        operands, positions = map(self.value_of, leaves(Tensor, arguments)), itertools.count()
        return [*operands], mapped(lambda _: Argument(next(positions)), Tensor, arguments)

    def note_inference(self, result: Tensor, x: Tensor, other: Callable[[Tensor], Tensor]) -> None:
        if not self.may_be_saved:
            return
        source, value = self.value_of(x), self.value_of(result)
        with self.inside(Region()) as region, using(mode().recording(False)):
            last = self.value_of(other(self.tensor(source)))
        *first, final = region.block.operations
        assert final.results == (last,)
        self.substitutes[value] = [*first, final.but(results=(value,))]

    def value_of(self, x: Tensor) -> Value:
        if carries_grad(x.spec) and id(edge := edge_of(x)) not in self.edge_specs:
            self.edge_specs[id(edge)] = x.spec
            self._edges.append(edge)
        return self._value_in(self.cell_of(x))

    def frozen(self, x: Tensor) -> Tensor:
        """`x` as it is now, with its gradient, whatever is written to it later."""
        if x.spec.is_number and not isinstance(x.buffer, Cell):
            return x
        return following(x, Cell(self.value_of(x), self.regions[-1]))

    def cell_of(self, x: Tensor) -> Cell:
        if isinstance(x.buffer, Cell):
            return x.buffer
        if x.spec.is_number:
            return Cell(self.emit(Constant(Data(x)), (), [x.spec])[0], self.regions[-1])
        if id(x.buffer) not in self.captures:
            x = original(x)
            value = self.top.add_input(Value(x.spec, vars(x).get("name")))
            self.captures[id(x.buffer)] = Capture(x, value)
        return self.captures[id(x.buffer)].cell

    def _value_in(self, cell: Cell) -> Value:
        if isinstance(cell, ViewCell):
            source = self._value_in(cell.parent)
            if source is not cell.source or not self._sees(cell.value):
                (cell.value,), cell.source = (
                    self.emit(cell.op, [source], [cell.value.spec]),
                    source,
                )
        if not self._sees(cell.value):
            made = "in another graph, or in a branch or loop that has ended"
            raise UntraceableError(blame(f"a tensor, {cell.value.spec}, was made {made}"))
        return cell.value

    def _sees(self, value: Value) -> bool:
        return any(region.sees(value) for region in self.regions)

    def apply(self, records: bool, op: Op, operands: Sequence[Tensor]) -> Any:
        specs = tuple([operand.spec for operand in operands])
        results = op.results(*specs)
        taped = records and is_recorded(op, specs, results)
        if taped and not op.has("vjp"):
            try:
                return op.expand(*operands)
            except UndecidedError:  # it loops over a size, as a recurrent network does
                late = defer(
                    self, type(op).__name__, call_op, [op, *operands], with_grads(op, results)
                )
                return tuple(late) if len(late) > 1 else late[0]
        results = with_grads(op, results) if taped else results
        compute = functools.partial(self._compute, op, results, records)
        if not taped:
            return compute(*operands)
        given = recorded(compute, op, specs, results)(*operands)
        node = owner_of((given[0] if isinstance(given, tuple) else given).node)
        node.saved, node.version = tuple(map(self.frozen, node.saved or ())), 0
        if any(spec.is_symbolic for spec in (*specs, *results)) and not op.updates:
            node.rule = self._patient_rule(node.rule, op, [*map(self.frozen, operands)])
        return given

    def _patient_rule(self, rule: Any, op: Op, operands: list[Tensor]) -> Any:
        """A gradient rule that waits for the run if it needs sizes, as those of host ops do."""

        @functools.wraps(rule)
        def patient(node: Node, grad: Any) -> Any:
            if op.has("loop") or isinstance(op, View) or op.has("expand"):
                with contextlib.suppress(UndecidedError):
                    return rule(node, grad)
            seeds = grad if isinstance(grad, Bundle) else Bundle({0: grad})
            found = iter(pull_back_later(self, type(op).__name__, call_op, [op, *operands], seeds))
            return [next(found) if carries_grad(x.spec) else None for x in operands]

        return patient

    def _compute(self, op: Op, specs: Sequence[Spec], records: bool, *operands: Tensor) -> Any:
        if isinstance(op, Assign):
            return self._assign(*operands)
        sources = [self.value_of(operand) for operand in operands]
        values = self.emit(op, sources, specs)
        if isinstance(op, View):
            cell = ViewCell(values[0], self.cell_of(operands[0]), op, sources[0])
            return viewing(op, lambda _: cell, specs[0], records)(*operands)
        results = [self.tensor(value, spec) for value, spec in zip(values, specs, strict=True)]
        for result, operand in op.updates.items():
            results[result] = self._store(operands[operand], values[result])
        return results[0] if len(results) == 1 else tuple(results)

    def _assign(self, destination: Tensor, value: Tensor) -> Tensor:
        spec = destination.spec
        with using(mode().recording(False)):
            value = ops.stored(value, spec.dtype, spec.device) if value.spec.is_number else value
            fitted = ops.broadcast_to(ops.as_elements_of(spec, value), spec.shape)
        common_device([spec, fitted.spec])
        return self._store(destination, self.value_of(fitted))

    def _store(self, destination: Tensor, value: Value) -> Tensor:
        cell = self.cell_of(destination)
        if cell.root in self._sealed:
            problem = f"a graph cannot write to this memory: {self._sealed[cell.root]}"
            raise UntraceableError(blame(problem))
        self.regions[-1].note_write(cell, destination)
        self._overwritten.append(cell.root.value)
        with using(mode().recording(False)):
            while isinstance(cell, ViewCell):
                earlier = self.tensor(self._value_in(cell.parent))
                value, cell = self.value_of(cell.op.put(earlier, self.tensor(value))), cell.parent
        cell.value = value
        return destination

    def seal(self, tensors: Sequence[Tensor], reason: str) -> None:
        """Refuse writes to their memory from now on."""
        self._sealed.update({self.cell_of(x).root: reason for x in tensors})

    def mark(self) -> tuple[int, int]:
        return len(self.regions[-1].block.operations), len(self._overwritten)

    def rewind(self, mark: tuple[int, int]) -> bool:
        """Drop the operations since `mark`, unless they wrote to memory that is older."""
        region = self.regions[-1]
        dropped = {result for each in region.block.operations[mark[0] :] for result in each.results}
        if not dropped.issuperset(self._overwritten[mark[1] :]):
            return False
        del region.block.operations[mark[0] :], self._overwritten[mark[1] :]
        region.defined -= dropped
        return True

    def hints(self) -> Sizes:
        """The values that symbols have in the call that is being traced."""
        sizes: Sizes = {}
        learn_sizes([*self.examples], [*self.examples.values()], sizes)
        return sizes

    def sizes(self, rule: Callable[..., Sequence[int]], arguments: Any, count: int) -> Shape:
        shape = tuple([symbol() for _ in range(count)])
        # A gradient in a block of its own may need sizes that this block has no use for.
        kind = HostCall if self.is_function or len(self.regions) > 1 else PureCall
        carrier = functools.partial(_carrying_sizes, rule)
        self.call("sizes", carrier, arguments, [Spec((0, *shape), bool_)], kind)
        return shape

    def size(self, size: Symbolic) -> Tensor:
        return self.tensor(self.emit(SizeOf(size), (), [number(0).spec])[0])

    def call(
        self,
        name: str,
        function: Callable[..., Any],
        arguments: Any,
        results: Sequence[Spec],
        kind: type[HostCall] = HostCall,
    ) -> list[Tensor]:
        operands, outline = self._outlined(arguments)
        op = kind(name, function, tuple(outline))
        return [self.tensor(value) for value in self.emit(op, operands, results)]

    def read(self, x: Tensor) -> Array:
        if x.spec.is_number and not isinstance(x.buffer, Cell):
            return cast(Array, x.buffer)
        return self._read(self.value_of(x))

    def contents(self, x: Tensor) -> Array:
        return contents(self.value_of(x), self._producers(), self._read)

    def constant(self, x: Tensor) -> Tensor:
        """The values of `x`, which will never change, so that passes may compute with them."""
        return self.tensor(self.emit(Constant(Data(x)), (), [x.spec])[0])

    def _producers(self) -> Mapping[Value, Operation]:
        return ChainMap(*[region.producers for region in self.regions])

    def _traced(self) -> list[Operation]:
        return [each for region in self.regions for each in region.block.operations]

    def _read(self, value: Value) -> Array:
        if (source := self._producers().get(value)) and isinstance(source.op, Constant):
            return on_host(source.op.data.tensor)
        operations = needed(self._traced(), [value], effects=False)
        inputs = free_values(operations, [value])
        known = self.examples | {each.value: each.twin() for each in self.captures.values()}
        varies = any(e.has_effect or e.symbols or e.op.updates or e.regions for e in operations)
        if varies or not all(each in known and self._may_pin(known[each]) for each in inputs):
            problem = f"the values of a tensor, {value.spec}, are not known until the graph runs"
            error = UnknownValuesError(blame(problem))
            error.spec = value.spec
            raise error
        with untraced(), using(mode().recording(False)):
            tensors = [ops.copy(detached(known[each])) for each in inputs]
            (result,) = interpret(Block(inputs, operations, [value]), tensors, {})
        self.pinned.update(zip(inputs, map(on_host, tensors), strict=True))
        return on_host(result)


def current_trace() -> Trace:
    trace = tracer()
    if not isinstance(trace, Trace):
        raise RuntimeError(blame("no graph is being built in this thread"))
    return trace


def untraced() -> contextlib.AbstractContextManager[None]:
    """Run calls at once, even while a graph is being built."""
    return _switched(None)


_this_thread = threading.local()


def switch_to(trace: Trace | None) -> None:
    """From now on, calls in this thread go to `trace`, or run at once if it is None."""
    held = vars(_this_thread).setdefault("held", contextlib.ExitStack())
    held.close()
    if trace is not None:
        held.enter_context(intercepting())
    current_tracer.set(trace)
    current_mode.set(_mode_for(trace))


def _mode_for(trace: Trace | None) -> Mode:
    return (ROOT if trace is None else TRACING).recording(mode().records).casting(mode().policy)


@contextlib.contextmanager
def _switched(trace: Trace | None) -> Iterator[None]:
    token = current_tracer.set(trace)
    try:
        with using(_mode_for(trace)):
            yield
    finally:
        current_tracer.reset(token)


def _plan_call(chosen: Mode, op: Op, specs: tuple[Spec, ...]) -> Plan:
    if gathered := gathering(op, specs):
        return gathered
    # Nothing is worked out here, since each call whose size depends on data needs a new symbol.
    return lambda *operands: current_trace().apply(chosen.records, op, operands)


TRACING = Mode(records=True)
TRACING.planner = _plan_call


def _carrying_sizes(rule: Callable[..., Sequence[int]], *arguments: Any) -> Tensor:
    """A run learns symbols from shapes. This one takes no memory."""
    return ops.full((0, *rule(*arguments)), False, bool_)


def _user_line() -> Location | None:
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__name__", "").startswith(("oarlock.", "contextlib")):
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno) if frame else None
