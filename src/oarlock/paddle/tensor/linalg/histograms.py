"""Counts of values in bins."""

import math
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim, product, shapes_may_equal
from oarlock.core.dtype import float64, int32, int64
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import replaced
from oarlock.paddle import _args as args
from oarlock.paddle._floats import inexact
from oarlock.paddle._public import public
from oarlock.paddle.tensor.conversion import to_tensor
from oarlock.paddle.tensor.ranges import linspace

__all__ = ["bincount", "histogram", "histogram_bin_edges", "histogramdd"]


@public(method=True)
def bincount(
    x: Tensor, weights: Tensor | None = None, minlength: int = 0, name: str | None = None
) -> Tensor:
    """How often each of 0, 1, 2... occurs in `x`, or the sum of its `weights`."""
    if args.tensor(x, "x").spec.dtype not in (int32, int64):
        raise TypeError(blame(f"`x` must be int32 or int64, but got {x.spec.dtype.label}"))
    weights = None if weights is None else args.tensor(weights, "weights")
    return ops.bincount(x, weights, args.integer(args.number(minlength, "minlength"), "minlength"))


@public(method=True)
def histogram(
    input: Tensor,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    weight: Tensor | None = None,
    density: bool = False,
    name: str | None = None,
) -> Tensor:
    """Counts in `bins` equal parts of [min, max], or if those are equal of the values' range."""
    x, count = args.tensor(input, "input"), args.integer(bins, "bins")
    low, high = float(args.real(min, "min")), float(args.real(max, "max"))
    weight = None if weight is None else args.tensor(weight, "weight")
    return ops.histogram(x, count, low, high, weight, bool(density))


def _extremes(x: Tensor) -> tuple[float, float]:
    every = args.axes(None, x.spec.rank)
    return args.real(ops.reduce_min(x, every), "x"), args.real(ops.reduce_max(x, every), "x")


def _edges(low: float, high: float, bins: Any, dtype: Any = None) -> Tensor:
    if args.integer(bins, "bins") < 1:
        raise ValueError(blame(f"`bins` must be 1 or more, but got {bins}"))
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise ValueError(blame(f"the range must be finite and rise, but got [{low}, {high}]"))
    return linspace(low, high, bins + 1, dtype)


@public(method=True)
def histogram_bin_edges(
    input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0, name: str | None = None
) -> Tensor:
    """The edges of `bins` equal parts of [min, max], or if both are 0 of the values' range."""
    x, low, high = args.tensor(input, "input"), args.real(min, "min"), args.real(max, "max")
    if low == high == 0:
        low, high = _extremes(x)
    margin = 0.5 if low == high else 0
    return _edges(low - margin, high + margin, bins)


@public(method=True)
def histogramdd(
    x: Tensor,
    bins: int | list[int] | tuple[Tensor, ...] = 10,
    ranges: Sequence[float] | None = None,
    density: bool = False,
    weights: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """Counts of the points along the last axis of `x` in a grid, and the grid's edges.

    `bins` is a count, a list of counts, or a tuple of edges. `ranges` lists the low and the high
    end of each dimension in turn.
    """
    spec = inexact(x).spec
    if spec.rank < 2 or spec.shape[-1] == 0:
        raise AssertionError(blame(f"`x` must have shape [..., N, D], with D > 0, but got {spec}"))
    count, dimensions = product(spec.shape[:-1]), args.sizes_of(x)[-1]
    if weights is None:
        weights = ops.full(spec.shape[:-1], 1, spec.dtype, spec.device)
    given = args.tensor(weights, "weights").spec
    if given.dtype is not spec.dtype or not shapes_may_equal(given.shape, spec.shape[:-1]):
        wanted = spec.dense(spec.shape[:-1])
        raise AssertionError(blame(f"`weights` must be {wanted}, but got {given}"))
    with using(mode().recording(False)):
        points = ops.reshape(x, (count, dimensions))
        columns = [ops.select(points, (None, at)) for at in range(dimensions)]
        grid = _grid(columns, bins, ranges)
        counts = _counted(columns, grid, ops.cast(ops.reshape(weights, (count,)), float64))
        return ops.cast(_as_density(counts, grid) if density else counts, spec.dtype), grid


def _grid(columns: Sequence[Tensor], bins: Any, ranges: Any) -> list[Tensor]:
    dimensions, dtype = len(columns), columns[0].spec.dtype
    bins = [bins] * dimensions if isinstance(bins, int) else bins
    if not isinstance(bins, list | tuple):
        raise ValueError(blame(f"`bins` must be an int, a list or a tuple, but got {bins!r}"))
    if len(bins) != dimensions or (ranges is not None and len(ranges) != 2 * dimensions):
        wanted = f"describe {dimensions} dimensions"
        raise AssertionError(blame(f"`bins` and `ranges` must {wanted}, but got {bins}, {ranges}"))
    if isinstance(bins, tuple):
        return [_given_edges(each, dtype) for each in bins]
    if not all(isinstance(each, int) for each in bins):
        raise ValueError(blame(f"a list of `bins` must hold integers, but got {bins}"))
    if ranges is None:
        ranges = [bound for column in columns for bound in _extremes(column)]
    bounds = [args.real(each, "ranges") for each in ranges]
    return [_edges(*each, dtype) for each in zip(bounds[::2], bounds[1::2], bins, strict=True)]


def _given_edges(value: Any, dtype: Any) -> Tensor:
    edges = to_tensor(value)
    if edges.spec.rank != 1 or edges.spec.size == 0 or edges.spec.dtype is not dtype:
        wanted = f"hold {dtype.label} vectors of edges"
        raise AssertionError(blame(f"a tuple of `bins` must {wanted}, but got {edges.spec}"))
    falls = ops.logical_not(edges[:-1] <= edges[1:])  # true of NaN too
    ops.refuse_any(falls, "the edges in `bins` must rise, but one falls or is NaN")
    return edges


def _counted(columns: Sequence[Tensor], grid: Sequence[Tensor], weights: Tensor) -> Tensor:
    """Count in a grid with a margin of cells for the points outside, which is then cut off."""
    cell: Any = 0
    for column, edges in zip(columns, grid, strict=True):
        on_last_edge = ops.cast(ops.equal(column, edges[-1]), int64)
        place = ops.searchsorted(edges, column, True) - on_last_edge
        cell = cell * ops.size_of(edges.spec.size + 1) + place
    shape = tuple([edges.spec.size + 1 for edges in grid])
    empty = ops.full((product(shape),), 0, float64, weights.spec.device)
    counts = ops.reshape(ops.put_along(empty, cell, weights, 0), shape)
    return ops.copy(ops.select(counts, tuple([(1, size - 2, 1) for size in shape])))


def _as_density(counts: Tensor, grid: Sequence[Tensor]) -> Tensor:
    ones: tuple[Dim, ...] = (1,) * len(grid)
    result = counts / ops.reduce_sum(counts, tuple(range(len(grid))))
    for axis, edges in enumerate(grid):
        widths = ops.cast(edges[1:] - edges[:-1], float64)
        result = result / ops.reshape(widths, replaced(ones, axis, widths.spec.size))
    return result
