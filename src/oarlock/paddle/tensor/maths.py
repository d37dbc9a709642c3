"""Exponentials, logarithms, roots and signs."""

import math

from oarlock import ops
from oarlock.core.dtype import bool_
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, public

__all__ = [
    "abs", "abs_", "conj", "exp", "expm1", "expm1_", "log", "log10", "log10_", "log1p", "log1p_",
    "log2", "log2_", "log_", "logaddexp", "neg", "neg_", "negative", "positive", "reciprocal",
    "rsqrt", "sgn", "sigmoid", "sign", "sqrt", "square", "square_",
]  # fmt: skip


@public(method=True, twin=True, out=True, aliases=INPUT)
def abs(x: Tensor, name: str | None = None) -> Tensor:
    """The magnitude of each element."""
    return ops.absolute(args.tensor(x, "x"))


def _direction(x: Tensor) -> Tensor:
    if not x.spec.dtype.is_complex:
        return ops.sign(x)
    # A complex quotient takes the reciprocal of the size, and either of those can overflow.
    parts, last = ops.as_real(x), (x.spec.rank,)
    largest = ops.reduce_max(ops.absolute(detached(parts)), last, True)
    scaled = ops.as_complex(parts / ops.where(ops.equal(largest, 0), 1, largest))
    return scaled / ops.where(ops.equal(x, 0), math.inf, ops.absolute(scaled))


@public(method=True, out=True, aliases=INPUT)
def sign(x: Tensor, name: str | None = None) -> Tensor:
    """`x / |x|`, or 0 where `x` is 0."""
    return _direction(args.tensor(x, "x"))


@public(method=True)
def sgn(x: Tensor, name: str | None = None) -> Tensor:
    """`x / |x|`, or 0 where `x` is 0."""
    return _direction(args.tensor(x, "x"))


def _signed(x: Tensor) -> Tensor:
    if args.tensor(x, "x").spec.dtype is bool_:
        raise TypeError(blame("`x` must hold numbers, but got bool"))
    return x


@public(method=True, twin=True, synonyms=("negative",))
def neg(x: Tensor, name: str | None = None) -> Tensor:
    """`-x`."""
    return ops.negative(_signed(x))


@public()
def positive(x: Tensor, name: str | None = None) -> Tensor:
    """`x` itself."""
    return _signed(x)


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
def log2(x: Tensor, name: str | None = None) -> Tensor:
    """The logarithm of each element, to base 2."""
    return ops.log2(args.tensor(x, "x"))


@public(method=True, twin=True, out=True, aliases=INPUT)
def log10(x: Tensor, name: str | None = None) -> Tensor:
    """The logarithm of each element, to base 10."""
    return ops.log10(args.tensor(x, "x"))


@public(method=True)
def logaddexp(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`log(exp(x) + exp(y))`, without overflow."""
    return ops.logaddexp(args.tensor(x, "x"), args.tensor(y, "y"))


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
def square(x: Tensor, name: str | None = None) -> Tensor:
    """`x * x`."""
    return ops.square(args.tensor(x, "x"))


@public(method=True, twin=True)
def reciprocal(x: Tensor, name: str | None = None) -> Tensor:
    """`1 / x`."""
    return ops.reciprocal(args.tensor(x, "x"))


@public(method=True)
def conj(x: Tensor, name: str | None = None) -> Tensor:
    """The complex conjugate of each element."""
    return ops.conj(x) if args.tensor(x, "x").spec.dtype.is_complex else ops.copy(x)
