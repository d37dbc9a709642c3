"""One legacy op while it is rewritten, and the rows that say how a regular one is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from oarlock.core.dtype import DType, float64, int64
from oarlock.formats.exported import Node, Slot
from oarlock.formats.legacy.descriptions import DTYPES, Named, Op
from oarlock.formats.legacy.scopes import Scope
from oarlock.formats.pickles import FormatError

_NUMBERS = (bool, int, float, complex)


class Call:
    def __init__(self, op: Op, scope: Scope) -> None:
        self.op, self.scope, self.emit = op, scope, scope.emit
        self.unread = set(op.inputs)

    def fault(self, cause: str) -> FormatError:
        return FormatError(f"its op {self.op.name!r} {cause}")

    def names(self, slot: str) -> tuple[str, ...]:
        self.unread.discard(slot)
        return self.op.inputs.get(slot, ())

    def many(self, slot: str) -> tuple[int, ...]:
        return tuple(map(self.scope.read, self.names(slot)))

    def one(self, slot: str = "X") -> int:
        if len(values := self.many(slot)) != 1:
            raise self.fault(f"needs one input {slot}, but has {len(values)}")
        return values[0]

    def optional(self, slot: str) -> int | None:
        return self.one(slot) if slot in self.op.inputs else None

    def attribute(self, name: str, default: Any) -> Any:
        """An attribute of the same kind as `default`. A type there stands for no default."""
        kind = default if isinstance(default, type) else type(default)
        if name not in self.op.attributes and kind is default:
            raise self.fault(f"lacks the attribute {name!r}")
        value = self.op.attributes.get(name, default)
        if not isinstance(value, _NUMBERS if kind in _NUMBERS else kind):
            raise self.fault(f"needs a {kind.__name__} as {name!r}, but has {value!r:.60}")
        if kind is int and not isinstance(value, int):
            raise self.fault(f"needs an integer as {name!r}, but has {value}")
        return value

    def dtype(self, name: str = "dtype", default: int = 5) -> DType | None:
        if (code := self.attribute(name, default)) >= 0 and code not in DTYPES:
            raise self.fault(f"has the unknown dtype {code}")
        return DTYPES.get(code)

    def number(self, value: Any) -> int:
        dtype = int64 if isinstance(value, int) else float64
        return self.emit("full", shape=[1], value=value, dtype=dtype)

    def integers(self, values: Sequence[int]) -> int:
        return self.emit("full_int_array", value=list(values), dtype=int64)

    def output(self, slot: str = "Out") -> str:
        if len(names := self.op.outputs.get(slot, ())) != 1:
            raise self.fault(f"needs one output {slot}, but has {len(names)}")
        return names[0]

    def give(self, value: int, slot: str = "Out") -> None:
        self.scope.assign(self.output(slot), value)

    def finish(self, op: str, operands: Sequence[Slot], outputs: str, **attributes: Any) -> None:
        """Append a node whose results go to the slots `outputs`. A `*` marks a list."""
        results: list[Slot] = []
        for slot in outputs.split():
            names = self.op.outputs.get(slot.rstrip("*"), ())
            values = tuple([self.scope.values.new() for _ in names])
            for name, value in zip(names, values, strict=True):
                self.scope.assign(name, value)
            results.append(values if slot.endswith("*") else values[0] if values else None)
        node = Node(op, tuple(operands), tuple(results), attributes)
        self.scope.steps.append(node)
        if results and isinstance(results[0], int):
            self.scope.values.makers[results[0]] = node


Rule: TypeAlias = Callable[[Call], None]
Operand: TypeAlias = Callable[[Call], Slot]


@dataclass(frozen=True)
class Number:
    """An operand of PIR that was an attribute, which the input `tensor` overrides."""

    attribute: str
    default: Any
    tensor: str = ""

    def __call__(self, call: Call) -> Slot:
        given = call.optional(self.tensor) or _named(call, self.attribute)
        return given or call.number(call.attribute(self.attribute, self.default))


@dataclass(frozen=True)
class Integers:
    """Like `Number`, for a list. The input `items` gives a tensor for each of its items."""

    attribute: str
    tensor: str = ""
    items: str = ""
    default: tuple[int, ...] = ()

    def __call__(self, call: Call) -> Slot:
        whole, items = call.optional(self.tensor), call.many(self.items)
        # Only `reshape2` is ever given both, and there the items win.
        given = items or whole or _named(call, self.attribute)
        return given or call.integers(call.attribute(self.attribute, list(self.default)))


def _named(call: Call, attribute: str) -> Slot:
    if not isinstance(given := call.op.attributes.get(attribute), Named):
        return None
    values = tuple(map(call.scope.read, given.names))
    return values if given.is_list else values[0]


@dataclass(frozen=True)
class Was:
    """An attribute that had another name."""

    name: str
    default: Any

    def __call__(self, call: Call) -> Any:
        return call.attribute(self.name, self.default)


def dtype(name: str = "dtype", default: int = 5) -> Callable[[Call], DType | None]:
    return lambda call: call.dtype(name, default)


def layout(name: str = "data_format", default: str = "NCHW") -> Callable[[Call], str]:
    return lambda call: str(call.attribute(name, default).replace("AnyLayout", default))


def row(op: str, *operands: str | Operand, to: str = "Out", **attributes: Any) -> Rule:
    """The rule for an op that becomes the one PIR op `op`.

    Operands are in PIR's order. A string lists input slots, where `*` marks a list and `?` an
    optional one. Attributes have PIR's names, and each is a default, a type if it must be given,
    or a function of the call.
    """
    wanted = [it for each in operands for it in (each.split() if isinstance(each, str) else [each])]

    def rule(call: Call) -> None:
        found = {
            name: how(call) if _is_function(how) else call.attribute(name, how)
            for name, how in attributes.items()
        }
        call.finish(op, [_operand(call, each) for each in wanted], to, **found)

    return rule


def _is_function(how: Any) -> bool:
    return callable(how) and not isinstance(how, type)


def _operand(call: Call, how: str | Operand) -> Slot:
    if not isinstance(how, str):
        return how(call)
    if how.endswith("*?"):
        return call.many(how[:-2]) or None
    if how.endswith("*"):
        return call.many(how[:-1])
    return call.optional(how[:-1]) if how.endswith("?") else call.one(how)
