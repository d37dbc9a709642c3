"""Python's operators. `ops` has bound + - * / and the orderings already.

As in Paddle, `x += y` makes a new tensor and leaves the old one alone.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import attach
from oarlock.paddle.tensor.logic import bitwise_not

__all__: list[str] = []

_OPERANDS = (Tensor, int, float, complex, np.number, np.bool_, np.ndarray)


def _reflected(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, y, *options, **named: operation(y, x, *options, **named)


def _equality(operation: Callable[[Tensor, Any], Tensor]) -> Callable[[Tensor, Any], Any]:
    """`x == None` is plain False, so that tensors can sit in lists beside other things."""
    return lambda x, y: operation(x, y) if isinstance(y, _OPERANDS) else NotImplemented


def _matmul(x: Tensor, y: Any) -> Tensor:
    if isinstance(y, Tensor) and y.spec.dtype is x.spec.dtype:
        return ops.matmul(x, y)
    return ops.matmul(*_in_dtype_of_first(x, ops.as_operand(y, x)))


def _rmatmul(x: Tensor, y: Any) -> Tensor:
    right, left = _in_dtype_of_first(x, ops.as_operand(y, x))
    return ops.matmul(left, right)


def _in_dtype_of_first(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Paddle's `@` casts `y`. We cast `x` instead where `y` would lose a fraction or a part."""
    dtype = y.spec.dtype if y.spec.dtype.kind > x.spec.dtype.kind else x.spec.dtype
    return ops.cast(x, dtype), ops.cast(y, dtype)


def _rmul(x: Tensor, y: Any) -> Any:
    """`[0] * count` is left to the list, which repeats itself."""
    return NotImplemented if isinstance(y, (list, tuple)) else ops.multiply(x, y)


def _shift_left(x: Any, y: Any, is_arithmetic: bool = True) -> Tensor:
    """To the left, an arithmetic shift is the same as a logical one."""
    return ops.shift_left(x, y)


def _shift_right(x: Any, y: Any, is_arithmetic: bool = True) -> Tensor:
    return (ops.shift_right if is_arithmetic else ops.shift_right_logical)(x, y)


_BINARY: dict[str, Callable[[Any, Any], Tensor]] = {
    "floordiv": ops.floor_divide,
    "mod": ops.remainder,
    "pow": ops.power,
    "and": ops.bitwise_and,
    "or": ops.bitwise_or,
    "xor": ops.bitwise_xor,
    "lshift": _shift_left,
    "rshift": _shift_right,
    "div": ops.divide,
}

attach(
    **{f"__{name}__": operation for name, operation in _BINARY.items()},
    **{f"__r{name}__": _reflected(operation) for name, operation in _BINARY.items()},
    __eq__=_equality(ops.equal),
    __ne__=_equality(ops.not_equal),
    __rmul__=_rmul,
    __matmul__=_matmul,
    __rmatmul__=_rmatmul,
    __abs__=ops.absolute,
    __invert__=bitwise_not,
    __nonzero__=lambda x: bool(x),
    __pos__=lambda x: x,
    __array_ufunc__=None,  # makes NumPy leave `array * tensor` to the tensor
)
