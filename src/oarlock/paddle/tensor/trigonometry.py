"""Circular and hyperbolic functions, their inverses, and angles."""

import math

from oarlock import ops
from oarlock.core.dtype import float64
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import promote
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, public

__all__ = [
    "acos", "acos_", "acosh", "acosh_", "angle", "asin", "asin_", "asinh", "asinh_", "atan",
    "atan2", "atan_", "atanh", "atanh_", "cos", "cos_", "cosh", "cosh_", "deg2rad", "hypot",
    "hypot_", "rad2deg", "sin", "sin_", "sinc", "sinc_", "sinh", "sinh_", "stanh", "tan", "tan_",
    "tanh", "tanh_",
]  # fmt: skip


@public(method=True, twin=True, out=True, aliases=INPUT)
def sin(x: Tensor, name: str | None = None) -> Tensor:
    """The sine of each element."""
    return ops.sin(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def cos(x: Tensor, name: str | None = None) -> Tensor:
    """The cosine of each element."""
    return ops.cos(args.tensor(x, "x"))


@public(method=True, twin=True)
def tan(x: Tensor, name: str | None = None) -> Tensor:
    """The tangent of each element."""
    return ops.tan(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def asin(x: Tensor, name: str | None = None) -> Tensor:
    """The arcsine of each element."""
    return ops.asin(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def acos(x: Tensor, name: str | None = None) -> Tensor:
    """The arccosine of each element."""
    return ops.acos(args.tensor(x, "x"))


@public(method=True, twin=True)
def atan(x: Tensor, name: str | None = None) -> Tensor:
    """The arctangent of each element."""
    return ops.atan(args.tensor(x, "x"))


@public(method=True)
def atan2(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The angle in [-pi, pi] whose tangent is `x / y`. Integers give float64."""
    if not promote([args.tensor(x, "x").spec, args.tensor(y, "y").spec]).is_inexact:
        x, y = ops.cast(x, float64), ops.cast(y, float64)
    return ops.atan2(x, y)


@public(method=True, twin=True)
def hypot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`sqrt(x * x + y * y)`, without overflow."""
    return ops.hypot(args.tensor(x, "x", TypeError), args.tensor(y, "y", TypeError))


@public(method=True, twin=True, out=True, aliases=INPUT)
def sinh(x: Tensor, name: str | None = None) -> Tensor:
    """The hyperbolic sine of each element."""
    return ops.sinh(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def cosh(x: Tensor, name: str | None = None) -> Tensor:
    """The hyperbolic cosine of each element."""
    return ops.cosh(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def tanh(x: Tensor, name: str | None = None) -> Tensor:
    """The hyperbolic tangent of each element."""
    return ops.tanh(args.tensor(x, "x"))


@public(method=True)
def stanh(
    x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None
) -> Tensor:
    """`scale_b * tanh(scale_a * x)`."""
    squashed = ops.tanh(ops.widened(args.tensor(x, "x")) * args.real(scale_a, "scale_a"))
    return ops.narrowed(squashed * args.real(scale_b, "scale_b"), x)


@public(method=True, twin=True)
def asinh(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse hyperbolic sine of each element."""
    return ops.asinh(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def acosh(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse hyperbolic cosine of each element."""
    return ops.acosh(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def atanh(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse hyperbolic tangent of each element."""
    return ops.atanh(args.tensor(x, "x"))


@public(method=True, twin=True)
def sinc(x: Tensor, name: str | None = None) -> Tensor:
    """`sin(pi * x) / (pi * x)`, which is 1 at 0."""
    return ops.sinc(args.tensor(x, "x", TypeError))


@public(method=True)
def angle(x: Tensor, name: str | None = None) -> Tensor:
    """The argument of each complex element; for a real one, pi if it is negative, or else 0."""
    return ops.angle(args.tensor(x, "x"))


@public(method=True)
def deg2rad(x: Tensor, name: str | None = None) -> Tensor:
    """Angles in degrees, converted to radians."""
    return ops.multiply(args.tensor(x, "x"), math.pi / 180)


@public(method=True)
def rad2deg(x: Tensor, name: str | None = None) -> Tensor:
    """Angles in radians, converted to degrees."""
    return ops.multiply(args.tensor(x, "x"), 180 / math.pi)
