"""Python and NumPy values to tensors, and back."""

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import backend, from_host, placed_now
from oarlock.core.dtype import (
    BY_NUMPY,
    FLOAT8S,
    DType,
    bfloat16,
    complex64,
    complex128,
    convert,
    float32,
    float64,
    int64,
)
from oarlock.core.errors import blame
from oarlock.core.placement import current_device
from oarlock.core.spec import CPU, Spec
from oarlock.core.tensor import Array, Tensor, detached, from_array, set_needs_grad
from oarlock.core.tracing import tracer
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike, values_of
from oarlock.paddle._public import member, public
from oarlock.paddle.device.places import device_named
from oarlock.paddle.tensor.dtypes import default_dtype

__all__ = ["to_tensor", "tolist"]

_BITS = {bfloat16: np.uint16, **dict.fromkeys(FLOAT8S, np.int8)}
"""The NumPy dtypes in which Paddle hands over the bits of those that NumPy lacks."""

_LEAST_ALIGNED_BYTES = 1 << 15


@public()
def to_tensor(
    data: Any, dtype: DTypeLike | None = None, place: Any = None, stop_gradient: bool = True
) -> Tensor:
    """Copy a number, a nested list, an array or a tensor into a new leaf."""
    device = current_device() if place is None else device_named(place, "place")
    chosen = None if dtype is None else args.dtype(dtype)
    if isinstance(data, Tensor) and tracer() is not None:
        made = ops.transfer(ops.copy(detached(data), chosen), device)
        set_needs_grad(made, not stop_gradient)
        return made
    if isinstance(data, np.ndarray | np.generic):
        values = _copied(data) if device == CPU else np.asarray(data)
    elif not isinstance(data, Tensor | list | tuple | int | float | complex):
        wanted = "a number, a list, a tuple, a NumPy array or a Tensor"
        raise TypeError(blame(f"`data` must be {wanted}, but got {type(data).__name__}"))
    elif _holds_tensors(data):
        values = _array_of(_on_host(data))
    else:
        values = _array_of(data)
        chosen = chosen or _dtype_of_literals(values.dtype)
    made = from_array(_in_dtype(values, chosen))
    if device != CPU:
        made = placed_now(made, device)
    set_needs_grad(made, not stop_gradient)
    return made


def _copied(data: Any) -> Array:
    """A large array goes into the CPU's own memory, where no vector straddles two cache lines."""
    if data.nbytes < _LEAST_ALIGNED_BYTES or data.dtype not in BY_NUMPY:
        return np.array(data, order="C")
    copy: Array = backend(CPU).allocator(Spec(data.shape, BY_NUMPY[data.dtype]))()
    np.copyto(copy, data)
    return copy


def _holds_tensors(data: Any) -> bool:
    """Looks along the first row at each depth, so that long lists of numbers stay cheap."""
    if not isinstance(data, list | tuple) or not data:
        return isinstance(data, Tensor)
    return any(issubclass(kind, Tensor) for kind in set(map(type, data))) or _holds_tensors(data[0])


def _on_host(data: Any) -> Any:
    if isinstance(data, list | tuple):
        return [_on_host(each) for each in data]
    return values_of(data) if isinstance(data, Tensor) else data


def _array_of(data: Any) -> Array:
    try:
        return np.array(data, order="C")
    except ValueError:
        problem = "the lists in `data` must have equal lengths at each depth, but they differ"
        raise ValueError(blame(problem)) from None


def _dtype_of_literals(found: np.dtype[Any]) -> DType | None:
    if found.kind == "c":
        return complex128 if default_dtype() is float64 else complex64
    if found in (np.float16, np.float32, np.float64):
        return default_dtype()
    return int64 if found == np.int32 else None


def _in_dtype(values: Array, dtype: DType | None) -> Array:
    if values.dtype == np.uint16 and dtype in (None, bfloat16):
        return values.view(bfloat16.numpy)
    if dtype is not None:
        return convert(values, dtype)
    if values.dtype not in BY_NUMPY:
        raise ValueError(blame(f"`data` must fit one of Paddle's dtypes, but got {values.dtype}"))
    return values


@member
def __init__(self: Tensor, *given: Any, **named: Any) -> None:
    """From sizes (zeros), a list (as float32), an array (a copy) or a tensor (shared)."""
    if given and all(isinstance(size, int) for size in given):
        given = (ops.full(args.integers(given, "sizes"), 0, float32),)
    elif "data" in named:
        given = (named.pop("data"), *given)
    _construct(self, *given, **named)


def _construct(
    x: Tensor,
    value: Any = (),
    place: Any = None,
    persistable: bool = False,
    zero_copy: bool = False,
    name: str | None = None,
    stop_gradient: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: Any = None,
) -> None:
    place = device if place is None else place
    if isinstance(value, list | tuple):
        source = to_tensor(value, dtype or float32, place)
    elif not isinstance(value, Tensor | np.ndarray):
        wanted = "sizes, a list, a NumPy array or a Tensor"
        raise ValueError(blame(f"`value` must be {wanted}, but got {type(value).__name__}"))
    elif isinstance(value, Tensor) and dtype is None:
        source = detached(value)
        if place is not None:
            source = ops.transfer(source, device_named(place, "place"))
    elif zero_copy and dtype is None:
        # A view of our own, so that the caller's array can change shape without harm.
        source = from_host(_in_dtype(np.asarray(value).view(), None), device_named(place, "place"))
    else:
        source = to_tensor(value, dtype, place)
    x.buffer, x.spec = source.buffer, source.spec.with_grad(not stop_gradient)
    x.node, x.aliases = None, source.aliases
    if persistable:
        vars(x)["persistable"] = True
    if name:
        vars(x)["name"] = name


@member
def numpy(self: Tensor) -> Array:
    """A copy of the values. As in Paddle, bfloat16 and float8 come as their bits."""
    values = values_of(self).copy()
    return values.view(_BITS[self.spec.dtype]) if self.spec.dtype in _BITS else values


@member
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Array:
    if copy is False and self.spec.device != CPU:
        raise ValueError(blame(f"`copy` is False, but the tensor is on {self.spec.device!r}"))
    values = values_of(self).view()
    if dtype is None or dtype == _BITS.get(self.spec.dtype):
        values = values.view(_BITS.get(self.spec.dtype, values.dtype))
    return np.array(values, dtype, copy=copy is not False)


@public(method=True)
def tolist(x: Tensor) -> Any:
    """The values as nested lists of Python numbers."""
    return values_of(args.tensor(x, "x")).tolist()


@member
def item(self: Tensor, *indices: int) -> Any:
    """One element as a Python number: the only one, or the one at a flat or full index."""
    spec = self.spec
    if not indices and spec.size == 1:
        return values_of(self).item()
    at = args.integers(indices, "indices")
    limits = args.sizes_of(self) if len(at) > 1 else (values_of(self).size,)
    if len(at) != len(limits) or not all(0 <= i < n for i, n in zip(at, limits, strict=True)):
        wanted = f"pick one element of shape {list(spec.shape)}"
        raise ValueError(blame(f"the indices must {wanted}, but got {list(at)}"))
    return values_of(self).item(*at)


def _only_element(x: Tensor) -> Any:
    if x.spec.size != 1:
        raise AssertionError(blame(f"the tensor must have one element, but got {x.spec}"))
    return values_of(x).item()


@member
def __bool__(self: Tensor) -> bool:
    return bool(_only_element(self))


@member
def __int__(self: Tensor) -> int:
    return int(_only_element(self))


@member
def __index__(self: Tensor) -> int:
    return int(_only_element(self))


@member
def __float__(self: Tensor) -> float:
    return float(_only_element(self))


@member
def __complex__(self: Tensor) -> complex:
    return complex(_only_element(self))
