"""Rows for ops that work on each element alone."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtype import bool_, float32, float64, int32, int64
from oarlock.core.tensor import Tensor
from oarlock.formats.spelling.calls import (
    ROWS,
    constant,
    pir,
    scalar,
    snake_name,
    speller,
    spells,
    typed,
    wanted,
)
from oarlock.ops import (
    activations,
    arithmetic,
    bounds,
    comparisons,
    floats,
    integers,
    likelihoods,
    maths,
    special,
    trigonometry,
)
from oarlock.ops.pointwise import Pointwise

_BY_OWN_NAME = {
    maths: "Exp Expm1 Log Log1p Log2 Log10 Sqrt Rsqrt Erf Sign Reciprocal Square Conj",
    trigonometry: "Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Angle",
    arithmetic: "FloorDivide Remainder Lerp",
    bounds: "Maximum Minimum Fmax Fmin",
    comparisons: "Equal NotEqual",
    activations: "Relu Relu6 Sigmoid Silu Hardswish Softplus",
    special: "Erfinv Lgamma",
    floats: "Copysign Nextafter",
}
_EXACT_IN_FLOAT32 = 2**24


def promoted(op: Pointwise, *operands: Tensor) -> list[Tensor]:
    dtype = op.common_dtype([x.spec for x in operands])
    return [typed(x, dtype) for x in operands]


def spread(*operands: Tensor) -> list[Tensor]:
    """For the ops of Paddle that do not broadcast."""
    return [ops.broadcast_to(x, wanted().shape) for x in operands]


def _plain(name: str, **attributes: Any) -> Callable[..., Tensor]:
    return lambda op, *operands: pir(name, *promoted(op, *operands), **attributes)


def _scaled(op: Pointwise, x: Tensor, other: Tensor, terms: Callable[[Any], Any]) -> Tensor | None:
    """`x * factor + bias`, if `other` is a number and Paddle's float32 bias can hold it."""
    value, dtype = constant(other), x.spec.dtype
    if value is None or x.spec.is_number or isinstance(value, complex):
        return None
    if dtype is not wanted().dtype or not (dtype.is_float or dtype in (int32, int64)):
        return None
    factor, bias = terms(value)
    if not dtype.is_float and max(abs(factor), abs(bias)) > _EXACT_IN_FLOAT32:
        return None
    if dtype is float64 and not (abs(bias) < _EXACT_IN_FLOAT32 and float(np.float32(bias)) == bias):
        return None
    return pir("scale", x, scalar(factor, float64 if dtype is float64 else float32), bias=bias)


def _arithmetic(name: str, on_right: Callable[[Any], Any], on_left: Any) -> Callable[..., Tensor]:
    def row(op: Pointwise, x: Tensor, y: Tensor) -> Tensor:
        result = _scaled(op, x, y, on_right)
        result = _scaled(op, y, x, on_left) if result is None else result
        return pir(name, *promoted(op, x, y)) if result is None else result

    return row


@spells(arithmetic.Divide, arithmetic.DivideByNumber)
def _divide(op: Pointwise, x: Tensor, y: Tensor) -> Tensor:
    divisor = constant(y)
    is_invertible = isinstance(divisor, int | float) and 1e-30 < abs(divisor) < 1e30
    result = _scaled(op, x, y, lambda n: (1 / n, 0)) if is_invertible else None
    return pir("divide", *promoted(op, x, y)) if result is None else result


@spells(maths.Negative)
def _negative(op: Pointwise, x: Tensor) -> Tensor:
    return pir("scale", *promoted(op, x), scalar(-1), bias=0)


@spells(arithmetic.Power)
def _power(op: Pointwise, x: Tensor, y: Tensor) -> Tensor:
    if isinstance(constant(y), int | float) and wanted().dtype.is_float:
        return pir("pow", typed(x, wanted().dtype), y=constant(y))
    return pir("elementwise_pow", *promoted(op, x, y))


def _ordering(name: str, mirror: str) -> Callable[..., Tensor]:
    def row(op: Pointwise, x: Tensor, y: Tensor) -> Tensor:
        """Oarlock has `x > 0` as `0 < x`."""
        operands = promoted(op, x, y)
        return pir(mirror, *operands[::-1]) if x.spec.is_number else pir(name, *operands)

    return row


def _bitwise(name: str) -> Callable[..., Tensor]:
    def row(op: Pointwise, x: Tensor, y: Tensor) -> Tensor:
        return pir(
            f"{'logical' if wanted().dtype is bool_ else 'bitwise'}_{name}", *promoted(op, x, y)
        )

    return row


def _rounding(name: str) -> Callable[..., Tensor]:
    def row(op: Pointwise, x: Tensor) -> Tensor:
        return pir(name, *promoted(op, x)) if wanted().dtype.is_inexact else ops.copy(x)

    return row


@spells(comparisons.Where)
def _where(op: Pointwise, flag: Tensor, x: Tensor, y: Tensor) -> Tensor:
    dtype = wanted().dtype
    return pir("where", *spread(typed(flag, bool_), typed(x, dtype), typed(y, dtype)))


@spells(bounds.Clip)
def _clip(op: Pointwise, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    least, most, dtype = constant(low), constant(high), wanted().dtype
    if least is None or most is None or not least <= most or not dtype.is_float:
        x, low, high = promoted(op, x, low, high)
        return ops.minimum(ops.maximum(x, low), high)
    exact = float64 if dtype is float64 else float32
    return pir("clip", typed(x, dtype), scalar(least, exact), scalar(most, exact))


@spells(activations.LeakyRelu)
def _leaky_relu(op: activations.LeakyRelu, x: Tensor) -> Tensor:
    return pir("leaky_relu", *promoted(op, x), negative_slope=op.slope)


@spells(activations.Hardtanh)
def _hardtanh(op: activations.Hardtanh, x: Tensor) -> Tensor:
    return pir("hardtanh", *promoted(op, x), t_min=op.low, t_max=op.high)


@spells(activations.Elu)
def _elu(op: activations.Elu, x: Tensor) -> Tensor:
    (x,) = promoted(op, x)
    if op.slope == op.rate == 1:
        return pir("elu", x, alpha=op.alpha)
    if op.rate == 1 and op.slope > 1 and op.alpha >= 0:
        return pir("selu", x, scale=op.slope, alpha=op.alpha / op.slope)
    return ops.where(x > 0, x * op.slope, pir("expm1", ops.minimum(x, 0) * op.rate) * op.alpha)


@spells(activations.Gelu)
def _gelu(op: activations.Gelu, x: Tensor) -> Tensor:
    return pir("gelu", *promoted(op, x), approximate=op.approximate)


@spells(maths.Logaddexp)
def _logaddexp(op: Pointwise, x: Tensor, y: Tensor) -> Tensor:
    x, y = promoted(op, x, y)
    gap = ops.where(ops.equal(x, y), 0, ops.absolute(x - y))  # also for equal infinities
    return ops.maximum(x, y) + pir("log1p", ops.exp(-gap))


@spells(trigonometry.Hypot)
def _hypot(op: Pointwise, x: Tensor, y: Tensor) -> Tensor:
    x, y = (ops.cast(each, float64) for each in promoted(op, x, y))
    return ops.cast(ops.sqrt(ops.square(x) + ops.square(y)), wanted().dtype)


@spells(trigonometry.Atan2)
def _atan2(op: Pointwise, x: Tensor, y: Tensor) -> Tensor:
    return pir("atan2", *spread(*promoted(op, x, y)))


@spells(trigonometry.Sinc)
def _sinc(op: Pointwise, x: Tensor) -> Tensor:
    is_zero = ops.equal(x, 0)
    angle = ops.where(is_zero, 1, promoted(op, x)[0]) * math.pi
    return ops.where(is_zero, 1, pir("sin", angle) / angle)


@spells(floats.Signbit)
def _signbit(op: Pointwise, x: Tensor) -> Tensor:
    return ops.copysign(1.0, *promoted(op, x)) < 0


@spells(floats.IsReal)
def _isreal(op: Pointwise, x: Tensor) -> Tensor:
    if x.spec.dtype.is_complex:
        return ops.equal(ops.imag(x), 0)
    return ops.full(x.spec.shape, True, bool_)


@spells(floats.BinaryExponent)
def _binary_exponent(op: Pointwise, x: Tensor) -> Tensor:
    size = ops.absolute(typed(x, float64))
    guess = ops.floor(ops.log(size) / math.log(2) + 0.5)
    exponent = guess + ops.cast(size >= ops.power(2.0, guess), float64)
    return ops.cast(ops.where(ops.isfinite(guess), exponent, 0), wanted().dtype)


@spells(special.Polygamma)
def _polygamma(op: special.Polygamma, x: Tensor) -> Tensor:
    operands = promoted(op, x)
    return pir("polygamma", *operands, n=op.order) if op.order else pir("digamma", *operands)


@spells(special.Bessel)
def _bessel(op: special.Bessel, x: Tensor) -> Tensor | None:
    return pir(f"i{op.order}{'e' * op.scaled}", *promoted(op, x)) if op.order < 2 else None


@spells(special.IncompleteGamma)
def _incomplete_gamma(op: special.IncompleteGamma, x: Tensor, y: Tensor) -> Tensor:
    above = pir("gammaincc", *spread(*promoted(op, x, y)))
    return above if op.upper else 1 - above


@spells(likelihoods.BinaryCrossEntropy)
def _binary_cross_entropy(op: Pointwise, x: Tensor, y: Tensor) -> Tensor:
    return pir("bce_loss", *spread(*promoted(op, x, y)))


@spells(integers.Gcd)
def _gcd(op: Pointwise, x: Tensor, y: Tensor) -> Tensor:
    def goes_on(rest: Tensor) -> Tensor:
        return ops.reduce_any(ops.not_equal(rest, 0), tuple(range(rest.spec.rank)))

    def step(a: Tensor, b: Tensor) -> list[Tensor]:
        is_done = ops.equal(b, 0)
        rest = ops.remainder(a, ops.where(is_done, 1, b))
        return [goes_on(rest), ops.where(is_done, a, b), rest]

    pair = spread(*[ops.absolute(typed(each, int64)) for each in (x, y)])
    return ops.cast(speller().loop(goes_on(pair[1]), step, pair)[0], wanted().dtype)


@spells(integers.Lcm)
def _lcm(op: Pointwise, x: Tensor, y: Tensor) -> Tensor:
    x, y = promoted(op, x, y)
    return ops.absolute(ops.floor_divide(x, ops.maximum(ops.gcd(x, y), 1)) * y)


ROWS |= {
    kind: _plain(snake_name(kind))
    for module, names in _BY_OWN_NAME.items()
    for kind in [getattr(module, name) for name in names.split()]
}
ROWS |= {
    arithmetic.Add: _arithmetic("add", lambda n: (1, n), lambda n: (1, n)),
    arithmetic.Subtract: _arithmetic("subtract", lambda n: (1, -n), lambda n: (-1, n)),
    arithmetic.Multiply: _arithmetic("multiply", lambda n: (n, 0), lambda n: (n, 0)),
    arithmetic.MultiplyByNumber: _arithmetic("multiply", lambda n: (n, 0), lambda n: (n, 0)),
    comparisons.LessThan: _ordering("less_than", "greater_than"),
    comparisons.LessEqual: _ordering("less_equal", "greater_equal"),
    integers.BitwiseAnd: _bitwise("and"),
    integers.BitwiseOr: _bitwise("or"),
    integers.BitwiseXor: _bitwise("xor"),
    integers.ShiftLeft: _plain("bitwise_left_shift"),
    integers.ShiftRight: _plain("bitwise_right_shift"),
    integers.ShiftRightLogical: _plain("bitwise_right_shift", is_arithmetic=False),
    maths.Absolute: _plain("abs"),
    maths.Floor: _rounding("floor"),
    maths.Ceil: _rounding("ceil"),
    maths.Trunc: _rounding("trunc"),
    maths.Rint: _rounding("round"),
    floats.IsNan: _plain("isnan"),
    floats.IsInf: _plain("isinf"),
    floats.IsFinite: _plain("isfinite"),
    activations.Mish: _plain("mish", **{"lambda": 20}),
    special.Logit: _plain("logit", eps=0),
}
