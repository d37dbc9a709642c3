"""What rewritten functions call. On Python values each does what the statement did."""

import functools
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from oarlock import ops
from oarlock.capture import builtin_calls
from oarlock.capture.conversion import converted
from oarlock.capture.growing import GrowingList
from oarlock.capture.merging import UNSET
from oarlock.capture.reach import is_library
from oarlock.capture.run_sizes import RunSize
from oarlock.capture.variables import Variables, as_flag, choose, trace_branch, trace_loop
from oarlock.core.dim import UndecidedError
from oarlock.core.dtype import bool_, float32, int64
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import OpenSize, UntraceableError, tracer
from oarlock.ir.tracer import current_trace

Block = Callable[..., Any]
_MOST_UNROLLED = 32  # turns of a `range`, once a tensor decides whether to go on


def _is_open(value: object) -> bool:
    return isinstance(value, Tensor) and tracer() is not None


def _is_saved() -> bool:
    """Whether there is a graph that can neither be traced again nor give way to eager calls."""
    return (trace := tracer()) is not None and trace.may_be_saved


def _tested(value: Any) -> Any:
    value = builtin_calls.length(value) if isinstance(value, GrowingList) else value
    return value != 0 if isinstance(value, RunSize) else value


def convert(function: Block) -> Block:
    return converted(function, sys.modules[__name__])


def callee(function: Any) -> Any:
    if tracer() is None:
        return function
    if function is range:
        return _range
    if function is int or function is float or function is bool:
        return functools.partial(_as_number, function)
    if _is_saved() and (twin := builtin_calls.twin_of(function)):
        return twin
    method = None if isinstance(function, type) else getattr(type(function), "__call__", None)  # noqa: B004
    if not is_library(getattr(method, "__module__", "builtins")):
        return functools.partial(convert(method), function)  # type: ignore[arg-type]
    return convert(function)


def _as_number(kind: Any, *arguments: Any, **keywords: Any) -> Any:
    try:
        return kind(*arguments, **keywords)
    except (UntraceableError, UndecidedError):
        (value,) = arguments
        if isinstance(value, OpenSize):
            if not current_trace().may_be_saved:  # it is traced again, with the size fixed
                raise
            if kind is int:
                return value
            value = ops.copy(ops.as_operand(value), int64)
        dtype = {int: int64, float: float32, bool: bool_}[kind]
        is_wider = kind is float and value.spec.dtype.is_float
        return ops.reshape(value if is_wider else ops.cast(value, dtype), ())


def extended(items: Any, more: Iterable[Any]) -> Any:
    """`items.extend(more)`, for a list that only one variable holds."""
    if _is_saved():
        return items + [*more]  # noqa: RUF005
    items.extend(more)
    return items


def with_item(items: Any, value: Any, key: Any) -> Any:
    """`items[key] = value`, likewise."""
    items = items.copy() if _is_saved() and isinstance(items, list | dict) else items
    items[key] = value
    return items


def negation(value: Any) -> Any:
    value = _tested(value)
    return ops.logical_not(as_flag(value)) if _is_open(value) else not value


def conjunction(first: Block, *others: Block) -> Any:
    value = first()
    if others and _is_open(value):
        return choose(value, lambda: as_flag(conjunction(*others)), lambda: False)
    return conjunction(*others) if others and value else value


def disjunction(first: Block, *others: Block) -> Any:
    value = first()
    if others and _is_open(value):
        return choose(value, lambda: True, lambda: as_flag(disjunction(*others)))
    return value if not others or value else disjunction(*others)


def choice(test: Any, first: Block, second: Block) -> Any:
    if _is_open(test := _tested(test)):
        return choose(test, first, second)
    return first() if test else second()


def throw(error: Any) -> None:
    """In a traced branch or loop, only a run that gets there raises."""
    if tracer() is None or len(current_trace().regions) == 1:
        raise error
    current_trace().call("raise", _raise, (error,), [])


def _raise(error: Any) -> None:
    raise error.with_traceback(None) if isinstance(error, BaseException) else error


def require(test: Any, message: Block | None = None) -> None:
    choice(test, lambda: None, lambda: throw(AssertionError(*([message()] if message else []))))


def branch(test: Any, then: Block, otherwise: Block, assigned: Mapping[str, bool]) -> None:
    if _is_open(test := _tested(test)):
        trace_branch(test, (then, otherwise), Variables(then, assigned))
    else:
        (then if test else otherwise)()


def _goes_on(variables: Variables, stops: Sequence[str], test: Block = lambda: True) -> Any:
    flags = [lambda name=name: negation(variables.cells[name].cell_contents) for name in stops]
    return conjunction(*flags, test)


def while_loop(test: Block, body: Block, assigned: Mapping[str, bool], stops: list[str]) -> None:
    variables = Variables(body, assigned)

    def turn() -> Any:
        body()
        return _goes_on(variables, stops, test)

    flag = _goes_on(variables, stops, test)
    while not _is_open(flag):
        if not flag:
            return
        flag = turn()
    trace_loop(flag, turn, (test, body), variables)


class _Range(NamedTuple):
    """A `range` whose bounds only the run knows. Only a `for` statement can take it."""

    start: Any
    stop: Any
    step: Any

    def __iter__(self) -> Any:
        return iter(range(self.start, self.stop, self.step))

    def __reversed__(self) -> Any:
        count = -((self.start - self.stop) // self.step)
        return _Range(self.start + (count - 1) * self.step, self.start - self.step, -self.step)


def _range(*bounds: Any) -> Any:
    if not any(isinstance(each, Tensor | OpenSize) for each in bounds):
        return range(*bounds)
    return _Range(*((0, *bounds) if len(bounds) == 1 else bounds), *[1][: len(bounds) < 3])


def for_loop(items: Block, body: Block, assigned: Mapping[str, bool], stops: list[str]) -> None:
    variables, given = Variables(body, assigned), items()
    if isinstance(given, _Range):
        return _count(given, body, variables, stops)
    if _is_saved() and (rows := builtin_calls.indexed(given)):
        return _count(_Range(0, ops.size_of(rows.length), 1), body, variables, stops, rows.item)
    iterator: Iterable[Any] = iter(given)
    while _is_open(flag := _goes_on(variables, stops)) or flag:
        item = next(iterator, _END)  # type: ignore[call-overload]
        if item is _END:
            break
        if not _is_open(flag):
            body(item)
        elif isinstance(given, range) and len(given) > _MOST_UNROLLED:
            return _count(_Range(item, given.stop, given.step), body, variables, stops)
        else:
            trace_branch(flag, (functools.partial(body, item), lambda: None), _all_live(variables))
    return None


_END = object()


def _all_live(variables: Variables) -> Variables:
    """The next turn may read what this one assigns."""
    values = variables.read()
    was = variables.is_read_later
    variables.is_read_later = {name: was[name] or values[name] is not UNSET for name in was}
    return variables


def _count(
    bounds: _Range, body: Block, variables: Variables, stops: list[str], item: Block = lambda at: at
) -> None:
    start, stop, step = (
        ops.reshape(ops.copy(ops.as_operand(each), int64), ())
        for each in (bounds.start, bounds.stop, bounds.step)
    )
    ops.refuse_any(ops.equal(step, 0), "the step of a `range` must not be 0")
    position = start

    def is_inside() -> Tensor:
        return ops.where(step > 0, position < stop, position > stop)

    def turn() -> Any:
        nonlocal position
        body(item(position))
        position = position + step
        return _goes_on(variables, stops, is_inside)

    variables.cells["the position"] = Variables(turn, {"position": True}).cells["position"]
    variables.is_read_later = {**variables.is_read_later, "the position": True}
    trace_loop(_goes_on(variables, stops, is_inside), turn, [body], variables)
