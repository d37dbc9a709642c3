"""What `to_static` makes of a function."""

import copy
import functools
import inspect
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.capture.cache import Graphs
from oarlock.capture.conversion import converted_source
from oarlock.capture.reach import Reach
from oarlock.capture.statements import convert
from oarlock.capture.tracing import Graph, converting_layers, is_tensor
from oarlock.capture.trees import flatten, unflatten
from oarlock.core.dim import symbol
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import tracer
from oarlock.ir.nesting import leaves as leaves_of
from oarlock.ir.nesting import mapped
from oarlock.paddle._execution import dynamically
from oarlock.paddle.jit.concrete_program import ConcreteProgram, concrete_program
from oarlock.paddle.static.input_spec import InputSpec
from oarlock.paddle.static.program import Program
from oarlock.paddle.tensor.conversion import to_tensor
from oarlock.paddle.tensor.dtypes import default_dtype


class _Settings:
    is_enabled = True
    trace_log: Callable[[str], None] | None = None
    code_log: Callable[[str], None] | None = None


settings = _Settings()
_ONLY_TENSOR = frozenset([Tensor])


class StaticFunction:
    """Calls `dygraph_function` through a graph that fits the arguments and Python's state."""

    dygraph_function: Callable[..., Any]
    _input_spec: Sequence[Any] | None

    def __init__(self, function: Any, input_spec: Sequence[Any] | None, full_graph: bool) -> None:
        if isinstance(function, StaticFunction):
            function, input_spec = function.dygraph_function, input_spec or function._input_spec
        functools.update_wrapper(self, function, updated=())
        self.dygraph_function, self._input_spec, self._full_graph = function, input_spec, full_graph
        self.graphs = Graphs(function, full_graph)
        self._is_leaf = _is_array if full_graph else is_tensor
        self._open_specs: dict[Hashable, Spec] = {}
        self._latest: tuple[Any, list[Spec]] | None = None
        self._bound_name = f"_static_{getattr(function, '__qualname__', '')}"

    def __get__(self, instance: object, owner: type | None = None) -> "StaticFunction":
        """Each instance has graphs of its own, which hold its parameters."""
        if instance is None:
            return self
        if self._bound_name not in vars(instance):
            method = types.MethodType(self.dygraph_function, instance)
            vars(instance)[self._bound_name] = self._for(method)
        bound: StaticFunction = vars(instance)[self._bound_name]
        return bound

    def _for(self, function: Any) -> "StaticFunction":
        return StaticFunction(function, self._input_spec, self._full_graph)

    def __deepcopy__(self, memo: dict[int, Any]) -> "StaticFunction":
        return self._for(copy.deepcopy(self.dygraph_function, memo))

    def reached(self) -> list[object]:
        """What another graph's guard should look at: the function, not its caches."""
        return [self.dygraph_function]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        function = self.dygraph_function
        if not settings.is_enabled:
            return function(*arguments, **keywords)
        if tracer() is not None:  # it becomes part of the graph that is being built
            with converting_layers(Reach([function, arguments, keywords])):
                return convert(function)(*arguments, **keywords)
        graph, tensors = self.graph_for(arguments, keywords)
        return function(*arguments, **keywords) if graph is None else graph(tensors)

    def graph_for(self, arguments: Any, keywords: Any) -> tuple[Graph | None, list[Tensor]]:
        """The graph for a call, unless it must run eagerly, and the tensors that it takes."""
        if self._input_spec and keywords:
            bound = inspect.signature(self.dygraph_function).bind(*arguments, **keywords)
            arguments, keywords = bound.args, bound.kwargs
        if keywords or not _ONLY_TENSOR.issuperset(map(type, arguments)):
            leaves: list[Any] = []
            outline = flatten((arguments, keywords), self._is_leaf, leaves)
            tensors = [x if isinstance(x, Tensor) else to_tensor(x) for x in leaves]
        else:
            outline, tensors = _outline_of_tensors(len(arguments)), list(arguments)
        open_specs = self._declared(arguments, tensors) if self._input_spec else None
        traces, self._latest = self.graphs.traces, (outline, [x.spec for x in tensors])
        graph = self.graphs.find(outline, tensors, open_specs, default_dtype())
        if self.graphs.traces != traces:
            self._report(tensors)
        return graph, tensors

    def latest_arguments(self) -> Any:
        """Those of the latest call, by position and by name, with an `InputSpec` for a tensor."""
        if self._latest is None:
            return None
        outline, specs = self._latest
        shapes: list[Any] = [spec.shape for spec in specs]
        return unflatten(outline, map(InputSpec, shapes, [spec.dtype for spec in specs]))

    def require_graph(self, arguments: Any = (), keywords: Any = None) -> tuple[Graph, Any]:
        """`graph_for`, where an `InputSpec` stands for a tensor of ones.

        Without arguments it is the latest graph, with no tensors, or else that of `input_spec`.
        """
        if not arguments and not keywords and self.graphs.latest is not None:
            return self.graphs.latest, None
        given = list(arguments or (() if keywords else self._input_spec or ()))
        is_declared = arguments and leaves_of(InputSpec, given)
        function = StaticFunction(self, given, self._full_graph) if is_declared else self
        with dynamically():
            graph, tensors = function.graph_for(
                *mapped(_example, InputSpec, (tuple(given), keywords or {}))
            )
        if graph is None:
            raise RuntimeError(
                blame(f"{self.dygraph_function} has no graph, since it runs eagerly")
            )
        return graph, tensors

    def get_concrete_program(self, *arguments: Any, **keywords: Any) -> tuple[ConcreteProgram, Any]:
        """The program for these arguments, which may be `InputSpec`s, and this function."""
        compiled = self.require_graph(arguments, keywords)[0].compiled
        names = [
            each.name for each in leaves_of(InputSpec, [*(arguments or self._input_spec or ())])
        ]
        return concrete_program(compiled, names), self

    @property
    def concrete_program(self) -> ConcreteProgram:
        """The program of the latest call, or before any, the one for `input_spec`."""
        return self.get_concrete_program()[0]

    @property
    def outputs(self) -> list[Tensor]:
        """Those of `concrete_program`."""
        return self.concrete_program.outputs

    @property
    def main_program(self) -> Program:
        """That of `concrete_program`."""
        return self.concrete_program.main_program

    def _report(self, tensors: Sequence[Tensor]) -> None:
        if settings.trace_log:
            settings.trace_log(
                f"to_static traced {self.dygraph_function} for {[x.spec for x in tensors]}"
            )
        if settings.code_log and self._full_graph:
            settings.code_log(self.code)

    def _declared(self, arguments: Sequence[Any], tensors: list[Tensor]) -> tuple[Spec, ...] | None:
        """The tensors' types, with a symbol for each size that `input_spec` leaves open."""
        declared: list[InputSpec | None] = []
        _pair(self._input_spec, arguments, declared, self._is_leaf)
        declared += [None] * (len(tensors) - len(declared))
        specs = []
        for position, (wanted, x) in enumerate(zip(declared, tensors, strict=True)):
            key: Any = (position, x.spec.device), x.spec.dtype, *_open_shape(wanted, x.spec)
            if key not in self._open_specs:
                shape = tuple([symbol() if size == -1 else size for size in key[2:]])
                self._open_specs[key] = x.spec.dense(shape)
            specs.append(self._open_specs[key].with_grad(x.spec.needs_grad))
        is_open = any(a.shape != x.spec.shape for a, x in zip(specs, tensors, strict=True))
        return tuple(specs) if is_open else None

    @property
    def code(self) -> str:
        """The source as `full_graph` rewrites it."""
        return converted_source(self.dygraph_function)

    def get_traced_count(self) -> int:
        """How often the function has been traced."""
        return self.graphs.traces

    def rollback(self) -> Callable[..., Any]:
        """Give back the plain function. A layer, with its sublayers, runs eagerly again."""
        owner = getattr(self.dygraph_function, "__self__", None)
        for layer in owner.sublayers(include_self=True) if hasattr(owner, "sublayers") else ():  # type: ignore[union-attr]
            if isinstance(layer.forward, StaticFunction):
                vars(layer)["forward"] = layer.forward.dygraph_function
        return self.dygraph_function


@functools.cache
def _outline_of_tensors(count: int) -> Any:
    return flatten(((None,) * count, {}), lambda value: value is None, [])


def _example(declared: InputSpec) -> Tensor:
    shape = tuple([2 if size == -1 else size for size in declared.shape])
    return ops.full(shape, 1, declared.dtype or default_dtype())


def _is_array(value: object) -> bool:
    return isinstance(value, Tensor | np.ndarray)


def _pair(
    declared: Any, given: Any, found: list[InputSpec | None], is_leaf: Callable[[Any], bool]
) -> None:
    """Add what is declared for each tensor in `given`, in the order of `flatten`."""
    if is_leaf(given):
        found.append(declared if isinstance(declared, InputSpec) else None)
    elif isinstance(given, dict) and isinstance(declared, dict):
        for name, part in given.items():
            _pair(declared.get(name), part, found, is_leaf)
    elif isinstance(given, list | tuple) and isinstance(declared, list | tuple):
        for position, part in enumerate(given):
            _pair(declared[position] if position < len(declared) else None, part, found, is_leaf)
    else:
        leaves: list[Any] = []
        flatten(given, is_leaf, leaves)
        found += [None] * len(leaves)


def _open_shape(declared: InputSpec | None, spec: Spec) -> tuple[Any, ...]:
    if declared is None:
        return spec.shape
    pairs = zip(declared.shape, spec.shape, strict=False)
    if len(declared.shape) != spec.rank or any(size not in (-1, got) for size, got in pairs):
        wanted = f"have shape {list(declared.shape)}, as `input_spec` says"
        raise ValueError(blame(f"an argument of to_static must {wanted}, but got {spec}"))
    return declared.shape
