"""Traces one call of a Python function, and notes what the graph relies on."""

import builtins
import contextlib
import functools
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import on_host
from oarlock.capture.reach import Reach
from oarlock.capture.snapshot import Randomness, Snapshot
from oarlock.capture.statements import convert
from oarlock.capture.trees import flatten, held_objects, unflatten
from oarlock.capture.variables import SideEffectError
from oarlock.compiler.function import CompiledFunction
from oarlock.core.dtype import int64
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import UNSHARED, Array, Tensor
from oarlock.core.tracing import OpenSize, tracer
from oarlock.ir.nesting import mapped
from oarlock.ir.tracer import Trace

_MOST_PINNED = 64  # integers in an argument that serves as a shape or as axes


def is_tensor(value: object) -> bool:
    return isinstance(value, Tensor)


class Graph:
    """A function, compiled for arguments of one outline and for the state that it found."""

    def __init__(
        self,
        function: Callable[..., Any],
        outline: Hashable,
        specs: Sequence[Spec],
        examples: Sequence[Tensor],
        converts: bool,
    ) -> None:
        self._reach_from = functools.partial(Reach, [function, *held_objects(outline)])
        reach = self._reach_from()
        before, randomness = Snapshot(reach), Randomness(reach)
        trace = Trace(functools.partial(_may_pin, {id(each) for each in examples}, converts))
        trace.shown = OpenSize
        try:
            with printing_later(), converting_layers(reach if converts else Reach([])):
                flat = functools.partial(
                    self._call, convert(function) if converts else function, outline
                )
                self.compiled = CompiledFunction(flat, specs, trace, examples)
            if not randomness.holds():
                raise SideEffectError(
                    blame("the function draws from Python's or NumPy's generator")
                )
            if not before.holds() and not (converts and before.has_only_grown()):
                raise SideEffectError(blame("the function changes Python objects outside itself"))
        except BaseException:
            before.restore()
            randomness.restore()
            raise
        owners = [each.tensor() for each in self.compiled.states]
        self._snapshot = Snapshot(self._reach_from(), [x for x in owners if x is not None])
        self._snapshot.quicken()
        inputs = self.compiled.forward.source.inputs
        self._pinned = [(at, trace.pinned[v]) for at, v in enumerate(inputs) if v in trace.pinned]

    def _call(self, function: Callable[..., Any], outline: Any, *tensors: Tensor) -> list[Tensor]:
        given = unflatten(outline, iter(tensors))
        returned = function(*given[0], **given[1])
        after: list[Tensor] = []
        if flatten(given, is_tensor, after) != outline or not all(
            map(operator.is_, after, tensors)
        ):
            raise SideEffectError(blame("the function changes a list or a dict that it is given"))
        leaves: list[Any] = []
        self._outline = flatten(returned, lambda x: isinstance(x, Tensor | OpenSize), leaves)
        self._sizes = [at for at, leaf in enumerate(leaves) if isinstance(leaf, OpenSize)]
        # An argument that comes back is the caller's own tensor, as it would be without a graph.
        self._echoes = [
            (at, n) for at, x in enumerate(leaves) for n, y in enumerate(tensors) if x is y
        ]
        return [x if is_tensor(x) else ops.copy(ops.as_operand(x), int64) for x in leaves]

    def holds(self, tensors: Sequence[Tensor]) -> bool:
        if not self._snapshot.holds():
            return False
        if not (self._pinned or self.compiled.writes):
            return True
        inputs = [*tensors, *self.compiled.state]
        if self.compiled.writes:  # the graph takes its inputs to be apart
            shared = [id(x.aliases) for x in inputs if x.aliases is not UNSHARED]
            if len(set(shared)) < len(shared) or len(set(map(id, tensors))) < len(tensors):
                raise SideEffectError(blame("the function writes while its inputs share memory"))
        return all(_is_equal(on_host(inputs[at]), values) for at, values in self._pinned)

    def __call__(self, tensors: Sequence[Tensor]) -> Any:
        leaves: list[Any] = self.compiled(*tensors)
        for position in self._sizes:
            leaves[position] = int(on_host(leaves[position]))
        for position, argument in self._echoes:
            leaves[position] = tensors[argument]
        return unflatten(self._outline, iter(leaves))


def _is_equal(values: Array, pinned: Array) -> bool:
    return values.shape == pinned.shape and np.asarray(values).tobytes() == pinned.tobytes()


def _may_pin(arguments: set[int], converts: bool, x: Tensor) -> bool:
    """Python may read what seldom changes, at the price of a new trace when it does."""
    if x.spec.dtype.is_inexact and id(x) in arguments:
        return converts and x.spec.size == 1
    return id(x) not in arguments or x.spec.size <= _MOST_PINNED


@contextlib.contextmanager
def converting_layers(reach: Reach) -> Iterator[None]:
    """Containers such as Sequential call layers from code that is not rewritten."""
    layers = [
        each
        for each in reach.objects.values()
        if hasattr(type(each), "forward")
        and "forward" not in getattr(each, "__dict__", ["forward"])
    ]
    for layer in layers:
        vars(layer)["forward"] = convert(layer.forward)  # type: ignore[attr-defined]
    try:
        yield
    finally:
        for layer in layers:
            vars(layer).pop("forward", None)


@contextlib.contextmanager
def printing_later() -> Iterator[None]:
    """Make `print` an operation, so that it happens on each run and shows real values."""
    original = builtins.print

    def later(*values: Any, **options: Any) -> None:
        if (trace := tracer()) is None:
            return original(*values, **options)
        arguments = mapped(lambda size: size.dim, OpenSize, values)
        trace.call("print", functools.partial(original, **options), arguments, [])
        return None

    builtins.print = later
    try:
        yield
    finally:
        builtins.print = original
