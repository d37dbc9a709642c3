"""Rounding, and the parts of floating-point numbers."""

import math

import ml_dtypes

from oarlock import ops
from oarlock.core.dtype import DType, float64, int64
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, public
from oarlock.paddle.tensor.dtypes import default_dtype

__all__ = [
    "ceil", "copysign", "copysign_", "floor", "frac", "frac_", "frexp", "ldexp", "ldexp_",
    "nan_to_num", "nan_to_num_", "nextafter", "round", "trunc", "trunc_",
]  # fmt: skip


_MOST_INTEGER_DIGITS = 18


@public(method=True, twin=True, out=True, aliases=INPUT)
def ceil(x: Tensor, name: str | None = None) -> Tensor:
    """Each element rounded upwards."""
    return ops.ceil(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def floor(x: Tensor, name: str | None = None) -> Tensor:
    """Each element rounded downwards."""
    return ops.floor(args.tensor(x, "x"))


@public(method=True, twin=True)
def trunc(input: Tensor, name: str | None = None) -> Tensor:
    """Each element rounded towards zero."""
    return ops.trunc(args.tensor(input, "input"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def frac(x: Tensor, name: str | None = None) -> Tensor:
    """`x - trunc(x)`."""
    return args.tensor(x, "x") - ops.trunc(detached(x))


def _rounded_integers(x: Tensor, zeros: int) -> Tensor:
    if zeros > _MOST_INTEGER_DIGITS:
        return ops.zeros_like(x)
    wide, unit = ops.cast(x, int64), 10**zeros
    units, rest = ops.floor_divide(wide, unit), ops.remainder(wide, unit)
    rises = rest + ops.bitwise_and(units, 1) > unit // 2
    return ops.cast((units + ops.cast(rises, int64)) * unit, x.spec.dtype)


@public(method=True, twin=True, out=True, aliases=INPUT)
def round(x: Tensor, decimals: int = 0, name: str | None = None) -> Tensor:
    """Each element rounded to `decimals` places, halves to the even neighbour."""
    dtype, places = args.tensor(x, "x").spec.dtype, args.integer(decimals, "decimals")
    if places == 0 or (places > 0 and not dtype.is_inexact):
        return ops.rint(x)
    if not dtype.is_inexact:
        return _rounded_integers(x, -places)
    wide, most = ops.widened(x), int(math.log10(_largest(dtype.widened)))
    unit = 10.0 ** min(abs(places), most)
    scaled = wide * unit if places > 0 else wide / (unit if -places <= most else math.inf)
    rounded = ops.rint(scaled) / unit if places > 0 else ops.rint(scaled) * unit
    # What overflows on scaling has no digits that far down.
    return ops.narrowed(ops.where(ops.isfinite(scaled), rounded, detached(wide)), x)


def _largest(dtype: DType) -> float:
    return float(ml_dtypes.finfo(dtype.real.numpy).max)  # type: ignore[no-untyped-call]


@public(method=True, twin=True)
def nan_to_num(
    x: Tensor,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    name: str | None = None,
) -> Tensor:
    """`x` with NaN and the infinities replaced, these by default with the dtype's limits."""
    dtype = args.tensor(x, "x").spec.dtype
    if dtype.is_complex:
        return ops.as_complex(nan_to_num(ops.as_real(x), nan, posinf, neginf))
    if not dtype.is_float:
        return ops.copy(x)
    high = _largest(dtype) if posinf is None else args.real(posinf, "posinf")
    low = -_largest(dtype) if neginf is None else args.real(neginf, "neginf")
    bounded = ops.where(ops.isinf(x), ops.where(x > 0, high, _full_of(low, x)), x)
    return ops.where(ops.isnan(x), args.real(nan, "nan"), bounded)


def _full_of(value: float, x: Tensor) -> Tensor:
    return ops.full((), value, x.spec.dtype, x.spec.device)


@public(method=True, twin=True)
def copysign(x: Tensor, y: Tensor | float, name: str | None = None) -> Tensor:
    """The magnitude of `x` with the sign of `y`."""
    x = args.tensor(x, "x")
    if not isinstance(y, Tensor):
        y = _full_of(math.copysign(1, args.real(y, "y")), x)
    return ops.copysign(x, y)


@public(method=True)
def nextafter(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The closest float to `x` in the direction of `y`."""
    return ops.nextafter(args.tensor(x, "x"), args.tensor(y, "y"))


def _times_power_of_two(x: Tensor, exponent: Tensor) -> Tensor:
    """In two steps, since the power alone may overflow where the product does not."""
    most = int(math.log2(_largest(exponent.spec.dtype))) - 2
    first = ops.clip(ops.trunc(detached(exponent)), -most, most)
    return x * ops.power(2.0, exponent - first) * ops.power(2.0, first)


@public(method=True, twin=True)
def ldexp(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x * 2 ** y`, in float64 if either is, and otherwise in the default dtype."""
    given = args.tensor(x, "x", TypeError).spec.dtype, args.tensor(y, "y", TypeError).spec.dtype
    dtype = float64 if float64 in (given[0].real, given[1].real) else default_dtype()
    x, y = (v if v.spec.dtype.is_complex else ops.cast(v, dtype.widened) for v in (x, y))
    result = _times_power_of_two(x, y)
    return result if result.spec.dtype.is_complex else ops.cast(result, dtype)


@public(method=True)
def frexp(x: Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """(m, e) with `x = m * 2 ** e`, where `|m|` lies in [0.5, 1) unless `x` is 0."""
    wide = ops.widened(args.tensor(x, "x"))
    exponent = ops.binary_exponent(wide)
    return ops.narrowed(_times_power_of_two(wide, -exponent), x), ops.narrowed(exponent, x)
