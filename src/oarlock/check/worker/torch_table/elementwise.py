"""Functions of one element at a time: arithmetic, comparisons, bits and special functions."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .entries import Family, Formula, lookup, unary
from .values import affine, inexact, like, number, overwrite, promoted, with_gradient_of

paddle = Family()
rounded_once = Family(in_float32=True)


def binary(function: Formula) -> Formula:
    """Either operand may be a Python number, which many of torch's functions refuse."""
    return lambda x, y: function(*promoted(x, y))


def comparison(function: Formula) -> Formula:
    """torch wraps a Python integer that the tensor's dtype cannot hold."""
    compare = binary(function)
    return lambda x, y: compare(x.long() if type(y) is int and inexact(x) is not x else x, y)


floor_divide = binary(lambda x, y: torch.div(x, y, rounding_mode="floor"))
# torch's own can be negative for the lowest integer, and when the multiple wraps around.
gcd = binary(lambda x, y: torch.gcd(x, y).abs())
lcm = binary(lambda x, y: (x // gcd(x, y).masked_fill(x == 0, 1)).abs() * y.abs())

paddle.same(
    torch,
    unary,
    "abs acos acosh angle asin asinh atan atanh bitwise_not ceil cos cosh deg2rad digamma erf"
    " erfinv exp floor isfinite isinf isnan isneginf isposinf isreal lgamma log log10"
    " log1p log2 logical_not neg negative positive rad2deg real reciprocal rsqrt sgn sigmoid"
    " signbit sin sinh sqrt square tan tanh trunc",
)
rounded_once.same(torch.special, unary, "gammaln i0 i0e i1 i1e sinc")
paddle.same(
    torch,
    binary,
    "atan2 bitwise_and bitwise_or bitwise_xor fmax fmin hypot logaddexp"
    " logical_and logical_or logical_xor maximum minimum nextafter",
)
paddle.same(torch, comparison, "greater_equal less_equal not_equal")
rounded_once.same(torch.special, binary, "gammainc gammaincc")

paddle.define(
    add=lambda x, y, alpha=1: torch.add(x, y, alpha=alpha),
    subtract=lambda x, y, alpha=1: torch.sub(*promoted(x, y), alpha=alpha),
    # torch adds 1 to the result for the slope, which loses its digits far below 0.
    expm1=lambda x: with_gradient_of(x.exp(), x.expm1()),
    frac=lambda x: x - x.trunc(),
    multiply=lambda x, y: x * y,
    divide=lambda x, y, rounding_mode=None: torch.div(x, y, rounding_mode=rounding_mode),
    floor_divide=floor_divide,
    gcd=gcd,
    lcm=lcm,
    true_divide=lambda x, other: x / other,
    equal=comparison(torch.eq),
    greater_than=comparison(torch.gt),
    less_than=comparison(torch.lt),
    # torch.heaviside has no gradient.
    heaviside=lambda x, y: torch.where(x == 0, y, torch.sign(x).clamp(min=0)),
    ldexp=lambda x, y: inexact(x) * 2 ** y.to(torch.result_type(inexact(x), y)),
    conj=lambda x: torch.conj_physical(x),
    imag=lambda x: x.imag if x.is_complex() else torch.zeros_like(x),
    complex=lambda real, imag: torch.complex(real, imag),
    polar=lambda abs, angle: torch.complex(abs * angle.cos(), abs * angle.sin()),
    nan_to_num=lambda x, nan, posinf, neginf: torch.nan_to_num(x, nan, posinf, neginf),
    increment=lambda x, value: overwrite(
        x, (x + (value if inexact(x) is x else int(value))).to(x.dtype)
    ),
    isclose=lambda x, y, rtol, atol, equal_nan: torch.isclose(
        x, y, number(rtol), number(atol), equal_nan
    ),
    allclose=lambda x, y, rtol, atol, equal_nan: torch.tensor(
        torch.allclose(x, y, number(rtol), number(atol), equal_nan)
    ),
    equal_all=lambda x, y: torch.tensor(torch.equal(x, y)),
    # `assume_unique` chooses between ways to one result, and this one also takes repeats.
    isin=lambda x, test_x, assume_unique, invert: torch.isin(x, test_x, invert=invert),
)
rounded_once.define(
    add_n=lambda inputs: inputs if isinstance(inputs, Tensor) else sum(inputs[1:], inputs[0]),
    logit=lambda x, eps: torch.logit(x, eps or None),
    multigammaln=lambda x, p: torch.special.multigammaln(x, p),
    stanh=lambda x, scale_a, scale_b: scale_b * torch.tanh(scale_a * x),
    frexp=lambda x: [part.to(x.dtype) for part in torch.frexp(x)],
)


@rounded_once
def polygamma(x: Tensor, n: int) -> Tensor:
    """With the limit at infinity. Towards minus infinity, every integer is a pole."""
    values = torch.polygamma(n, x).masked_fill(x == -torch.inf, torch.nan)
    if n % 2:  # so far down, every float is a pole
        values = values.masked_fill((x < -(2.0**53)) & x.isfinite(), torch.inf)
    return values.masked_fill(x == torch.inf, 0) if n else values


@rounded_once
def lerp(x: Tensor, y: Tensor, weight: Any) -> Tensor:
    """From the nearer end, which is then exact. Unsigned integers would wrap in the difference."""
    dtype = inexact(x + y).dtype
    gap, is_near_y = y.to(dtype) - x.to(dtype), torch.as_tensor(weight).real >= 0.5
    return torch.where(is_near_y, y + (weight - 1) * gap, x + weight * gap)


def _round(x: Tensor, decimals: int = 0) -> Tensor:
    if x.is_complex():
        return torch.complex(_round(x.real, decimals), _round(x.imag, decimals))
    if x.is_floating_point():
        rounded = torch.round(x, decimals=decimals)  # NaN or infinite if the scaling overflows
        return torch.where(rounded.isfinite() | ~x.isfinite(), rounded, x.detach() * (decimals > 0))
    return x if decimals >= 0 else torch.round(x.double(), decimals=decimals).to(x.dtype)


@paddle
def clip(x: Tensor, min: Any, max: Any) -> Tensor:
    bounds = [number(b) if isinstance(b, Tensor) and b.numel() == 1 else b for b in (min, max)]
    if any(isinstance(bound, Tensor) for bound in bounds):
        bounds = [None if bound is None else like(bound, x) for bound in bounds]
    elif not (x.is_floating_point() or x.is_complex() or x.dtype == torch.bool):
        reach = torch.iinfo(x.dtype)  # torch wraps a bound that the dtype cannot hold
        bounds = [sorted([reach.min, b, reach.max])[1] if type(b) is int else b for b in bounds]
    return x if min is None and max is None else torch.clamp(x, *bounds)


@rounded_once
def scale(x: Tensor, scale: Any, bias: float, bias_after_scale: bool, act: str | None) -> Tensor:
    factor = number(scale)
    if inexact(x) is not x and factor % 1 == bias % 1 == 0:  # floats would round large integers
        factor, bias = int(factor), int(bias)
    scaled = (affine(x, factor, bias) if bias_after_scale else (x + bias) * factor).to(x.dtype)
    return scaled if act is None else lookup(f"nn.functional.{act}")({"x": scaled})


@paddle
def pow(x: Any, y: Any) -> Tensor:
    """Paddle keeps integers under a whole exponent, also if that is written as a float."""
    is_whole = isinstance(y, float) and y.is_integer() and inexact(x) is not x
    return torch.pow(x, int(y) if is_whole else y)


@paddle
def copysign(x: Tensor, y: Any) -> Tensor:
    """Signed integers stay integers, so the lowest one wraps."""
    if x.dtype in (torch.int8, torch.int16, torch.int32, torch.int64) and (x + y).dtype == x.dtype:
        return torch.where(torch.as_tensor(y) < 0, -x.abs(), x.abs())
    return torch.copysign(*promoted(x, y))


@paddle
def remainder(x: Any, y: Any) -> Tensor:
    """torch gives NaN where the quotient overflows, and NumPy does not."""
    x, y = promoted(x, y)
    result = torch.remainder(x, y)
    if not (result.is_floating_point() and result.isnan().any()):
        return result
    exact = np.remainder(*(each.detach().double().numpy() for each in (x, y)))
    return with_gradient_of(result, torch.as_tensor(exact).to(result.dtype))


@paddle
def bitwise_left_shift(x: Any, y: Any, is_arithmetic: bool = True) -> Tensor:
    """Both kinds of left shift fill with zeros."""
    return binary(torch.bitwise_left_shift)(x, y)


@paddle
def bitwise_right_shift(x: Any, y: Any, is_arithmetic: bool = True) -> Tensor:
    def logical(bits: Tensor, count: Tensor) -> Tensor:
        # After one step with the sign bit cleared, an arithmetic shift fills with zeros too.
        largest = torch.iinfo(bits.dtype).max
        return torch.where(count == 0, bits, ((bits >> 1) & largest) >> (count - 1))

    return binary(torch.bitwise_right_shift if is_arithmetic else logical)(x, y)


rounded_once.define(round=_round)
paddle.alias(
    bitwise_invert="bitwise_not",
    clamp="clip",
    div="divide",
    eq="equal",
    floor_mod="remainder",
    ge="greater_equal",
    greater="greater_than",
    gt="greater_than",
    le="less_equal",
    less="less_than",
    lt="less_than",
    mod="remainder",
    mul="multiply",
    ne="not_equal",
    sign="sgn",
    sub="subtract",
)
