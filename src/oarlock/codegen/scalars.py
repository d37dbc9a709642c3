"""The loop IR's operations on lowered values, defined for every input."""

from oarlock.codegen import vector_maths, vector_trigonometry
from oarlock.codegen.lowered import Value, Variable
from oarlock.core.dtype import (
    DType,
    bfloat16,
    bool_,
    float16,
    float32,
    float64,
    int16,
    int32,
    int64,
    uint8,
)

_LIBM = ("hypot", "lgamma", "log10", "pow")


def compute(operation: str, *operands: Value) -> Value:
    x = operands[0]
    if operation == "where":
        return x.select(*operands[1:])
    if x.dtype.is_float:
        for forms in (vector_maths.FUNCTIONS[x.dtype], vector_trigonometry.FUNCTIONS):
            if operation in forms:
                return forms[operation](*x.function.aligned(operands))
        if operation in _LIBM:
            return vector_maths.libm(operation, *operands)
        if operation == "rem" and x.dtype is float32:
            return _remainder(*x.function.aligned(operands))
        if operation in ("max", "min"):
            y = operands[1]
            # In this form a running `x` waits on one instruction, and keeps a NaN.
            return y.is_nan().select(y, (y > x if operation == "max" else y < x).select(y, x))
    elif operation == "abs":
        return x.maximum(-x) if x.dtype not in (bool_, uint8) else x
    elif operation in ("div", "rem"):
        return _divided(operation, x, operands[1])
    return x.apply(operation, *operands)


def _divided(operation: str, x: Value, y: Value) -> Value:
    """The processor traps on a divisor of 0, even in a masked lane, and on the lowest over -1."""
    if x.dtype is uint8:
        return x.apply(operation, x, y.maximum(1))
    negates = y.equals(-1)
    x, y = x.function.aligned([x, (negates | y.equals(0)).select(1, y)])
    quotient = _quotient(x, y)
    return negates.select(-x, quotient) if operation == "div" else x - quotient * y


def _quotient(x: Value, y: Value) -> Value:
    """Vector units divide only floats. float64 is exact for integers of 32 bits."""
    if x.lanes == 1:
        return x // y
    top, bottom = x.convert(int32), y.convert(int32)
    is_small = top.convert(x.dtype).equals(x) & bottom.convert(x.dtype).equals(y)
    quotient = Variable(
        (top.convert(float64) / bottom.convert(float64)).convert(int32).convert(x.dtype)
    )
    if x.dtype is int64:
        with x.function.when((~is_small).any()):
            quotient.value = x // y
    return quotient.value


def _remainder(x: Value, y: Value) -> Value:
    """float64 is exact while the quotient has no more bits than float32. C does the others."""
    top, bottom = x.convert(float64), y.convert(float64)
    quotient = top.apply("trunc", top / bottom)
    rest = Variable(vector_maths.with_sign_of((top - quotient * bottom).convert(float32), x))
    with x.function.when((~(abs(quotient) < 2.0**24) | rest.value.is_nan()).any()):
        rest.value = x % y
    return rest.value


def cast(x: Value, dtype: DType) -> Value:
    if x.dtype is dtype:
        return x
    if x.dtype is bfloat16:
        return cast((x.bits_as(int16).convert(int32) << 16).bits_as(float32), dtype)
    if x.dtype is float16:
        return cast(x.convert(float32), dtype)
    if dtype is bfloat16:
        return _to_bfloat16(cast(x, float32))
    if dtype is float16:
        return cast(x, float32).convert(float16)
    if dtype is bool_:
        return x.differs(0)
    if x.dtype.is_float and not dtype.is_float:
        return _to_integer(x, int64 if dtype is int64 else int32).convert(dtype)
    return x.convert(dtype)


def _to_bfloat16(x: Value) -> Value:
    bits = x.bits_as(int32)
    nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return x.is_nan().select(0x7FC0, nearest_even).convert(int16).bits_as(bfloat16)


def _to_integer(x: Value, dtype: DType) -> Value:
    """NaN and what does not fit give the lowest integer, as Paddle's casts do on x86."""
    limit = 2.0 ** (8 * dtype.itemsize - 1)
    return (abs(x) < limit).select(x, -limit).convert(dtype)
