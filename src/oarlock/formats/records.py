"""Paddle's binary record of one tensor. A `.pdiparams` file is a row of them."""

import math
import os
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from oarlock.core.dtype import BY_LABEL
from oarlock.core.spec import MAX_ELEMENTS, MAX_RANK
from oarlock.core.tensor import Array
from oarlock.formats.pickles import FormatError

DTYPE_CODES = {
    "bool": 0, "int16": 1, "int32": 2, "int64": 3, "float16": 4, "float32": 5, "float64": 6,
    "uint8": 20, "int8": 21, "bfloat16": 22, "complex64": 23, "complex128": 24,
}  # fmt: skip
_DTYPES = {code: BY_LABEL[label].numpy for label, code in DTYPE_CODES.items()}
_DTYPE_TAG, _SIZE_TAG = 0x08, 0x10  # fields 1 and 2 of a protobuf message, as varints


def write_record(array: Array, file: BinaryIO) -> None:
    if array.dtype.name not in DTYPE_CODES:
        raise FormatError(f"the binary format has no dtype for {array.dtype}")
    description = bytearray([_DTYPE_TAG, DTYPE_CODES[array.dtype.name]])
    for size in array.shape:
        description.append(_SIZE_TAG)
        while size > 0x7F:
            description.append(size & 0x7F | 0x80)
            size >>= 7
        description.append(size)
    file.write(struct.pack("<IQII", 0, 0, 0, len(description)) + description)
    file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def read_record(file: BinaryIO) -> Array:
    """The record at the file's position. Sequence offsets, if it has any, are passed over."""
    start, end = file.tell(), file.seek(0, os.SEEK_END)
    file.seek(start)

    def available(count: int) -> int:
        if count > end - file.tell():
            raise FormatError(f"it ends at byte {end}, before its data does")
        return count

    def take(count: int) -> bytes:
        return file.read(available(count))

    def unsigned(width: int) -> int:
        return int.from_bytes(take(width), "little")

    version = unsigned(4)
    for _ in range(unsigned(8)):
        take(unsigned(8))
    versions, numbers = (version, unsigned(4)), list(_varints(take(unsigned(4))))
    tags, (code, *shape) = numbers[::2], numbers[1::2] or [-1]
    fits = len(shape) <= MAX_RANK and math.prod(filter(None, shape)) < MAX_ELEMENTS
    is_described = tags == [_DTYPE_TAG, *[_SIZE_TAG] * len(shape)] and code in _DTYPES
    if any(versions) or not is_described or not fits:
        raise FormatError(f"the record at byte {start} does not describe a tensor")
    data = np.empty(available(math.prod(shape) * _DTYPES[code].itemsize), np.uint8)
    if file.readinto(data.data) < data.size:  # type: ignore[attr-defined]
        raise FormatError("it shrank while it was being read")
    return data.view(_DTYPES[code]).reshape(shape)


def _varints(data: bytes) -> Iterator[int]:
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80 or shift > 63:
            yield value
            value = shift = 0
