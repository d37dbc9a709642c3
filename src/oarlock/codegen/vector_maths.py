"""Exponentials, logarithms and their kin as polynomials, so that they stay in vector registers.

Each is within a few units in the last place, and gives C's results for NaN, infinities,
signed zeros and subnormals.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock.codegen.lowered import Value
from oarlock.core.dtype import DType, float32, float64, int32, int64


class _Format(NamedTuple):
    integer: DType
    fraction_bits: int
    bias: int
    exp_terms: int
    log_terms: int
    exp_range: tuple[float, float]
    """Outside it, exp rounds to 0 or overflows."""


_FORMATS = {
    float32: _Format(int32, 23, 127, exp_terms=7, log_terms=4, exp_range=(-104.0, 89.0)),
    float64: _Format(int64, 52, 1023, exp_terms=13, log_terms=10, exp_range=(-745.2, 710.0)),
}

# ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = -2.1219444005469058e-4

# erf(x) = x P(x²) / Q(x²), a minimax fit of the relative error. From the limit on, it is 1.
_ERF_LIMIT = 3.92
_ERF_P = (1.12837915, 0.190406069, 0.0527486745, 3.76560056e-3, 2.84882463e-4, 2.05009196e-6)
_ERF_Q = (1.0, 0.502075726, 0.114108951, 0.0149691843, 1.1625317e-3, 3.80917493e-5)

# In float64, Chebyshev fits: erf(x) = x P(x²) below 1, and 1 - exp(-x²) Q((x - 2.5) / (x + 2.5)).
_WIDE_ERF_LIMIT = 6
_WIDE_ERF_P = (
    1.1283791670955126, -0.37612638903183543, 0.11283791670945006, -0.02686617064323777,
    0.0052239776071164225, -0.0008548325975389692, 0.00012055294904839707, -1.492473690741966e-05,
    1.6447424703317362e-06, -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10,
)  # fmt: skip
_WIDE_ERF_Q = (
    0.2108063640611436, -0.37173673394897294, 0.2517131932174488, -0.12503305237891782,
    0.03992253907546523, -0.003993701160123029, -0.0026423659518134547, 0.0008759152875774328,
    0.0002283799633257643, -0.00012887483134837842, -3.4175718896856294e-05, 1.8596747731144528e-05,
    7.499735050763299e-06, -2.2328516517555215e-06, -1.587633893127344e-06,
)  # fmt: skip


def libm(function: str, *operands: Value) -> Value:
    """A function of C's maths library, which takes one lane at a time."""
    values = operands[0].function.aligned(operands)
    return values[0].function.emit("libm", values, values[0].dtype, values[0].lanes, function)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.multiply_add(x, coefficient)
    return total


def _clamped(x: Value, low: float, high: float) -> Value:
    """NaN passes through."""
    x = (x < low).select(low, x)
    return (x > high).select(high, x)


def with_sign_of(magnitude: Value, x: Value) -> Value:
    return x.apply("copysign", magnitude, x)


def _exp_reduced(x: Value, bias: int, terms: int) -> tuple[Value, Value]:
    """(p, an integer that ends in the bits of n + bias) with exp(x) = (1 + p) 2**n."""
    form = _FORMATS[x.dtype]
    # Adding 1.5 * 2**fraction_bits rounds to an integer, and leaves it in the lowest bits.
    shift = 1.5 * 2**form.fraction_bits + bias
    shifted = x.multiply_add(1 / math.log(2), shift)
    n = shifted - shift
    r = n.multiply_add(-_LN2_LOW, n.multiply_add(-_LN2_HIGH, x))
    taylor = [1 / math.factorial(power) for power in range(2, terms + 1)]
    return (r * r).multiply_add(polynomial(r, taylor), r), shifted.bits_as(form.integer)


def _exp_parts(x: Value, terms: int = 0) -> tuple[Value, Value, Value]:
    """(p, a, b) with exp(x) = (1 + p) a b. Two powers of 2 reach subnormals and infinity."""
    form = _FORMATS[x.dtype]
    p, exponents = _exp_reduced(x, 2 * form.bias, terms or form.exp_terms)
    half = exponents >> 1  # the shift below drops all but n + 2 bias
    a, b = ((part << form.fraction_bits).bits_as(x.dtype) for part in (half, exponents - half))
    return p, a, b


def _moderate_exp_parts(x: Value) -> tuple[Value, Value]:
    """(p, a) with exp(x) = (1 + p) a, where that is a normal number."""
    form = _FORMATS[x.dtype]
    p, shifted = _exp_reduced(x, form.bias, form.exp_terms)
    return p, (shifted << form.fraction_bits).bits_as(x.dtype)


def exp(x: Value) -> Value:
    low, high = _FORMATS[x.dtype].exp_range
    # Masked scores are common, and an underflow costs some processors a hundred cycles.
    vanishes = x < low
    p, a, b = _exp_parts(vanishes.select(0, (x > high).select(high, x)))
    return vanishes.select(0, p.multiply_add(a, a) * b)


def quick_exp(x: Value) -> Value:
    """A cheaper `exp`, for a softmax. Near the ends of the range it gives 0 and infinity early."""
    limit = (_FORMATS[x.dtype].bias - 2) * math.log(2)
    p, power = _moderate_exp_parts(x)
    return (x < -limit).select(0, (x > limit).select(math.inf, p.multiply_add(power, power)))


def expm1(x: Value) -> Value:
    p, a, b = _exp_parts(_clamped(x, -40, _FORMATS[x.dtype].exp_range[1]))
    result = (x > 40).select(p.multiply_add(a, a) * b, p.multiply_add(a * b, a * b - 1))
    return with_sign_of(result, x)


def tanh(x: Value) -> Value:
    doubled = 2 * abs(x)
    p, power = _moderate_exp_parts((doubled > 40).select(40, doubled))
    grown = p.multiply_add(power, power - 1)
    return with_sign_of(grown / (grown + 2), x)


def _half_exp_and_expm1(x: Value) -> tuple[Value, Value]:
    """Of `|x|`. The half is still finite a little way after exp has overflowed."""
    p, a, b = _exp_parts(_clamped(abs(x), 0, _FORMATS[x.dtype].exp_range[1] + 1))
    return p.multiply_add(a, a) * (0.5 * b), p.multiply_add(a * b, a * b - 1)


def sinh(x: Value) -> Value:
    half, grown = _half_exp_and_expm1(x)
    return with_sign_of((abs(x) > 40).select(half, 0.5 * (grown + grown / (grown + 1))), x)


def cosh(x: Value) -> Value:
    half, _ = _half_exp_and_expm1(x)
    return half + 0.25 / half


def _log_parts(x: Value, terms: int = 0) -> tuple[Value, Value]:
    """(n, log m), where x = 2**n * m is positive and m lies between sqrt(1/2) and sqrt(2)."""
    form = _FORMATS[x.dtype]
    bits = form.fraction_bits
    subnormal = x < 2.0 ** (1 - form.bias)
    lowest = x.like(math.sqrt(0.5)).bits_as(form.integer)
    above = subnormal.select(x * 2.0**bits, x).bits_as(form.integer) - lowest
    n = ((above + (form.bias << bits)) >> bits).convert(int32).convert(x.dtype)
    n = n - subnormal.select(x.like(form.bias + bits), form.bias)
    f = ((above & (1 << bits) - 1) + lowest).bits_as(x.dtype) - 1
    # log(1 + f) = 2 atanh(s) = f - s (f - 2 s²/3 - 2 s⁴/5 - ...), where s = f / (2 + f).
    s = f / (2 + f)
    series = s * s * polynomial(s * s, [2 / (2 * k + 3) for k in range(terms or form.log_terms)])
    return n, s.multiply_add(series - f, f)


def _where_logarithm_exists(result: Value, x: Value) -> Value:
    result = (x < math.inf).select(result, x)
    return (x < 0).select(math.nan, x.equals(0).select(-math.inf, result))


def log(x: Value) -> Value:
    n, rest = _log_parts(x)
    return _where_logarithm_exists(n.multiply_add(_LN2_HIGH, n.multiply_add(_LN2_LOW, rest)), x)


def log2(x: Value) -> Value:
    n, rest = _log_parts(x)
    return _where_logarithm_exists(rest.multiply_add(1 / math.log(2), n), x)


def log1p(x: Value) -> Value:
    rounded = 1 + x
    lost = ((rounded > 0) & (rounded < math.inf)).select((x - (rounded - 1)) / rounded, 0)
    return rounded.equals(1).select(x, log(rounded) + lost)


def erf(x: Value) -> Value:
    near = _clamped(x, -_ERF_LIMIT, _ERF_LIMIT)
    square = near * near
    result = _clamped(near * polynomial(square, _ERF_P) / polynomial(square, _ERF_Q), -1, 1)
    return (abs(x) >= _ERF_LIMIT).select(with_sign_of(x.like(1), x), result)


def wide_erf(x: Value) -> Value:
    near = (abs(x) > _WIDE_ERF_LIMIT).select(_WIDE_ERF_LIMIT, abs(x))
    square = near * near
    p, power = _moderate_exp_parts(-square)
    tail = p.multiply_add(power, power) * polynomial((near - 2.5) / (near + 2.5), _WIDE_ERF_Q)
    return with_sign_of((near < 1).select(near * polynomial(square, _WIDE_ERF_P), 1 - tail), x)


# From here on, x * x + 1 and x * x - 1 round to x * x, so the inverse hyperbolics are log(2 x).
_FAR = 2.0**28


def _log1p_or_far(near: Value, x: Value) -> Value:
    far = x > _FAR
    return log1p(far.select(x - 1, near)) + far.select(x.like(math.log(2)), 0)


def asinh(x: Value) -> Value:
    near = abs(x) + x * x / (1 + x.apply("sqrt", x.multiply_add(x, 1)))
    return with_sign_of(_log1p_or_far(near, abs(x)), x)


def acosh(x: Value) -> Value:
    near = x - 1 + x.apply("sqrt", (x - 1) * (x + 1))
    return (x < 1).select(math.nan, _log1p_or_far(near, x))


def atanh(x: Value) -> Value:
    return with_sign_of(0.5 * log1p(2 * abs(x) / (1 - abs(x))), x)


# The rest take float32 and work in float64, which makes a result exact where it can be.

_GUARDED_EXP_TERMS = 8
_GUARDED_LOG_TERMS = 6


def _guarded_log(x: Value) -> Value:
    wide = x.convert(float64)
    n, rest = _log_parts(wide, _GUARDED_LOG_TERMS)
    return _where_logarithm_exists(n.multiply_add(math.log(2), rest), wide)


def log10(x: Value) -> Value:
    return (_guarded_log(x) * (1 / math.log(10))).convert(float32)


def hypot(x: Value, y: Value) -> Value:
    a, b = x.convert(float64), y.convert(float64)
    length = a.apply("sqrt", a.multiply_add(a, b * b)).convert(float32)
    return (abs(x).equals(math.inf) | abs(y).equals(math.inf)).select(math.inf, length)


def power(x: Value, y: Value) -> Value:
    exponent = _clamped(_guarded_log(abs(x)) * y.convert(float64), -110, 110)
    p, a, b = _exp_parts(exponent, _GUARDED_EXP_TERMS)
    result = (p.multiply_add(a, a) * b).convert(float32)
    whole = y.equals(y.apply("trunc", y))
    result = (y.equals(0) | x.equals(1) | (x.equals(-1) & whole)).select(1, result)
    odd = whole & (0.5 * y).differs(y.apply("trunc", 0.5 * y))
    result = odd.select(with_sign_of(result, x), result)
    return ((x < 0) & (x > -math.inf) & ~whole).select(math.nan, result)


_BOTH = (exp, expm1, sinh, cosh, tanh, log, log2, log1p, asinh, acosh, atanh)
_OF_BOTH: dict[str, Callable[..., Value]] = {function.__name__: function for function in _BOTH}
_OF_FLOAT32: dict[str, Any] = {"erf": erf, "hypot": hypot, "log10": log10, "pow": power}
FUNCTIONS: dict[DType, dict[str, Callable[..., Value]]] = {
    float32: {**_OF_BOTH, **_OF_FLOAT32},
    float64: {**_OF_BOTH, "erf": wide_erf},
}
