"""Random flips, rotations, and affine and perspective maps."""

import numbers
import random
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.vision.transforms import functional as F
from oarlock.paddle.vision.transforms.base import BaseTransform, Keys, probability
from oarlock.paddle.vision.transforms.images import PACKAGE, Img, numbers_in, require, size_of

__all__ = [
    "RandomAffine",
    "RandomHorizontalFlip",
    "RandomPerspective",
    "RandomRotation",
    "RandomVerticalFlip",
]

_Angles: TypeAlias = float | Sequence[float]
_Pair: TypeAlias = Sequence[float] | None


def _angles(value: Any, name: str, *lengths: int) -> tuple[float, ...]:
    """One number reaches that far to either side."""
    if not isinstance(value, numbers.Real):
        return numbers_in(value, name, *lengths)
    require(float(value) >= 0, name, "not be negative", value)
    return -float(value), float(value)


def _interpolation(value: str) -> str:
    names = ("nearest", "bilinear", "bicubic")
    require(value in names, "interpolation", f"be one of {', '.join(names)}", value, AssertionError)
    return value


class _RandomFlip(BaseTransform):
    _flip: Callable[[Img], Img]

    def __init__(self, prob: float = 0.5, keys: Keys = None) -> None:
        super().__init__(keys)
        self.prob = probability(prob)

    def _apply_image(self, img: Img) -> Img:
        return self._flip(img) if random.random() < self.prob else img


@public(PACKAGE)
class RandomHorizontalFlip(_RandomFlip):
    """Applies `hflip` with the probability `prob`."""

    _flip = staticmethod(F.hflip)


@public(PACKAGE)
class RandomVerticalFlip(_RandomFlip):
    """Applies `vflip` with the probability `prob`."""

    _flip = staticmethod(F.vflip)


@public(PACKAGE)
class RandomRotation(BaseTransform):
    """Applies `rotate`, by an angle from the range `degrees`."""

    def __init__(
        self,
        degrees: _Angles,
        interpolation: str = "nearest",
        expand: bool = False,
        center: _Pair = None,
        fill: Any = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.degrees, self.interpolation = _angles(degrees, "degrees", 2), interpolation
        self.expand, self.center, self.fill = expand, center, fill

    def _get_param(self, degrees: Sequence[float]) -> float:
        return random.uniform(*degrees)

    def _apply_image(self, img: Img) -> Img:
        angle = self._get_param(self.degrees)
        return F.rotate(img, angle, self.interpolation, self.expand, self.center, self.fill)


@public(PACKAGE)
class RandomAffine(BaseTransform):
    """Applies `affine`, with terms from these ranges.

    `translate` is the most that it moves, as shares of the width and the height. `shear` is a range
    for x, which a range for y may follow.
    """

    def __init__(
        self,
        degrees: _Angles,
        translate: _Pair = None,
        scale: _Pair = None,
        shear: _Angles | None = None,
        interpolation: str = "nearest",
        fill: Any = 0,
        center: _Pair = None,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        for share in () if translate is None else numbers_in(translate, "translate", 2):
            checks.fraction(share, "translate")
        for factor in () if scale is None else numbers_in(scale, "scale", 2):
            checks.positive(factor, "scale")
        self.degrees, self.translate, self.scale = _angles(degrees, "degrees", 2), translate, scale
        self.shear = None if shear is None else _angles(shear, "shear", 2, 4)
        self.interpolation, self.center = _interpolation(interpolation), center
        self.fill = 0 if fill is None else fill

    def _apply_image(self, img: Img) -> Img:
        angle, move, shear = random.uniform(*self.degrees), [0, 0], [0.0, 0.0]
        if self.translate is not None:
            reaches = np.multiply(self.translate, size_of(img)[::-1])
            move = [int(random.uniform(-reach, reach)) for reach in reaches]
        scale = 1.0 if self.scale is None else random.uniform(*self.scale)
        for axis, (low, high) in enumerate(np.reshape(self.shear or (), (-1, 2))):
            shear[axis] = random.uniform(low, high)
        return F.affine(img, angle, move, scale, shear, self.interpolation, self.fill, self.center)


@public(PACKAGE)
class RandomPerspective(BaseTransform):
    """With the probability `prob`, pulls corners in by up to `distortion_scale` of half a side."""

    def __init__(
        self,
        prob: float = 0.5,
        distortion_scale: float = 0.5,
        interpolation: str = "nearest",
        fill: Any = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.prob, self.fill = probability(prob), fill
        self.distortion_scale = probability(distortion_scale, "distortion_scale")
        self.interpolation = _interpolation(interpolation)

    def get_params(
        self, width: int, height: int, distortion_scale: float
    ) -> tuple[list[list[int]], list[list[int]]]:
        """The corners, clockwise from the top left, and where they move to."""

        def moved(side: int, is_far: int) -> int:
            reach = int(distortion_scale * (side // 2)) + 1
            return int(random.uniform(side - reach, side) if is_far else random.uniform(0, reach))

        corners = (0, 0), (1, 0), (1, 1), (0, 1)
        starts = [[x * (width - 1), y * (height - 1)] for x, y in corners]
        return starts, [[moved(width, x), moved(height, y)] for x, y in corners]

    def _apply_image(self, img: Img) -> Img:
        height, width = size_of(img)
        if random.random() >= self.prob:
            return img
        starts, ends = self.get_params(width, height, self.distortion_scale)
        return F.perspective(img, starts, ends, self.interpolation, self.fill)
