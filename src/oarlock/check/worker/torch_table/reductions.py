"""Reductions, scans, differences and histograms."""

import math
from typing import Any

import torch
from torch import Tensor

from .entries import Family, Formula, require
from .values import Axes, axes_of, inexact, listed, number, single, with_gradient_of

paddle = Family(in_float32=True)


def over_axes(reduce_last: Formula, x: Tensor, axis: Axes, keepdim: bool) -> Tensor:
    """Reduce several axes with a function that reduces only the last, and may add a first."""
    if not x.ndim and not set(axes_of(x, axis)) <= {0, -1}:
        raise IndexError("a 0-D tensor has no such axis")
    axes = axes_of(x, axis) if x.ndim else []
    kept = x.ndim - len(axes)
    moved = x.movedim(axes, list(range(kept, x.ndim)))
    result = reduce_last(moved.reshape(*moved.shape[:kept], math.prod(moved.shape[kept:])))
    if not keepdim:
        return result
    sizes = list(x.shape)
    for reduced in axes:
        sizes[reduced] = 1
    return result.reshape((*result.shape[: result.ndim - kept], *sizes))


def _reduction(function: Formula) -> Formula:
    return lambda x, axis, keepdim: function(x, axes_of(x, axis), keepdim)


def _typed_reduction(function: Formula) -> Formula:
    return lambda x, axis, keepdim, dtype=None: function(x, axes_of(x, axis), keepdim, dtype=dtype)


def _extreme(function: Formula) -> Formula:
    """Unlike `amax`, Paddle's `max` gives the whole gradient to each of several ties."""

    def formula(x: Tensor, axis: Axes, keepdim: bool) -> Tensor:
        axes = axes_of(x, axis)
        best = function(x.detach(), axes, True)
        ties = torch.where(x == best, x, 0).sum(axes, keepdim)
        return with_gradient_of(ties, best.reshape(ties.shape))

    return formula


def _scan(function: Formula) -> Formula:
    def formula(x: Tensor, axis: Axes, dtype: Any) -> Tensor:
        x = x.to(dtype or x.dtype)
        scanned = function(x.flatten(), 0) if axis is None else function(x, single(axis))
        return scanned.to(dtype or scanned.dtype)

    return formula


def _running_extreme(function: Formula) -> Formula:
    def formula(x: Tensor, axis: int | None, dtype: Any) -> tuple[Tensor, Tensor]:
        values, indices = function(x.flatten(), 0) if axis is None else function(x, axis)
        return values, indices.to(dtype)

    return formula


def _integral(function: Formula) -> Formula:
    def formula(y: Tensor, x: Tensor | None, dx: Any, axis: int) -> Tensor:
        y, x = (None if each is None else inexact(each) for each in (y, x))  # or they could wrap
        if x is None:
            require(not isinstance(dx, Tensor) or dx.numel() == 1, "a `dx` for each interval")
            return function(y, dim=axis) * (1 if dx is None else dx)
        return function(y, x, dim=axis)

    return formula


@paddle
def mean(x: Tensor, axis: Axes, keepdim: bool, dtype: Any) -> Tensor:
    """torch refuses integers. Paddle's mean of them is cut back to their dtype."""
    x = x.to(dtype or x.dtype)
    fractional = x if x.is_floating_point() or x.is_complex() else x.double()
    return fractional.mean(axes_of(x, axis), keepdim).to(x.dtype)


@paddle
def var(x: Tensor, axis: Axes, unbiased: bool | None, keepdim: bool, correction: float = 1) -> Any:
    lost = correction if unbiased is None else int(unbiased)
    return torch.var(x, axes_of(x, axis), correction=lost, keepdim=keepdim)


@paddle
def diff(x: Tensor, n: int, axis: int, prepend: Tensor | None, append: Tensor | None) -> Tensor:
    if n < 1:
        raise ValueError("Paddle takes no difference of order 0")
    return torch.diff(x, n, axis, prepend, append)


@paddle
def cumprod(x: Tensor, dim: Any, dtype: Any = None) -> Tensor:
    products = _scan(torch.cumprod)(x, number(dim), dtype)
    if x.dtype == torch.float64 and x.requires_grad and x.isfinite().all():
        require(not products.isinf().any(), "the gradient of a product that overflows float64")
    return products


def _require_measurable(points: Tensor) -> None:
    widths = inexact(points).amax(0) - inexact(points).amin(0)
    require(points.isinf().any() or not widths.isinf().any(), "a range that overflows")


@paddle
def histogram_bin_edges(x: Tensor, bins: int, min: float, max: float) -> Tensor:
    low, high = (x.min().item(), x.max().item()) if min == max == 0 else (min, max)
    return torch.linspace(*((low - 0.5, high + 0.5) if low == high else (low, high)), bins + 1)


@paddle
def histogram(
    x: Tensor, bins: int, min: float, max: float, weight: Tensor | None, density: bool
) -> Tensor:
    span = None if min == max else (min, max)
    if span is None and x.numel():
        low, high = x.min().item(), x.max().item()
        _require_measurable(x.reshape(-1, 1))
        require(low != high or bins % 2, "equal values, which lie on the edge of two bins")
        span = (low - 1, high + 1) if low == high else (low, high)  # torch widens half as much
    values, weights = x.detach().double(), None if weight is None else weight.detach().double()
    if span is not None and inexact(x) is not x:  # on an edge, which torch rounds either way
        values = torch.where(values < span[1], values + 2.0**-30, values)
    counts, _ = torch.histogram(
        values, bins, range=span, weight=weights, density=density and bool(x.numel())
    )
    return counts.long() if weight is None and not density else counts.to(torch.get_default_dtype())


@paddle
def histogramdd(x: Tensor, bins: Any, ranges: Any, density: bool, weights: Tensor | None) -> Any:
    options = {"weight": None if weights is None else weights.detach(), "density": density}
    if isinstance(listed(bins)[0], Tensor):
        if not all((edges[:-1] <= edges[1:]).all() for edges in bins):
            raise ValueError("the edges must rise")
        return torch.histogramdd(x.detach(), [edges.detach() for edges in bins], **options)
    result = torch.histogramdd(x.detach(), bins, range=ranges, **options)
    if ranges is None and x.numel():  # torch widens a range that is one point, and Paddle does not
        points = x.reshape(-1, x.shape[-1])
        require((points.amin(0) != points.amax(0)).all(), "bins of no width")
        _require_measurable(points)
    # Given the edges, torch searches them. Otherwise it scales each point, which can overflow.
    return torch.histogramdd(x.detach(), result.bin_edges, **options)


@paddle
def bincount(x: Tensor, weights: Tensor | None, minlength: Any) -> Tensor:
    if weights is None:
        return torch.bincount(x, None, single(minlength))
    sums = torch.bincount(x, weights.detach(), single(minlength))
    return sums.to(weights.dtype) if weights.is_floating_point() else sums


paddle.same(torch, _reduction, "amax amin logsumexp")
paddle.same(torch, _typed_reduction, "sum nansum nanmean")
paddle.same(torch, _scan, "cumsum logcumsumexp")
paddle.same(torch, _running_extreme, "cummax cummin")
paddle.same(torch, _integral, "trapezoid cumulative_trapezoid")
paddle.define(
    max=_extreme(torch.amax),
    min=_extreme(torch.amin),
    all=lambda x, axis, keepdim: torch.all(x.bool(), axes_of(x, axis), keepdim),
    any=lambda x, axis, keepdim: torch.any(x.bool(), axes_of(x, axis), keepdim),
    prod=lambda x, axis, keepdim, dtype: over_axes(
        lambda rows: rows.prod(-1, dtype=dtype), x.to(dtype or x.dtype), axis, keepdim
    ),
    std=lambda x, axis, unbiased, keepdim: torch.std(x, axes_of(x, axis), unbiased, keepdim),
    count_nonzero=lambda x, axis, keepdim: (x != 0).sum(axes_of(x, axis), keepdim),
    reduce_as=lambda x, target: x.sum_to_size(target.shape),
    trace=lambda x, offset, axis1, axis2: x.diagonal(offset, axis1, axis2).sum(-1),
)
