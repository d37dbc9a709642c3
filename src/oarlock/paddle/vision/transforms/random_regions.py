"""Random crops and erasures.

Like all random transforms, they draw from `random` and `numpy.random` in the order that Paddle
does, so that the same seeds give the same images.
"""

import functools
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.paddle import tensor as tensors
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.vision.transforms import functional as F
from oarlock.paddle.vision.transforms.base import BaseTransform, Keys, probability
from oarlock.paddle.vision.transforms.images import (
    PACKAGE,
    Img,
    Size,
    kind_of,
    numbers_in,
    pair,
    require,
    size_of,
)

__all__ = ["RandomCrop", "RandomErasing", "RandomResizedCrop"]

_ATTEMPTS = 10


def _range(value: Sequence[float], name: str, most: float = math.inf) -> Sequence[float]:
    low, high = numbers_in(value, name, 2)
    require(0 <= low <= high <= most, name, f"be a range within [0, {most}]", value, AssertionError)
    return value


def _ratios(value: Sequence[float]) -> Sequence[float]:
    require(_range(value, "ratio")[0] > 0, "ratio", "be positive", value)
    return value


def _rectangles(
    area: int, scale: Sequence[float], ratio: Sequence[float]
) -> Iterator[tuple[int, int]]:
    """Pairs of sides, whose product is a share of `area` and whose quotient lies in `ratio`."""
    for _ in range(_ATTEMPTS):
        part = np.random.uniform(scale[0], scale[1]) * area
        quotient = math.exp(np.random.uniform(math.log(ratio[0]), math.log(ratio[1])))
        yield round(math.sqrt(part * quotient)), round(math.sqrt(part / quotient))


@public(PACKAGE)
class RandomCrop(BaseTransform):
    """A rectangle of `size` from anywhere in the image, after `padding` it."""

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.padding, self.pad_if_needed = pair(size, "size"), padding, pad_if_needed
        self.fill, self.padding_mode = fill, padding_mode

    def _get_param(self, img: Img, output_size: Sequence[int]) -> tuple[int, int, int, int]:
        (height, width), (rows, columns) = size_of(img), output_size
        wanted = f"fit an image of {height} by {width}"
        require(rows <= height and columns <= width, "size", wanted, output_size)
        if (rows, columns) == (height, width):
            return 0, 0, rows, columns
        return random.randint(0, height - rows), random.randint(0, width - columns), rows, columns

    def _apply_image(self, img: Img) -> Img:
        pad = functools.partial(F.pad, fill=self.fill, padding_mode=self.padding_mode)
        if self.padding is not None:
            img = pad(img, self.padding)
        rows, columns = np.subtract(self.size, size_of(img)).clip(0).tolist()
        if self.pad_if_needed and (rows or columns):
            img = pad(img, (columns, rows))
        return F.crop(img, *self._get_param(img, self.size))


@public(PACKAGE)
class RandomResizedCrop(BaseTransform):
    """A rectangle with a share `scale` of the area and a width-to-height `ratio`, resized."""

    def __init__(
        self,
        size: Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3.0 / 4, 4.0 / 3),
        interpolation: str = "bilinear",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.interpolation = pair(size, "size"), interpolation
        self.scale, self.ratio = _range(scale, "scale"), _ratios(ratio)

    def _region(self, height: int, width: int) -> tuple[int, int, int, int]:
        for columns, rows in _rectangles(height * width, self.scale, self.ratio):
            if 0 < rows <= height and 0 < columns <= width:
                top, left = random.randint(0, height - rows), random.randint(0, width - columns)
                return top, left, rows, columns
        # The largest in the middle that has an allowed ratio.
        rows = min(height, max(round(width / self.ratio[0]), 1))
        columns = min(width, max(round(height * self.ratio[1]), 1))
        return (height - rows) // 2, (width - columns) // 2, rows, columns

    def _apply_image(self, img: Img) -> Img:
        return F.resize(F.crop(img, *self._region(*size_of(img))), self.size, self.interpolation)


@public(PACKAGE)
class RandomErasing(BaseTransform):
    """Overwrites a rectangle, drawn by `scale` and `ratio`, with `value` or with "random" noise."""

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        if isinstance(value, str):
            checks.one_of(value, "value", ["random"])
        self.prob, self.value, self.inplace = probability(prob), value, inplace
        self.scale, self.ratio = _range(scale, "scale", 1), _ratios(ratio)

    def _patch(self, img: Img, rows: int, columns: int) -> Any:
        is_tensor = kind_of(img) == "tensor"
        channels = img.shape[-3] if is_tensor else math.prod(np.shape(img)[2:])
        if not isinstance(self.value, str):
            color = np.array(numbers_in(np.ravel(self.value), "value", *{1, channels}))
            return (
                tensors.to_tensor(color[:, None, None], img.dtype, img.place)
                if is_tensor
                else color[None, None]
            )
        if is_tensor:
            return tensors.cast(tensors.randn([channels, rows, columns]), img.dtype)
        return np.random.normal(size=(rows, columns, channels)) * 255

    def _apply_image(self, img: Img) -> Img:
        height, width = size_of(img)
        if random.random() >= self.prob:
            return img
        for rows, columns in _rectangles(height * width, self.scale, self.ratio):
            if rows < height and columns < width:
                patch = self._patch(img, rows, columns)
                top, left = (
                    np.random.randint(room + 1) for room in (height - rows, width - columns)
                )
                return F.erase(img, top, left, rows, columns, patch, self.inplace)
        return img
