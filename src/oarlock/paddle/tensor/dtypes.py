"""Paddle's names for dtypes, their limits, and the default dtype."""

import builtins
import contextlib
import enum
from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np

from oarlock.core.dtype import (
    ALL,
    INTEGERS,
    DType,
    bfloat16,
    bool_,
    complex64,
    complex128,
    float8_e4m3fn,
    float8_e5m2,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
)
from oarlock.core.errors import blame
from oarlock.eager import shortcuts
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike
from oarlock.paddle._public import public

__all__ = [
    "bfloat16", "bool", "cdouble", "cfloat", "complex64", "complex128", "double", "dtype", "finfo",
    "float", "float8_e4m3fn", "float8_e5m2", "float16", "float32", "float64", "get_default_dtype",
    "half", "iinfo", "int", "int8", "int16", "int32", "int64", "long", "pstring", "raw",
    "set_default_dtype", "short", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip

dtype = DType
bool, short, int, long = bool_, int16, int32, int64
half, float, double, cfloat, cdouble = float16, float32, float64, complex64, complex128

for _each in ALL:
    setattr(DType, _each.name, _each)  # as members of Paddle's enum


class _NameOnly(enum.Enum):
    """Dtypes that libraries list in their tables, but that no tensor has."""

    UNDEFINED, UINT16, UINT32, UINT64, PSTRING = 0, 4, 6, 8, 14

    def __repr__(self) -> str:
        return f"<DataType.{self.name}: {self.value}>"


raw, uint16, uint32, uint64, pstring = _NameOnly

_default = float32


def default_dtype() -> DType:
    return _default


@contextlib.contextmanager
def defaulting_to(chosen: DType) -> Iterator[None]:
    if chosen is _default:
        yield
        return
    usual = _default
    _set_default(chosen)
    try:
        yield
    finally:
        _set_default(usual)


def _set_default(chosen: DType) -> None:
    global _default
    if chosen is not _default:
        _default = chosen
        shortcuts.forget()


def dtype_or_default(value: DTypeLike | None) -> DType:
    return _default if value is None else args.dtype(value)


@public()
def get_default_dtype() -> str:
    """The name of the dtype that new float tensors get."""
    return _default.label


@public()
def set_default_dtype(d: DTypeLike) -> None:
    """Choose the dtype that new float tensors get."""
    chosen = None if d is None or d is builtins.float else args.dtype(d, "d")
    if chosen is None or chosen not in (float16, bfloat16, float32, float64):
        raise TypeError(blame(f"`d` must be float16, bfloat16, float32 or float64, but got {d}"))
    _set_default(chosen)


class Limits:
    """What `finfo` and `iinfo` give. An integer dtype has only `min`, `max`, `bits` and `dtype`."""

    min: Any
    max: Any
    bits: builtins.int
    dtype: str
    eps: builtins.float
    resolution: builtins.float
    smallest_normal: builtins.float
    tiny: builtins.float

    def __init__(self, function: str, **limits: Any) -> None:
        self._function = function
        vars(self).update(limits)

    def __repr__(self) -> str:
        listed = [
            f"{name}={value:g}" if isinstance(value, builtins.float) else f"{name}={value}"
            for name, value in vars(self).items()
            if name != "_function"
        ]
        return f"paddle.{self._function}({', '.join(listed)})"


@public(aliases={"type": "dtype"})
def finfo(dtype: DTypeLike) -> Limits:
    """The range and precision of a float dtype, or of a complex dtype's parts."""
    real = args.dtype(dtype).real
    if not real.is_float:
        raise ValueError(blame(f"`dtype` must be float or complex, but got {real.label}"))
    known = ml_dtypes.finfo(real.numpy)  # type: ignore[no-untyped-call]
    tiny = builtins.float(known.smallest_normal)
    return Limits(
        "finfo",
        min=builtins.float(known.min),
        max=builtins.float(known.max),
        eps=builtins.float(known.eps),
        resolution=10.0 ** -builtins.int(-np.log10(builtins.float(known.eps))),
        smallest_normal=tiny,
        tiny=tiny,
        bits=8 * real.itemsize,
        dtype=real.label,
    )


@public(aliases={"type": "dtype"})
def iinfo(dtype: DTypeLike) -> Limits:
    """The range of an integer dtype."""
    chosen = args.dtype(dtype)
    if chosen not in INTEGERS:
        raise ValueError(blame(f"`dtype` must be an integer dtype, but got {chosen.label}"))
    known = np.iinfo(chosen.numpy)
    return Limits("iinfo", min=known.min, max=known.max, bits=known.bits, dtype=chosen.label)
