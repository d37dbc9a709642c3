"""A recursive-descent parser for case lines. Nothing in a line is ever evaluated."""

import math
import re
from collections.abc import Callable
from typing import Any

from oarlock.check.cases.case import Case
from oarlock.check.cases.values import (
    DTYPES,
    DtypeValue,
    ListValue,
    PlaceValue,
    SizeValue,
    TensorSpec,
    TypeValue,
    Value,
)

MAX_LENGTH = 1_000_000
MAX_DEPTH = 32
MAX_DIGITS = 100

_REAL = r"(?:(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?+|(?:math\.)?(?:inf|nan)(?![a-ik-z_]))"
_API = re.compile(r"\s*(paddle(?:\.[A-Za-z_]\w*)++)\s*\(", re.ASCII)
_KEYWORD = re.compile(r"\s*([A-Za-z_]\w*+)\s*=", re.ASCII)
_SEPARATOR = re.compile(r"\s*(,?)\s*")
_BARE_NAME = re.compile(r"""\s*(["']?)([\w.:]+)\1\s*\)""", re.ASCII)
_VALUE = re.compile(
    rf"""\s*+(?:
        # The commonest value, matched whole for speed.
        (?P<tensor>Tensor\(\[(?P<shape>(?:\d{{1,18}}(?:,\ \d{{1,18}})*+)?)\],"(?P<dtype>\w+)"\))
      | (?P<imaginary>(?:[-+]?{_REAL}(?=[-+]))?[-+]?{_REAL}j)
      | (?P<integer>[-+]?\d++(?![.eE]))
      | (?P<real>[-+]?{_REAL})
      | (?P<string>"[^"]*+"|'[^'"]*+')
      | (?P<opening>(?:[A-Za-z_][\w.]*+\s*+)?[(\[])
      | (?P<word>[A-Za-z_][\w.]*+|\.\.\.)
    )""",
    re.VERBOSE | re.ASCII,
)
_WORDS: dict[str, Value] = {
    "None": None,
    "True": True,
    "False": False,
    "Ellipsis": ...,
    "...": ...,
}
_TYPE = re.compile(
    r"bool|int|float|complex|numpy\.(bool_?|u?int(8|16|32|64)|float(16|32|64)|complex(64|128))"
)
_PLACE = re.compile(r"[a-z_]+(:\d+)?")
_TENSOR_OPTIONS = ("place", "is_contiguous", "strides", "values")


class ParseError(ValueError):
    """A malformed line. Columns count from 1."""

    def __init__(self, message: str, column: int) -> None:
        super().__init__(message, column)
        self.message = message
        self.column = column

    def __str__(self) -> str:
        return f"column {self.column}: {self.message}"


def parse(line: str) -> Case:
    if len(line) > MAX_LENGTH:
        raise ParseError(f"the line is longer than {MAX_LENGTH:,} characters", MAX_LENGTH + 1)
    parser = _Parser(line)
    if not (api := _API.match(line)):
        raise parser.expected("a call such as `paddle.abs(...)`")
    parser.at = api.end()
    args, kwargs = parser.items(")", keywords=True)
    if line[parser.at :].strip():
        raise parser.expected("the end of the line")
    return Case(api[1], tuple(args), kwargs)


def parse_value(text: str) -> Value:
    return _Parser(text).value()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.depth = 0

    def expected(self, wanted: str) -> ParseError:
        rest = self.text[self.at :].lstrip()
        found = repr(rest[:12]) if rest else "the end of the line"
        return ParseError(f"expected {wanted}, found {found}", len(self.text) - len(rest) + 1)

    def items(self, closing: str, keywords: bool = False) -> tuple[list[Any], dict[str, Any]]:
        """Read values up to and past `closing`."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ParseError(f"values are nested more than {MAX_DEPTH} deep", self.at)
        args: list[Value] = []
        kwargs: dict[str, Value] = {}
        if self.separator():
            raise ParseError("expected a value, found ','", self.text.rindex(",", 0, self.at) + 1)
        while not self.text.startswith(closing, self.at):
            if keywords and (keyword := _KEYWORD.match(self.text, self.at)):
                if keyword[1] in kwargs:
                    raise ParseError(f"`{keyword[1]}` is given twice", keyword.start(1) + 1)
                self.at = keyword.end()
                kwargs[keyword[1]] = self.value()
            elif kwargs:
                raise self.expected(f"`name=value` or `{closing}`")
            else:
                args.append(self.value())
            if not self.separator() and not self.text.startswith(closing, self.at):
                raise self.expected(f"`,` or `{closing}`")
        self.at += 1
        self.depth -= 1
        return args, kwargs

    def separator(self) -> bool:
        """Skip spaces and at most one comma, and say whether there was one."""
        match = _SEPARATOR.match(self.text, self.at)
        assert match is not None  # the pattern matches the empty string
        self.at = match.end()
        return bool(match[1])

    def value(self) -> Value:
        match = _VALUE.match(self.text, self.at)
        if match is None or (kind := match.lastgroup) is None:
            raise self.expected("a value")
        self.at = match.end()
        try:
            return self.convert(kind, match)
        except ParseError:
            raise
        except (ValueError, OverflowError) as error:
            raise ParseError(str(error), match.start(kind) + 1) from None

    def convert(self, kind: str, match: re.Match[str]) -> Value:
        token = match[kind]
        if kind == "tensor":
            shape = match["shape"].split(",") if match["shape"] else ()
            return TensorSpec(tuple(map(int, shape)), _dtype(match["dtype"]))
        if kind == "integer":
            if len(token) > MAX_DIGITS:
                raise ValueError(f"an integer may have {MAX_DIGITS} digits at most")
            return int(token)
        if kind == "opening":
            return self.compound(token[:-1].rstrip() + token[-1])
        if kind == "string":
            if not token.isprintable():
                raise ValueError("a string may hold only printable characters")
            return token[1:-1]
        if kind == "word":
            return _word(token)
        return (float if kind == "real" else complex)(token.replace("math.", ""))

    def compound(self, opening: str) -> Value:
        if opening in ("list[", "["):
            return ListValue(self.items("]")[0])
        if opening == "Tensor(":
            return _tensor(*self.items(")", keywords=True))
        if from_items := _FROM_ITEMS.get(opening):
            return from_items(self.items(")")[0])
        if from_name := _FROM_NAME.get(opening):
            if not (name := _BARE_NAME.match(self.text, self.at)):
                raise self.expected("a name and `)`")
            self.at = name.end()
            return from_name(name[2])
        raise ValueError(f"unknown kind of value `{opening[:40]}`")


def _word(word: str) -> Value:
    if word in _WORDS:
        return _WORDS[word]
    if word.startswith("paddle."):
        return DtypeValue(_dtype(word))
    raise ValueError(f"unknown name `{word[:40]}`")


def _dtype(name: str) -> str:
    if (dtype := name.removeprefix("paddle.")) not in DTYPES:
        raise ValueError(f"unknown dtype `{name[:40]}`")
    return dtype


def _matching(pattern: re.Pattern[str], name: str, what: str) -> str:
    if not pattern.fullmatch(name):
        raise ValueError(f"unknown {what} `{name[:40]}`")
    return name


def _sizes(value: Value, what: str) -> tuple[int, ...]:
    if not isinstance(value, tuple) or any(type(size) is not int or size < 0 for size in value):
        raise ValueError(f"{what} must be a list of integers, none negative")
    return tuple(value)


def _size(items: list[Any]) -> SizeValue:
    if len(items) != 1 or not isinstance(items[0], tuple) or set(map(type, items[0])) - {int}:
        raise ValueError("`paddle.Size` takes one list of integers")
    return SizeValue(items[0])


def _slice(items: list[Any]) -> slice:
    if not 1 <= len(items) <= 3:
        raise ValueError(f"`slice` takes one to three bounds, not {len(items)}")
    return slice(*items)


def _complex(items: list[Any]) -> complex:
    if len(items) != 2 or set(map(type, items)) - {int, float}:
        raise ValueError("`complex` takes two real numbers")
    return complex(*items)


def _grouped(items: list[Any]) -> Value:
    """Bare parentheses: a tuple, or a complex number as Python prints it."""
    return items[0] if len(items) == 1 and type(items[0]) is complex else tuple(items)


def _tensor(args: list[Any], options: dict[str, Any]) -> TensorSpec:
    if len(args) != 2 or not isinstance(args[1], str | DtypeValue):
        raise ValueError('`Tensor` takes a shape and a dtype, as in `Tensor([2, 3],"float32")`')
    if unknown := [key for key in options if key not in _TENSOR_OPTIONS]:
        raise ValueError(f"`Tensor` takes {', '.join(_TENSOR_OPTIONS)}, not `{unknown[0][:40]}`")
    shape = _sizes(args[0], "a tensor's shape")
    dtype = _dtype(args[1]) if isinstance(args[1], str) else args[1].name
    place = options.get("place")
    if place is not None:
        name = place.name if isinstance(place, PlaceValue) else str(place)
        place = _matching(_PLACE, name, "place")
    return TensorSpec(shape, dtype, _strides(shape, options), place, _values(options.get("values")))


def _strides(shape: tuple[int, ...], options: dict[str, Any]) -> tuple[int, ...] | None:
    if (given := options.get("strides")) is not None:
        if len(strides := _sizes(given, "`strides`")) != len(shape):
            raise ValueError(f"a tensor of {len(shape)} axes has {len(strides)} strides")
        return strides
    if options.get("is_contiguous", True):
        return None
    if len(shape) > MAX_DEPTH:
        raise ValueError(f"a strided tensor may have {MAX_DEPTH} axes at most")
    # Any layout but the dense one will do: leave a gap after each element.
    return tuple(2 * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _values(given: Value) -> str | tuple[complex, ...] | None:
    if given is None or isinstance(given, str):
        return given
    numbers = given if isinstance(given, tuple) else (given,)
    if not numbers or not all(isinstance(number, int | float | complex) for number in numbers):
        raise ValueError("`values` must be a recipe's name, a number or a flat list of numbers")
    return tuple(numbers)


_FROM_ITEMS: dict[str, Callable[[list[Any]], Value]] = {
    "tuple(": tuple,
    "(": _grouped,
    "slice(": _slice,
    "complex(": _complex,
    "paddle.Size(": _size,
}
_FROM_NAME: dict[str, Callable[[str], Value]] = {
    "Dtype(": lambda name: DtypeValue(_dtype(name)),
    "VarType(": lambda name: DtypeValue(_dtype(name), legacy=True),
    "type(": lambda name: TypeValue(_matching(_TYPE, name, "type")),
    "Place(": lambda name: PlaceValue(_matching(_PLACE, name, "place")),
}
