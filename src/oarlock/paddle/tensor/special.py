"""Error, gamma and Bessel functions."""

import math

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public

__all__ = [
    "digamma", "digamma_", "erf", "erf_", "erfinv", "gammainc", "gammainc_", "gammaincc",
    "gammaincc_", "gammaln", "gammaln_", "i0", "i0_", "i0e", "i1", "i1e", "lgamma", "lgamma_",
    "logit", "logit_", "multigammaln", "multigammaln_", "polygamma", "polygamma_",
]  # fmt: skip


@public(method=True, twin=True)
def erf(x: Tensor, name: str | None = None) -> Tensor:
    """The error function of each element."""
    return ops.erf(args.tensor(x, "x"))


@public(method=True, twin=True)
def erfinv(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse error function of each element."""
    return ops.erfinv(args.tensor(x, "x"))


@public(method=True, twin=True)
def logit(x: Tensor, eps: float | None = None, name: str | None = None) -> Tensor:
    """`log(x / (1 - x))`, after `x` is kept between `eps` and `1 - eps`."""
    margin = 0 if eps is None else args.real(eps, "eps")
    if margin == 0:
        return ops.logit(args.tensor(x, "x"))
    inside = ops.clip(ops.widened(args.tensor(x, "x")), margin, max(margin, 1 - margin))
    return ops.narrowed(ops.logit(inside), x)


@public(method=True, twin=True, synonyms=("gammaln",))
def lgamma(x: Tensor, name: str | None = None) -> Tensor:
    """The logarithm of the gamma function's magnitude, at each element."""
    return ops.lgamma(args.tensor(x, "x"))


@public(method=True, twin=True)
def multigammaln(x: Tensor, p: int, name: str | None = None) -> Tensor:
    """The logarithm of the gamma function of `p` dimensions, at each element."""
    wide, count = ops.widened(args.tensor(x, "x")), args.integer(p, "p")
    if count < 1:
        raise AssertionError(blame(f"`p` must be at least 1, but got {count}"))
    halves = ops.cast(ops.numbering((count,), x.spec.device), wide.spec.dtype) / 2
    terms = ops.lgamma(ops.reshape(wide, (*x.spec.shape, 1)) - halves)
    constant = count * (count - 1) / 4 * math.log(math.pi)
    return ops.narrowed(ops.reduce_sum(terms, (x.spec.rank,)) + constant, x)


@public(method=True, twin=True)
def digamma(x: Tensor, name: str | None = None) -> Tensor:
    """The derivative of `lgamma`, at each element."""
    return ops.polygamma(args.tensor(x, "x"), 0)


@public(method=True, twin=True)
def polygamma(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """The `n`th derivative of `digamma`, at each element."""
    order = args.integer(n, "n")
    if order < 0:
        raise ValueError(blame(f"`n` must not be negative, but got {order}"))
    return ops.polygamma(args.tensor(x, "x"), order)


def _not_negative(value: Tensor, name: str) -> Tensor:
    below = args.tensor(value, name) < 0
    if ops.reduce_any(below, args.axes(None, below.spec.rank)):
        raise ValueError(blame(f"`{name}` must not hold a negative number"))
    return value


@public(method=True, twin=True)
def gammainc(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The regularised gamma integral of shape `x`, from 0 to `y`. Only `y` gets a gradient."""
    return ops.incomplete_gamma(_not_negative(x, "x"), _not_negative(y, "y"), upper=False)


@public(method=True, twin=True)
def gammaincc(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`1 - gammainc(x, y)`, accurate where it is small."""
    return ops.incomplete_gamma(_not_negative(x, "x"), _not_negative(y, "y"), upper=True)


@public(method=True, twin=True)
def i0(x: Tensor, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind and of order 0, at each element."""
    return ops.bessel(args.tensor(x, "x"), 0, scaled=False)


@public(method=True)
def i0e(x: Tensor, name: str | None = None) -> Tensor:
    """`exp(-|x|) * i0(x)`, without overflow."""
    return ops.bessel(args.tensor(x, "x"), 0, scaled=True)


@public(method=True)
def i1(x: Tensor, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind and of order 1, at each element."""
    return ops.bessel(args.tensor(x, "x"), 1, scaled=False)


@public(method=True)
def i1e(x: Tensor, name: str | None = None) -> Tensor:
    """`exp(-|x|) * i1(x)`, without overflow."""
    return ops.bessel(args.tensor(x, "x"), 1, scaled=True)
