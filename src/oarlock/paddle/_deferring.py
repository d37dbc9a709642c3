"""A public call that cannot be traced becomes one operation, which makes the call on each run."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from oarlock import ops
from oarlock.autograd.node import carries_grad
from oarlock.backends.api import on_host
from oarlock.capture.growing import GrowingList
from oarlock.core.dim import Symbolic, UndecidedError, symbol, symbols_of
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.spec import Spec
from oarlock.core.tensor import UNSHARED, Tensor, set_needs_grad
from oarlock.core.tracing import OpenSize, UnknownValuesError, UntraceableError, tracer
from oarlock.ir.contents import may_hold_sizes
from oarlock.ir.deferred import defer
from oarlock.ir.nesting import leaves, mapped
from oarlock.ir.tracer import Trace, current_trace, untraced
from oarlock.paddle import _args
from oarlock.paddle._probing import Operand, Prober
from oarlock.paddle._public import stored
from oarlock.paddle.tensor.dtypes import default_dtype, defaulting_to
from oarlock.paddle.tensor.generators import drawing_from, next_seed, seeded

_Error = TypeVar("_Error", bound=Exception)
_JOINS = {"paddle.concat": GrowingList.joined, "paddle.stack": GrowingList.stacked}
_VARYING: Any = Tensor | Symbolic | OpenSize


class _Slot(int):
    """Stands for the tensor, or the size, at a position."""


class _Traits(NamedTuple):
    outline: Any
    """What the call returns, with slots for its tensors."""
    written: tuple[int, ...]
    """The positions of the arguments that it changes. Their new values are further results."""


def traced(public: Any, function: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
    """Trace a call of `public`, whose code `function` runs."""
    trace = tracer()
    if not isinstance(trace, Trace):  # a row of the table of Paddle's ops is running
        return function(*args, **keywords)
    compute = functools.partial(attempt, function, args, keywords)
    if not trace.may_be_saved:
        return compute()
    from oarlock.paddle._spelling import ROWS

    name = f"{public.__module__.removeprefix('oarlock.')}.{public.__name__}"
    if name in _JOINS and (rows := leaves(GrowingList, (args, keywords))):
        axis = [*args[1:], keywords.get("axis", keywords.get("dim", 0))][0]
        rank = len(rows[0].form.sizes) + (name == "paddle.stack")
        return stored(keywords.get("out"), _JOINS[name](rows[0], _args.axis(axis, rank)))
    if name not in ROWS:
        return compute()
    try:
        bound = inspect.signature(public).bind(*args, **keywords)
    except TypeError:  # a bad call, or one that will come again with other keywords
        return compute()
    bound.apply_defaults()
    return trace.as_one(name, dict(bound.arguments), compute)


def attempt(function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Trace a call. If it needs sizes or values that only a run has, defer it."""
    trace = current_trace()
    mark = trace.mark()
    try:
        return function(*args, **keywords)
    except Exception as error:
        call = _Call(function, (args, keywords))
        reads_values = _cause(error, UntraceableError) is not None
        is_open = any(not isinstance(x, Tensor) or x.spec.is_symbolic for x in call.given)
        is_open |= trace.may_be_saved and _cause(error, UndecidedError) is not None
        # A function that it is given could reach tensors that are not among its arguments.
        calls_back = any(map(inspect.isroutine, (*args, *keywords.values())))
        if not (reads_values or is_open) or calls_back or not trace.rewind(mark):
            raise
        found = call.probe(trace, reads_values, _cause(error, UnknownValuesError))
        if found is None and _cause(error, UndecidedError):
            shapes = [x.spec if isinstance(x, Tensor) else x for x in call.given]
            wanted = "sizes that are fixed while the graph is built"
            raise UndecidedError(blame(f"this call needs {wanted}, but got {shapes}")) from error
        if found is None:
            raise
    return call.record(trace, *found)


def _cause(error: BaseException | None, kind: type[_Error]) -> _Error | None:
    """Checks of arguments often raise an error of their own in the place of the trace's."""
    return error if error is None or isinstance(error, kind) else _cause(error.__context__, kind)


def _outlined(value: Any, kind: Any) -> tuple[Any, list[Any]]:
    """`value` with a slot for each distinct `kind` in it, and what the slots stand for."""
    found = list({id(each): each for each in leaves(kind, value)}.values())
    slots = {id(each): _Slot(at) for at, each in enumerate(found)}
    return mapped(lambda each: slots[id(each)], kind, value), found


class _Call:
    """A call, less its tensors and symbolic sizes, with the settings that it was made under."""

    def __init__(self, function: Callable[..., Any], arguments: Any) -> None:
        self._function, self._name = function, blame("").removesuffix(": ")
        outline, given = _outlined(arguments, _VARYING)
        self._outline = mapped(np.copy, np.ndarray, outline)
        self.given: list[Any] = [x.dim if isinstance(x, OpenSize) else x for x in given]
        self._policy, self._default = mode().policy, default_dtype()
        self._shares_memory = self._draws = False
        self._resized: set[int] = set()
        self._retaped: set[int] = set()
        self._echoes: dict[int, int] | None = None
        """Results that were arguments themselves in every trial, as positions."""

    def _make(self, given: Sequence[Any]) -> Any:
        args, keywords = mapped(given.__getitem__, _Slot, self._outline)
        with using(mode().casting(self._policy)), defaulting_to(self._default):
            return self._function(*args, **keywords)

    def probe(
        self, trace: Trace, reads_values: bool, unknown: UnknownValuesError | None
    ) -> tuple[list[Spec], _Traits] | None:
        operands = [_operand(trace, x) if isinstance(x, Tensor) else x for x in self.given]
        integers = [each for each in leaves(int, self._outline) if type(each) is int]
        with untraced():
            found = Prober(self._trial, operands, integers).results(trace.hints(), reads_values)
        is_data = unknown and unknown.spec.dtype.is_float and unknown.spec.size != 1
        if found and is_data and not self._draws:  # it may select rows, as detection ops do
            return [_with_open_rows(spec) for spec in found[0]], found[1]
        return found

    def _trial(self, given: list[Any]) -> tuple[list[Spec], _Traits]:
        tensors = {at: x for at, x in enumerate(given) if isinstance(x, Tensor)}
        before = {at: _state_of(x) for at, x in tensors.items()}
        shapes = {at: x.spec.shape for at, x in tensors.items()}
        nodes = {at: x.node for at, x in tensors.items()}
        with drawing_from(seeded(0)) as has_drawn:
            outline, results = _outlined(self._make(given), Tensor)
        written = tuple([at for at, x in tensors.items() if before[at] != _state_of(x)])
        if not _holds_only_slots(outline):
            raise TypeError("a graph cannot give Python values")
        echoes = {n: at for n, y in enumerate(results) for at, x in tensors.items() if x is y}
        fresh = [y for n, y in enumerate(results) if n not in echoes]
        earlier = echoes if self._echoes is None else self._echoes
        self._echoes = dict(echoes.items() & earlier.items())
        self._draws |= has_drawn()
        self._shares_memory |= any(_share(x, y) for x in tensors.values() for y in fresh)
        specs = [x.spec for x in (*results, *map(given.__getitem__, written))]
        self._retaped |= {at for at in written if given[at].node is not nodes[at]}
        self._resized |= {at for at in written if given[at].spec.shape != shapes[at]}
        return specs, _Traits(outline, written)

    def record(self, trace: Trace, specs: list[Spec], traits: _Traits) -> Any:
        given, self.given = self.given, []  # the graph keeps this object
        needs_grad = any(isinstance(x, Tensor) and carries_grad(x.spec) for x in given)
        is_taped = needs_grad and mode().records and any(map(carries_grad, specs))
        known = symbols_of(
            n for x in given for n in (x.spec.shape if isinstance(x, Tensor) else [x])
        )
        # A run gives these sizes their values, and so can check them. The others it learns.
        shapes = [[n if symbols_of([n]) <= known else None for n in spec.shape] for spec in specs]
        arguments = [tuple(map(tuple, shapes)), *given]
        run = functools.partial(self._run, specs, traits.written)
        if not self._draws:
            results = defer(trace, self._name, run, arguments, specs)
        elif is_taped:  # the gradient makes the call again, and must meet the same draws
            seeded_run = functools.partial(_from_seed, run)
            results = defer(trace, self._name, seeded_run, [next_seed(), *arguments], specs)
        else:
            results = trace.call(self._name, run, tuple(arguments), specs)
        count = len(results) - len(traits.written)
        for at, value in zip(traits.written, results[count:], strict=True):
            fitted = value if at in self._resized else ops.reshape(value, given[at].spec.shape)
            with using(mode().recording(mode().records and at in self._retaped)):
                _overwrite(given[at], fitted)
        for at, (result, spec) in enumerate(zip(results[:count], specs, strict=False)):
            if self._echoes and at in self._echoes:
                results[at] = given[self._echoes[at]]
            elif spec.needs_grad and result.node is None:
                set_needs_grad(result, True)
        if self._shares_memory:
            shared = [*results, *[x for x in given if isinstance(x, Tensor)]]
            trace.seal(shared, f"{self._name} could only copy it here, where it would share it")
        return mapped(results.__getitem__, _Slot, traits.outline)

    def _run(
        self, specs: list[Spec], written: tuple[int, ...], shapes: Any, *given: Any
    ) -> list[Tensor]:
        own = [ops.copy(x) if at in written else x for at, x in enumerate(given)]
        results = [*_outlined(self._make(own), Tensor)[1], *map(own.__getitem__, written)]
        got = [x.spec for x in results]
        if len(got) != len(specs) or not all(map(_fits, got, specs, shapes)):
            problem = f"the graph was built for results of {specs}, but this run gave {got}"
            raise ValueError(f"{self._name}: {problem}")
        # A graph may reuse the memory of a result, and so must have it to itself.
        held = [x for x in own if isinstance(x, Tensor)]
        return [
            ops.copy(y) if any(_share(x, y) for x in [*held, *results[:at]]) else y
            for at, y in enumerate(results)
        ]


def _holds_only_slots(outline: Any) -> bool:
    if isinstance(outline, list | tuple):
        return all(map(_holds_only_slots, outline))
    return outline is None or isinstance(outline, _Slot)


def _state_of(x: Tensor) -> tuple[int, bytes]:
    return x.aliases.version, on_host(x).tobytes()


def _with_open_rows(spec: Spec) -> Spec:
    shape = (symbol(), *spec.shape[1:]) if spec.rank else ()
    return spec.dense(shape).with_grad(spec.needs_grad)


def _operand(trace: Trace, x: Tensor) -> Operand:
    if may_hold_sizes(x.spec):
        with contextlib.suppress(UntraceableError):
            return Operand(x.spec, trace.contents(x))
    return Operand(x.spec, None)


def _share(x: Tensor, y: Tensor) -> bool:
    return x is y or x.aliases is y.aliases is not UNSHARED


def _fits(got: Spec, wanted: Spec, shape: Sequence[int | None]) -> bool:
    fits = all(size in (None, own) for own, size in zip(got.shape, shape, strict=False))
    return fits and (got.dtype, got.rank) == (wanted.dtype, wanted.rank)


def _from_seed(run: Callable[..., list[Tensor]], seed: Tensor, *given: Any) -> list[Tensor]:
    with drawing_from(seeded(int(seed.buffer))):
        return run(*given)


def _overwrite(x: Tensor, value: Tensor) -> None:
    fits = (value.spec.shape, value.spec.dtype) == (x.spec.shape, x.spec.dtype)
    (ops.write if fits else ops.rebind)(x, value)
