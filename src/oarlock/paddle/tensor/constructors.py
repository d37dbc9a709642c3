"""Making tensors as torch and NumPy spell it."""

from typing import Any, ClassVar

import numpy as np

from oarlock import ops
from oarlock.core import dtype as dtypes
from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Number, Tensor, detached, from_array
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike, IntsLike
from oarlock.paddle._public import public, spread_sizes
from oarlock.paddle.device.places import device_named
from oarlock.paddle.tensor.conversion import to_tensor
from oarlock.paddle.tensor.creation import full, like, placed

__all__ = [
    "create_tensor",
    "BFloat16Tensor", "BoolTensor", "ByteTensor", "CharTensor", "DoubleTensor", "FloatTensor",
    "HalfTensor", "IntTensor", "LongTensor", "ShortTensor", "as_tensor", "asarray", "from_numpy",
]  # fmt: skip

_takes_size = public(method=True, respell=spread_sizes(1))


@public()
def as_tensor(
    data: Any,
    dtype: DTypeLike | None = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Copy a number, a nested list, an array or a tensor. `paddle.tensor(...)` calls this."""
    return placed(to_tensor(data, dtype), device, requires_grad, pin_memory)


@public()
def from_numpy(ndarray: Array) -> Tensor:
    """A tensor of an array's values. As in Paddle, and unlike in torch, it is a copy."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(blame(f"`ndarray` must be a NumPy array, but got {type(ndarray).__name__}"))
    return to_tensor(ndarray)


@public()
def asarray(
    obj: Any,
    *,
    dtype: DTypeLike | None = None,
    device: Any = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of `obj`. It is a copy unless `copy` is False, which shares memory or raises."""
    if copy is not False:
        return as_tensor(obj, dtype, device, requires_grad)
    shared = detached(obj) if isinstance(obj, Tensor) else None
    if isinstance(obj, np.ndarray) and obj.dtype in dtypes.BY_NUMPY:
        shared = from_array(obj.view())
        shared = shared if np.may_share_memory(shared.buffer, obj) or not obj.size else None
    stays = shared is not None and shared.spec.device == device_named(device, "device")
    if shared is None or not stays or like(shared, dtype)[1] is not shared.spec.dtype:
        raise ValueError(blame("`copy` is False, but `obj` can only be used as a copy"))
    return placed(shared, device, requires_grad)


class _Typed:
    _dtype: ClassVar[dtypes.DType]

    def __new__(cls, *given: Any, **named: Any) -> Any:
        if all(isinstance(size, int) for size in given) and named.keys() <= {"device"}:
            made = ops.full(args.integers(given or 0, "sizes"), 0, cls._dtype)
            return placed(made, named.get("device"), False)
        return Tensor(*given, **{"dtype": cls._dtype} | named)


@public("paddle.tensor", method=True)
def create_tensor(dtype: DTypeLike, name: str | None = None, persistable: bool = False) -> Tensor:
    """An empty tensor, for `paddle.assign` to fill."""
    tensor = ops.full((0,), 0, args.dtype(dtype))
    named: Any = tensor
    if name:
        named.name = name
    named.persistable = bool(persistable)
    return tensor


def _typed(name: str, dtype: dtypes.DType) -> type[Tensor]:
    text = f"Makes a {dtype.label} tensor from sizes (zeros), a list, an array or a tensor."
    return public()(type(name, (_Typed,), {"_dtype": dtype, "__doc__": text}))


BFloat16Tensor = _typed("BFloat16Tensor", dtypes.bfloat16)
BoolTensor = _typed("BoolTensor", dtypes.bool_)
ByteTensor = _typed("ByteTensor", dtypes.uint8)
CharTensor = _typed("CharTensor", dtypes.int8)
DoubleTensor = _typed("DoubleTensor", dtypes.float64)
FloatTensor = _typed("FloatTensor", dtypes.float32)
HalfTensor = _typed("HalfTensor", dtypes.float16)
IntTensor = _typed("IntTensor", dtypes.int32)
LongTensor = _typed("LongTensor", dtypes.int64)
ShortTensor = _typed("ShortTensor", dtypes.int16)


@public(method=True)
def new_full(
    x: Tensor,
    size: IntsLike,
    fill_value: Number | Tensor,
    *,
    dtype: DTypeLike | None = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`fill_value` in the shape `size`, and by default in the dtype of `x`."""
    return placed(full(size, fill_value, like(x, dtype)[1]), device, requires_grad, pin_memory)


def _new(name: str, value: int, text: str) -> None:
    def new(
        x: Tensor,
        size: IntsLike,
        *,
        dtype: DTypeLike | None = None,
        device: Any = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
    ) -> Tensor:
        return placed(full(size, value, like(x, dtype)[1]), device, requires_grad, pin_memory)

    new.__name__ = name
    new.__doc__ = f"{text} in the shape `size`, and by default in the dtype of `x`."
    _takes_size(new)


_new("new_empty", 0, "A tensor to be overwritten")
_new("new_ones", 1, "Ones")
_new("new_zeros", 0, "Zeros")
