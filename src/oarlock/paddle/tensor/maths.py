"""Mathematical functions of one tensor."""

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, public

__all__ = [
    "abs", "abs_", "ceil", "conj", "cos", "cos_", "erf", "erf_", "exp", "expm1", "expm1_", "floor",
    "log", "log_", "log1p", "log1p_", "neg", "neg_", "negative", "reciprocal", "round", "rsqrt",
    "sigmoid", "sign", "sin", "sin_", "sqrt", "square", "square_", "tanh", "tanh_", "trunc",
    "trunc_",
]  # fmt: skip


@public(method=True, twin=True, out=True, aliases=INPUT)
def abs(x: Tensor, name: str | None = None) -> Tensor:
    """The magnitude of each element."""
    return ops.absolute(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def ceil(x: Tensor, name: str | None = None) -> Tensor:
    """Each element rounded upwards."""
    return ops.ceil(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def floor(x: Tensor, name: str | None = None) -> Tensor:
    """Each element rounded downwards."""
    return ops.floor(args.tensor(x, "x"))


@public(method=True, out=True, aliases=INPUT)
def sign(x: Tensor, name: str | None = None) -> Tensor:
    """-1, 0 or 1, by the sign of each element."""
    return ops.sign(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def sin(x: Tensor, name: str | None = None) -> Tensor:
    """The sine of each element."""
    return ops.sin(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def cos(x: Tensor, name: str | None = None) -> Tensor:
    """The cosine of each element."""
    return ops.cos(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def tanh(x: Tensor, name: str | None = None) -> Tensor:
    """The hyperbolic tangent of each element."""
    return ops.tanh(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def exp(x: Tensor, name: str | None = None) -> Tensor:
    """e to the power of each element."""
    return ops.exp(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def expm1(x: Tensor, name: str | None = None) -> Tensor:
    """`exp(x) - 1`, accurate near 0."""
    return ops.expm1(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def log(x: Tensor, name: str | None = None) -> Tensor:
    """The natural logarithm of each element."""
    return ops.log(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def log1p(x: Tensor, name: str | None = None) -> Tensor:
    """`log(1 + x)`, accurate near 0."""
    return ops.log1p(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def sqrt(x: Tensor, name: str | None = None) -> Tensor:
    """The square root of each element."""
    return ops.sqrt(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def rsqrt(x: Tensor, name: str | None = None) -> Tensor:
    """`1 / sqrt(x)`."""
    return ops.rsqrt(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return ops.sigmoid(args.tensor(x, "x"))


@public(method=True, twin=True)
def erf(x: Tensor, name: str | None = None) -> Tensor:
    """The error function of each element."""
    return ops.erf(args.tensor(x, "x"))


@public(method=True, twin=True)
def square(x: Tensor, name: str | None = None) -> Tensor:
    """`x * x`."""
    return ops.square(args.tensor(x, "x"))


@public(method=True, twin=True)
def reciprocal(x: Tensor, name: str | None = None) -> Tensor:
    """`1 / x`."""
    return ops.reciprocal(args.tensor(x, "x"))


@public(method=True, twin=True, synonyms=("negative",))
def neg(x: Tensor, name: str | None = None) -> Tensor:
    """`-x`."""
    return ops.negative(args.tensor(x, "x"))


@public(method=True, twin=True)
def trunc(input: Tensor, name: str | None = None) -> Tensor:
    """Each element rounded towards zero."""
    return ops.trunc(args.tensor(input, "input"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def round(x: Tensor, decimals: int = 0, name: str | None = None) -> Tensor:
    """Each element rounded to `decimals` places, halves to the even neighbour."""
    dtype, places = args.tensor(x, "x").spec.dtype, args.integer(decimals, "decimals")
    if places == 0 or not dtype.is_inexact:
        return ops.rint(x)
    wide, unit = ops.cast(x, dtype.widened), 10.0 ** max(places, -places)
    rounded = ops.rint(wide * unit) / unit if places > 0 else ops.rint(wide / unit) * unit
    return ops.cast(rounded, dtype)


@public(method=True)
def conj(x: Tensor, name: str | None = None) -> Tensor:
    """The complex conjugate of each element."""
    return ops.conj(x) if args.tensor(x, "x").spec.dtype.is_complex else ops.copy(x)
