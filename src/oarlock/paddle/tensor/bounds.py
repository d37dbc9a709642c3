"""Keeping elements, or norms, within bounds."""

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtype import DType, bool_, float64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._floats import doubled
from oarlock.paddle._public import INPUT, INPUT_OTHER, public

__all__ = ["clamp", "clip", "fmax", "fmin", "heaviside", "maximum", "minimum", "renorm", "renorm_"]

_UNSHRUNK = 2.0**300  # a slice that was shrunk still has a larger norm


@public(method=True, out=True, aliases=INPUT_OTHER)
def maximum(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The larger of each pair of elements, or NaN if either is."""
    return ops.maximum(args.tensor(x, "x"), args.tensor(y, "y"))


@public(method=True, out=True, aliases=INPUT_OTHER)
def minimum(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The smaller of each pair of elements, or NaN if either is."""
    return ops.minimum(args.tensor(x, "x"), args.tensor(y, "y"))


@public(method=True)
def fmax(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The larger of each pair of elements, or NaN only if both are."""
    return ops.fmax(args.tensor(x, "x"), args.tensor(y, "y"))


@public(method=True)
def fmin(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The smaller of each pair of elements, or NaN only if both are."""
    return ops.fmin(args.tensor(x, "x"), args.tensor(y, "y"))


@public(method=True)
def heaviside(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """1 where `x` is positive, `y` where it is zero, and otherwise 0."""
    args.require_like(args.tensor(y, "y").spec, args.tensor(x, "x").spec.dtype, "y")
    return ops.where(ops.equal(x, 0), y, ops.fmax(ops.sign(x), 0))


def _limits(dtype: DType) -> tuple[float, float]:
    if dtype.is_inexact:
        return -math.inf, math.inf
    if dtype is bool_:
        return False, True
    return np.iinfo(dtype.numpy).min, np.iinfo(dtype.numpy).max


def _bound(value: float | Tensor, name: str, dtype: DType) -> Any:
    if dtype.is_inexact:
        return args.scalar(value, name, dtype)
    bound, (lowest, highest) = args.real(value, name), _limits(dtype)
    # An integer beyond the dtype's range would wrap.
    return min(max(lowest, bound), highest) if isinstance(bound, int) else bound


@public(method=True, twin=True, out=True, aliases=INPUT, synonyms=("clamp",))
def clip(
    x: Tensor,
    min: float | Tensor | None = None,
    max: float | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`x` with its elements kept between `min` and `max`."""
    dtype = args.tensor(x, "x").spec.dtype
    lowest, highest = _limits(dtype)
    low = lowest if min is None else _bound(min, "min", dtype)
    high = highest if max is None else _bound(max, "max", dtype)
    is_known = not (isinstance(low, Tensor) or isinstance(high, Tensor))
    if is_known and min is not None and max is not None and low > high:
        raise ValueError(blame(f"`min` must not exceed `max`, but got {low} and {high}"))
    return ops.clip(x, low, high)


@public(method=True, twin=True)
def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    """`x` with each slice along `axis` scaled down, if need be, to a `p`-norm of `max_norm`."""
    wide, limit = ops.widened(args.tensor(x, "x")), args.real(max_norm, "max_norm")
    along = args.axis_of(x, axis)
    others = tuple([each for each in range(x.spec.rank) if each != along])
    doubles = doubled(wide)  # a norm may overflow where no result does
    order = args.real(p, "p")
    if wide.spec.dtype is float64 and order > 0 and limit < _UNSHRUNK:
        doubles = doubles * ops.shrinkage(doubles, others)
    norm = ops.p_norm(doubles, order, others, True)
    exceeds = norm > limit
    scaled = doubles * ops.where(exceeds, limit / ops.where(exceeds, norm, 1), 1)
    return ops.narrowed(ops.cast(scaled, wide.spec.dtype), x)
