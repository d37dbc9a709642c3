"""Images and volumes read at places that a grid gives."""

import functools
import math
from collections.abc import Sequence

from oarlock import ops
from oarlock.core.dim import Dim, product
from oarlock.core.dtype import bool_, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached, number
from oarlock.ops.rules import require_dtype, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import uncast, widened
from oarlock.paddle._public import INPUT, public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import along_axis, counting, measure, sizes_in

__all__ = ["affine_grid", "grid_sample"]


def _neighbours(place: Tensor, axis: int, nearest: bool) -> tuple[Tensor, Tensor]:
    """The elements around each place, and their weights, laid along a spare `axis`."""
    dtype, device = place.spec.dtype, place.spec.device
    if nearest:  # the weight is 1, but hangs on the place so that the grid gets its gradient of 0
        return ops.rint(detached(place)), ops.where(ops.full((), True, bool_, device), 1, place)
    low = ops.floor(detached(place))
    side, share = along_axis(counting(2, dtype, place), axis, place.spec.rank), place - low
    return low + side, ops.where(side > 0, share, 1 - share)


def sampled(x: Tensor, places: Sequence[Tensor], nearest: bool = False) -> Tensor:
    """[batch, channels, points]: `x` at places in pixels, with zeros outside it.

    Each spatial axis has its places, of shape [batch, points].
    """
    (batch, channels, *extents), points = x.spec.shape, places[0].spec.shape[1]
    single = batch, *[1] * len(extents), points
    flat, inside = ops.full((), 0, int64, x.spec.device), ops.full((), True, bool_, x.spec.device)
    weights = number(1)
    for axis, (place, extent) in enumerate(zip(places, extents, strict=True), 1):
        taps, shares = _neighbours(ops.reshape(place, single), axis, nearest)
        fits = ops.logical_and(taps >= 0, taps < ops.size_of(extent))
        flat = flat * ops.size_of(extent) + ops.cast(ops.where(fits, taps, 0), int64)
        inside, weights = ops.logical_and(inside, fits), shares * weights
    tables = batch, product(flat.spec.shape[1:-1]), points
    planes = ops.reshape(x, (batch, channels, product(extents), 1))
    sources = ops.reshape(ops.where(inside, flat, -1), tables)
    result = ops.blend(planes, sources, ops.reshape(weights, tables))
    return ops.reshape(result, (batch, channels, points))


def _in_pixels(unit: Tensor, extent: Dim, padding_mode: str, align_corners: bool) -> Tensor:
    """Places from -1 to 1 as places in pixels, brought inside as `padding_mode` says."""
    span, start = measure(extent - align_corners, unit.spec.dtype), 0 if align_corners else -0.5
    place = (unit + 1) * (span * 0.5)
    if padding_mode == "reflection":
        period = ops.maximum(span, ops.size_of(1)) * 2
        place = ops.remainder(ops.absolute(place), period)
        place = ops.minimum(place, period - place)
    if padding_mode == "zeros":
        return place + start
    return ops.clip(place + start, 0, measure(extent - 1, unit.spec.dtype))


@public("paddle.nn.functional", aliases=INPUT)
@uncast
def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: str | None = None,
) -> Tensor:
    """Read images or volumes at the (x, y[, z]) of `grid`, which span them from -1 to 1.

    With `align_corners` those ends are the centres of the outer pixels, and otherwise their edges.
    """
    nearest = checks.one_of(mode, "mode", ("bilinear", "nearest")) == "nearest"
    checks.one_of(padding_mode, "padding_mode", ("zeros", "border", "reflection"))
    if (
        checks.floats(x).spec.rank not in (4, 5)
        or args.tensor(grid, "grid").spec.rank != x.spec.rank
    ):
        got = f"shapes {list(x.spec.shape)} and {list(args.tensor(grid, 'grid').spec.shape)}"
        raise ValueError(blame(f"`x` and `grid` must both have 4 or 5 axes, but got {got}"))
    (batch, channels, *extents), sizes = x.spec.shape, grid.spec.shape[1:-1]
    require_shape(grid.spec, (batch, *sizes, len(extents)), "grid")
    require_dtype(widened(grid).spec, x.spec.dtype.widened, "grid")
    rows = ops.reshape(widened(grid), (batch, product(sizes), len(extents)))
    if channels == 0:  # nothing depends on the grid, so no NaN in it may reach its gradient
        rows = ops.where(ops.full((), True, bool_, grid.spec.device), 0, rows)
    places = [
        _in_pixels(ops.select(rows, (None, None, at)), extent, padding_mode, bool(align_corners))
        for at, extent in zip(reversed(range(len(extents))), extents, strict=True)
    ]
    result = sampled(x, places, nearest)
    if not nearest:  # NaN is in no pixel, but must not pass for a place outside
        is_lost = functools.reduce(ops.logical_or, map(ops.isnan, places))
        result = ops.where(is_lost[:, None], math.nan, result)
    return ops.reshape(result, (batch, channels, *sizes))


@public("paddle.nn.functional")
@uncast
def affine_grid(
    theta: Tensor, out_shape: args.IntsLike, align_corners: bool = True, name: str | None = None
) -> Tensor:
    """The grid for `grid_sample` that matrices [batch, 2, 3] or [batch, 3, 4] make of an even one.

    `out_shape` is that of the images or volumes to be sampled, whose spatial sizes the grid takes.
    """
    spec = checks.floats(args.tensor(theta, "theta", TypeError), "theta").spec
    sizes = sizes_in(out_shape, "out_shape", 0)
    if len(sizes) not in (4, 5):
        raise ValueError(blame(f"`out_shape` must hold 4 or 5 sizes, but got {list(sizes)}"))
    count = len(sizes) - 2
    require_shape(spec, (*spec.shape[:1], count, count + 1), "theta")
    matrices = ops.reshape(widened(theta), (spec.shape[0], *[1] * count, count, count + 1))
    columns = [ops.select(matrices, (*[None] * (count + 2), at)) for at in range(count + 1)]
    grid = columns.pop()
    for axis, size in enumerate(sizes[2:], 1):
        steps = counting(size, spec.dtype.widened, theta) * 2 - ops.size_of(size - 1)
        span = measure(size - bool(align_corners), spec.dtype.widened)
        places = steps / ops.maximum(span, ops.size_of(1))
        grid = grid + along_axis(places, axis, count + 2) * columns.pop()
    return ops.cast(grid, spec.dtype)
