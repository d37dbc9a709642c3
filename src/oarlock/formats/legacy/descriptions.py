"""Paddle's `ProgramDesc` message as plain objects: blocks of variables and of ops."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from oarlock.core.dtype import BY_LABEL
from oarlock.formats.exported import MAX_NODES, Type
from oarlock.formats.legacy.wire import Kind, Wire
from oarlock.formats.pickles import FormatError
from oarlock.formats.records import DTYPE_CODES

DTYPES = {code: BY_LABEL[label] for label, code in DTYPE_CODES.items()}

_TENSOR, _ARRAY = 7, 13
_CALL_STACK = b"\n\x0cop_callstack"  # most of some files, and of no use

# By an attribute's type: the field with its value, that field's kind, and whether it is a list.
_VALUES: dict[int, tuple[int, Kind, bool]] = {
    0: (3, "integer", False), 1: (4, "float", False), 2: (5, "bytes", False),
    3: (6, "integer", True), 4: (7, "float", True), 5: (8, "bytes", True),
    6: (10, "integer", False), 7: (11, "integer", True), 8: (12, "integer", False),
    9: (13, "integer", False), 10: (14, "integer", True), 11: (15, "integer", True),
    12: (16, "double", True), 13: (17, "bytes", False), 14: (18, "bytes", True),
    15: (19, "double", False), 16: (20, "bytes", False), 17: (21, "bytes", True),
}  # fmt: skip
_TEXTS, _FLAGS, _VARIABLES, _SCALARS = (2, 5), (6, 7), (13, 14), (16, 17)
_ATTRIBUTE: dict[int, Kind] = {
    1: "bytes",
    2: "integer",
    **{number: kind for number, kind, _ in _VALUES.values()},
}


class Variable(NamedTuple):
    type: Type
    is_stored: bool
    is_parameter: bool
    stop_gradient: bool


class Named(NamedTuple):
    """An attribute that variables give at run time."""

    names: tuple[str, ...]
    is_list: bool


class Op(NamedTuple):
    """Inputs and outputs are the names of variables, by slot. Empty slots are left out."""

    name: str
    inputs: Mapping[str, tuple[str, ...]]
    outputs: Mapping[str, tuple[str, ...]]
    attributes: Mapping[str, Any]


class Block(NamedTuple):
    variables: Mapping[str, Variable]
    ops: tuple[Op, ...]


def read_blocks(data: bytes) -> list[Block]:
    reader = _Reader()
    blocks = [reader.block(each) for each in reader.fields(data, {1: "bytes"}).get(1, ())]
    if not blocks:
        raise FormatError("it holds no program")
    return blocks


class _Reader(Wire):
    def __init__(self) -> None:
        super().__init__()
        self._parts = 0
        # Most attributes and types repeat byte for byte.
        self._attributes: dict[bytes, tuple[str, Any]] = {}
        self._types: dict[bytes, tuple[int, Type]] = {}

    def block(self, message: bytes) -> Block:
        found = self.fields(message, {3: "bytes", 4: "bytes"})
        variables, ops = found.get(3, ()), found.get(4, ())
        self._parts += 1 + max(len(ops), len(variables) // 4)
        if self._parts > MAX_NODES:
            raise FormatError(f"it has over {MAX_NODES} ops, or four times as many variables")
        return Block(dict(map(self._variable, variables)), tuple(map(self._op, ops)))

    def _variable(self, message: bytes) -> tuple[str, Variable]:
        kinds: dict[int, Kind] = {1: "bytes", 2: "bytes", 3: "integer", 5: "integer", 6: "integer"}
        found = self.fields(message, kinds)
        declared = _last(found, 2, b"")
        if declared not in self._types:
            self._types[declared] = self._type(declared)
        kind, type_ = self._types[declared]
        is_stored = kind == _TENSOR and _last(found, 3, 0) != 0
        flags = _last(found, 5, 0) != 0, _last(found, 6, 0) != 0
        return _text(_last(found, 1, b"")), Variable(type_, is_stored, *flags)

    def _type(self, message: bytes) -> tuple[int, Type]:
        found = self.fields(message, {1: "integer", 3: "bytes", 4: "bytes"})
        kind = _last(found, 1, 0)
        if kind not in (_TENSOR, _ARRAY):
            return kind, Type()
        dense = self.fields(_last(found, 3 if kind == _TENSOR else 4, b""), {1: "bytes"})
        tensor = self.fields(_last(dense, 1, b""), {1: "integer", 2: "integer"})
        return kind, Type(
            DTYPES.get(_last(tensor, 1, -1)), tuple(tensor.get(2, ())), kind == _ARRAY
        )

    def _op(self, message: bytes) -> Op:
        found = self.fields(message, {1: "bytes", 2: "bytes", 3: "bytes", 4: "bytes"})
        if 3 not in found:
            raise FormatError("it has an op without a name")
        attributes = []
        for each in found.get(4, ()):
            if not each.startswith(_CALL_STACK):
                if each not in self._attributes:
                    self._attributes[each] = self._attribute(each)
                attributes.append(self._attributes[each])
        slots = self._slots(found.get(1, [])), self._slots(found.get(2, []))
        return Op(_text(found[3][-1]), *slots, dict(attributes))

    def _slots(self, messages: list[bytes]) -> dict[str, tuple[str, ...]]:
        slots = [self.fields(each, {1: "bytes", 2: "bytes"}) for each in messages]
        return {_text(_last(it, 1, b"")): tuple(map(_text, it[2])) for it in slots if 2 in it}

    def _attribute(self, message: bytes) -> tuple[str, Any]:
        found = self.fields(message, _ATTRIBUTE)
        name, code = _text(_last(found, 1, b"")), _last(found, 2, -1)
        if code not in _VALUES:
            raise FormatError(f"its attribute {name!r} has the unknown type {code}")
        number, kind, is_list = _VALUES[code]
        values = found.get(number, [])
        if not is_list:
            values = [_last(found, number, b"" if kind == "bytes" else 0)]
        if code in _VARIABLES:
            return name, Named(tuple(map(_text, values)), is_list)
        if code in _TEXTS:
            values = list(map(_text, values))
        elif code in _FLAGS:
            values = list(map(bool, values))
        elif code in _SCALARS:
            values = list(map(self._scalar, values))
        return name, values if is_list else values[0]

    def _scalar(self, message: bytes) -> Any:
        found = self.fields(message, {2: "integer", 3: "integer", 4: "double", 5: "bytes"})
        if 5 in found:
            parts = self.fields(found[5][-1], {1: "double", 2: "double"})
            return complex(_last(parts, 1, 0.0), _last(parts, 2, 0.0))
        return bool(found[2][-1]) if 2 in found else _last(found, 3, _last(found, 4, 0))


def _last(found: Mapping[int, list[Any]], number: int, default: Any) -> Any:
    """Of a field that is given several times, the last value counts."""
    return values[-1] if (values := found.get(number)) else default


def _text(data: bytes) -> str:
    return data.decode("utf-8", "replace")
