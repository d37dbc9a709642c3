"""Features read at computed places: deformable convolution and pooling over boxes."""

import itertools
import math
from typing import Any, NoReturn

import torch
import torch.nn.functional as F
from torch import Tensor

from .entries import Family, Formula, NotExpressible, require, require_finite
from .layouts import per_channel
from .values import affine, per_axis

vision = Family("vision.ops.", in_float32=True)


def _sampled(images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Bilinear samples at places given in pixels, with the border carried on outside."""
    height, width = images.shape[-2:]
    grid = torch.stack([(2 * columns + 1) / width - 1, (2 * rows + 1) / height - 1], -1)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


def _tapped(images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Bilinear samples with zeros outside. Whole places stay whole, which decides their slopes."""
    (height, width), planes = images.shape[-2:], F.pad(images, [1, 1, 1, 1]).flatten(2)
    is_near = (rows > -1) & (rows < height) & (columns > -1) & (columns < width)
    rows, columns = (torch.where(is_near, each, 0).flatten(1) for each in (rows, columns))
    total: Any = 0
    for down, right in itertools.product((0, 1), repeat=2):
        row, column = rows.floor().detach() + down, columns.floor().detach() + right
        below, beside = rows - (row - down), columns - (column - right)
        share = (below if down else 1 - below) * (beside if right else 1 - beside)
        at = ((row + 1) * (width + 2) + column + 1).long()[:, None].expand(-1, planes.shape[1], -1)
        total = total + planes.gather(2, at) * share[:, None]
    return torch.where(is_near[:, None], total.unflatten(2, is_near.shape[1:]), 0)


@vision
def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    deformable_groups: int,
    groups: int,
    mask: Tensor | None,
) -> Tensor:
    require_finite(offset=offset)
    batch, kernel, sizes = len(x), weight.shape[2:], offset.shape[2:]
    geometry = zip(
        kernel, sizes, *(per_axis(v, 2) for v in (stride, padding, dilation)), strict=True
    )
    rows, columns = (
        torch.arange(span)[:, None] * gap + torch.arange(size) * step - margin
        for span, size, step, margin, gap in geometry
    )
    shifts = offset.reshape(batch * deformable_groups, *kernel, 2, *sizes)
    rows = (rows[:, None, :, None] + shifts[:, :, :, 0]).flatten(3).flatten(1, 2)
    columns = (columns[None, :, None, :] + shifts[:, :, :, 1]).flatten(3).flatten(1, 2)
    images = x.unflatten(1, (deformable_groups, -1)).flatten(0, 1)
    taps = _tapped(images, rows, columns)
    taps = affine(taps, None if mask is None else mask.reshape(rows.shape)[:, None])
    filters = weight.flatten(1).unflatten(0, (groups, -1))
    y = filters @ taps.reshape(batch, groups, filters.shape[-1], math.prod(sizes))
    y = y.reshape(batch, len(weight), *sizes)
    return affine(y, bias=per_channel(bias, y))


def _each_box(pool: Formula, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
    """`pool` of each box's image and its left, top, right and bottom."""
    require(len(boxes) and x.numel(), "pooling of nothing")
    images = torch.repeat_interleave(boxes_num.long())
    return torch.stack([pool(x[n], *box) for n, box in zip(images, boxes.tolist(), strict=True)])


def _nearest(value: float) -> int:
    return int(value + math.copysign(0.5, value))


def _bins(start: float, length: float, count: int) -> list[slice]:
    edges = [start + length * step / count for step in range(count + 1)]
    return [
        slice(max(math.floor(low), 0), max(math.ceil(high), 0))
        for low, high in itertools.pairwise(edges)
    ]


def _pooled(reduce: Formula, cell: Tensor) -> Tensor:
    """A reduction of each channel's pixels, or 0 for a cell outside the image."""
    return reduce(cell.flatten(1)) if cell.numel() else cell.sum((1, 2))


@vision
def roi_pool(
    x: Tensor, boxes: Tensor, boxes_num: Tensor, output_size: Any, spatial_scale: float
) -> Tensor:
    height, width = per_axis(output_size, 2)

    def pool(image: Tensor, *box: float) -> Tensor:
        left, top, right, bottom = (_nearest(edge * spatial_scale) for edge in box)
        cells = itertools.product(
            _bins(top, max(bottom - top + 1, 1), height),
            _bins(left, max(right - left + 1, 1), width),
        )
        maxima = [_pooled(lambda pixels: pixels.max(1).values, image[:, r, c]) for r, c in cells]
        return torch.stack(maxima, 1).unflatten(1, (height, width))

    return _each_box(pool, x, boxes, boxes_num)


@vision
def psroi_pool(
    x: Tensor, boxes: Tensor, boxes_num: Tensor, output_size: Any, spatial_scale: float
) -> Tensor:
    """Each cell averages channels of its own."""
    height, width = per_axis(output_size, 2)

    def bins(low: float, high: float, count: int) -> list[slice]:
        length = (_nearest(high) + 1 - _nearest(low)) * spatial_scale
        return _bins(_nearest(low) * spatial_scale, max(length, 0.1), count)

    def pool(image: Tensor, left: float, top: float, right: float, bottom: float) -> Tensor:
        cells = itertools.product(bins(top, bottom, height), bins(left, right, width))
        means = [
            _pooled(lambda pixels: pixels.mean(1), image[cell :: height * width, rows, columns])
            for cell, (rows, columns) in enumerate(cells)
        ]
        return torch.stack(means, 1).unflatten(1, (height, width))

    return _each_box(pool, x, boxes, boxes_num)


@vision
def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Any,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> Tensor:
    height, width = per_axis(output_size, 2)

    def places(low: float, high: float, count: int) -> Tensor:
        length = (high - low) * spatial_scale
        length = length if aligned else max(length, 1)
        samples = count * max(
            sampling_ratio if sampling_ratio > 0 else math.ceil(length / count), 1
        )
        steps = (torch.arange(samples, dtype=x.dtype) + 0.5) / samples
        return low * spatial_scale - 0.5 * aligned + length * steps

    def pool(image: Tensor, left: float, top: float, right: float, bottom: float) -> Tensor:
        rows, columns = torch.meshgrid(
            places(top, bottom, height), places(left, right, width), indexing="ij"
        )
        near = (rows >= -1) & (rows <= x.shape[2]) & (columns >= -1) & (columns <= x.shape[3])
        if aligned and sampling_ratio <= 0 and (bottom <= top or right <= left):
            near = torch.zeros_like(near)  # such a box gets no samples
        samples = _sampled(image[None], rows[None], columns[None])[0] * near
        return F.adaptive_avg_pool2d(samples, (height, width))

    return _each_box(pool, x, boxes, boxes_num)


@vision
def decode_jpeg(x: Tensor, mode: str) -> NoReturn:
    """torch has no decoder, so this only tells a call that is surely invalid."""
    if x.dtype != torch.uint8 or x.ndim != 1 or x[:2].tolist() != [0xFF, 0xD8]:
        raise ValueError("a JPEG image is a vector of bytes that starts with FF D8")
    raise NotExpressible("the torch table does not decode images")
