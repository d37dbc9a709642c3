"""Pooling over images."""

import functools
import math
from typing import Any, cast

import numpy as np

from oarlock import ops
from oarlock.core.dim import product
from oarlock.core.dtype import DType, convert, int32
from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor, from_array
from oarlock.ops.windows import Window, Windows
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import channels_first, in_format, per_axis, windows_over

__all__ = ["adaptive_avg_pool2d", "adaptive_max_pool2d", "avg_pool2d", "max_pool2d"]

_PACKAGE = "paddle.nn.functional"
_Sizes = tuple[int, ...]


def _pooling_windows(
    x: Tensor, size: Any, stride: Any, padding: Any, ceil_mode: bool, data_format: str
) -> Windows:
    if ceil_mode and isinstance(padding, str) and padding.upper() == "VALID":
        raise ValueError(blame('`ceil_mode` must be False when `padding` is "valid", but got True'))
    stride = size if stride is None else stride
    return windows_over(x.spec.shape[2:], size, stride, padding, 1, bool(ceil_mode), data_format)


@public(_PACKAGE)
def max_pool2d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """Each window's largest value and, with `return_mask`, its flat position in the channel."""
    x = channels_first(x, data_format)
    windows = _pooling_windows(x, kernel_size, stride, padding, ceil_mode, data_format)
    if return_mask and data_format != "NCHW":
        raise ValueError(blame(f"`return_mask` needs `data_format` NCHW, but got {data_format}"))
    largest, position = ops.max_pool(x, windows)
    if not return_mask:
        return in_format(largest, data_format)
    is_inside = position < ops.size_of(product(x.spec.shape[2:]))
    return largest, ops.where(is_inside, position, -1)


@public(_PACKAGE)
def avg_pool2d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Each window's mean, without its padding if `exclusive`.

    `divisor_override` scales that mean by the window's area over the number given.
    """
    x = channels_first(x, data_format)
    windows = _pooling_windows(x, kernel_size, stride, padding, ceil_mode, data_format)
    sums = ops.sum_pool(x, windows)
    counts = _window_counts(windows, x.spec.shape[2:], bool(exclusive), x.spec.dtype.widened)
    if divisor_override is not None:
        area = math.prod(window.size for window in windows)
        counts = counts * (checks.real(divisor_override, "divisor_override") / area)
    return in_format(ops.cast(sums / counts, x.spec.dtype), data_format)


@functools.lru_cache(maxsize=256)
def _window_counts(
    windows: Windows, extents: _Sizes, exclusive: bool, dtype: DType
) -> Tensor | float:
    """What each window's sum is divided by: one number if they all agree."""
    lengths = []
    for window, extent in zip(windows, extents, strict=True):
        steps = cast(int, window.steps(extent)) if extent else 0
        starts = np.arange(steps) * window.stride - window.before
        # Paddle counts as much padding after the image as there is before it.
        margin = 0 if exclusive else window.before
        ends = np.minimum(starts + window.size, extent + margin)
        lengths.append(np.maximum(ends - np.maximum(starts, -margin), 0))
    counts = np.outer(*lengths)
    if len(np.unique(counts)) == 1:
        return float(counts[0, 0])
    return from_array(convert(counts, dtype))


def _output_sizes(x: Tensor, output_size: Any) -> _Sizes:
    if isinstance(output_size, list | tuple) and len(output_size) == 2:
        pairs = zip(output_size, x.spec.shape[2:], strict=True)
        output_size = [extent if size is None else size for size, extent in pairs]
    sizes = per_axis(output_size, "output_size")
    return tuple([checks.at_least(size, "output_size", 0) for size in sizes])


def _even_windows(x: Tensor, sizes: _Sizes) -> Windows | None:
    """The ordinary windows that give `sizes`, if these divide the image."""
    pairs = list(zip(cast(_Sizes, x.spec.shape[2:]), sizes, strict=True))
    if all(extent and size and extent % size == 0 for extent, size in pairs):
        return tuple([Window(extent // size, extent // size) for extent, size in pairs])
    return None


@functools.lru_cache(maxsize=64)
def _adaptive_places(extents: _Sizes, sizes: _Sizes) -> tuple[Array, Array]:
    """For each window, its flat positions in a channel, and which of them are not repeats.

    A short window repeats its last row or column, to be as long as the longest.
    """
    places, firsts = [], []
    for extent, size in zip(extents, sizes, strict=True):
        steps = np.arange(size)[:, None]
        starts, ends = steps * extent // max(size, 1), -(-(steps + 1) * extent // max(size, 1))
        run = starts + np.arange((ends - starts).max(initial=1))
        places.append(np.minimum(run, ends - 1))
        firsts.append(run < ends)
    rows, columns = np.s_[:, None, :, None], np.s_[None, :, None, :]
    flat = places[0][rows] * extents[1] + places[1][columns]
    shape = *sizes, math.prod(flat.shape[2:])
    return flat.reshape(shape), (firsts[0][rows] & firsts[1][columns]).reshape(shape)


def _gathered(x: Tensor, places: Array) -> Tensor:
    """Each channel's values at `places`, with 0 for the position -1."""
    lead = x.spec.shape[:2]
    planes = ops.reshape(x, (*lead, product(x.spec.shape[2:])))
    index = ops.broadcast_to(from_array(places.flatten()), (*lead, places.size))
    return ops.reshape(ops.take_along(planes, index, 2, lenient=True), (*lead, *places.shape))


@public(_PACKAGE, aliases={"input": "x"})
def adaptive_avg_pool2d(
    x: Tensor, output_size: Any, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """The means of windows chosen to give `output_size`, in which None keeps a size."""
    x = checks.floats(channels_first(x, data_format))
    sizes = _output_sizes(x, output_size)
    if sizes == (1, 1):
        means = ops.reduce_mean(x, (2, 3), True)
    elif windows := _even_windows(x, sizes):
        means = ops.sum_pool(x, windows) / math.prod(window.size for window in windows)
    else:
        places, counted = _adaptive_places(x.spec.shape[2:], sizes)
        sums = ops.reduce_sum(_gathered(x, np.where(counted, places, -1)), (4,))
        means = sums / from_array(convert(counted.sum(2), x.spec.dtype))
    return in_format(means, data_format)


@public(_PACKAGE, aliases={"input": "x", "return_indices": "return_mask"})
def adaptive_max_pool2d(
    x: Tensor, output_size: Any, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of windows chosen to give `output_size`, and their positions if asked for."""
    x = checks.floats(channels_first(x, "NCHW"))
    sizes = _output_sizes(x, output_size)
    if windows := _even_windows(x, sizes):
        largest, position = ops.max_pool(x, windows)
        return (largest, position) if return_mask else largest
    if 0 in x.spec.shape[2:] and 0 not in sizes:
        raise ValueError(blame(f"`x` must have some pixels, but got shape {list(x.spec.shape)}"))
    places, _ = _adaptive_places(x.spec.shape[2:], sizes)
    values = _gathered(x, places)
    best = ops.argmax(values, (4,), True)

    def at_best(candidates: Tensor) -> Tensor:
        return ops.reshape(ops.take_along(candidates, best, 4), values.spec.shape[:4])

    if not return_mask:
        return at_best(values)
    positions = ops.broadcast_to(from_array(convert(places, int32)), values.spec.shape)
    return at_best(values), at_best(positions)
