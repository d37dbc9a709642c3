"""Images as tensors, and their normalisation."""

from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.paddle import tensor as tensors
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.vision.transforms.images import FUNCTIONS, Img, kind_of, require

__all__ = ["normalize", "to_tensor"]


def _is_channels_first(data_format: Any) -> bool:
    return checks.one_of(str(data_format).upper(), "data_format", ("CHW", "HWC")) == "CHW"


@public(FUNCTIONS)
def to_tensor(pic: Img, data_format: str = "CHW") -> Any:
    """A tensor with a channel axis. Bytes become float32 from 0 to 1; other dtypes stay."""
    is_first = _is_channels_first(data_format)
    if isinstance(pic, Tensor):
        return pic if is_first else tensors.moveaxis(checks.ranked(pic, "pic", 3, 4), -3, -1)
    pixels = np.asarray(pic)
    if kind_of(pic, "pic") == "pillow" and (pic.mode == "1" or pic.mode.startswith("I;16")):
        pixels = pixels.astype(np.float32 if pic.mode == "1" else np.int32)
    pixels = np.atleast_3d(pixels)
    pixels = np.ascontiguousarray(pixels.transpose(2, 0, 1) if is_first else pixels)
    return tensors.to_tensor(pixels / np.float32(255) if pixels.dtype == np.uint8 else pixels)


@public(FUNCTIONS)
def normalize(img: Img, mean: Any, std: Any, data_format: str = "CHW", to_rgb: bool = False) -> Img:
    """`(img - mean) / std` for each channel, after reversing their order if `to_rgb`.

    A Pillow image gives an array, and needs "HWC" unless it is grey.
    """
    axis = -3 if _is_channels_first(data_format) else -1
    is_tensor = isinstance(img, Tensor)
    if not isinstance(img, np.ndarray) and kind_of(img) == "pillow":
        img = np.asarray(img, np.float32)
    channels = img.shape[axis] if img.ndim >= -axis else 1
    precision = np.float64 if is_tensor and img.spec.dtype.numpy == np.float64 else np.float32
    terms: list[Any] = []
    for name, given in {"mean": mean, "std": std}.items():
        values = np.asarray(given, precision).reshape(-1, *[1] * (-axis - 1))
        wanted = (
            f"have a value for each channel of a {data_format} image of shape {list(img.shape)}"
        )
        require(channels == 1 or len(values) in (1, channels), name, wanted, given)
        terms.append(tensors.to_tensor(values, place=img.place) if is_tensor else values)
    if to_rgb and img.ndim > 2:
        img = img.flip(axis) if is_tensor else np.flip(img, axis)
    if is_tensor and not img.is_floating_point():
        img = img.astype("float32")
    return (img - terms[0]) / terms[1]
