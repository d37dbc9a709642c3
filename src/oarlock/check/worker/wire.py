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
    """An array that `message` holds twice travels once, and arrives as one object."""
    buffers: list[Any] = []
    starts: dict[Array, int] = {}
    size = 0

    def describe(array: Array) -> Message:
        nonlocal size
        values = array.values
        if array not in starts:
            starts[array] = size
            padding = _ALIGNMENT - values.nbytes % _ALIGNMENT  # never 0, so that starts differ
            buffers.extend([values.ravel().view(np.uint8), bytes(padding)])
            size += values.nbytes + padding
        return {"$array": [array.dtype, values.dtype.str, values.shape, starts[array]]}

    text = json.dumps(message, default=describe).encode()
    for part in (_SIZES.pack(len(text), size), text, *buffers):
        stream.write(part)
    stream.flush()


def receive(stream: IO[bytes]) -> Message:
    """The next message. Raises EOFError if the other end has gone."""
    text_size, data_size = _SIZES.unpack(_read(stream, _SIZES.size))
    text, data = _read(stream, text_size), _read(stream, data_size)
    arrays: dict[int, Array] = {}

    def restore(item: Message) -> Any:
        if "$array" not in item:
            return item
        dtype, storage, shape, start = item["$array"]
        if start not in arrays:
            arrays[start] = Array(np.ndarray(shape, storage, data, start), dtype)
        return arrays[start]

    message: Message = json.loads(text, object_hook=restore)
    return message


def _read(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data
