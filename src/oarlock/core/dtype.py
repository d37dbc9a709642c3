"""Element types."""

import enum
from typing import Any

import ml_dtypes
import numpy as np


class Kind(enum.IntEnum):
    """Families of dtypes, in the order in which they promote."""

    BOOL = 0
    INTEGER = 1
    FLOAT = 2
    COMPLEX = 3


class DType:
    """An element type. There is one object for each, so they compare by identity."""

    def __init__(self, scalar: type, kind: Kind, value: int) -> None:
        self.numpy: np.dtype[Any] = np.dtype(scalar)
        self.label = self.numpy.name
        self.itemsize = self.numpy.itemsize
        self.kind = kind
        self.is_float = kind is Kind.FLOAT
        self.is_complex = kind is Kind.COMPLEX
        self.is_inexact = kind >= Kind.FLOAT
        # These two are the members of Paddle's DataType enum.
        self.name = self.label.upper()
        self.value = value

    @property
    def widened(self) -> "DType":
        """The dtype that arithmetic runs in: float32 for narrower floats."""
        return float32 if self.is_float and self.itemsize < 4 else self

    @property
    def real(self) -> "DType":
        return {complex64: float32, complex128: float64}.get(self, self)

    @property
    def complex(self) -> "DType":
        """The narrowest complex dtype that holds this one's values."""
        return complex128 if self.real is float64 else complex64

    def __str__(self) -> str:
        return f"paddle.{self.label}"

    def __repr__(self) -> str:
        return f"<DataType.{self.name}: {self.value}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return dtype_named, (self.label,)


bool_ = DType(np.bool_, Kind.BOOL, 1)
uint8 = DType(np.uint8, Kind.INTEGER, 2)
int8 = DType(np.int8, Kind.INTEGER, 3)
int16 = DType(np.int16, Kind.INTEGER, 5)
int32 = DType(np.int32, Kind.INTEGER, 7)
int64 = DType(np.int64, Kind.INTEGER, 9)
float32 = DType(np.float32, Kind.FLOAT, 10)
float64 = DType(np.float64, Kind.FLOAT, 11)
complex64 = DType(np.complex64, Kind.COMPLEX, 12)
complex128 = DType(np.complex128, Kind.COMPLEX, 13)
float16 = DType(np.float16, Kind.FLOAT, 15)
bfloat16 = DType(ml_dtypes.bfloat16, Kind.FLOAT, 16)
float8_e4m3fn = DType(ml_dtypes.float8_e4m3fn, Kind.FLOAT, 17)
float8_e5m2 = DType(ml_dtypes.float8_e5m2, Kind.FLOAT, 18)

INTEGERS: tuple[DType, ...] = (uint8, int8, int16, int32, int64)
FLOAT8S: tuple[DType, ...] = (float8_e4m3fn, float8_e5m2)
FLOATS: tuple[DType, ...] = (*FLOAT8S, float16, bfloat16, float32, float64)
COMPLEXES: tuple[DType, ...] = (complex64, complex128)
INEXACT: tuple[DType, ...] = (*FLOATS, *COMPLEXES)
REALS: tuple[DType, ...] = (bool_, *INTEGERS, *FLOATS)
NUMBERS: tuple[DType, ...] = (*INTEGERS, *INEXACT)
ALL: tuple[DType, ...] = (bool_, *NUMBERS)

_LARGEST = {float8_e4m3fn: 448.0, float8_e5m2: 57344.0}

BY_LABEL = {dtype.label: dtype for dtype in ALL}
BY_NUMPY = {dtype.numpy: dtype for dtype in ALL}


def dtype_named(label: str) -> DType:
    return BY_LABEL[label]


def convert(array: Any, dtype: DType) -> np.ndarray[Any, Any]:
    """Cast a NumPy value as Paddle casts, copying only if its dtype differs."""
    values = np.asarray(array)
    if values.dtype == dtype.numpy:
        return values
    if values.dtype.kind == "c" and dtype.kind in (Kind.INTEGER, Kind.FLOAT):
        values = values.real
    source = BY_NUMPY.get(values.dtype)
    if source is not None and source.widened is not source:
        values = values.astype(np.float32)  # the narrow floats have no casts among themselves
    if dtype in FLOAT8S:
        largest = _LARGEST[dtype]
        values = np.asarray(np.clip(values.astype(np.float64), -largest, largest))
    return _quietly_cast(values, dtype)


@np.errstate(all="ignore")  # half the cost of a `with` block
def _quietly_cast(values: np.ndarray[Any, Any], dtype: DType) -> np.ndarray[Any, Any]:
    return values.astype(dtype.numpy)
