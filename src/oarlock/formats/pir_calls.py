"""What a call of one of Paddle's ops looks like, and how a row of the table spells an op as one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from oarlock.core.dim import Dim
from oarlock.core.dtype import DType, float32, int64
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Number


class Given(NamedTuple):
    """An operand of the op that is being spelled. `number` is its value, if it is a constant."""

    position: int
    spec: Spec
    number: Number | None = None


class Call(NamedTuple):
    """An operand is a `Given`, a call, a list of them, or None if it is optional and left out."""

    name: str
    operands: Sequence[Any]
    attributes: Mapping[str, Any]
    spec: Spec | None = None
    """Of a call that is an operand: its result, unless that is like the outer call's."""


class Word(str):
    """An attribute that prints without quotes."""


Parts: TypeAlias = tuple[Sequence[Any], Mapping[str, Any]]


class Row(NamedTuple):
    name: str
    kind: type[Op]
    write: Callable[..., Parts | None]
    """From an op and its operands to Paddle's operands and attributes, or None if they differ."""
    read: Callable[..., tuple[Any, ...]] | None
    """From Paddle's attributes and operands to an op and its operands. Another row may serve."""


def full(value: Number, dtype: DType = float32, shape: tuple[int, ...] = (1,)) -> Call:
    attributes = {"dtype": dtype, "place": Word("Place(cpu)"), "shape": list(shape), "value": value}
    return Call("pd_op.full", (), attributes, Spec(shape, dtype))


def integers(values: Sequence[Dim]) -> Call:
    attributes = {"dtype": int64, "place": Word("Place(cpu)"), "value": sizes(values)}
    return Call("pd_op.full_int_array", (), attributes, Spec((len(values),), int64))


def sizes(values: Sequence[Dim]) -> list[int]:
    return [value if isinstance(value, int) else -1 for value in values]


def value_of(call: Call) -> Any:
    """What `full` or `integers` holds."""
    value = call.attributes["value"]
    return tuple(value) if isinstance(value, list) else value


def plain(name: str, kind: type[Op], fixed: Mapping[str, Any] = {}, **attributes: Any) -> Row:
    """An op with Paddle's operands. A field must be as in `fixed`, or else is an attribute.

    `attributes` are further ones, or say which field one is, as in `keep_dim=Field("keepdim")`.
    """
    renamed = {each: key for key, each in attributes.items() if isinstance(each, Field)}
    keys = {field: renamed.get(Field(field), field) for field in kind.fields if field not in fixed}

    def write(op: Op, *operands: Given) -> Parts | None:
        if any(getattr(op, field) != value for field, value in fixed.items()):
            return None
        return operands, attributes | {key: getattr(op, field) for field, key in keys.items()}

    def read(given: Mapping[str, Any], *operands: Any) -> tuple[Any, ...]:
        return kind(**fixed, **{field: given[key] for field, key in keys.items()}), *operands

    return Row(name, kind, write, read)


class Field(str):
    """The name of one of an op's fields."""
