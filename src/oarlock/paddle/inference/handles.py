"""The inputs and outputs of a predictor."""

from typing import Any

import numpy as np

from oarlock.backends.api import on_host
from oarlock.core import tensor as core
from oarlock.core.dtype import BY_NUMPY, bfloat16, float32
from oarlock.core.errors import blame
from oarlock.formats.exported import Type
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.inference.kinds import DataType

__all__ = ["Tensor"]


@public("paddle.inference")
class Tensor:
    """A handle on one input or output. It stays valid from run to run."""

    def __init__(self, name: str, declared: Type) -> None:
        self._name, self._declared = name, declared
        self._value: core.Tensor | None = None
        self._shape = [0]

    def name(self) -> str:
        """Its name in the model."""
        return self._name

    def reshape(self, shape: Any) -> None:
        """Announce a shape. It is optional, since the data that follows brings its own."""
        self._shape = list(args.integers(shape, "shape"))
        if self._value is not None and list(self._value.spec.shape) != self._shape:
            self._value = None

    def copy_from_cpu(self, data: Any) -> None:
        """Take a copy of a NumPy array."""
        if not isinstance(data, np.ndarray):
            raise TypeError(blame(f"`data` must be a NumPy array, but got {type(data).__name__}"))
        copied = np.array(data, data.dtype.newbyteorder("="), order="C")
        copied = copied.view(bfloat16.numpy) if copied.dtype == np.uint16 else copied
        if copied.dtype not in BY_NUMPY:
            raise TypeError(blame(f"`data` must have a tensor's dtype, but got {data.dtype}"))
        self._value = core.from_array(copied)

    def share_external_data(self, data: core.Tensor) -> None:
        """Let runs read a tensor's own memory."""
        self._value = core.detached(args.tensor(data, "data", TypeError))

    def copy_to_cpu(self) -> core.Array:
        """A copy of the values, as a NumPy array."""
        if self._value is None:
            raise RuntimeError(blame(f"{self._name!r} has no values yet: run the predictor first"))
        values = np.array(on_host(self._value), order="C")
        return values.view(np.uint16) if self._value.spec.dtype is bfloat16 else values

    def shape(self) -> list[int]:
        """The sizes of the latest values. Before there are any, it is [0]."""
        return list(self._shape if self._value is None else args.sizes_of(self._value))

    def type(self) -> DataType:
        """The dtype of the latest values, or before there are any, the declared one."""
        dtype = (self._declared.dtype or float32) if self._value is None else self._value.spec.dtype
        if dtype.name not in DataType.__members__:
            raise ValueError(blame(f"DataType has no member for {dtype.label}"))
        return DataType[dtype.name]

    def lod(self) -> list[list[int]]:
        """An empty list, since there are no packed sequences."""
        return []

    def set_lod(self, lod: list[list[int]]) -> None:
        """Raises unless `lod` is empty."""
        if lod:
            raise NotImplementedError(blame("`lod`, for packed sequences, is not supported"))
