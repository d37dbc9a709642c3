"""Element-wise functions: inside their domains, clear of their jumps, and without overflow."""

import math

import numpy as np
import numpy.typing as npt

from oarlock.check.cases import format_value
from oarlock.check.inputs.overrides import OVERRIDES
from oarlock.check.inputs.recipes import (
    between,
    by_kind,
    integers,
    nonzero,
    one_of,
    ordinary,
    positive,
    probability,
    signed,
    whole,
)
from oarlock.check.inputs.slots import Recipe, Rules, Slot, constant
from oarlock.check.inputs.storage import Array


def _off_multiples(step: float, reach: int) -> Recipe:
    """Floats that stay clear of every multiple of `step`, up to `reach` steps from zero."""

    def recipe(slot: Slot) -> Array:
        cells = slot.rng.integers(-reach, reach, slot.count)
        return (cells + slot.rng.uniform(0.15, 0.85, slot.count)) * step

    return lambda slot: (recipe if slot.kind == "f" else ordinary)(slot)


def _rounded(slot: Slot) -> npt.ArrayLike:
    return _off_multiples(0.5 * 10.0 ** -slot.number("decimals", 0), 12)(slot)


def _cast_source(slot: Slot) -> npt.ArrayLike:
    """A negative float has no defined value as an unsigned integer."""
    target = format_value(slot.arguments["dtype"])
    values = np.asarray(_off_multiples(1, 6)(slot) if "int" in target else ordinary(slot))
    return abs(values) if "uint" in target else values


def _base(exponent: str) -> Recipe:
    """Negative only under a fixed whole exponent: the slope in the exponent is a logarithm."""
    magnitudes = by_kind(between(0.5, 2), integers(1, 4))
    either_sign = signed(magnitudes)
    return lambda slot: (either_sign if type(slot.arguments[exponent]) is int else magnitudes)(slot)


def _factors(slot: Slot) -> Array:
    """Numbers whose product neither overflows nor vanishes, however many they are."""
    if slot.kind in "fc":
        spread = min(0.6, 3 / math.sqrt(slot.size))
        sizes = np.exp(slot.rng.uniform(-spread, spread, slot.count))
        phases = np.exp(1j * slot.rng.uniform(-2.3, 2.3, slot.count))
        return np.asarray(sizes * (phases if slot.kind == "c" else np.sign(phases.real)))
    values = np.array(signed(integers(1, 1))(slot))
    large = (2, 3, 2, 5) if slot.spec.dtype.endswith("8") else (2, 3, 2, 5, 3, 2, 7, 4)
    values[: len(large)] *= large[: slot.count]
    return whole(slot, 0, 1) if slot.kind == "b" else slot.rng.permutation(values)


def _with(*specials: str) -> Recipe:
    def recipe(slot: Slot) -> npt.ArrayLike:
        values = ordinary(slot)
        for special in specials if slot.kind in "fc" and slot.size > 1 else ():
            values = np.asarray(OVERRIDES[special](slot, values))
        return values

    return recipe


def _above_poles(slot: Slot) -> npt.ArrayLike:
    least = (slot.arguments["p"] - 1) / 2 + 0.5
    return between(least, least + 3)(slot)


def _operators(names: str, left: Recipe, right: Recipe) -> Rules:
    """Rules for binary operators, their augmented forms, and their reflections."""
    return {
        " ".join(f"__{name}__ __i{name}__" for name in names.split()): {"x": left, "y": right},
        " ".join(f"__r{name}__" for name in names.split()): {"x": right, "y": left},
    }


_exponent = by_kind(ordinary, integers(0, 3))
_bits = integers(-(2**14), 2**14)
_shift = integers(0, 6)
# Divisors are multiples of a quarter and dividends are not, so no quotient is nearly whole.
_dividend = by_kind(_off_multiples(0.25, 16), integers(-50, 50))
_divisor = signed(by_kind(one_of(0.75, 1.25, 1.5, 2), integers(1, 9)))

RULES: Rules = {
    "log log2 log10 sqrt rsqrt lgamma gammaln digamma polygamma log1p": {"x": positive},
    "gammainc gammaincc": {"x": constant(positive), "y": positive},
    "multigammaln": {"x": _above_poles},
    "acos asin atanh erfinv": {"x": between(-0.9, 0.9)},
    "acosh": {"x": between(1.2, 4)},
    "tan": {"x": by_kind(between(-1.2, 1.2))},
    "logit": {"x": probability},
    "reciprocal": {"x": nonzero},
    "divide div": {"y": nonzero},
    "true_divide": {"other": nonzero},
    **_operators("truediv div", ordinary, nonzero),
    "floor_divide remainder mod floor_mod": {"x": _dividend, "y": _divisor},
    **_operators("floordiv mod", _dividend, _divisor),
    "floor ceil frac": {"x": _off_multiples(1, 6)},
    "trunc": {"input": _off_multiples(1, 6)},
    "round": {"x": _rounded},
    "cast astype": {"x": _cast_source},
    "pow __pow__ __ipow__": {"x": _base("y"), "y": _exponent},
    "__rpow__": {"x": _exponent, "y": _base("x")},
    "ldexp": {"y": constant(by_kind(integers(-3, 3), integers(0, 3)))},
    "polar": {"abs": positive},
    "prod cumprod": {"x": _factors},
    "vander": {"x": by_kind(ordinary, integers(-3, 3))},
    "gcd": {"x y": integers(-60, 60)},
    "lcm": {"x y": integers(-11, 11)},
    "bitwise_and bitwise_or bitwise_xor": {"x y": _bits},
    **_operators("and or xor", _bits, _bits),
    "bitwise_left_shift bitwise_right_shift": {"x": _bits, "y": _shift},
    **_operators("lshift rshift", _bits, _shift),
    "isnan isinf isfinite isposinf isneginf": {"x": _with("inf", "nan")},
    "nan_to_num nansum": {"x": _with("nan")},
    "scale": {"scale": constant(ordinary)},
    "full": {"fill_value": constant(ordinary)},
    "*": {"out output": constant(ordinary)},
    # Distributions
    "bernoulli": {"x p": constant(probability)},
    "binomial": {"count": constant(integers(1, 20)), "prob": constant(probability)},
    "multinomial poisson standard_gamma": {"x": constant(positive)},
    "normal log_normal": {"mean": constant(ordinary), "std": constant(between(0.25, 1))},
    "dropout dropout2d dropout3d": {"p": constant(probability)},
    "hz_to_mel": {"freq": positive},
    "power_to_db": {"spect": positive},
}
