"""Rearrangements of the pixels, channels and frames of images."""

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim, Shape, may_equal
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, number
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import channels_first, in_format

__all__ = ["channel_shuffle", "pixel_shuffle", "pixel_unshuffle", "temporal_shift"]

_PACKAGE = "paddle.nn.functional"


def factor_of(value: Any, name: str) -> int:
    if not isinstance(value, int):
        raise TypeError(blame(f"`{name}` must be an integer, but got {value!r}"))
    return checks.at_least(value, name, 1)


def _divided(size: Dim, parts: int, name: str, what: str) -> Dim:
    if not may_equal(size // parts * parts, size):
        raise ValueError(blame(f"{name} must divide the {what}, {size}, but got {parts}"))
    return size // parts


def _rearranged(
    x: Tensor, split: Shape, order: tuple[int, ...], shape: Shape, layout: str
) -> Tensor:
    moved = ops.copy(ops.transpose(ops.reshape(x, split), order))
    return in_format(ops.reshape(moved, shape), layout)


@public(_PACKAGE)
def pixel_shuffle(
    x: Tensor, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Lay each run of `upscale_factor` squared channels out as a square of pixels."""
    side, x = factor_of(upscale_factor, "upscale_factor"), channels_first(x, data_format)
    batch, channels, height, width = x.spec.shape
    kept = _divided(channels, side**2, "the square of `upscale_factor`", "number of channels")
    split, shape = (
        (batch, kept, side, side, height, width),
        (batch, kept, height * side, width * side),
    )
    return _rearranged(x, split, (0, 1, 4, 2, 5, 3), shape, data_format)


@public(_PACKAGE)
def pixel_unshuffle(
    x: Tensor, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """The inverse of `pixel_shuffle`."""
    side, x = factor_of(downscale_factor, "downscale_factor"), channels_first(x, data_format)
    batch, channels, height, width = x.spec.shape
    rows = _divided(height, side, "`downscale_factor`", "height")
    columns = _divided(width, side, "`downscale_factor`", "width")
    split, shape = (
        (batch, channels, rows, side, columns, side),
        (batch, channels * side**2, rows, columns),
    )
    return _rearranged(x, split, (0, 1, 3, 5, 2, 4), shape, data_format)


@public(_PACKAGE)
def channel_shuffle(
    x: Tensor, groups: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Interleave the channels of `groups` groups, as ShuffleNet does."""
    groups, x = factor_of(groups, "groups"), channels_first(x, data_format)
    batch, channels, *image = x.spec.shape
    split = batch, groups, _divided(channels, groups, "`groups`", "number of channels"), *image
    return _rearranged(x, split, (0, 2, 1, 3, 4), x.spec.shape, data_format)


@public(_PACKAGE)
def temporal_shift(
    x: Tensor,
    seg_num: int,
    shift_ratio: float = 0.25,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """In clips of `seg_num` frames, take one `shift_ratio` of the channels from the frame before
    and another from the frame after."""
    frames, x = factor_of(seg_num, "seg_num"), channels_first(x, data_format)
    ratio = checks.real(shift_ratio, "shift_ratio")
    if not 0 < ratio < 0.5:
        raise ValueError(blame(f"`shift_ratio` must lie in (0, 0.5), but got {ratio}"))
    batch, channels, *image = x.spec.shape
    clips = ops.reshape(
        x, (_divided(batch, frames, "`seg_num`", "batch"), frames, channels, *image)
    )
    count: Any = channels
    one, two = (int(np.float32(count * share) * np.float32(ratio)) for share in (1, 2))
    moved = ops.pad(ops.narrow(clips, 2, 0, two), ((0, 0), (1, 1), *[(0, 0)] * 3), number(0))
    parts = [
        ops.select(moved, (None, (0, frames, 1), (0, one, 1), None, None)),
        ops.select(moved, (None, (2, frames, 1), (one, two - one, 1), None, None)),
        ops.narrow(clips, 2, two, channels - two),
    ]
    return in_format(ops.reshape(ops.concat(parts, 2), x.spec.shape), data_format)
