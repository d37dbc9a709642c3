"""Special functions. Those that C lacks are host ops, computed by SciPy."""

import functools
import importlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock import loops, ops
from oarlock.core.dtype import FLOATS, float64
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads
from oarlock.core.samples import Draw, Sample
from oarlock.core.tensor import Array, Tensor, detached
from oarlock.loops import Expr
from oarlock.ops.pointwise import Pointwise, Unary, unary_entry

__all__ = ["bessel", "erfinv", "incomplete_gamma", "lgamma", "logit", "polygamma"]


@functools.cache
def _scipy() -> Any:
    """Imported on first use, since it takes longer than all of Oarlock."""
    return importlib.import_module("scipy.special")


class Logit(Unary):
    """log(x / (1 - x))."""

    dtypes = FLOATS

    def reference(self, x: Array) -> Array:
        return np.asarray(_scipy().logit(x))

    def formula(self, x: Expr) -> Expr:
        # In this form no digits are lost near 1/2, nor near either end.
        offset, margin = 2 * x - 1, x.minimum(1 - x)
        is_tiny = abs(margin) < 2.0**-120  # its reciprocal might overflow
        scaled = loops.call("log1p", abs(offset) / loops.where(is_tiny, margin * 2.0**60, margin))
        magnitude = loops.where(is_tiny, scaled + 60 * math.log(2), scaled)
        return loops.where(x.equals(0), -math.inf, loops.call("copysign", magnitude, offset))

    def gradient(self, grad: Tensor, x: Tensor) -> Tensor:
        variance = x * (1 - x)
        return grad / ops.where(variance < 0, math.nan, variance)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37, low=0.1, high=0.9))


class _OnHost(Pointwise):
    dtypes = FLOATS
    floats_only = True

    def formula(self, *values: Expr) -> Expr | None:
        return None


class Erfinv(_OnHost):
    def reference(self, x: Array) -> Array:
        return np.asarray(_scipy().erfinv(x))

    def vjp(self, grad: Tensor, call: Call, out: Tensor) -> Grads:
        return (grad * (math.sqrt(math.pi) / 2) * ops.exp(ops.square(out)),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37, low=-0.9, high=0.9))


class Lgamma(_OnHost):
    """The logarithm of the gamma function's magnitude."""

    def reference(self, x: Array) -> Array:
        return np.where(np.isinf(x), math.inf, _scipy().gammaln(x))

    def formula(self, *values: Expr) -> Expr:
        return loops.call("lgamma", *values)

    def vjp(self, grad: Tensor, call: Call, x: Tensor) -> Grads:
        return (grad * polygamma(x, 0),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw.positive(3, 37))
        yield Sample(draw(5, low=-1.8, high=-1.2))


class Polygamma(_OnHost):
    """The derivative of `order` of the digamma function."""

    order: int

    def reference(self, x: Array) -> Array:
        if self.order == 0:
            return np.asarray(_scipy().digamma(x))
        sign, power = (-1) ** (self.order + 1), self.order + 1
        return np.asarray(sign * _scipy().gamma(power) * _hurwitz(power, x.astype(np.float64)))

    def vjp(self, grad: Tensor, call: Call, x: Tensor) -> Grads:
        return (grad * polygamma(x, self.order + 1),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw.positive(3, 37), order=0)
        yield Sample(draw(5, low=-1.8, high=-1.2), order=2)


def _hurwitz(power: int, x: Array) -> Array:
    """The sum of `(x + k) ** -power` over k = 0, 1, 2..."""
    zeta = _scipy().zeta
    negative, total = x < 0, np.array(zeta(power, np.abs(x)))
    # SciPy would add the negative terms one by one, which from -1e15 never ends.
    below = x[negative]
    fraction = below - np.floor(below)
    mirrored = zeta(power, 1 - fraction) - zeta(power, 1 - below)
    total[negative] = zeta(power, fraction) + (-1) ** power * mirrored
    return np.where(x == math.inf, 0, total)


class Bessel(_OnHost):
    """The modified Bessel function of the first kind; if `scaled`, times exp(-|x|)."""

    order: int
    scaled: bool

    def reference(self, x: Array) -> Array:
        # At 1000 the unscaled functions have overflowed, whereas at infinity SciPy gives NaN.
        x = x.astype(np.float64) if self.scaled else np.clip(x.astype(np.float64), -1e3, 1e3)
        suffix = "e" * self.scaled
        # The orders of one parity agree far out, where SciPy's general routine gives up.
        lowest = getattr(_scipy(), f"i{self.order % 2}{suffix}")(x)
        if self.order < 2:
            return np.asarray(lowest)
        general = getattr(_scipy(), f"iv{suffix}")(self.order, x)
        general = np.where(abs(x) < 1e-200, 0, general)  # it underflows, and SciPy may give NaN
        return np.asarray(np.where(abs(x) > 1e9, lowest, general))

    def vjp(self, grad: Tensor, call: Call, x: Tensor) -> Grads:
        wide = ops.cast(x, float64)  # the scaled function's terms nearly cancel
        below, above = (bessel(wide, abs(self.order + step), self.scaled) for step in (-1, 1))
        slope = 0.5 * (below + above)
        if self.scaled:
            slope -= ops.sign(wide) * bessel(wide, self.order, True)
        return (grad * ops.cast(slope, x.spec.dtype),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), order=0, scaled=False)
        yield Sample(draw(3, 37), order=1, scaled=True)


class IncompleteGamma(_OnHost):
    """The share of the gamma integral of shape `x` that lies below `y`, or if `upper` above."""

    upper: bool

    constants = (0,)

    def reference(self, x: Array, y: Array) -> Array:
        return np.asarray((_scipy().gammaincc if self.upper else _scipy().gammainc)(x, y))

    def vjp(self, grad: Tensor, call: Call, x: Tensor, y: Tensor) -> Grads:
        x, y = ops.cast(detached(x), float64), ops.cast(y, float64)
        flat = ops.logical_and(ops.equal(x, 1), ops.equal(y, 0))  # 0 ** 0 is 1
        density = ops.exp((x - 1) * ops.log(ops.where(flat, 1, y)) - y - lgamma(x))
        return None, (-grad if self.upper else grad) * ops.cast(density, grad.spec.dtype)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw.positive(3, 37), draw.positive(37), upper=False)
        yield Sample(draw.positive(5), draw.positive(5), upper=True)


erfinv = unary_entry(Erfinv)
lgamma = unary_entry(Lgamma)
logit = unary_entry(Logit)


def polygamma(x: Tensor, order: int) -> Tensor:
    return mode()[Polygamma, x.spec, order](x)


def bessel(x: Tensor, order: int, scaled: bool) -> Tensor:
    return mode()[Bessel, x.spec, order, scaled](x)


def incomplete_gamma(x: Tensor, y: Tensor, upper: bool) -> Tensor:
    return mode()[IncompleteGamma, x.spec, y.spec, upper](x, y)
