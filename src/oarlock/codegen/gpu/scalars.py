"""The loop IR's operations as C expressions, with the results that the CPU gives for every input.

Operands are names or literals, so they can be repeated. 16-bit floats are carried as their bits.
"""

import math
from typing import Any

import numpy as np

from oarlock.core.dtype import DType, bfloat16, bool_, float16, float32, float64, int64, uint8

_TYPES = {bool_: "bool", uint8: "u8", float32: "float", float64: "double"}
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!="}
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/", "and": "&", "or": "|", "xor": "^"}
_ON_TRUTHS = {"add": "or", "max": "or", "mul": "and", "min": "and", "sub": "xor"}
_FUNCTIONS = {"abs": "fabs", "rem": "fmod"}
_TANH_IS_1_FROM = {float32: 9.02, float64: 19.07}


def type_of(dtype: DType) -> str:
    return _TYPES.get(dtype) or ("u16" if dtype.is_float else f"i{8 * dtype.itemsize}")


def stored_type(dtype: DType) -> str:
    return "u8" if dtype is bool_ else type_of(dtype)


def literal(number: Any, dtype: DType) -> str:
    if dtype is bool_:
        return "true" if number else "false"
    if not dtype.is_float:
        half = 1 << (8 * dtype.itemsize - 1)
        wrapped = (int(number) + half) % (2 * half) - half
        # C has no literal for the lowest integer.
        return f"(({type_of(dtype)})({f'{wrapped + 1} - 1' if wrapped == -half else wrapped}))"
    with np.errstate(over="ignore"):
        value = np.array(number, dtype.numpy)
    if dtype.itemsize == 2:
        return f"((u16){value.view(np.uint16)})"
    if math.isfinite(value):
        return f"({float(value)!r}{'f' * (dtype is float32)})"
    if dtype is float32:
        return f"f32_of_bits({value.view(np.uint32)}u)"
    return f"f64_of_bits({literal(value.view(np.int64), int64)})"


def compute(operation: str, dtype: DType, x: str, y: str = "") -> str:
    """An operation on one or two operands of `dtype`."""
    if operation in _COMPARISONS:
        return f"{x} {_COMPARISONS[operation]} {y}"
    if dtype is bool_:
        if not y:
            return f"!{x}" if operation == "not" else x
        return f"{x} {_ARITHMETIC[_ON_TRUTHS.get(operation, operation)]} {y}"
    if operation in ("max", "min"):
        beats = f"{y} {'>' if operation == 'max' else '<'} {x}"
        return f"{f'{y} != {y} || ' * dtype.is_float}{beats} ? {y} : {x}"
    if not dtype.is_float:
        return f"({type_of(dtype)})({_on_integers(operation, dtype, x, y)})"
    if operation in _ARITHMETIC:
        return f"{x} {_ARITHMETIC[operation]} {y}"
    if operation == "neg":
        return f"-{x}"
    if operation == "tanh":  # PoCL's stops short of 1, which would leave a gradient
        limit, one = literal(_TANH_IS_1_FROM[dtype], dtype), literal(1, dtype)
        return f"fabs({x}) > {limit} ? copysign({one}, {x}) : tanh({x})"
    return f"{_FUNCTIONS.get(operation, operation)}({x}{f', {y}' if y else ''})"


def _on_integers(operation: str, dtype: DType, x: str, y: str) -> str:
    """Overflow is defined only without a sign, and a division not by 0, nor the lowest by -1."""
    bits = max(8 * dtype.itemsize, 32)
    unsigned, negated = f"(u{bits})", f"({type_of(dtype)})(0 - (u{bits}){x})"
    match operation:
        case "neg":
            return negated
        case "abs":
            return x if dtype is uint8 else f"{x} < 0 ? {negated} : {x}"
        case "not":
            return f"~{x}"
        case "shl":
            return f"{unsigned}{x} << ({y} & {bits - 1})"
        case "shr":
            return f"{unsigned}(u{8 * dtype.itemsize}){x} >> ({y} & {bits - 1})"
        case "div" | "rem":
            negates = "false" if dtype is uint8 else f"{y} == -1"
            divisor = f"({negates} || {y} == 0 ? 1 : {y})"
            if operation == "rem":
                return f"{x} % {divisor}"
            return f"{negates} ? {negated} : {x} / {divisor}"
    return f"{unsigned}{x} {_ARITHMETIC[operation]} {unsigned}{y}"


def stopover(source: DType, goal: DType) -> DType | None:
    """The dtype that a cast must go through."""
    is_narrow = source.widened is not source or goal.widened is not goal
    return float32 if is_narrow and float32 not in (source, goal) else None


def cast(x: str, source: DType, goal: DType) -> str:
    """A cast that needs no `stopover`."""
    if source is bfloat16:
        return f"f32_of_bits((u32){x} << 16)"
    if source is float16:
        return f"f32_of_f16({x})"
    if goal is bfloat16:
        bits = f"bits_of_f32({x})"
        return f"(u16)({x} != {x} ? 0x7FC0 : ({bits} + 0x7FFF + (({bits} >> 16) & 1)) >> 16)"
    if goal is float16:
        return f"f16_of_f32({x})"
    if goal is bool_:
        return f"{x} != 0"
    if source.is_float and not goal.is_float:  # NaN and what does not fit give the lowest integer
        bits_wide = 64 if goal is int64 else 32
        limit = literal(2.0 ** (bits_wide - 1), source)
        x = f"(i{bits_wide})(fabs({x}) < {limit} ? {x} : -{limit})"
    return f"({type_of(goal)}){x}"
