"""Writes programs in Paddle's older format, including ones that today's Paddle cannot write."""

import io
import struct

import numpy as np

from oarlock.formats.records import DTYPE_CODES, write_record

TENSOR, FEEDS, FETCHES, ARRAY = 7, 9, 10, 13


class SubBlock(int):
    """An attribute that names a block."""


def varint(value):
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    """A list is a repeated field."""
    if isinstance(value, list):
        return b"".join(field(number, each) for each in value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def attribute(name, value):
    if isinstance(value, list):
        code, number = {int: (3, 6), float: (4, 7), str: (5, 8)}[type(value[0]) if value else int]
    else:
        kinds = {int: (0, 3), float: (1, 4), str: (2, 5), bool: (6, 10), SubBlock: (8, 12)}
        code, number = kinds[type(value)]
    return field(1, name) + field(2, code) + field(number, value)


def op(name, inputs, outputs, **attributes):
    """Slots are given as "X=a,b Y=c". A value in bytes is a whole attribute."""

    def slots(text):
        pairs = [each.split("=") for each in text.split(" ") if each]
        return [field(1, slot) + field(2, names.split(",")) for slot, names in pairs]

    settings = [v if isinstance(v, bytes) else attribute(k, v) for k, v in attributes.items()]
    return field(1, slots(inputs)) + field(2, slots(outputs)) + field(3, name) + field(4, settings)


def variable(name, shape=(), dtype="float32", kind=TENSOR, stored=False):
    tensor = field(1, field(1, DTYPE_CODES[dtype]) + field(2, list(shape)))
    described = field({TENSOR: 3, ARRAY: 4}[kind], tensor) if kind in (TENSOR, ARRAY) else b""
    return field(1, name) + field(2, field(1, kind) + described) + field(3, stored)


def block(index, variables, ops):
    return field(1, field(1, index) + field(2, index - 1) + field(3, variables) + field(4, ops))


def program(ops, inputs, outputs=("y",), parameters=None, variables=(), blocks=()):
    """`inputs` and `parameters` are arrays by name. Each of `blocks` is a list of ops."""
    declared = [
        variable("feed", kind=FEEDS, stored=True),
        variable("fetch", kind=FETCHES, stored=True),
        *[variable(name, x.shape, x.dtype.name) for name, x in inputs.items()],
        *[variable(k, x.shape, x.dtype.name, stored=True) for k, x in (parameters or {}).items()],
        *variables,
    ]
    feeds = [op("feed", "X=feed", f"Out={name}", col=at) for at, name in enumerate(inputs)]
    fetches = [op("fetch", f"X={name}", "Out=fetch", col=at) for at, name in enumerate(outputs)]
    # Some published models list their feeds backwards.
    first = block(0, declared, [*feeds[::-1], *ops, *fetches[::-1]])
    return first + b"".join(block(at + 1, [], each) for at, each in enumerate(blocks))


def records(*arrays):
    file = io.BytesIO()
    for array in arrays:
        write_record(np.asarray(array), file)
    return file.getvalue()


def save(folder, ops, inputs, parameters=None, **parts):
    """Write `model.pdmodel` and `model.pdiparams`, and give the first."""
    stored = [array for _, array in sorted((parameters or {}).items())]
    (folder / "model.pdiparams").write_bytes(records(*stored))
    (folder / "model.pdmodel").write_bytes(program(ops, inputs, parameters=parameters, **parts))
    return folder / "model.pdmodel"
