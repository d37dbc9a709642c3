"""Parameters, values and shapes in the forms that distributions take them."""

import numbers
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import tracer
from oarlock.ops.rules import broadcast_shapes
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.tensor import broadcast_tensors, get_default_dtype, to_tensor

Parameter: TypeAlias = Tensor | float | Sequence[Any] | np.ndarray[Any, Any]
Shape: TypeAlias = Sequence[int]

published = public("paddle.distribution")


def as_parameter(value: Any, name: str, dtype: Any) -> Tensor:
    """A tensor of floats as it is, and anything else that holds numbers as one of `dtype`."""
    if isinstance(value, Tensor):
        return value if value.spec.dtype.is_inexact else value.astype(dtype)
    require_kind(value, name, numbers.Number, list, tuple, np.ndarray, Tensor)
    return to_tensor(value, dtype)


def from_data(dtype: str = "float32", /, **given: Any) -> list[Tensor]:
    """Parameters that are all tensors, which stay as they are, or all plain data."""
    are_tensors = {isinstance(each, Tensor) for each in given.values()}
    if len(are_tensors) > 1:
        got = " and ".join(type(each).__name__ for each in given.values())
        names = " and ".join(f"`{name}`" for name in given)
        raise ValueError(blame(f"{names} must both be Tensors, or neither, but got {got}"))
    made = [as_parameter(value, name, dtype) for name, value in given.items()]
    return made if True in are_tensors else list(broadcast_tensors(made))


def array_dtype(*values: Any) -> str:
    """float64 if the first NumPy array of floats among `values` is, and otherwise float32."""
    dtypes = (each.dtype.name for each in values if isinstance(each, np.ndarray))
    return next((each for each in dtypes if each in ("float32", "float64")), "float32")


def broadcast(**given: Any) -> list[Tensor]:
    """Parameters in one shape. Plain data takes the dtype of the first tensor of floats."""
    dtypes = (each.spec.dtype for each in given.values() if isinstance(each, Tensor))
    dtype = next((each for each in dtypes if each.is_float), get_default_dtype())
    made = [as_parameter(value, name, dtype) for name, value in given.items()]
    return made if len({each.spec.shape for each in made}) == 1 else list(broadcast_tensors(made))


def from_numbers(**given: Any) -> list[Tensor]:
    """`broadcast`, for the distributions that take no lists or arrays."""
    for name, value in given.items():
        require_kind(value, name, numbers.Real, Tensor)
    return broadcast(**given)


def one_or_more(value: Any, name: str) -> Tensor:
    """A parameter for which a number stands for a batch of one."""
    return broadcast(**{name: [value] if isinstance(value, numbers.Real) else value})[0]


def like(value: Any, parameter: Tensor) -> Tensor:
    """The argument `value`, in the dtype of `parameter`."""
    return as_parameter(value, "value", parameter.dtype).astype(parameter.dtype)


def common_shape(x: Tensor, y: Tensor) -> Shape:
    return tuple(ops.broadcast_to(x, broadcast_shapes(x.spec.shape, y.spec.shape)).shape)


def sizes(shape: Any) -> tuple[int, ...]:
    require_kind(shape, "shape", Sequence, np.ndarray, Tensor)
    return tuple(shape) if isinstance(shape, list | tuple) else args.integers(shape, "shape")


def require_kind(value: object, name: str, *kinds: type) -> None:
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(blame(f"`{name}` must be a {wanted}, but got {type(value).__name__}"))


def require_axes(x: Tensor, name: str, count: int) -> None:
    if x.ndim < count:
        raise ValueError(blame(f"`{name}` must have {count} or more axes, but got {x.spec}"))


def require_positive(x: Tensor, name: str, or_zero: bool = False) -> None:
    """Check the values, unless they are being traced and so are unknown."""
    if tracer() is None and not (x >= 0 if or_zero else x > 0).all():
        wanted = "0 or more" if or_zero else "above 0"
        raise ValueError(blame(f"`{name}` must be {wanted}, but got {x.min().item()}"))
