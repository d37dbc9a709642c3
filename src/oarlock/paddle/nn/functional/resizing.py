"""Interpolation onto a grid of another size, one axis at a time."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim, Symbolic, known_less
from oarlock.core.dtype import DType, float32, float64, int64, uint8
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import OpenSize
from oarlock.ops.rules import replaced
from oarlock.paddle import _args as args
from oarlock.paddle._floats import not_complex, uncast
from oarlock.paddle._public import INPUT, public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import (
    FORMATS,
    along_axis,
    blended_along,
    by_keyword,
    counting,
    in_format,
    is_channels_last,
    measure,
)
from oarlock.paddle.nn.functional.pooling.adaptive import adaptive_means

__all__ = ["interpolate", "upsample"]

LAYOUTS = {**FORMATS, 1: ("NCW", "NWC")}
_RANKS = {
    "nearest": (4, 5),
    "linear": (3,),
    "bilinear": (4,),
    "bicubic": (4,),
    "trilinear": (5,),
    "area": (3, 4, 5),
}


class _Resize(NamedTuple):
    """One axis, from `extent` to `size` elements. `scale` is the factor, if it spaces them."""

    axis: int
    extent: Dim
    size: Dim
    scale: float | None

    def ratio(self, dtype: DType, align_corners: bool) -> Tensor:
        """The distance between new elements, in old ones."""
        if align_corners:
            gaps = measure(self.size - 1, dtype)
            return ops.where(gaps > 0, measure(self.extent - 1, dtype) / gaps, 0)
        if self.scale:
            return ops.full((), 1 / self.scale, dtype)
        return measure(self.extent, dtype) / measure(self.size, dtype)


def _nearest(x: Tensor, resize: _Resize) -> Tensor:
    # float32 whatever the dtype: its rounding decides which element some places take in Paddle.
    places = ops.cast(counting(resize.size, float32, x) * resize.ratio(float32, False), int64)
    index = along_axis(
        ops.minimum(places, ops.size_of(resize.extent - 1)), resize.axis, x.spec.rank
    )
    shape = replaced(x.spec.shape, resize.axis, resize.size)
    return ops.take_along(x, ops.broadcast_to(index, shape), resize.axis)


def _tent(distance: Tensor) -> Tensor:
    return ops.relu(1 - distance)


def _cubic(distance: Tensor, a: float) -> Tensor:
    """Keys' convolution kernel, whose slope at a distance of 1 is `a`."""
    near = (distance * (a + 2) - (a + 3)) * ops.square(distance) + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    return ops.where(distance < 1, near, ops.where(distance < 2, far, 0))


def _interpolated(x: Tensor, resize: _Resize, mode: str, corners: bool, centers: bool) -> Tensor:
    """Two or four neighbours, of which those past an edge repeat it."""
    dtype, is_cubic = x.spec.dtype, mode == "bicubic"
    steps, ratio = counting(resize.size, dtype, x), resize.ratio(dtype, corners)
    if mode in ("bilinear", "bicubic") and resize.size == 1:
        ratio = ratio * 0  # Paddle takes an image's one row or column from its start
    places = (steps + 0.5) * ratio - 0.5 if centers else steps * ratio
    places = places if is_cubic else ops.relu(places)
    taps = along_axis(counting(2 + 2 * is_cubic, dtype, x), 0, 2) + (ops.floor(places) - is_cubic)
    distance = ops.absolute(taps - places)
    weights = _cubic(distance, -0.75) if is_cubic else 1 - distance
    sources = ops.clip(ops.cast(taps, int64), 0, ops.size_of(resize.extent - 1))
    # A neighbour without weight is not read, so that its NaN or infinity does not spread.
    return blended_along(x, resize.axis, ops.where(ops.equal(weights, 0), -1, sources), weights)


def _antialiased(x: Tensor, resize: _Resize, mode: str, corners: bool) -> Tensor:
    """As in Pillow, the kernel widens by the ratio, and is normalised over what lies inside."""
    dtype, radius = x.spec.dtype, 2 if mode == "bicubic" else 1
    ratio = resize.ratio(dtype, corners)
    width = ops.maximum(ratio, ops.size_of(1))
    centers = (counting(resize.size, dtype, x) + 0.5) * ratio
    gaps = resize.size - 1 if corners and resize.size != 1 else resize.size
    reach = 2 * radius * (resize.extent // gaps + 1) + 1
    first = ops.floor(centers - width * radius + 0.5)
    taps = along_axis(counting(reach, dtype, x), 0, 2) + first
    distance = ops.absolute(taps + 0.5 - centers) / width
    weights = _cubic(distance, -0.5) if mode == "bicubic" else _tent(distance)
    is_inside = ops.logical_and(taps >= 0, taps < ops.size_of(resize.extent))
    is_used = ops.logical_and(is_inside, distance < radius)
    weights = ops.where(is_used, weights, 0)
    sources = ops.where(is_used, ops.cast(taps, int64), -1)
    return blended_along(x, resize.axis, sources, weights / ops.reduce_sum(weights, (0,), True))


def _per_spatial_axis(value: Any, name: str, count: int) -> list[Any]:
    if isinstance(value, Tensor | np.ndarray):
        value = (args.values_of(value) if isinstance(value, Tensor) else value).tolist()
    values = value if isinstance(value, list | tuple) else [value] * count
    if len(values) != count:
        raise ValueError(blame(f"`{name}` must have {count} entries, but got {len(values)}"))
    numbers = [each.dim if isinstance(each, OpenSize) else args.real(each, name) for each in values]
    if not all(isinstance(each, Symbolic) or 0 < each < math.inf for each in numbers):
        error = AssertionError if name == "size" else ValueError
        raise error(blame(f"`{name}` must be positive and finite, but got {numbers}"))
    return numbers


def _scaled(extent: Dim, scale: float) -> Dim:
    if isinstance(extent, int):
        return int(extent * scale)
    exact = Fraction(scale).limit_denominator()
    return extent * exact.numerator // exact.denominator


def _resizes(x: Tensor, first: int, size: Any, scale_factor: Any, recompute: Any) -> list[_Resize]:
    count = x.spec.rank - 2
    axes = list(enumerate(x.spec.shape[first : first + count], first))
    if (size is None) == (scale_factor is None) or (recompute and size is not None):
        wanted = (
            "either `size` or `scale_factor`, and `recompute_scale_factor` only with the latter"
        )
        raise ValueError(blame(f"give {wanted}"))
    if size is not None:
        sizes = zip(axes, _per_spatial_axis(size, "size", count), strict=True)
        resizes = [
            _Resize(axis, extent, int(new) if isinstance(new, float) else new, None)
            for (axis, extent), new in sizes
        ]
    else:
        scales = zip(axes, _per_spatial_axis(scale_factor, "scale_factor", count), strict=True)
        resizes = [
            _Resize(axis, extent, _scaled(extent, scale), None if recompute else scale)
            for (axis, extent), scale in scales
        ]
    return resizes


def _recompute_sixth(values: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
    """As in torch, `recompute_scale_factor` may come where Paddle has `align_mode`."""
    if len(values) < 6 or type(values[5]) is int:
        return values
    return by_keyword(values, 5, ("recompute_scale_factor", "antialias"), keywords)


def _check_method(
    x: Tensor, mode: str, align_corners: Any, align_mode: Any, antialias: Any
) -> None:
    if x.spec.rank not in _RANKS[mode]:
        wanted = f"{' or '.join(map(str, _RANKS[mode]))} axes in mode {mode}"
        raise ValueError(blame(f"`x` must have {wanted}, but got shape {list(x.spec.shape)}"))
    for name, flag in {"align_corners": align_corners, "antialias": antialias}.items():
        if not isinstance(flag, bool):
            raise TypeError(blame(f"`{name}` must be a bool, but got {flag!r}"))
    if align_mode not in (0, 1):
        raise ValueError(blame(f"`align_mode` must be 0 or 1, but got {align_mode!r}"))
    if align_corners and mode == "nearest":
        raise ValueError(blame("`align_corners` must be False in mode nearest, but got True"))
    if antialias and mode not in ("bilinear", "bicubic"):
        raise ValueError(blame(f"`antialias` needs mode bilinear or bicubic, but got {mode}"))
    if mode != "nearest" and x.spec.dtype is not uint8:
        not_complex(checks.floats(x), "x")


@public("paddle.nn.functional", aliases=INPUT, respell=_recompute_sixth)
@uncast
def interpolate(
    x: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resize the spatial axes of `x`, to `size` or by `scale_factor`.

    `mode` is "nearest", "linear", "bilinear", "trilinear", "bicubic" or "area". The old and new
    grids share their outer edges, or with `align_corners` their first and last elements. In the
    linear modes, `align_mode` 1 makes them share their first element and keeps the spacing.
    """
    mode = checks.one_of(str(mode).lower(), "mode", _RANKS)
    _check_method(args.tensor(x, "x"), mode, align_corners, align_mode, antialias)
    rank, dtype = x.spec.rank, x.spec.dtype
    layout = "NC" if data_format is None else str(data_format).upper()
    is_last = data_format is not None and is_channels_last(layout, LAYOUTS[rank - 2])
    resizes = _resizes(x, 1 if is_last else 2, size, scale_factor, recompute_scale_factor)
    if mode != "area" and any(0 in (each.extent, each.size) for each in resizes):
        got = f"{[each.extent for each in resizes]} and {[each.size for each in resizes]}"
        raise ValueError(blame(f"the old and new sizes must be at least 1, but got {got}"))
    if all(each.extent == each.size for each in resizes):
        return ops.copy(x)
    if mode != "nearest":
        x = ops.cast(x, dtype.widened if dtype.is_float else float64)
    if mode == "area":
        x = ops.transpose(x, (0, rank - 1, *range(1, rank - 1))) if is_last else x
        means = adaptive_means(x, tuple([each.size for each in resizes]))
        return ops.cast(in_format(means, layout), dtype)
    centers = not align_corners and (align_mode == 0 or mode == "bicubic")
    # The last axis is gathered element by element, so it goes while the tensor is smallest.
    shrinks = known_less(resizes[0].size, resizes[0].extent)
    for resize in resizes if shrinks else reversed(resizes):
        if mode == "nearest":
            x = _nearest(x, resize)
        elif antialias:
            x = _antialiased(x, resize, mode, align_corners)
        else:
            x = _interpolated(x, resize, mode, align_corners, centers)
    if dtype is uint8 and mode != "nearest":
        x = ops.clip(x + 1e-9, 0, 255)  # Paddle truncates; a rounding error must not cost a level
    return ops.cast(x, dtype)


@public("paddle.nn.functional")
def upsample(
    x: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """An older name of `interpolate`."""
    return interpolate(x, size, scale_factor, mode, align_corners, align_mode, data_format)
