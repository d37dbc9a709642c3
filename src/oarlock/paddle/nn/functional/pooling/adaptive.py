"""Pooling over windows that are chosen to give a size. None in `output_size` keeps a size.

Of `count` windows over `extent` elements, window i spans floor(i * extent / count) up to
ceil((i + 1) * extent / count).
"""

import math
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim, Shape, known_less, maximum, may_equal, minimum, product
from oarlock.core.dtype import bool_, int32, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.ops.windows import Window, Windows
from oarlock.paddle._floats import uncast, widened
from oarlock.paddle._public import INPUT, public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import (
    along_axis,
    blended_along,
    channels_first,
    counting,
    in_format,
    sizes_in,
    with_rank,
)

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
    "adaptive_max_pool2d", "adaptive_max_pool3d",
]  # fmt: skip

_PACKAGE = "paddle.nn.functional"
_MAX_ALIASES = {"input": "x", "return_indices": "return_mask"}


def output_sizes(x: Tensor, output_size: Any) -> Shape:
    extents = x.spec.shape[2:]
    if isinstance(output_size, list | tuple) and len(output_size) == len(extents):
        given = sizes_in([0 if size is None else size for size in output_size], "output_size", 0)
        choices = zip(output_size, given, extents, strict=True)
        return tuple([extent if wanted is None else size for wanted, size, extent in choices])
    return sizes_in(output_size, "output_size", 0, len(extents))


def _even_windows(x: Tensor, sizes: Shape) -> Windows | None:
    """The ordinary windows that give `sizes`, if these are known to divide the image."""
    windows = []
    for extent, size in zip(x.spec.shape[2:], sizes, strict=True):
        if not (isinstance(extent, int) and isinstance(size, int) and 0 < size <= extent):
            return None
        if extent % size:
            return None
        windows.append(Window(extent // size, extent // size))
    return tuple(windows)


def _spans(x: Tensor, extent: Dim, count: Dim) -> tuple[Tensor, Tensor, Dim]:
    """The windows' starts and ends, and a length that none exceeds."""
    size, parts = ops.size_of(extent), ops.size_of(count)
    scaled = counting(count, int64, x) * size
    starts, ends = (ops.floor_divide(each, parts) for each in (scaled, scaled + size + parts - 1))
    widest = (extent + 2 * count - 2) // maximum(count, 1)
    return starts, ends, 0 if count == 0 else minimum(maximum(widest, 0), extent)


@uncast
def adaptive_means(x: Tensor, sizes: Shape) -> Tensor:
    """The pooled form of [batch, channels, *spatial] floats."""
    if all(size == 1 for size in sizes):
        return ops.reduce_mean(x, tuple(range(2, x.spec.rank)), True)
    means = widened(x)
    if windows := _even_windows(x, sizes):
        means = ops.sum_pool(means, windows) / math.prod(window.size for window in windows)
        return ops.cast(means, x.spec.dtype)
    for axis, count in enumerate(sizes, 2):
        starts, ends, reach = _spans(x, x.spec.shape[axis], count)
        places = along_axis(counting(reach, int64, x), 0, 2) + starts
        shares = ops.reciprocal(ops.cast(ends - starts, means.spec.dtype))
        shares = ops.broadcast_to(shares, places.spec.shape)
        means = blended_along(means, axis, ops.where(places < ends, places, -1), shares)
    pixels = product(x.spec.shape[2:])
    if may_equal(pixels, 0):  # the mean of nothing is NaN
        means = means * ops.where(
            ops.stored(ops.size_of(pixels), bool_), ops.full((), 1, means.spec.dtype), math.nan
        )
    return ops.cast(means, x.spec.dtype)


def _means(count: int, x: Tensor, output_size: Any, data_format: str) -> Tensor:
    x = checks.floats(channels_first(x, data_format, count))
    return in_format(adaptive_means(x, output_sizes(x, output_size)), data_format)


def span_maxima(x: Tensor, spans: Sequence[tuple[Tensor, Tensor, Dim]], return_mask: bool) -> Any:
    """The maxima between each spatial axis's starts and ends, and their positions if asked for."""
    batch, channels, *extents = x.spec.shape
    sizes = [starts.spec.size for starts, _, _ in spans]
    if 0 in extents and known_less(0, product((batch, channels, *sizes))):
        raise ValueError(blame(f"`x` must have some pixels, but got shape {list(x.spec.shape)}"))
    tables = [
        ops.broadcast_to(ops.reshape(ops.concat(span[:2], 0), (2, size)), (batch, 2, size))
        for span, size in zip(spans, sizes, strict=True)
    ]
    reach = tuple([length for _, _, length in spans])
    position = ops.span_argmax(detached(x), counting(batch, int64, x), tables, reach)
    planes = ops.reshape(x, (batch, channels, product(extents)))
    index = ops.reshape(position, (batch, channels, product(sizes)))
    largest = ops.reshape(ops.take_along(planes, index, 2, lenient=True), position.spec.shape)
    return (largest, ops.cast(position, int32)) if return_mask else largest


def _maxima(count: int, x: Tensor, output_size: Any, return_mask: bool) -> Any:
    sizes = output_sizes(checks.floats(with_rank(x, count + 2)), output_size)
    if windows := _even_windows(x, sizes):
        largest, position = ops.max_pool(x, windows)
        return (largest, position) if return_mask else largest
    spans = [_spans(x, *pair) for pair in zip(x.spec.shape[2:], sizes, strict=True)]
    return span_maxima(x, spans, return_mask)


@public(_PACKAGE, aliases=INPUT)
def adaptive_avg_pool1d(x: Tensor, output_size: Any, name: str | None = None) -> Tensor:
    """The means of windows chosen to give `output_size`."""
    return _means(1, x, output_size, "NCL")


@public(_PACKAGE, aliases=INPUT)
def adaptive_avg_pool2d(
    x: Tensor, output_size: Any, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """The means of windows chosen to give `output_size`."""
    return _means(2, x, output_size, data_format)


@public(_PACKAGE, aliases=INPUT)
def adaptive_avg_pool3d(
    x: Tensor, output_size: Any, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    """The means of windows chosen to give `output_size`."""
    return _means(3, x, output_size, data_format)


@public(_PACKAGE, aliases=_MAX_ALIASES)
def adaptive_max_pool1d(
    x: Tensor, output_size: Any, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of windows chosen to give `output_size`, and their positions if asked for."""
    return _maxima(1, x, output_size, return_mask)


@public(_PACKAGE, aliases=_MAX_ALIASES)
def adaptive_max_pool2d(
    x: Tensor, output_size: Any, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of windows chosen to give `output_size`, and their positions if asked for."""
    return _maxima(2, x, output_size, return_mask)


@public(_PACKAGE, aliases=_MAX_ALIASES)
def adaptive_max_pool3d(
    x: Tensor, output_size: Any, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of windows chosen to give `output_size`, and their positions if asked for."""
    return _maxima(3, x, output_size, return_mask)
