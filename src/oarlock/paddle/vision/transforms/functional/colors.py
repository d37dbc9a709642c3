"""Brightness, contrast, saturation, hue and grey.

Each kind of image keeps the formula that Paddle has for it, since augmentations are tuned to those.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageEnhance

from oarlock.core.tensor import Array, Tensor
from oarlock.paddle import tensor as tensors
from oarlock.paddle._public import public
from oarlock.paddle.vision.image import opencv
from oarlock.paddle.vision.transforms.images import (
    FUNCTIONS,
    Img,
    computed_in_floats,
    kind_of,
    like,
    require,
)

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "to_grayscale",
]

_LUMA = (0.299, 0.587, 0.114)
_TENSOR_LUMA = (0.2989, 0.587, 0.114)
_ARRAY_MIDDLE_GREY = 74


def _is_grey(img: Img) -> bool:
    """Of an array or a tensor."""
    channels = img.shape[-3] if isinstance(img, Tensor) else math.prod(img.shape[2:])
    require(channels in (1, 3), "img", "have 1 or 3 channels", channels)
    return bool(channels == 1)


def _per_channel(values: Sequence[float], img: Img) -> Img:
    return tensors.to_tensor(np.reshape(values, (3, 1, 1)), img.dtype, img.place)


def _luma(img: Img) -> Img:
    return img if _is_grey(img) else (img * _per_channel(_TENSOR_LUMA, img)).sum(-3, keepdim=True)


def _blended(img: Img, factor: float, name: str, plain: Callable[[Img], Img]) -> Img:
    """Move a tensor from its `plain` form, at 0, through itself at 1."""
    require(factor >= 0, name, "not be negative", factor, AssertionError)
    brightest = 1.0 if img.is_floating_point() else 255.0
    return computed_in_floats(img, lambda x: plain(x).lerp(x, float(factor)).clip(0, brightest))


def _stretched(img: Array, factor: float, fixed: int) -> Array:
    table = ((np.arange(256) - fixed) * float(factor) + fixed).clip(0, 255).astype(np.uint8)
    return table.take(img.astype(np.uint8, copy=False))


@public(FUNCTIONS)
def adjust_brightness(img: Img, brightness_factor: float) -> Img:
    """A factor of 0 gives black, and 1 the image. An array is taken for bytes."""
    match kind_of(img):
        case "pillow":
            return ImageEnhance.Brightness(img).enhance(brightness_factor)
        case "array":
            return _stretched(img, brightness_factor, 0)
    return _blended(img, brightness_factor, "brightness_factor", tensors.zeros_like)


@public(FUNCTIONS)
def adjust_contrast(img: Img, contrast_factor: float) -> Img:
    """A factor of 0 gives one grey, and 1 the image. An array is taken for bytes."""
    match kind_of(img):
        case "pillow":
            return ImageEnhance.Contrast(img).enhance(contrast_factor)
        case "array":
            return _stretched(img, contrast_factor, _ARRAY_MIDDLE_GREY)
    return _blended(
        img, contrast_factor, "contrast_factor", lambda x: _luma(x).mean([-3, -2, -1], keepdim=True)
    )


@public(FUNCTIONS)
def adjust_saturation(img: Img, saturation_factor: float) -> Img:
    """A factor of 0 gives greys, and 1 the image.

    An array is taken for BGR, and its factor is drawn from within `saturation_factor` of 1.
    """
    kind = kind_of(img)
    if kind == "pillow":
        return ImageEnhance.Color(img).enhance(saturation_factor)
    if _is_grey(img):
        return img
    if kind == "tensor":
        return _blended(img, saturation_factor, "saturation_factor", _luma)
    factor = np.random.uniform(max(1 - saturation_factor, 0), 1 + saturation_factor)
    pixels = img.astype(np.float32)
    grey = (pixels @ np.array(_LUMA[::-1], np.float32))[..., None]
    return (pixels * factor + grey * (1 - factor)).clip(0, 255).astype(img.dtype)


@public(FUNCTIONS)
def adjust_hue(img: Img, hue_factor: float) -> Img:
    """Turn the colours by this fraction of the colour wheel. An array is taken for BGR bytes."""
    kind = kind_of(img)
    error = AssertionError if kind == "tensor" else ValueError
    require(-0.5 <= hue_factor <= 0.5, "hue_factor", "lie in [-0.5, 0.5]", hue_factor, error)
    if Image.getmodebase(img.mode) == "L" if kind == "pillow" else _is_grey(img):
        return img
    if kind == "tensor":
        return computed_in_floats(img, lambda x: _turned(x, hue_factor))
    turn = np.array([int(hue_factor * 255) % 256, 0, 0], np.uint8)
    if kind == "array":
        cv2 = opencv()
        hsv = cv2.cvtColor(img.astype(np.uint8), cv2.COLOR_BGR2HSV_FULL)
        return cv2.cvtColor(hsv + turn, cv2.COLOR_HSV2BGR_FULL).astype(img.dtype)
    hsv = img.convert("HSV")
    turned = like(hsv, np.asarray(hsv) + turn).convert(img.mode)
    if "A" in img.getbands():
        turned.putalpha(img.getchannel("A"))
    return turned


def _turned(img: Img, turn: float) -> Img:
    red, green, blue = img.chunk(3, -3)
    value = img.max(-3, keepdim=True)
    chroma = value - img.min(-3, keepdim=True)
    hue = tensors.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = tensors.where(value == red, green - blue, hue)
    sixths: Img = hue / tensors.where(chroma == 0, tensors.ones_like(chroma), chroma)
    # Each channel is a trapezoid over the wheel, and they lie a third of it apart.
    place = (sixths + 6 * turn + _per_channel((5, 3, 1), img)) % 6
    return value - chroma * place.minimum(4 - place).clip(0, 1)


@public(FUNCTIONS)
def to_grayscale(img: Img, num_output_channels: int = 1) -> Img:
    """The brightness of an RGB image, in one channel or in three equal ones."""
    kind, count = kind_of(img), num_output_channels
    require(count in (1, 3), "num_output_channels", "be 1 or 3", count)
    if kind == "pillow":
        return img.convert("L").convert("L" if count == 1 else "RGB")
    if kind == "tensor":
        return computed_in_floats(img, _luma).expand([*img.shape[:-3], count, *img.shape[-2:]])
    if img.ndim == 3 and img.shape[2] > 1:
        img = opencv().cvtColor(img, opencv().COLOR_RGB2GRAY)
    return np.atleast_3d(img).repeat(count, 2)
