"""Images and sequences moved onto another grid: padding, interpolation, sampling and shuffles."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .entries import Family, require
from .layouts import from_first, padded, pairs, plane_by_plane, to_first
from .values import number, per_axis

functional = Family("nn.functional.", in_float32=True)

_LINEAR_MODES = ("linear", "bilinear", "trilinear")


def _pad(
    x: Tensor,
    pad: list[int],
    mode: str,
    value: Any,
    data_format: str | None,
    pad_from_left_axis: bool,
) -> Tensor:
    """Two amounts for every axis run from the first axis, and fewer from the last spatial one."""
    fill = number(value)
    if mode == "constant" and len(pad) == 2 * x.ndim:
        return padded(x, pairs(pad), fill) if pad_from_left_axis else F.pad(x, pad, value=fill)
    # Paddle pads before it crops, which matters where the padding is a copy.
    y = to_first(x, data_format)
    y = F.pad(y, [max(each, 0) for each in pad], mode, fill if mode == "constant" else None)
    return from_first(F.pad(y, [min(each, 0) for each in pad]), data_format)


def _resampled(x: Tensor, axis: int, count: int, step: float, nearest: bool) -> Tensor:
    """`count` samples along one axis, `step` apart, with the first on the first element."""
    last = x.shape[axis] - 1
    places = (torch.arange(count, dtype=torch.float64) * step).clamp(max=last)
    if nearest:
        return x.index_select(axis, (places + 0.5).long())
    if x.dtype != torch.float64:  # which decides whether an infinite neighbour is read
        places = torch.where((places - places.round()).abs() < 1e-9, places.round(), places)
    low = places.long()
    share = (places - low).to(x.dtype).reshape(-1, *[1] * (x.ndim - 1 - axis))
    before, after = (x.index_select(axis, at) for at in (low, (low + 1).clamp(max=last)))
    return torch.where(share == 0, before, before * (1 - share) + after * share)


@functional
def interpolate(
    x: Tensor,
    size: Any,
    scale_factor: Any,
    mode: str,
    align_corners: bool,
    align_mode: int,
    data_format: str | None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    if not (x.is_floating_point() or x.is_complex() or mode.lower() == "nearest"):
        settings = align_corners, align_mode, data_format, recompute_scale_factor, antialias
        blend = interpolate(x.double(), size, scale_factor, mode, *settings)
        blend = blend.clamp(0, 255) if x.dtype == torch.uint8 else blend
        return blend.round(decimals=6).to(x.dtype)  # Paddle cuts the fraction off, and torch rounds
    x, mode = to_first(x, data_format), mode.lower()
    before, scales = x.shape[2:], None
    if size is None:
        factors = scale_factor.tolist() if isinstance(scale_factor, Tensor) else scale_factor
        scales = [float(number(factor)) for factor in per_axis(factors, len(before))]
        size = [int(length * scale) for length, scale in zip(before, scales, strict=True)]
    size = per_axis(size, len(before))
    if recompute_scale_factor:
        scales = None
    # torch lacks both the grid that starts on the first element and corners for `nearest`.
    if mode == "nearest" if align_corners else mode in _LINEAR_MODES and align_mode == 1:
        for axis, (length, count) in enumerate(zip(before, size, strict=True)):
            if align_corners:
                step = (length - 1) / max(count - 1, 1)
            else:
                step = 1 / scales[axis] if scales else length / count
            x = _resampled(x, 2 + axis, count, step, mode == "nearest")
        return from_first(x, data_format)
    if mode in ("bilinear", "bicubic") and not antialias and 1 in size:
        require(mode == "bilinear" and not scales, "this way to make one row or column")
        x = x[..., : 1 if size[0] == 1 else None, : 1 if size[1] == 1 else None]  # as Paddle does
    corners = None if mode in ("nearest", "area") else align_corners
    target = None if scales else size, scales
    y = plane_by_plane(lambda p: F.interpolate(p, *target, mode, corners, antialias=antialias), x)
    return from_first(y, data_format)


@functional
def grid_sample(
    x: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool
) -> Tensor:
    # torch reads some pixel for a place that padding cannot bring inside, or crashes.
    is_lost = grid.isnan().any() or (padding_mode == "reflection" and grid.isinf().any())
    require(padding_mode == "zeros" or not is_lost, "a place that lies nowhere")
    return F.grid_sample(x, grid, mode, padding_mode, align_corners)


@functional
def temporal_shift(x: Tensor, seg_num: int, shift_ratio: float, data_format: str) -> Tensor:
    """One share of the channels comes from the frame before, and one from the frame after."""
    clips = to_first(x, data_format).unflatten(0, (-1, seg_num))
    channels = clips.shape[2]
    one, two = int(channels * shift_ratio), int(channels * 2 * shift_ratio)
    longer = padded(clips, [(1, 1), (0, 0), (0, 0), (0, 0)])
    parts = longer[:, :-2, :one], longer[:, 2:, one:two], clips[:, :, two:]
    return from_first(torch.cat(parts, 2).flatten(0, 1), data_format)


# The shuffles are written out, since torch's own give wrong shapes for an empty batch.


@functional
def pixel_shuffle(x: Tensor, upscale_factor: int, data_format: str) -> Tensor:
    x, side = to_first(x, data_format), upscale_factor
    blocks = x.unflatten(1, (x.shape[1] // side**2, side, side)).permute(0, 1, 4, 2, 5, 3)
    return from_first(blocks.flatten(4).flatten(2, 3), data_format)


@functional
def pixel_unshuffle(x: Tensor, downscale_factor: int, data_format: str) -> Tensor:
    blocks = to_first(x, data_format).unflatten(3, (-1, downscale_factor))
    blocks = blocks.unflatten(2, (-1, downscale_factor)).permute(0, 1, 3, 5, 2, 4)
    return from_first(blocks.flatten(1, 3), data_format)


@functional
def channel_shuffle(x: Tensor, groups: int, data_format: str) -> Tensor:
    grouped = to_first(x, data_format).unflatten(1, (groups, -1))
    return from_first(grouped.transpose(1, 2).flatten(1, 2), data_format)


functional.define(
    pad=_pad,
    upsample=interpolate,
    zeropad2d=lambda x, padding, data_format: _pad(x, padding, "constant", 0, data_format, True),
    affine_grid=lambda theta, out_shape, align_corners: F.affine_grid(
        theta, out_shape, align_corners
    ),
)
