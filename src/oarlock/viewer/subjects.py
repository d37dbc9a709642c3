"""From what the user wants to see to a compiled graph, and inputs to time it on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oarlock import ops
from oarlock.compiler.executable import Executable
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.ir.program import Value
from oarlock.paddle.jit.static_function import StaticFunction
from oarlock.paddle.static import scopes
from oarlock.paddle.static.executor import CompiledProgram, compiled, fed, one_feed
from oarlock.paddle.static.program import Program, description


class Subject(NamedTuple):
    name: str
    executable: Executable
    inputs: list[Tensor]
    descriptions: Mapping[Value, Mapping[str, Any]]


def subject_of(given: Any, arguments: Sequence[Any], feed: Any, fetch_list: Any) -> Subject:
    given = given._program if isinstance(given, CompiledProgram) else given
    if isinstance(given, Program):
        if arguments:
            raise TypeError("oarlock.show: a Program takes its inputs as `feed`, but got arguments")
        return _of_program(given, one_feed(feed), fetch_list)
    if not callable(given):
        wanted = "be a Program, a function or a Layer"
        raise TypeError(f"oarlock.show: `subject` must {wanted}, but got {type(given).__name__}")
    if feed is not None or fetch_list is not None:
        raise TypeError("oarlock.show: a function takes arguments, but got `feed` or `fetch_list`")
    return _of_function(given, arguments)


def _ones(spec: Spec) -> Tensor:
    """Stands in for values that nobody gave. An open size is 2."""
    return ops.full(tuple([n if isinstance(n, int) else 2 for n in spec.shape]), 1, spec.dtype)


def _of_program(program: Program, feed: Mapping[str, Any], fetch_list: Any) -> Subject:
    if fetch_list is None:  # whatever nothing else uses
        block = program.whole()
        used = block.uses()
        ends = [e for e in block.operations if e.results and used.keys().isdisjoint(e.results)]
        fetch_list = [program.trace.shown_as(e.results[0]) for e in ends if e.role == "forward"]
    run, scope = compiled(program, fetch_list), scopes.global_scope()
    inputs = [
        fed(feed[name], name, spec.dtype) if name in feed else _ones(spec)
        for name, spec in run.inputs
    ]
    for variable, _ in run.variables:
        is_missing = scopes.is_declared(variable) and scope.find_var(variable.name) is None
        inputs.append(_ones(variable.spec) if is_missing else scopes.memory_of(variable, scope))
    named = program.trace.inputs | program.trace.variables
    described = {v: description(named[v.name or ""]) for v in run.executable.source.inputs}
    return Subject("Program", run.executable, inputs, described)


def _of_function(given: Any, arguments: Sequence[Any]) -> Subject:
    function = getattr(given, "forward", given)
    if not isinstance(function, StaticFunction):
        function = StaticFunction(function, None, full_graph=True)
    graph, tensors = function.require_graph(arguments)
    executable, states = graph.compiled.forward, graph.compiled.states
    if tensors is None:
        count = len(executable.source.inputs) - len(states)
        tensors = [_ones(value.spec) for value in executable.source.inputs[:count]]
    described = {each.value: description(x) for each in states if (x := each.tensor()) is not None}
    name = getattr(given, "__qualname__", type(given).__name__)
    return Subject(name, executable, [*tensors, *graph.compiled.state], described)
