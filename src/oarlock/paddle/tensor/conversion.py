"""Python and NumPy values to tensors, and back."""

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtype import BY_NUMPY, DType, bfloat16, complex64, complex128, convert, float64
from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor, from_array, set_needs_grad, wrap
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike, values_of
from oarlock.paddle._public import member, public
from oarlock.paddle.tensor.dtypes import default_dtype

__all__ = ["to_tensor"]


@public()
def to_tensor(
    data: Any, dtype: DTypeLike | None = None, place: Any = None, stop_gradient: bool = True
) -> Tensor:
    """Copy a number, a nested list, an array or a tensor into a new leaf."""
    chosen = None if dtype is None else args.dtype(dtype)
    if isinstance(data, Tensor):
        data = values_of(data)
    if isinstance(data, np.ndarray | np.generic):
        values = np.array(data, order="C")
        values = values.view(bfloat16.numpy) if values.dtype == np.uint16 else values
    else:
        values = np.array(data)
        if values.dtype.kind == "f":
            chosen = chosen or default_dtype()
        elif values.dtype.kind == "c":
            chosen = chosen or (complex128 if default_dtype() is float64 else complex64)
    made = from_array(values if chosen is None else convert(values, chosen))
    set_needs_grad(made, not stop_gradient)
    return made


@member
def numpy(self: Tensor) -> Array:
    """A copy of the values. As in Paddle, bfloat16 comes as its bits, in uint16."""
    values = np.array(values_of(self), order="C")
    return values.view(np.uint16) if self.spec.dtype is bfloat16 else values


@member
def tolist(self: Tensor) -> Any:
    return values_of(self).tolist()


@member
def item(self: Tensor) -> Any:
    return values_of(self).item()


@member
def __float__(self: Tensor) -> float:
    return float(values_of(self).item())


@member
def set_value(self: Tensor, value: Any) -> None:
    from oarlock.core.tensor import detached

    ops.write(detached(self), to_tensor(value))
