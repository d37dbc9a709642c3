"""The enumerations of the inference API, and its versions."""

import enum

from oarlock.core.dtype import BY_LABEL
from oarlock.core.errors import blame
from oarlock.paddle import version
from oarlock.paddle._public import public

__all__ = [
    "DataType", "PlaceType", "PrecisionType", "get_num_bytes_of_data_type",
    "get_trt_compile_version", "get_trt_runtime_version", "get_version",
]  # fmt: skip

_PACKAGE = "paddle.inference"


@public(_PACKAGE)
class DataType(enum.IntEnum):
    """The element type of a handle."""

    FLOAT32 = 0
    INT64 = 1
    INT32 = 2
    UINT8 = 3
    INT8 = 4
    FLOAT16 = 5
    BOOL = 6
    FLOAT64 = 7
    BFLOAT16 = 8


@public(_PACKAGE)
class PrecisionType(enum.IntEnum):
    """The precision that an accelerator would compute in."""

    Float32 = 0
    Int8 = 1
    Half = 2
    Bfloat16 = 3


@public(_PACKAGE)
class PlaceType(enum.IntEnum):
    """A kind of device."""

    UNK = -1
    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM = 4


@public(_PACKAGE)
def get_num_bytes_of_data_type(dtype: DataType) -> int:
    """The size of one element."""
    if not isinstance(dtype, DataType):
        raise TypeError(blame(f"`dtype` must be a paddle.inference.DataType, but got {dtype!r}"))
    return BY_LABEL[dtype.name.lower()].itemsize


@public(_PACKAGE)
def get_version() -> str:
    """The version of Paddle that Oarlock stands in for, as lines of text."""
    return f"version: {version.full_version}\ncommit: {version.commit}\nbranch: HEAD\n"


@public(_PACKAGE)
def get_trt_compile_version() -> tuple[int, int, int]:
    """Zeros, since there is no TensorRT."""
    return 0, 0, 0


@public(_PACKAGE)
def get_trt_runtime_version() -> tuple[int, int, int]:
    """Zeros, since there is no TensorRT."""
    return 0, 0, 0
