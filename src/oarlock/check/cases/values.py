"""The immutable values that a case line can hold."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, NamedTuple, TypeAlias


class DtypeInfo(NamedTuple):
    kind: str  # NumPy's letters: b, i, u, f or c
    itemsize: int


DTYPES = {
    "bool": DtypeInfo("b", 1),
    **{f"int{8 * size}": DtypeInfo("i", size) for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}": DtypeInfo("u", size) for size in (1, 2, 4, 8)},
    "float8_e4m3fn": DtypeInfo("f", 1),
    "float8_e5m2": DtypeInfo("f", 1),
    "bfloat16": DtypeInfo("f", 2),
    **{f"float{8 * size}": DtypeInfo("f", size) for size in (2, 4, 8)},
    **{f"complex{8 * size}": DtypeInfo("c", size) for size in (8, 16)},
}


@dataclass(frozen=True, slots=True)
class TensorSpec:
    """A tensor without its data.

    `strides` count elements. `values` overrides the API's input rule, with the name of a
    recipe or with numbers that repeat until the tensor is full.
    """

    shape: tuple[int, ...]
    dtype: str
    strides: tuple[int, ...] | None = None
    place: str | None = None
    values: str | tuple[complex, ...] | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def kind(self) -> str:
        return DTYPES[self.dtype].kind


@dataclass(frozen=True, slots=True)
class DtypeValue:
    """`paddle.float32`, or the member of the older `VarType` enum if `legacy`."""

    name: str
    legacy: bool = False


@dataclass(frozen=True, slots=True)
class TypeValue:
    """A Python or NumPy scalar type, such as `int` or `numpy.float32`."""

    name: str


@dataclass(frozen=True, slots=True)
class PlaceValue:
    """A device, such as `cpu` or `gpu:0`."""

    name: str


class ListValue(tuple[Any, ...]):
    """What the call receives as a list."""

    __slots__ = ()


class SizeValue(tuple[int, ...]):
    """What the call receives as a `paddle.Size`."""

    __slots__ = ()


Value: TypeAlias = (
    bool
    | int
    | float
    | complex
    | str
    | EllipsisType
    | slice
    | tuple[Any, ...]
    | TensorSpec
    | DtypeValue
    | TypeValue
    | PlaceValue
    | None
)


def leaves(value: Any) -> Iterator[Any]:
    """Everything inside nested lists, tuples and slices, from left to right."""
    if isinstance(value, slice):
        value = (value.start, value.stop, value.step)
    if isinstance(value, tuple | list):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """The same nesting, with `change(leaf)` in place of each leaf."""
    if isinstance(value, slice):
        return slice(*map_leaves((value.start, value.stop, value.step), change))
    if isinstance(value, tuple | list):
        return type(value)([map_leaves(item, change) for item in value])
    return change(value)
