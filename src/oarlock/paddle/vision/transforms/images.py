"""The three kinds of image, and the arguments that transforms share."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from PIL import Image

from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor
from oarlock.paddle.framework import checks
from oarlock.paddle.vision.image import opencv

PACKAGE = "paddle.vision.transforms"
FUNCTIONS = f"{PACKAGE}.functional"

Img: TypeAlias = Any
"""A Pillow image, an array [height, width(, channels)], or a tensor [..., C, H, W]."""
Size: TypeAlias = int | Sequence[int]

_PILLOW_FILTERS = ("nearest", "bilinear", "bicubic", "box", "lanczos", "hamming")
_OPENCV_FILTERS = {
    "nearest": "NEAREST",
    "bilinear": "LINEAR",
    "area": "AREA",
    "bicubic": "CUBIC",
    "lanczos": "LANCZOS4",
}


def require(
    holds: object, name: str, wanted: str, got: object, error: type[Exception] = ValueError
) -> None:
    if not holds:
        raise error(blame(f"`{name}` must {wanted}, but got {got!r}"))


def is_pillow(img: object) -> bool:
    return isinstance(img, Image.Image)


def is_array(img: object) -> bool:
    return isinstance(img, np.ndarray) and img.ndim in (2, 3)


def is_tensor(img: object) -> bool:
    return isinstance(img, Tensor)


def kind_of(img: object, name: str = "img") -> Literal["pillow", "array", "tensor"]:
    if is_pillow(img):
        return "pillow"
    if is_tensor(img):
        checks.ranked(img, name, 3, 4, error=RuntimeError)
        return "tensor"
    if is_array(img):
        return "array"
    got = f"shape {list(img.shape)}" if isinstance(img, np.ndarray) else type(img).__name__
    wanted = "be a Pillow image, a Tensor or an array of 2 or 3 axes"
    raise TypeError(blame(f"`{name}` must {wanted}, but got {got}"))


def size_of(img: Img) -> tuple[int, int]:
    """The height and the width."""
    kind = kind_of(img)
    height, width = (
        img.size[::-1] if kind == "pillow" else img.shape[:2] if kind == "array" else img.shape[-2:]
    )
    return height, width


def numbers_in(
    value: Any, name: str, *lengths: int, error: type[Exception] = ValueError
) -> tuple[Any, ...]:
    """A sequence of numbers, with one of these lengths."""
    wanted = f"hold {' or '.join(map(str, lengths))} numbers"
    is_sequence = isinstance(value, Sequence | np.ndarray) and np.ndim(value) == 1
    require(
        is_sequence and all(isinstance(each, numbers.Real) for each in value),
        name,
        wanted,
        value,
        TypeError,
    )
    require(len(value) in lengths, name, wanted, value, error)
    return tuple(value)


def pair(size: Any, name: str) -> tuple[int, int]:
    """A height and a width, or one number for both."""
    given = (size, size) if isinstance(size, numbers.Real) else size
    height, width = map(int, numbers_in(given, name, 2, error=TypeError))
    require(min(height, width) > 0, name, "be positive", size)
    return height, width


def fill_color(fill: Any, channels: int) -> Any:
    """A number becomes one for each channel. Pillow and OpenCV would fill only the first."""
    if isinstance(fill, str):
        return fill
    if fill is None or isinstance(fill, numbers.Real):
        return (fill or 0,) * channels
    given = numbers_in(fill, "fill", *dict.fromkeys((1, 3, channels)))
    return given * channels if len(given) == 1 else given[:channels]


def pillow_filter(interpolation: str) -> Image.Resampling:
    return Image.Resampling[checks.one_of(interpolation, "interpolation", _PILLOW_FILTERS).upper()]


def opencv_filter(interpolation: str) -> Any:
    name = _OPENCV_FILTERS[checks.one_of(interpolation, "interpolation", _OPENCV_FILTERS)]
    return getattr(opencv(), f"INTER_{name}")


def like(img: Img, pixels: Array) -> Img:
    """`pixels` as a Pillow image of the mode of `img`, or as an array of its rank."""
    if isinstance(img, np.ndarray):
        return pixels.reshape(*pixels.shape[:2], *img.shape[2:])
    if img.mode == "1":
        return Image.fromarray(pixels)
    made = Image.frombytes(img.mode, pixels.shape[1::-1], pixels.tobytes())
    if img.palette is not None:
        made.putpalette(img.getpalette())
    return made


def computed_in_floats(img: Img, function: Callable[[Img], Img]) -> Img:
    """Apply `function` to a tensor. Integers are taken for pixels of 0 to 255, and rounded."""
    if img.is_floating_point():
        return function(img)
    return function(img.astype("float32")).clip(0, 255).round().astype(img.dtype)
