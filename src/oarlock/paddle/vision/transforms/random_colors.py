"""Random changes of colour."""

import math
import numbers
import random
from collections.abc import Callable, Sequence
from typing import TypeAlias

from oarlock.paddle._public import public
from oarlock.paddle.vision.transforms import functional as F
from oarlock.paddle.vision.transforms.base import BaseTransform, Keys
from oarlock.paddle.vision.transforms.images import PACKAGE, Img, numbers_in, require

__all__ = [
    "BrightnessTransform",
    "ColorJitter",
    "ContrastTransform",
    "HueTransform",
    "SaturationTransform",
]

_Spread: TypeAlias = float | Sequence[float]


class _Jitter(BaseTransform):
    """Adjusts by a factor from the range `value`, or from within `value` of no change."""

    _adjust: Callable[[Img, float], Img]
    _neutral, _least, _most = 1.0, 0.0, math.inf

    def __init__(self, value: _Spread, keys: Keys = None) -> None:
        super().__init__(keys)
        if isinstance(value, numbers.Real):
            spread = float(value)
            require(0 <= spread <= self._most, "value", f"lie in [0, {self._most}]", value)
            low, high = max(self._neutral - spread, self._least), self._neutral + spread
        else:
            low, high = numbers_in(value, "value", 2, error=TypeError)
            wanted = f"be a range within [{self._least}, {self._most}]"
            require(self._least <= low <= high <= self._most, "value", wanted, value)
        self.value = None if low == high == self._neutral else [low, high]

    def _apply_image(self, img: Img) -> Img:
        return img if self.value is None else self._adjust(img, random.uniform(*self.value))


@public(PACKAGE)
class BrightnessTransform(_Jitter):
    """`adjust_brightness` by a factor from the range `value`, or within `value` of 1."""

    _adjust = staticmethod(F.adjust_brightness)


@public(PACKAGE)
class ContrastTransform(_Jitter):
    """`adjust_contrast` by a factor from the range `value`, or within `value` of 1."""

    _adjust = staticmethod(F.adjust_contrast)


@public(PACKAGE)
class SaturationTransform(_Jitter):
    """`adjust_saturation` by a factor from the range `value`, or within `value` of 1."""

    _adjust = staticmethod(F.adjust_saturation)


@public(PACKAGE)
class HueTransform(_Jitter):
    """`adjust_hue` by a turn from the range `value`, or within `value` of 0."""

    _adjust = staticmethod(F.adjust_hue)
    _neutral, _least, _most = 0.0, -0.5, 0.5


@public(PACKAGE)
class ColorJitter(BaseTransform):
    """The four changes of colour in a random order, less those that are None."""

    def __init__(
        self,
        brightness: _Spread | None = 0,
        contrast: _Spread | None = 0,
        saturation: _Spread | None = 0,
        hue: _Spread | None = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.brightness, self.contrast = brightness, contrast
        self.saturation, self.hue = saturation, hue

    def _apply_image(self, img: Img) -> Img:
        spreads = {
            BrightnessTransform: self.brightness,
            ContrastTransform: self.contrast,
            SaturationTransform: self.saturation,
            HueTransform: self.hue,
        }
        changes = [kind(spread) for kind, spread in spreads.items() if spread is not None]
        random.shuffle(changes)
        for change in changes:
            img = change(img)
        return img
