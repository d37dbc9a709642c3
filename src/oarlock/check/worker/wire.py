"""Messages between processes: JSON, with arrays beside it as raw buffers."""

import json
import struct
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

Message = dict[str, Any]

_SIZES = struct.Struct("<QQ")
_ALIGNMENT = 16

# What a process that forks workers is asked, and answers: a command, then a pid or a status.
ORDER = struct.Struct("<cq")
START, STOP = b"+", b"-"


@dataclass(frozen=True, eq=False)
class Array:
    """A tensor's values and the name of its dtype. Floats that NumPy lacks are held as float32.

    A Python number or list has the name of its type, such as `int`.
    """

    values: NDArray[Any]
    dtype: str


def send(stream: IO[bytes], message: Message) -> None:
    buffers: list[Any] = []
    size = 0

    def describe(array: Array) -> Message:
        nonlocal size
        values, start = array.values, size
        padding = -values.nbytes % _ALIGNMENT
        buffers.extend([np.ascontiguousarray(values).reshape(-1).view(np.uint8), bytes(padding)])
        size += values.nbytes + padding
        return {"$array": [array.dtype, values.dtype.str, values.shape, start]}

    text = json.dumps(message, default=describe).encode()
    for part in (_SIZES.pack(len(text), size), text, *buffers):
        stream.write(part)
    stream.flush()


def receive(stream: IO[bytes]) -> Message:
    """The next message. Raises EOFError if the other end has gone."""
    text_size, data_size = _SIZES.unpack(_read(stream, _SIZES.size))
    text, data = _read(stream, text_size), _read(stream, data_size)

    def restore(item: Message) -> Any:
        if "$array" not in item:
            return item
        dtype, storage, shape, start = item["$array"]
        return Array(np.ndarray(shape, storage, data, start), dtype)

    message: Message = json.loads(text, object_hook=restore)
    return message


def _read(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data
