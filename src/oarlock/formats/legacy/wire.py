"""Protobuf's wire format.

The library would save nothing: importing it takes about as long as reading a model with this.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypeAlias

from oarlock.formats.pickles import FormatError

MAX_FIELDS = 2**23

Kind: TypeAlias = Literal["integer", "float", "double", "bytes"]
_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
_WIRE_TYPES = {"integer": _VARINT, "double": _FIXED64, "bytes": _SIZED, "float": _FIXED32}
_FIXED = {_FIXED64: struct.Struct("<d"), _FIXED32: struct.Struct("<f")}
_TRUNCATED = "it is cut short or damaged: a field goes past the end of its message"


class Wire:
    """Reads the messages of one file, and counts their fields against one limit."""

    def __init__(self) -> None:
        self._allowance = MAX_FIELDS

    def fields(self, message: bytes, kinds: Mapping[int, Kind]) -> dict[int, list[Any]]:
        """The values of each field that is present and in `kinds`, by its number."""
        found: dict[int, list[Any]] = {}
        at, end = 0, len(message)
        while at < end:
            self._spend()
            tag, at = _varint(message, at)
            number, wire_type = tag >> 3, tag & 7
            if number <= 0:
                raise FormatError("it is no program, or is damaged: a field has no number")
            value, at = _value(message, at, wire_type)
            if (kind := kinds.get(number)) is None:
                continue
            if wire_type == _WIRE_TYPES[kind]:
                found.setdefault(number, []).append(value)
            elif wire_type == _SIZED:
                found.setdefault(number, []).extend(self._packed(value, _WIRE_TYPES[kind]))
            else:
                raise FormatError(f"it is no program, or is damaged: field {number} has no {kind}")
        return found

    def _packed(self, row: bytes, wire_type: int) -> Iterator[Any]:
        at = 0
        while at < len(row):
            self._spend()
            value, at = _value(row, at, wire_type)
            yield value

    def _spend(self) -> None:
        self._allowance -= 1
        if self._allowance < 0:
            raise FormatError(f"it has over {MAX_FIELDS} fields")


def encoded(fields: Iterable[tuple[int, Any]]) -> bytes:
    """A message of numbered fields: integers, texts, and lists of fields for inner messages."""
    parts: list[bytes] = []
    for number, value in fields:
        if isinstance(value, int):
            parts += _as_varint(number << 3 | _VARINT), _as_varint(value % 2**64)
        else:
            content = value.encode(errors="replace") if isinstance(value, str) else encoded(value)
            parts += _as_varint(number << 3 | _SIZED), _as_varint(len(content)), content
    return b"".join(parts)


def _as_varint(value: int) -> bytes:
    shifts = range(0, max(value.bit_length(), 1), 7)
    return bytes([value >> shift & 0x7F | (shift != shifts[-1]) << 7 for shift in shifts])


def _value(message: bytes, at: int, wire_type: int) -> tuple[Any, int]:
    if wire_type == _VARINT:
        return _varint(message, at)
    if wire_type == _SIZED:
        size, at = _varint(message, at)
        if not 0 <= size <= len(message) - at:
            raise FormatError(_TRUNCATED)
        return message[at : at + size], at + size
    if (layout := _FIXED.get(wire_type)) is None:
        raise FormatError(f"it is no program, or is damaged: a field has wire type {wire_type}")
    if at + layout.size > len(message):
        raise FormatError(_TRUNCATED)
    return layout.unpack_from(message, at)[0], at + layout.size


def _varint(message: bytes, at: int) -> tuple[int, int]:
    """A signed 64-bit integer, and the position after it."""
    if at < len(message) and message[at] < 0x80:
        return message[at], at + 1
    value = 0
    for count, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return (value + 2**63) % 2**64 - 2**63, at + count + 1
    raise FormatError(_TRUNCATED)
