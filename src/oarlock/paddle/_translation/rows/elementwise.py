"""Arithmetic, comparisons and the other functions of single elements."""

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtype import int32, int64
from oarlock.core.tensor import Tensor
from oarlock.paddle import tensor as T
from oarlock.paddle._translation.operands import scalar
from oarlock.paddle._translation.table import namesakes, row, rows

_UNARY = (
    "abs", "acos", "acosh", "add_n", "angle", "as_complex", "as_real", "asin", "asinh", "atan",
    "atanh", "bitwise_not", "ceil", "conj", "cos", "cosh", "digamma", "erf", "erfinv", "exp",
    "expm1", "floor", "gammaln", "i0", "i0e", "i1", "i1e", "imag", "isfinite", "isinf", "isnan",
    "lgamma", "log", "log10", "log1p", "log2", "logical_not", "real", "reciprocal", "rsqrt",
    "sigmoid", "sign", "sin", "sinh", "sqrt", "square", "tan", "tanh", "trunc",
)  # fmt: skip
_BINARY = (
    "add", "atan2", "bitwise_and", "bitwise_or", "bitwise_xor", "complex", "copysign", "equal",
    "equal_all", "floor_divide", "fmax", "fmin", "gammaincc", "greater_equal", "greater_than",
    "heaviside", "less_equal", "less_than", "logical_and", "logical_or", "logical_xor", "maximum",
    "minimum", "multiply", "nextafter", "not_equal", "remainder", "subtract",
)  # fmt: skip

namesakes(T, 1, _UNARY)
namesakes(T, 2, _BINARY)
namesakes(T, 3, ("lerp", "masked_fill", "where"))

rows(
    allclose=lambda x, y, rtol, atol, *, equal_nan=False: T.allclose(
        x, y, scalar(rtol), scalar(atol), equal_nan
    ),
    isclose=lambda x, y, rtol, atol, *, equal_nan=False: T.isclose(
        x, y, scalar(rtol), scalar(atol), equal_nan
    ),
    bitwise_left_shift=lambda x, y, *, is_arithmetic: T.bitwise_left_shift(x, y, is_arithmetic),
    bitwise_right_shift=lambda x, y, *, is_arithmetic: T.bitwise_right_shift(x, y, is_arithmetic),
    cast=lambda x, *, dtype: T.cast(x, dtype),
    increment=lambda x, *, value=1.0: T.scale(x, 1, value),
    logit=lambda x, *, eps: T.logit(x, eps or None),
    polygamma=lambda x, *, n: T.polygamma(x, n),
    pow=lambda x, *, y: ops.cast(T.pow(x, y), x.spec.dtype),
    rint=lambda x: T.round(x),
    round=lambda x, *, decimals=0: T.round(x, decimals),
    stanh=lambda x, *, scale_a, scale_b: T.stanh(x, scale_a, scale_b),
    trunc_divide=lambda x, y: T.divide(x, y, rounding_mode="trunc"),
)


@row("clip")
def _clip(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """The bounds of integers are exported as floats, and a missing one as the type's limit."""
    dtype, bounds = x.spec.dtype, [scalar(low), scalar(high)]
    if dtype.is_inexact:
        return T.clip(x, *bounds)
    limits = np.iinfo(dtype.numpy)
    lowest, highest = [
        ops.cast(each, dtype)
        if isinstance(each, Tensor)
        else int(max(limits.min, min(each, limits.max)))
        for each in bounds
    ]
    return T.clip(x, lowest, highest)


@row("divide")
def _divide(x: Tensor, y: Tensor, *, declared: Any) -> Tensor:
    """Integers give a truncated integer, unless a float is declared, as Paddle 3.3 does."""
    types = x.spec.dtype, y.spec.dtype, declared[0].dtype
    is_exact = not any(dtype is not None and dtype.is_inexact for dtype in types)
    return T.divide(x, y, rounding_mode="trunc" if is_exact else None)


@row("elementwise_pow")
def _power(x: Tensor, y: Tensor) -> Tensor:
    """`x ** 2` is exported with a tensor, and a number makes a quicker kernel."""
    return T.pow(x, scalar(y) if y.spec.rank == 0 and y.spec.dtype is x.spec.dtype else y)


@row("scale")
def _scale(
    x: Tensor, factor: Tensor, *, bias: float = 0.0, bias_after_scale: bool = True
) -> Tensor:
    """Sums and products of sizes are exported as this, and a trace can follow only `*` and `+`."""
    times = scalar(factor)
    if isinstance(times, Tensor) or times % 1 or bias % 1 or x.spec.dtype not in (int32, int64):
        return T.scale(x, times, bias, bias_after_scale)
    return x * int(times) + int(bias) * (1 if bias_after_scale else int(times))
