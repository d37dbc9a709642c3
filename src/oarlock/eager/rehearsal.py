"""Makes a call on tensors that show nothing but their Specs, and lists the plans that it runs.

If the call gets by on those, any call with the same Specs and other arguments runs the same plans.
As in a trace, it may not read values, draw random ones or write to a tensor.
"""

import contextvars
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn, cast

from oarlock.core.mode import Mode, Plan, current_mode, mode
from oarlock.core.op import View
from oarlock.core.source import plan_factory
from oarlock.core.tensor import UNSHARED, Tensor
from oarlock.core.tracing import Placeholder, Tracer, current_tracer

_MAX_STEPS = 200
_MAX_CONSTANT_BYTES = 1 << 14


class Unrepeatable(Exception):
    """The call needs more than Specs. Nothing has been changed, so it can be made again."""


class _Value:
    """A tensor of the call. `constant` holds it, if no argument has a part in it."""

    def __init__(self, constant: Tensor | None = None, shares: Sequence["_Value"] = ()) -> None:
        self.constant, self.shares = constant, shares


class _Hidden(Placeholder):
    """The buffer of a stand-in."""

    def __init__(self, real: Tensor, value: _Value) -> None:
        self.real, self.value = real, value


class _Step(NamedTuple):
    plan: Plan
    operands: list[_Value]
    results: list[_Value]


class _Refusing:
    """The tracer during the call, which has no answer to anything."""

    def __init__(self, refuse: Callable[[], NoReturn]) -> None:
        self._refuse = refuse

    def __getattr__(self, name: str) -> NoReturn:
        self._refuse()


class _Rehearsal(Mode):
    """The mode during the call."""

    def __init__(self, real: Mode) -> None:
        super().__init__(real.records, real.policy)
        self.steps: list[_Step] = []
        self.has_refused = False  # the call may catch the exception and go on
        self._real, self._outside = real, contextvars.copy_context()

    def refuse(self, *ignored: object) -> NoReturn:
        self.has_refused = True
        raise Unrepeatable

    def _variant(self, records: bool, policy: object) -> NoReturn:
        self.refuse()

    def __missing__(self, signature: tuple[Any, ...]) -> Plan:
        kind = signature[0]
        if kind.updates or len(self.steps) == _MAX_STEPS:
            self.refuse()
        if not (kind.has("loop") or issubclass(kind, View)):
            split = len(signature) - len(kind.fields)
            if any(r.is_symbolic for r in kind(*signature[split:]).results(*signature[1:split])):
                self.refuse()  # values decide a size
        return functools.partial(self._run, self._outside.run(self._real.__getitem__, signature))

    def _run(self, plan: Plan, *operands: Tensor) -> Any:
        given = [self.behind(x) for x in operands]
        made = self._outside.run(plan, *[x.real for x in given])
        is_constant = all(x.value.constant is not None for x in given)
        results = []
        for real in made if isinstance(made, tuple) else (made,):
            shares = [x.value for x in given if _share_memory(x.real, real)]
            value = _Value(real if is_constant and _is_small(real) else None, shares)
            results.append(_stand_in(real, value))
        self.steps.append(_Step(plan, [x.value for x in given], [y.buffer.value for y in results]))
        return tuple(results) if isinstance(made, tuple) else results[0]

    def behind(self, x: Tensor) -> _Hidden:
        hidden = x.buffer
        if not isinstance(hidden, _Hidden):  # the call made it from its other arguments
            if x.spec.needs_grad or not _is_small(x):
                self.refuse()
            return _Hidden(x, _Value(x))
        if x.spec is not hidden.real.spec or vars(x) or hasattr(x, "node") or hasattr(x, "aliases"):
            self.refuse()  # the call has changed it
        return hidden


def rehearse(
    function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Any, Plan, object]:
    """The call's result, a function of its tensors that repeats it, and what that holds for."""
    rehearsal, stand_ins, keyed_by = _Rehearsal(mode()), list[Tensor](), list[Any]()

    def hide(argument: Any) -> Any:
        keyed_by.extend([type(argument), getattr(argument, "spec", None)])
        if not isinstance(argument, Tensor):
            keyed_by.append(argument)
            return argument
        stand_ins.append(_stand_in(argument, _Value()))
        return stand_ins[-1]

    def perform() -> Any:
        current_mode.set(rehearsal)
        current_tracer.set(cast(Tracer, _Refusing(rehearsal.refuse)))
        given, values = _mapped(hide, (args, list(keywords.values())))
        return function(*given, **dict(zip(keywords, values, strict=True)))

    try:
        outline = contextvars.copy_context().run(perform)
    except Exception:  # if the fault is the caller's, the ordinary call will say so
        raise Unrepeatable from None
    if rehearsal.has_refused or not is_plain_result(outline):
        raise Unrepeatable
    inputs = [rehearsal.behind(x).value for x in stand_ins]
    found = _mapped(lambda y: rehearsal.behind(y) if isinstance(y, Tensor) else y, outline)
    replay = _Script(inputs, rehearsal.steps, found).compiled()
    result = _mapped(lambda y: y.real if isinstance(y, _Hidden) else y, found)
    return result, replay, (mode(), function, list(keywords), keyed_by)


def refuse_rehearsal() -> None:
    """For code with an effect that a replay would lose, such as a warning."""
    if isinstance(current := mode(), _Rehearsal):
        current.refuse()


def is_plain_result(result: Any) -> bool:
    """Whether it is a tensor without attributes of its own, or a sequence of those or of sizes."""
    if isinstance(result, list | tuple):
        return bool(result) and all(type(each) is int or is_plain_result(each) for each in result)
    return type(result) is Tensor and vars(result).keys() <= {"origin"}


def _stand_in(real: Tensor, value: _Value) -> Tensor:
    """Its other slots stay empty, so that reading one raises."""
    tensor = object.__new__(type(real))
    tensor.spec, tensor.buffer = real.spec, _Hidden(real, value)
    return tensor


def _is_small(x: Tensor) -> bool:
    return cast(int, x.spec.size) * x.spec.dtype.itemsize <= _MAX_CONSTANT_BYTES


def _share_memory(x: Tensor, y: Tensor) -> bool:
    return x is y or x.aliases is y.aliases is not UNSHARED


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """Visits arguments in the order in which a key lists their tensors."""
    if isinstance(value, slice):
        return slice(*_mapped(change, (value.start, value.stop, value.step)))
    if isinstance(value, list | tuple):
        return _maker(value)([_mapped(change, each) for each in value])
    return change(value)


def _maker(sequence: Any) -> Any:
    kind = type(sequence)
    if kind not in (list, tuple) and not kind.__module__.startswith("oarlock."):
        raise Unrepeatable  # a user's class may behave in any way
    return getattr(kind, "_make", kind)


class _Script:
    """The steps as straight-line Python, without those that give the same tensor every time."""

    def __init__(self, inputs: list[_Value], steps: list[_Step], outline: Any) -> None:
        self.inputs, self.outline = inputs, outline
        self.returned: list[_Value] = []
        _mapped(lambda y: self.returned.append(y.value) if isinstance(y, _Hidden) else y, outline)
        fresh = list(self.returned)  # the caller may write to these
        for value in fresh:
            fresh += value.shares
        self.steps = [
            step for step in steps if any(y.constant is None or y in fresh for y in step.results)
        ]
        if not {*inputs}.union(*[step.results for step in self.steps]).issuperset(fresh):
            raise Unrepeatable
        self.names = {value: f"x{at}" for at, value in enumerate(inputs)}
        self.constants: list[Any] = []

    def compiled(self) -> Plan:
        if isinstance(self.outline, _Hidden) and len(self.steps) == 1:
            (step,) = self.steps
            if (step.operands, step.results) == (self.inputs, self.returned):
                return step.plan
        last_uses = {x: step for step in self.steps for x in step.operands}
        body = []
        for step in self.steps:
            call = f"{self.constant(step.plan)}({', '.join(map(self.spelled, step.operands))})"
            self.names |= {y: f"y{len(self.names) + at}" for at, y in enumerate(step.results)}
            body.append(f"{', '.join(map(self.spelled, step.results))} = {call}")
            ended = [x for x in dict.fromkeys(step.operands) if last_uses[x] is step]
            kept = [*self.inputs, *self.returned]
            body += [f"del {self.names[x]}" for x in ended if x in self.names and x not in kept]
        body.append(f"return {self.spelled(self.outline)}")
        return _factory(len(self.constants), len(self.inputs), tuple(body))(*self.constants)

    def constant(self, value: Any) -> str:
        self.constants.append(value)
        return f"c{len(self.constants) - 1}"

    def spelled(self, part: Any) -> str:
        part = part.value if isinstance(part, _Hidden) else part
        if isinstance(part, _Value):
            return self.names.get(part) or self.constant(part.constant)
        if not isinstance(part, list | tuple):
            return self.constant(part)
        items = f"[{', '.join(map(self.spelled, part))}]"
        return items if type(part) is list else f"{self.constant(_maker(part))}({items})"


@functools.lru_cache(1024)
def _factory(constants: int, arity: int, body: tuple[str, ...]) -> Callable[..., Plan]:
    return plan_factory([f"c{at}" for at in range(constants)], arity, list(body), {})
