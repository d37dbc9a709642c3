"""The transforms that draw nothing."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.paddle._public import public
from oarlock.paddle.vision.transforms import functional as F
from oarlock.paddle.vision.transforms.base import BaseTransform, Keys
from oarlock.paddle.vision.transforms.functional.framing import margins
from oarlock.paddle.vision.transforms.images import PACKAGE, Img, Size, kind_of, pair, require

__all__ = ["CenterCrop", "Grayscale", "Normalize", "Pad", "Resize", "ToTensor", "Transpose"]


@public(PACKAGE)
class ToTensor(BaseTransform):
    """Applies `to_tensor`."""

    def __init__(self, data_format: str = "CHW", keys: Keys = None) -> None:
        super().__init__(keys)
        self.data_format = data_format

    def _apply_image(self, img: Img) -> Img:
        return F.to_tensor(img, self.data_format)


@public(PACKAGE)
class Resize(BaseTransform):
    """Applies `resize`."""

    def __init__(self, size: Size, interpolation: str = "bilinear", keys: Keys = None) -> None:
        super().__init__(keys)
        require(np.shape(size) in ((), (2,)), "size", "be one or two sizes", size, AssertionError)
        self.size, self.interpolation = size, interpolation

    def _apply_image(self, img: Img) -> Img:
        return F.resize(img, self.size, self.interpolation)


@public(PACKAGE)
class CenterCrop(BaseTransform):
    """Applies `center_crop`."""

    def __init__(self, size: Size, keys: Keys = None) -> None:
        super().__init__(keys)
        self.size = pair(size, "size")

    def _apply_image(self, img: Img) -> Img:
        return F.center_crop(img, self.size)


@public(PACKAGE)
class Pad(BaseTransform):
    """Applies `pad`."""

    def __init__(
        self, padding: Size, fill: Any = 0, padding_mode: str = "constant", keys: Keys = None
    ) -> None:
        super().__init__(keys)
        margins(padding, padding_mode)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def _apply_image(self, img: Img) -> Img:
        return F.pad(img, self.padding, self.fill, self.padding_mode)


@public(PACKAGE)
class Normalize(BaseTransform):
    """Applies `normalize`. One number stands for three, so it gives a grey image three channels."""

    def __init__(
        self,
        mean: Any = 0.0,
        std: Any = 1.0,
        data_format: str = "CHW",
        to_rgb: bool = False,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.mean, self.std = ([x] * 3 if isinstance(x, numbers.Real) else x for x in (mean, std))
        self.data_format, self.to_rgb = data_format, to_rgb

    def _apply_image(self, img: Img) -> Img:
        return F.normalize(img, self.mean, self.std, self.data_format, self.to_rgb)


@public(PACKAGE)
class Transpose(BaseTransform):
    """Reorders the axes, by default from HWC to CHW. A Pillow image gives an array."""

    def __init__(self, order: Sequence[int] = (2, 0, 1), keys: Keys = None) -> None:
        super().__init__(keys)
        self.order = order

    def _apply_image(self, img: Img) -> Img:
        pixels = img if kind_of(img) == "tensor" else np.atleast_3d(np.asarray(img))
        return pixels.transpose(self.order)


@public(PACKAGE)
class Grayscale(BaseTransform):
    """Applies `to_grayscale`."""

    def __init__(self, num_output_channels: int = 1, keys: Keys = None) -> None:
        super().__init__(keys)
        self.num_output_channels = num_output_channels

    def _apply_image(self, img: Img) -> Img:
        return F.to_grayscale(img, self.num_output_channels)
