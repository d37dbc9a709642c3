"""Resizing, padding, cropping, flipping and erasing."""

import functools
import math
import numbers
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from oarlock.paddle import _args as args
from oarlock.paddle import tensor as tensors
from oarlock.paddle._public import public
from oarlock.paddle.nn import functional as F
from oarlock.paddle.vision.image import opencv
from oarlock.paddle.vision.transforms.images import (
    FUNCTIONS,
    Img,
    Size,
    computed_in_floats,
    fill_color,
    kind_of,
    like,
    numbers_in,
    opencv_filter,
    pair,
    pillow_filter,
    require,
    size_of,
)

__all__ = ["center_crop", "crop", "erase", "hflip", "pad", "resize", "vflip"]

_PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


@public(FUNCTIONS)
def resize(img: Img, size: Size, interpolation: str = "bilinear") -> Img:
    """Resample to `size`, a height and a width. One number is the new shorter side."""
    kind, sides = kind_of(img), size_of(img)
    height, width = pair(size, "size")
    require(min(sides) > 0, "img", "have pixels", sides)
    if isinstance(size, numbers.Real):
        if min(sides) == height:
            return img
        height, width = (height * side // min(sides) for side in sides)
    if kind == "pillow":
        return img.resize((width, height), pillow_filter(interpolation))
    if kind == "array":
        method = opencv_filter(interpolation)
        return like(img, opencv().resize(img, (width, height), interpolation=method))
    batch = img if img.ndim == 4 else img[None]
    resample = functools.partial(F.interpolate, size=(height, width), mode=interpolation.lower())
    return computed_in_floats(batch, resample).reshape([*img.shape[:-2], height, width])


def margins(padding: Any, padding_mode: str) -> tuple[int, ...]:
    """Left, top, right and bottom."""
    wanted = f"be one of {', '.join(_PADDING_MODES)}"
    require(padding_mode in _PADDING_MODES, "padding_mode", wanted, padding_mode, AssertionError)
    given = [padding] * 2 if isinstance(padding, numbers.Real) else padding
    return (args.integers(numbers_in(given, "padding", 2, 4), "padding") * 2)[:4]


@public(FUNCTIONS)
def pad(img: Img, padding: Size, fill: Any = 0, padding_mode: str = "constant") -> Img:
    """Add margins: one for all sides, (left and right, top and bottom), or those four."""
    kind = kind_of(img)
    left, top, right, bottom = sides = margins(padding, padding_mode)
    if kind == "pillow" and padding_mode == "constant":
        return ImageOps.expand(img, sides, pillow_color(img, fill))
    if min(sides) < 0:
        cut = [max(-side, 0) for side in sides]
        height, width = size_of(img)
        img = crop(img, cut[1], cut[0], height - cut[1] - cut[3], width - cut[0] - cut[2])
        return pad(img, [max(side, 0) for side in sides], fill, padding_mode)
    height, width = size_of(img)
    if padding_mode == "constant":
        sides = height + top + bottom, width + left + right
        if kind == "tensor":
            canvas = tensor_color(img, fill).expand([*img.shape[:-2], *sides]).contiguous().clone()
        else:
            canvas = np.empty((*sides, *img.shape[2:]), img.dtype)
            canvas[...] = fill_color(fill, math.prod(img.shape[2:]))
        return erase(canvas, top, left, height, width, img, inplace=True)
    mode: Any = padding_mode
    rows = np.pad(np.arange(height), (top, bottom), mode)
    columns = np.pad(np.arange(width), (left, right), mode)
    if kind == "tensor":
        return img.index_select(tensors.to_tensor(rows, place=img.place), -2).index_select(
            tensors.to_tensor(columns, place=img.place), -1
        )
    return like(img, np.asarray(img).take(rows, 0).take(columns, 1))


def pillow_color(img: Img, fill: Any) -> Any:
    if img.mode == "P" and not isinstance(fill, numbers.Real):
        return tuple(fill) if isinstance(fill, list) else fill
    color = fill_color(fill, len(img.getbands()))
    if isinstance(color, str):
        return color
    color = color if img.mode == "F" else tuple(map(int, color))
    return color[0] if len(color) == 1 else color


def tensor_color(img: Img, fill: Any) -> Img:
    color = np.array(fill_color(fill, img.shape[-3]), np.float64).reshape(-1, 1, 1)
    return tensors.to_tensor(color, img.dtype, img.place)


@public(FUNCTIONS)
def crop(img: Img, top: int, left: int, height: int, width: int) -> Img:
    """A rectangle. Beyond its edges a Pillow image is black, and the other kinds are sliced."""
    kind = kind_of(img)
    if kind == "pillow":
        return img.crop((left, top, left + width, top + height))
    region = slice(top, top + height), slice(left, left + width)
    return img[region if kind == "array" else (..., *region)]


@public(FUNCTIONS)
def center_crop(img: Img, output_size: Size) -> Img:
    """The middle of the image, with black around it if it is smaller than `output_size`."""
    (height, width), (rows, columns) = size_of(img), pair(output_size, "output_size")
    top, left = round((height - rows) / 2), round((width - columns) / 2)
    if rows <= height and columns <= width:
        return crop(img, top, left, rows, columns)
    return pad(img, (-left, -top, left + columns - width, top + rows - height))


def _flipped(img: Img, axis: int, method: Image.Transpose) -> Img:
    kind = kind_of(img)
    if kind == "pillow":
        return img.transpose(method)
    return np.flip(img, axis).copy() if kind == "array" else img.flip(axis - 2)


@public(FUNCTIONS)
def hflip(img: Img) -> Img:
    """Swap left and right."""
    return _flipped(img, 1, Image.Transpose.FLIP_LEFT_RIGHT)


@public(FUNCTIONS)
def vflip(img: Img) -> Img:
    """Swap top and bottom."""
    return _flipped(img, 0, Image.Transpose.FLIP_TOP_BOTTOM)


@public(FUNCTIONS)
def erase(img: Img, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Img:
    """Write `v` over the `h` rows from `i` and the `w` columns from `j`."""
    kind, region = kind_of(img), (slice(i, i + h), slice(j, j + w))
    if kind == "tensor":
        result = img if inplace else img.clone()
        result[(..., *region)] = v
        return result
    pixels = img if inplace and kind == "array" else np.array(img)
    with np.errstate(invalid="ignore"):  # noise may wrap around
        (np.atleast_3d(pixels) if np.ndim(v) == 3 else pixels)[region] = v
    if kind == "array":
        return pixels
    if not inplace:
        return like(img, pixels)
    img.paste(like(img, pixels))
    return img
