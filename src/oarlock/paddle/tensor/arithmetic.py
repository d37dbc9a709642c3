"""Arithmetic between tensors."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtype import DType, bool_, float64
from oarlock.core.errors import blame
from oarlock.core.tensor import Number, Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._args import REQUIRED
from oarlock.paddle._public import INPUT, INPUT_OTHER, public, respelled

__all__ = [
    "add", "clamp", "clip", "div", "div_", "divide", "divide_", "floor_divide", "floor_divide_",
    "floor_mod", "floor_mod_", "maximum", "minimum", "mod", "mod_", "mul", "multiply", "multiply_",
    "pow", "pow_", "remainder", "remainder_", "scale", "sub", "sub_", "subtract", "subtract_",
]  # fmt: skip

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": ops.relu,
    "sigmoid": ops.sigmoid,
    "silu": ops.silu,
    "tanh": ops.tanh,
}


def _times(y: Tensor, alpha: Number) -> Tensor:
    return args.tensor(y, "y") if alpha == 1 else args.tensor(y, "y") * args.number(alpha, "alpha")


def _tensor_or_number(value: Any, error: type[Exception] = ValueError) -> Tensor | Number:
    return value if isinstance(value, Tensor) else args.number(value, "y", error)


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, hot=True)
def add(
    x: Tensor = REQUIRED,
    y: Tensor = REQUIRED,
    name: str | None = None,
    *,
    alpha: Number = 1,
    **spelled: Any,
) -> Tensor:
    """`x + alpha * y`."""
    if spelled:
        return respelled(add, locals())
    if alpha == 1 and isinstance(x, Tensor) and isinstance(y, Tensor):
        return ops.add(x, y)
    return ops.add(args.tensor(x, "x"), _times(y, alpha))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, synonyms=("sub",))
def subtract(x: Tensor, y: Tensor, name: str | None = None, *, alpha: Number = 1) -> Tensor:
    """`x - alpha * y`."""
    return ops.subtract(args.tensor(x, "x"), _times(y, alpha))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, synonyms=("mul",))
def multiply(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x * y`."""
    return ops.multiply(args.tensor(x, "x"), args.tensor(y, "y"))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, synonyms=("div",))
def divide(
    x: Tensor, y: Tensor, name: str | None = None, *, rounding_mode: str | None = None
) -> Tensor:
    """`x / y`, rounded towards zero with "trunc", or downwards with "floor"."""
    x, y = args.tensor(x, "x"), args.tensor(y, "y")
    if rounding_mode is None:
        return ops.divide(x, y)
    if rounding_mode == "floor":
        return ops.floor_divide(x, y)
    if rounding_mode != "trunc":
        wanted = "be None, 'trunc' or 'floor'"
        raise ValueError(blame(f"`rounding_mode` must {wanted}, but got {rounding_mode!r}"))
    if x.spec.dtype.is_inexact or y.spec.dtype.is_inexact:
        return ops.trunc(ops.divide(x, y))
    floored = ops.floor_divide(x, y)
    fell = ops.logical_and(floored < 0, ops.remainder(x, y))
    return floored + ops.cast(fell, floored.spec.dtype)


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER)
def floor_divide(x: Tensor, y: Tensor | Number, name: str | None = None) -> Tensor:
    """`x / y`, rounded downwards."""
    return ops.floor_divide(args.tensor(x, "x"), _tensor_or_number(y))


@public(method=True, twin=True, out=True, aliases=INPUT_OTHER, synonyms=("mod", "floor_mod"))
def remainder(x: Tensor, y: Tensor | Number, name: str | None = None) -> Tensor:
    """What `floor_divide` leaves over, which has the sign of `y`."""
    return ops.remainder(args.tensor(x, "x"), _tensor_or_number(y))


@public(method=True, twin=True, out=True, aliases={"input": "x", "exponent": "y"})
def pow(x: Tensor, y: Tensor | Number, name: str | None = None) -> Tensor:
    """`x` to the power `y`."""
    exponent = _tensor_or_number(y, TypeError)
    is_whole = isinstance(exponent, float) and exponent.is_integer()
    if not args.tensor(x, "x").spec.dtype.is_inexact and is_whole:
        exponent = int(args.real(exponent, "y"))  # unlike `**`, this keeps integers
    return ops.power(x, exponent)


@public(method=True, out=True, aliases=INPUT_OTHER)
def maximum(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The larger of each pair of elements, or NaN if either is."""
    return ops.maximum(args.tensor(x, "x"), args.tensor(y, "y"))


@public(method=True, out=True, aliases=INPUT_OTHER)
def minimum(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The smaller of each pair of elements, or NaN if either is."""
    return ops.minimum(args.tensor(x, "x"), args.tensor(y, "y"))


def _limits(dtype: DType) -> tuple[float, float]:
    if dtype.is_inexact:
        return -math.inf, math.inf
    if dtype is bool_:
        return False, True
    return np.iinfo(dtype.numpy).min, np.iinfo(dtype.numpy).max


@public(method=True, twin=True, out=True, aliases=INPUT, synonyms=("clamp",))
def clip(
    x: Tensor,
    min: float | Tensor | None = None,
    max: float | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`x` with its elements kept between `min` and `max`."""
    lowest, highest = _limits(args.tensor(x, "x").spec.dtype)
    low = lowest if min is None else args.real(min, "min")
    high = highest if max is None else args.real(max, "max")
    if low > high and min is not None and max is not None:
        raise ValueError(blame(f"`min` must not exceed `max`, but got {low} and {high}"))
    # An integer bound beyond the dtype's range would wrap.
    low, high = (
        sorted([lowest, bound, highest])[1] if isinstance(bound, int) else bound
        for bound in (low, high)
    )
    return ops.clip(x, low, high)


@public(method=True, twin=True)
def scale(
    x: Tensor,
    scale: float | Tensor = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`x * scale + bias`, or `(x + bias) * scale`, in the dtype of `x`, and then `act`."""
    if act is not None and act not in _ACTIVATIONS:
        raise NotImplementedError(blame(f"`act` may be {', '.join(_ACTIVATIONS)}, not {act!r}"))
    dtype = args.tensor(x, "x").spec.dtype
    factor, offset = args.number(scale, "scale"), args.real(bias, "bias")
    if dtype.is_inexact:
        x = ops.cast(x, dtype.widened)
    elif factor.real % 1 == offset % 1 == 0:
        factor, offset = int(factor.real), int(offset)
    else:
        x = ops.cast(x, float64)
    if offset == 0:
        result = x * factor
    else:
        result = x * factor + offset if bias_after_scale else (x + offset) * factor
    result = ops.cast(result, dtype)
    return result if act is None else _ACTIVATIONS[act](result)
