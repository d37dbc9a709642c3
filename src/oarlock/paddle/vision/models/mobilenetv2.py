"""MobileNetV2 (Sandler et al., 2018)."""

import functools
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle import nn
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.vision.models.parts import (
    PACKAGE,
    Classifier,
    multiple_of_eight,
)
from oarlock.paddle.vision.models.pretrained import with_weights
from oarlock.paddle.vision.ops import ConvNormActivation

__all__ = ["MobileNetV2", "mobilenet_v2"]

# Expansion, width, number of blocks, and the first block's stride.
_STAGES = (
    (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2),
    (6, 320, 1, 1),
)  # fmt: skip

_unit = functools.partial(ConvNormActivation, activation_layer=nn.ReLU6)


class InvertedResidual(nn.Layer):
    """Widens, filters each channel and narrows. It adds its input if the shape stays."""

    def __init__(self, inp: int, oup: int, stride: int, expand_ratio: float) -> None:
        super().__init__()
        wide = round(inp * expand_ratio)
        self.use_res_connect = stride == 1 and inp == oup
        self.conv = nn.Sequential(
            *([] if expand_ratio == 1 else [_unit(inp, wide, 1)]),
            _unit(wide, wide, 3, stride, groups=wide),
            *ConvNormActivation(wide, oup, 1, activation_layer=None),
        )

    def forward(self, x: Any) -> Any:
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


@public(PACKAGE)
class MobileNetV2(Classifier):
    """Seventeen inverted residual blocks, whose widths are multiplied by `scale`."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        before = multiple_of_eight(32 * checks.positive(scale, "scale"))
        self.features = nn.Sequential(_unit(3, before, stride=2))
        for expansion, width, count, stride in _STAGES:
            after = multiple_of_eight(width * scale)
            for step in (stride, *[1] * (count - 1)):
                self.features.append(InvertedResidual(before, after, step, expansion))
                before = after
        self.last_channel = multiple_of_eight(1280 * max(scale, 1))
        self.features.append(_unit(before, self.last_channel, 1))
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(
                nn.Dropout(0.2), nn.Linear(self.last_channel, num_classes)
            )

    def forward(self, x: Tensor) -> Any:
        return self._classified(self.features(x), "pool2d_avg", "classifier")


@public(PACKAGE)
def mobilenet_v2(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV2:
    """A `MobileNetV2`. There are ImageNet weights for a `scale` of 1."""
    return with_weights(MobileNetV2(scale, **kwargs), f"mobilenet_v2_x{float(scale)}", pretrained)
