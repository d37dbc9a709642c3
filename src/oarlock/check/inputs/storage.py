"""How each of Paddle's dtypes is held in NumPy."""

import functools
import math
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
import numpy.typing as npt

from oarlock.check.cases import DTYPES, TensorSpec

Array: TypeAlias = npt.NDArray[Any]

# NumPy lacks these, and a worker has only NumPy, so float32 holds their values.
_HELD_AS_FLOAT32 = ("bfloat16", "float8_e4m3fn", "float8_e5m2")


@functools.cache
def exact_dtype(dtype: str) -> np.dtype[Any]:
    return np.dtype(getattr(ml_dtypes, dtype) if dtype in _HELD_AS_FLOAT32 else dtype)


@functools.cache
def held_dtype(dtype: str) -> np.dtype[Any]:
    return np.dtype("float32" if dtype in _HELD_AS_FLOAT32 else dtype)


@functools.cache
def limits(dtype: str) -> tuple[Any, Any]:
    """The least and greatest finite values."""
    if dtype == "bool":
        return 0, 1
    if DTYPES[dtype].kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    greatest = float(ml_dtypes.finfo(exact_dtype(dtype)).max)  # type: ignore[no-untyped-call]
    return -greatest, greatest


def extent(spec: TensorSpec) -> int:
    """How many elements the tensor's memory spans."""
    if spec.strides is None or not spec.size:
        return spec.size
    return 1 + sum((size - 1) * step for size, step in zip(spec.shape, spec.strides, strict=True))


def bytes_needed(spec: TensorSpec) -> int:
    return max(spec.size, extent(spec)) * held_dtype(spec.dtype).itemsize


def store(values: npt.ArrayLike, spec: TensorSpec) -> Array:
    """Round `values` to the dtype, repeat them to fill the shape, and honour the strides."""
    array = np.asarray(values)
    if array.dtype.kind == "c" and spec.kind != "c":
        array = array.real
    if spec.dtype.startswith("float8"):  # Paddle's cast saturates, so no input can be infinite
        array = np.asarray(np.clip(array.astype(float), *limits(spec.dtype)))
    array = array.astype(exact_dtype(spec.dtype), "C").astype(held_dtype(spec.dtype), copy=False)
    if array.size != spec.size:
        array = repeated(array, spec.size)
    array = array.reshape(spec.shape)
    if spec.strides is None or not _may_overlap(spec.shape, spec.strides):
        return array
    memory = np.zeros(extent(spec), array.dtype)
    steps = [step * array.itemsize for step in spec.strides]
    view = np.lib.stride_tricks.as_strided(memory, spec.shape, steps)
    view[...] = array
    return view.copy()


def repeated(values: Array, count: int) -> Array:
    """As `np.resize`, which takes a step of Python for each repeat."""
    if not values.size:
        return np.zeros(count, values.dtype)
    return np.tile(values.reshape(-1), -(-count // values.size))[:count]


def _may_overlap(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    spanned = 1
    for step, size in sorted(zip(strides, shape, strict=True)):
        if size > 1 and step < spanned:
            return math.prod(shape) > 0
        spanned += (size - 1) * step
    return False
