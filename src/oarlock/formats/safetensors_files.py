"""Files in the safetensors format: named arrays, and nothing else."""

from collections.abc import Mapping
from typing import BinaryIO

import numpy as np

from oarlock.core.dtype import BY_LABEL
from oarlock.core.spec import MAX_RANK
from oarlock.core.tensor import Array
from oarlock.formats.pickles import FormatError

_LABELS = {
    "BOOL": "bool", "U8": "uint8", "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64",
    "F16": "float16", "BF16": "bfloat16", "F32": "float32", "F64": "float64", "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2",
}  # fmt: skip


def encode(arrays: Mapping[str, Array]) -> bytes:
    import safetensors.numpy

    for name, array in arrays.items():
        if array.dtype.name not in _LABELS.values():
            raise FormatError(f"safetensors has no dtype for `{name}`, which is {array.dtype}")
    if "__metadata__" in arrays:
        raise FormatError("the key __metadata__ is reserved")
    # The library copies an array's memory as it lies, whatever its strides.
    return safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})


def read(file: BinaryIO) -> dict[str, Array]:
    """The arrays from the file's position to its end, sorted by name."""
    import safetensors

    try:
        entries = dict(safetensors.deserialize(file.read()))  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise FormatError(f"it is a cut or damaged safetensors file ({error})") from None
    arrays = {}
    for name, entry in sorted(entries.items()):
        label, shape = _LABELS.get(entry["dtype"]), entry["shape"]
        if label is None or len(shape) > MAX_RANK:
            raise FormatError(f"no tensor can hold `{name}`, which is {entry['dtype']} {shape}")
        try:
            arrays[name] = np.frombuffer(entry["data"], BY_LABEL[label].numpy).reshape(shape)
        except ValueError:
            raise FormatError(f"`{name}` has the impossible shape {shape}") from None
    return arrays
