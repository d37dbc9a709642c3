"""Runs programs. Each state of a program is compiled once for each list of results."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import placed_now
from oarlock.backends.registry import GPU, count_of
from oarlock.compiler.executable import Executable
from oarlock.core import placement
from oarlock.core.dtype import BY_NUMPY
from oarlock.core.errors import blame
from oarlock.core.placement import current_device, on_device
from oarlock.core.tensor import Tensor, detached, from_array
from oarlock.ir import program as ir
from oarlock.ir.extraction import extract
from oarlock.ir.moving import moved
from oarlock.ir.structural import Store
from oarlock.ir.tracer import untraced
from oarlock.paddle import _nests
from oarlock.paddle._public import public
from oarlock.paddle.device.places import (
    XPU,
    CPUPlace,
    Place,
    device_named,
    place_of,
)
from oarlock.paddle.framework import checks
from oarlock.paddle.static.defaults import default_main_program, require_program
from oarlock.paddle.static.operations import Operation
from oarlock.paddle.static.program import Program
from oarlock.paddle.static.scopes import (
    DenseTensor,
    Scope,
    as_tensor,
    is_declared,
    memory_of,
    scope_or_global,
)
from oarlock.paddle.tensor.generators import seed

__all__ = [
    "BuildStrategy", "CompiledProgram", "Executor", "cpu_places", "cuda_places", "xpu_places",
]  # fmt: skip

_PACKAGE = "paddle.static"
_MOST_RUNS = 32


class Run:
    """A program, compiled for some results. It needs only the inputs that they depend on."""

    def __init__(self, program: Program, results: Sequence[ir.Value], updates: bool) -> None:
        trace = program.trace
        block, _ = extract(trace, [], results, lambda each: each.is_persistable)
        if not updates:
            results = [*map(trace.before_updates, results)]
            block.operations = [
                each.reading(map(trace.before_updates, each.operands)) for each in block.operations
            ]
        changing = [
            e for e in block.operations if not isinstance(e.op, Store) or len({*e.operands}) > 1
        ]
        operations = ir.needed(changing, results)
        stores = [each for each in operations if isinstance(each.op, Store)]
        others = [each for each in operations if not isinstance(each.op, Store)]
        read = {*ir.free_values(others, results), *[each.operands[1] for each in stores]}
        sizes = frozenset().union(*[each.symbols for each in operations])
        inputs = {
            name: value
            for name, value in trace.input_values.items()
            if value in read or sizes & ir.symbols_in([value])
        }
        used = read.union(each.operands[0] for each in stores)
        state = [value for value in block.inputs if value in used]
        self.inputs = [(name, value.spec) for name, value in inputs.items()]
        self.variables = [(trace.variables[value.name or ""], value in read) for value in state]
        whole = ir.Block([*inputs.values(), *state], operations, list(results))
        self.device = current_device()
        self.executable = Executable(moved(whole, self.device) if placement.uses_devices else whole)

    def arguments(self, feed: Mapping[str, Any], scope: Scope) -> list[Tensor]:
        given = []
        for name, spec in self.inputs:
            if name not in feed:
                raise _Unfed(blame(f"`feed` must hold {name!r}, a {spec}, but got {list(feed)}"))
            given.append(placed_now(fed(feed[name], name, spec.dtype), self.device))
        for variable, is_read in self.variables:
            if not is_read and is_declared(variable):
                scope.var(variable.name).tensor = ops.full(
                    variable.spec.shape, 0, variable.spec.dtype
                )
            memory = memory_of(variable, scope, RuntimeError)
            if memory.spec.device != self.device and is_declared(variable):
                memory = scope.var(variable.name).tensor = placed_now(memory, self.device)
            given.append(memory)
        return given


class _Unfed(KeyError, ValueError):
    """Paddle raises a KeyError, whose message would otherwise print in quotes."""

    __str__ = ValueError.__str__


def fed(value: Any, name: str, dtype: Any) -> Tensor:
    if type(value) is np.ndarray and BY_NUMPY.get(value.dtype) is dtype:
        return from_array(value)
    given = detached(as_tensor(value, f"the input `{name}`"))
    if given.spec.dtype is not dtype and isinstance(value, np.ndarray | Tensor | DenseTensor):
        got = f"{dtype.label}, but got {given.spec.dtype.label}, which is cast"
        warnings.warn(blame(f"the input `{name}` should be {got}"), stacklevel=4)
    return ops.cast(given, dtype)


def compiled(program: Program, fetch_list: Any, use_prune: bool = False) -> Run:
    listed = [] if fetch_list is None else _nests.leaves(fetch_list)
    wanted = [each for each in listed if not isinstance(each, Operation)]
    results = tuple([program.trace.fetched(_fetchable(program, each)) for each in wanted])
    updates = not use_prune or len(wanted) < len(listed) or not listed
    key = program.trace.version, results, updates, current_device()
    run: Run | None = program.runs.get(key)
    if run is None:
        for oldest in list(program.runs)[: 1 - _MOST_RUNS]:
            program.runs.pop(oldest, None)
        run = program.runs[key] = Run(program, results, updates)
    return run


def _fetchable(program: Program, wanted: object) -> Tensor:
    if isinstance(wanted, str):
        return program.global_block().var(wanted)
    if not isinstance(wanted, Tensor):
        got = type(wanted).__name__
        raise TypeError(blame(f"`fetch_list` must hold values or their names, but got {got}"))
    value = getattr(wanted.buffer, "value", None)
    if value is not None and not program.trace.top.sees(value):
        where = "is from another program, or from inside a branch or a loop"
        raise ValueError(
            blame(f"`fetch_list` must hold the program's values, but {wanted.spec} {where}")
        )
    return wanted


def one_feed(feed: Any) -> Mapping[str, Any]:
    """A loader gives a list, with a feed for each device."""
    if isinstance(feed, list | tuple) and len(feed) == 1:
        (feed,) = feed
    if not isinstance(feed, Mapping | None):
        raise TypeError(blame(f"`feed` must be a dict, but got {type(feed).__name__}"))
    return feed or {}


@public(_PACKAGE)
class Executor:
    """Runs programs on `place`, or else on the current device."""

    def __init__(self, place: Any = None) -> None:
        self._device = device_named(place, "place")
        self.place, self._is_closed = place_of(self._device), False

    def run(
        self,
        program: "Program | CompiledProgram | None" = None,
        feed: Any = None,
        fetch_list: Any = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """Run with the inputs in `feed`, update the scope's variables, and give `fetch_list`.

        With `use_prune`, optimizers update only if `fetch_list` holds what `minimize` returned.
        Compiled programs are always kept, and the two `_var_name`s label nothing here.
        """
        if self._is_closed:
            raise RuntimeError(blame("this executor has been closed"))
        program = program._program if isinstance(program, CompiledProgram) else program
        chosen = default_main_program() if program is None else require_program(program, "program")
        given, memory = one_feed(feed), scope_or_global(scope)
        for name in given.keys() - chosen.trace.inputs.keys():
            warnings.warn(blame(f"the program has no input {name!r} to feed"), stacklevel=2)
        if chosen.random_seed and not chosen.runs:
            seed(chosen.random_seed)
        with untraced(), on_device(self._device):
            run = compiled(chosen, fetch_list, use_prune)
            for rate in chosen.rates.values():
                rate.refresh(memory)
            results = run.executable(run.arguments(given, memory))
            return [x.numpy() if return_numpy else DenseTensor(x) for x in results]

    def close(self) -> None:
        """Refuse further runs."""
        self._is_closed = True


@public(_PACKAGE)
class BuildStrategy:
    """Switches for Paddle's own passes. Any can be set, and none changes what Oarlock does."""

    class ReduceStrategy:
        AllReduce, Reduce, _NoReduce = range(3)

    def __getattr__(self, name: str) -> bool:
        if not name.startswith(("fuse", "enable_", "build_", "memory_", "sync_", "sequential_")):
            raise AttributeError(f"'BuildStrategy' object has no attribute {name!r}")
        return False


@public(_PACKAGE)
class CompiledProgram:
    """A program to run. Every program is compiled, so this only wraps it."""

    def __init__(self, program_or_graph: Program, build_strategy: Any = None) -> None:
        self._program = require_program(program_or_graph, "program_or_graph")
        self._build_strategy = build_strategy


@public(_PACKAGE)
def cpu_places(device_count: int | None = None) -> list[CPUPlace]:
    """`device_count` places, or as many as the variable CPU_NUM says, or one."""
    count = int(os.environ.get("CPU_NUM", "1")) if device_count is None else device_count
    return [CPUPlace()] * checks.at_least(count, "device_count", 0)


@public(_PACKAGE)
def cuda_places(device_ids: Sequence[int] | None = None) -> list[Place]:
    """The places of these GPUs, or of all. There must be one."""
    return _places(GPU, device_ids)


@public(_PACKAGE)
def xpu_places(device_ids: Sequence[int] | None = None) -> list[Place]:
    """The places of these XPUs, or of all. There must be one."""
    return _places(XPU, device_ids)


def _places(kind: str, numbers: Sequence[int] | int | None) -> list[Place]:
    listed = range(count_of(kind) or 1) if numbers is None else numbers
    names = [f"{kind}:{each}" for each in ([listed] if isinstance(listed, int) else listed)]
    return [place_of(device_named(name, "device_ids")) for name in names]
