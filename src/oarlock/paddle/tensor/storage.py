"""The memory under a tensor."""

import os
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import backend
from oarlock.core.errors import blame
from oarlock.core.spec import CPU
from oarlock.core.tensor import Array, Tensor, from_array, set_needs_grad
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike
from oarlock.paddle._public import attach, attribute, member, public
from oarlock.paddle.device.places import device_named
from oarlock.paddle.tensor.constructors import asarray
from oarlock.paddle.tensor.copies import set_data

__all__ = ["MmapStorage"]


@member
def element_size(self: Tensor) -> int:
    """The number of bytes in one element."""
    return self.spec.dtype.itemsize


@member
def is_contiguous(self: Tensor) -> bool:
    """Whether the elements lie in row-major order, without gaps."""
    return self.spec.is_dense


@member
def get_strides(self: Tensor) -> list[int]:
    """The distance, in elements, between neighbours along each axis."""
    return list(args.integers(self.spec.strides, "strides"))


@member
def stride(self: Tensor, dim: int | None = None) -> Any:
    """The stride of one axis, or the list of them all."""
    steps = get_strides(self)
    return steps if dim is None else steps[args.axis_of(self, dim, "self")]


@member
def data_ptr(self: Tensor) -> int:
    """The address of the first element."""
    if self.spec.device != CPU:
        return backend(self.spec.device).address(self.buffer)
    return args.values_of(self).ctypes.data


@attribute
def offset(self: Tensor) -> int:
    """How many bytes the first element lies past that of the tensor which this is a view of."""
    base, distance = self, 0
    while base.origin is not None:
        base, view = base.origin
        distance += view.offset(base.spec) * base.spec.dtype.itemsize
    if base.spec.device != CPU:
        return distance
    owner = args.values_of(base)
    if type(owner.base) is np.ndarray and owner.base.dtype == owner.dtype:
        owner = owner.base  # a view made under no_grad has no `origin`
    return data_ptr(self) - owner.ctypes.data


attach(itemsize=property(element_size), strides=property(get_strides), _offset=offset)


@member
def _is_initialized(self: Tensor) -> bool:
    return self.buffer is not None


@member
def _is_shared_buffer_with(self: Tensor, other: Tensor) -> bool:
    return self.shared_aliases() is args.tensor(other, "other").aliases


@member
def reconstruct_from_(self: Tensor, other: Tensor) -> None:
    """Become `other`: share its memory and its history."""
    set_needs_grad(self, False)
    ops.rebind(self, args.tensor(other, "other"))


class DenseTensor:
    """A tensor's values, apart from its gradient: the handle that `get_tensor` gives."""

    def __init__(self, owner: Tensor) -> None:
        self._owner = owner

    def shape(self) -> list[int]:
        """The size of each axis."""
        return list(args.sizes_of(self._owner))

    def set(self, array: Any, place: Any = None, zero_copy: bool = False) -> None:
        """Give the tensor the values, shape and dtype of an array."""
        device = self._owner.spec.device if place is None else device_named(place, "place")
        set_data(self._owner, asarray(np.asarray(array), device=device, copy=not zero_copy))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._owner, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"DenseTensor({self._owner.spec})"


@member
def get_tensor(self: Tensor) -> DenseTensor:
    """A handle through which older programs read and set the values."""
    return DenseTensor(self)


@public()
class MmapStorage:
    """The first `nbytes` of a file, mapped into memory. Writes never reach the file."""

    def __init__(self, filename: str | os.PathLike[str], nbytes: int) -> None:
        count, held = args.integer(nbytes, "nbytes"), os.path.getsize(filename)
        if not 0 < count <= held:
            raise ValueError(blame(f"`nbytes` must lie in [1, {held}], but got {count}"))
        self._bytes = np.asarray(np.memmap(filename, np.uint8, "c", shape=count))

    def get_slice(
        self, dtype: DTypeLike = "uint8", start: int = 0, stop: int = -1, step: int = 1
    ) -> Tensor:
        """A vector over the file's elements `start` to `stop`, where -1 stands for the end."""
        element = args.dtype(dtype).numpy
        whole = self._bytes[: len(self._bytes) // element.itemsize * element.itemsize]
        return from_array(whole.view(element)[start : None if stop == -1 else stop : step])
