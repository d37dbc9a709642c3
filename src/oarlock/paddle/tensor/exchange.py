"""DLPack. NumPy makes and consumes the capsules; we relabel the dtypes that it lacks."""

import ctypes
import functools
from types import SimpleNamespace
from typing import Any

import numpy as np

from oarlock.backends.api import placed_now
from oarlock.core.dtype import BY_NUMPY, bfloat16, float8_e4m3fn, float8_e5m2
from oarlock.core.errors import blame
from oarlock.core.spec import CPU
from oarlock.core.tensor import Array, Tensor, from_array
from oarlock.paddle import _args as args
from oarlock.paddle._public import member, public
from oarlock.paddle.device.places import device_named

__all__ = ["from_dlpack", "to_dlpack"]

_HOST = (1, 0)  # DLPack's device type and number
_UNSIGNED = 1
_NARROW_CODES = {bfloat16: 4, float8_e4m3fn: 10, float8_e5m2: 12}
_NARROW_DTYPES = {(code, 8 * dtype.itemsize): dtype for dtype, code in _NARROW_CODES.items()}


class _Header(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    ]


class _VersionedHeader(ctypes.Structure):
    _fields_ = [
        ("version", ctypes.c_uint32 * 2),
        ("context_and_deleter", ctypes.c_void_p * 2),
        ("flags", ctypes.c_uint64),
        ("tensor", _Header),
    ]


@functools.cache
def _capsule_function(name: str, result: type) -> Any:
    # A prototype of our own, since those on `ctypes.pythonapi` are shared by every library.
    return ctypes.PYFUNCTYPE(result, ctypes.py_object, ctypes.c_char_p)((name, ctypes.pythonapi))


def _header_of(capsule: object) -> tuple[_Header, bool]:
    """The header inside an unused capsule, and whether the capsule can say it is read-only."""
    is_valid = _capsule_function("PyCapsule_IsValid", ctypes.c_int)
    pointer = _capsule_function("PyCapsule_GetPointer", ctypes.c_void_p)
    if is_valid(capsule, b"dltensor"):
        return _Header.from_address(pointer(capsule, b"dltensor")), False
    if is_valid(capsule, b"dltensor_versioned"):
        versioned = _VersionedHeader.from_address(pointer(capsule, b"dltensor_versioned"))
        if versioned.version[0] == 1:  # another major version may have another layout
            return versioned.tensor, True
    wanted = "have a `__dlpack__` method, or be a DLPack 1 capsule that has not been used"
    raise ValueError(blame(f"`dlpack` must {wanted}, but got {type(capsule).__name__}"))


def _export(x: Tensor, copy: bool | None = None, **options: Any) -> Any:
    if x.spec.device != CPU and not copy:
        raise BufferError(blame(f"memory on {x.spec.device!r} cannot be shared; use cpu()"))
    values, code = args.values_of(x), _NARROW_CODES.get(x.spec.dtype)
    if any(step < 0 for step in values.strides):  # torch aborts the process on these
        if copy is False:
            raise BufferError(blame("a tensor with negative strides can only be sent as a copy"))
        values = values.copy()
    if code is None:
        return values.__dlpack__(copy=copy, **options)
    capsule = values.view(f"u{values.itemsize}").__dlpack__(copy=copy, **options)
    _header_of(capsule)[0].code = code
    return capsule


@member
def __dlpack__(
    self: Tensor,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    if self.spec.needs_grad:
        raise BufferError(blame("a tensor that needs a gradient cannot be shared; use detach()"))
    if stream is not None:
        raise AssertionError(blame(f"`stream` must be None on the CPU, but got {stream!r}"))
    device = None if dl_device is None else (dl_device[0], dl_device[1] or 0)
    return _export(self, copy, max_version=max_version, dl_device=device)


@member
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    return _HOST


@public()
def to_dlpack(x: Tensor) -> Any:
    """A DLPack capsule that shares the memory of `x`."""
    return _export(args.tensor(x, "x", TypeError))


@public()
def from_dlpack(dlpack: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor over the memory of a capsule, or of anything that has `__dlpack__`.

    Memory that is read-only, unaligned or repeated by strides of 0 is copied.
    """
    goal = CPU if device is None else device_named(device, "device")
    values = _consume(_capsule_of(dlpack) if hasattr(dlpack, "__dlpack__") else dlpack)
    made = from_array(values.copy() if copy else values)
    is_shared = goal == CPU and np.may_share_memory(made.buffer, values)
    if copy is False and values.size and not is_shared:
        raise BufferError(blame("`copy` is False, but this memory can only be used as a copy"))
    if isinstance(dlpack, Tensor) and not copy:
        made.aliases = dlpack.shared_aliases()
    return placed_now(made, goal)


def _capsule_of(source: Any) -> Any:
    try:
        return source.__dlpack__(max_version=(1, 0))
    except TypeError:  # a producer from before DLPack 1
        return source.__dlpack__()


def _consume(capsule: object) -> Array:
    header, is_versioned = _header_of(capsule)
    code, narrow = header.code, _NARROW_DTYPES.get((header.code, header.bits))
    if narrow is not None:
        header.code = _UNSIGNED
    producer: Any = SimpleNamespace(__dlpack__=lambda **options: capsule)
    try:
        values = np.from_dlpack(producer)
    except Exception:
        header.code = code
        raise
    if not is_versioned:
        # NumPy takes such memory for read-only, but its producers mean it to be written.
        interface = values.__array_interface__ | {"data": (values.ctypes.data, False)}
        values = np.asarray(SimpleNamespace(__array_interface__=interface, owner=values))
    if narrow is not None:
        return values.view(narrow.numpy)
    if values.dtype not in BY_NUMPY:
        raise ValueError(blame(f"`dlpack` must hold one of Paddle's dtypes, not {values.dtype}"))
    return values
