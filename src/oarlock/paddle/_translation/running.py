"""A loaded model as a function, which is compiled on its first call."""

import functools
import threading
from collections.abc import Sequence
from typing import Any

from oarlock import ops, system
from oarlock.backends.api import from_host
from oarlock.compiler.function import CompiledFunction
from oarlock.core.dim import symbol
from oarlock.core.mode import mode
from oarlock.core.placement import current_device, on_device
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import tracer
from oarlock.formats.exported import OPEN, Model, Node, Type, values_in, walk
from oarlock.formats.model_files import Files, ModelError, read_model
from oarlock.ir.deferred import defer
from oarlock.ir.tracer import Trace, current_trace
from oarlock.paddle._translation.scope import Scope, reads, require_supported

_MOST_GRAPHS = 16


class Runner:
    """Runs `model`, which errors call `source`, from any number of threads."""

    def __init__(self, model: Model, source: str) -> None:
        require_supported(model, source)
        self.model, self.source = model, source
        self.device = current_device()
        self.graphs: dict[tuple[Any, ...], Graph] = {}
        self._declared = [model.type_of(port.value) for port in model.inputs]
        self._tracing = threading.Lock()

    @classmethod
    def of(cls, files: Files) -> "Runner":
        with system.pausing_collection():
            return cls(read_model(files), str(files.program))

    def __deepcopy__(self, memo: dict[int, Any]) -> "Runner":
        """Nothing changes a model, so copies of a layer share it."""
        return self

    @functools.cached_property
    def stored(self) -> list[Tensor]:
        """The parameters as the files hold them."""
        return [from_host(parameter.array, self.device) for parameter in self.model.parameters]

    def __call__(
        self, inputs: Sequence[Tensor], parameters: Sequence[Tensor] | None = None
    ) -> list[Tensor]:
        """The outputs. Without `parameters`, the stored ones are compiled in as constants."""
        with on_device(parameters[0].spec.device if parameters else self.device):
            return self._outputs(inputs, parameters)

    def _outputs(
        self, inputs: Sequence[Tensor], parameters: Sequence[Tensor] | None
    ) -> list[Tensor]:
        if tracer() is not None:
            return self._inline(inputs, self.stored if parameters is None else parameters)
        try:
            return self.graph_for(inputs, parameters)(inputs)
        except MemoryError as error:
            raise ModelError(f"{self.source} cannot run: {error}") from error

    def graph_for(
        self, inputs: Sequence[Tensor], parameters: Sequence[Tensor] | None = None
    ) -> "Graph":
        patterns = self._patterns(inputs)
        state = None if parameters is None else tuple([(x.spec, id(x.buffer)) for x in parameters])
        key = patterns, mode().records, mode().policy, state
        with self._tracing:
            if key not in self.graphs:
                if len(self.graphs) == _MOST_GRAPHS:
                    del self.graphs[next(iter(self.graphs))]
                specs = [declared_spec(each).with_grad(needs_grad) for each, needs_grad in patterns]
                self.graphs[key] = Graph(self, specs, inputs, parameters)
            return self.graphs[key]

    def _patterns(self, inputs: Sequence[Tensor]) -> tuple[Any, ...]:
        """As in Paddle, an input may differ from its declared size. That size is then open too."""
        patterns = []
        for (name, _), declared, x in zip(self.model.inputs, self._declared, inputs, strict=True):
            spec, (dtype, dims, _) = x.spec, declared
            assert dtype is not None
            assert dims is not None
            if spec.dtype is not dtype and (dtype.is_inexact or spec.dtype.kind != dtype.kind):
                wanted = f"must be {dtype.label}{list(dims)}, but got {spec}"
                raise ValueError(f"the input {name!r} of {self.source} {wanted}")
            fixed = dims if len(dims) == spec.rank else (OPEN,) * spec.rank
            shape: list[Any] = [
                a if a == b else OPEN for a, b in zip(spec.shape, fixed, strict=True)
            ]
            patterns.append((Type(spec.dtype, tuple(shape)), spec.needs_grad))
        return tuple(patterns)

    def scope(self, inputs: Sequence[Tensor], parameters: Sequence[Tensor]) -> Scope:
        ports: list[Any] = [*self.model.inputs, *self.model.parameters]
        values = {port.value: x for port, x in zip(ports, [*inputs, *parameters], strict=True)}
        return Scope(self.model, self.source, values)

    def outputs_after(self, scope: Scope, nodes: Sequence[Node]) -> list[Tensor]:
        scope.run(nodes)
        outputs = [scope.get(port.value) for port in self.model.outputs]
        for (name, _), output in zip(self.model.outputs, outputs, strict=True):
            if not isinstance(output, Tensor):
                raise ModelError(f"{self.source} cannot run: its output {name!r} is no tensor")
        return outputs

    def _inline(self, inputs: Sequence[Tensor], parameters: Sequence[Tensor]) -> list[Tensor]:
        """Become part of the graph that is being built. What cannot is one call on each run."""
        scope = self.scope(inputs, parameters)
        late = scope.trace(self.model.nodes)
        if not late:
            return self.outputs_after(scope, ())
        handed = _handed_on(self.model, scope, late)
        types = [self.model.type_of(port.value) for port in self.model.outputs]
        if any(dtype is None or dims is None for dtype, dims, _ in types):
            raise ModelError(f"{self.source} cannot join a graph: its outputs have no types")
        specs = [
            s.with_grad(s.dtype.is_inexact and mode().records) for s in map(declared_spec, types)
        ]

        def finish(*tensors: Tensor) -> list[Tensor]:
            values = dict(zip(handed, tensors, strict=True))
            outputs = self.outputs_after(Scope(self.model, self.source, values), late)
            return [*map(self._as_declared, outputs, specs)]

        return defer(current_trace(), "run_model", finish, [*map(scope.get, handed)], specs)

    def _as_declared(self, x: Tensor, spec: Spec) -> Tensor:
        """Kernels trust a graph's types, and a graph may reuse the memory of a result."""
        pairs = zip(spec.shape, x.spec.shape, strict=False)
        is_resized = any(type(declared) is int and declared != size for declared, size in pairs)
        if is_resized or (x.spec.dtype, x.spec.rank) != (spec.dtype, spec.rank):
            raise ModelError(f"{self.source} declares an output as {spec}, but gave {x.spec}")
        return ops.copy(x)


class Graph:
    """One compilation, for every value of the open sizes. Its `late` nodes follow it, eagerly."""

    def __init__(
        self,
        runner: Runner,
        specs: Sequence[Spec],
        examples: Sequence[Tensor],
        parameters: Sequence[Tensor] | None,
    ) -> None:
        self._runner, self._are_constant = runner, parameters is None
        self._parameters = runner.stored if parameters is None else list(parameters)
        trace = Trace()
        trace.locate = lambda: None  # no line of the user's made these ops
        with system.pausing_collection():
            self.compiled = CompiledFunction(self._trace, specs, trace, examples)

    def _trace(self, *inputs: Tensor) -> list[Tensor]:
        model, parameters = self._runner.model, self._parameters
        if self._are_constant:
            # A buffer that the model assigns to keeps its state from run to run.
            state = {node.operands[1:] for node in walk(model.nodes) if node.op == "assign_out"}
            parameters = [
                x if (each.value,) in state else current_trace().constant(x)
                for x, each in zip(parameters, model.parameters, strict=True)
            ]
        scope = self._runner.scope(inputs, parameters)
        given = set(scope.values)
        self.late = scope.trace(model.nodes)
        self._handed = [
            value for value in _handed_on(model, scope, self.late) if value not in given
        ]
        self._is_whole = not self.late and self._handed == [port.value for port in model.outputs]
        return [*map(scope.get, self._handed)]

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        runner = self._runner
        try:
            results = self.compiled(*inputs)
        except (ArithmeticError, LookupError, ValueError):
            results = None
        if results is not None and self._is_whole:
            return results
        scope = runner.scope(inputs, self._parameters)
        if results is None:
            # Ops on known sizes allow a little more, such as a window that overhangs its image.
            # Otherwise this run names the op that is at fault.
            return runner.outputs_after(scope, runner.model.nodes)
        scope.values.update(zip(self._handed, results, strict=True))
        return runner.outputs_after(scope, self.late)


def declared_spec(declared: Type) -> Spec:
    """With a new symbol for each open size."""
    dtype, dims, _ = declared
    assert dtype is not None
    assert dims is not None
    return Spec(tuple([symbol() if size < 0 else size for size in dims]), dtype, current_device())


def _handed_on(model: Model, scope: Scope, late: Sequence[Node]) -> list[int]:
    """The traced values that the outputs and the `late` nodes need."""
    inner = {
        value
        for node in walk(late)
        for value in (
            *values_in(node.results),
            *[a for body in node.bodies for a in body.arguments],
        )
    }
    wanted = dict.fromkeys([*[port.value for port in model.outputs], *reads(late)])
    return [v for v in wanted if v not in inner and isinstance(scope.values.get(v), Tensor)]
