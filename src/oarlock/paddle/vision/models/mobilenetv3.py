"""MobileNetV3 (Howard et al., 2019)."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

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

__all__ = ["MobileNetV3Large", "MobileNetV3Small", "mobilenet_v3_large", "mobilenet_v3_small"]


class _Row(NamedTuple):
    kernel: int
    wide: int
    after: int
    excites: bool
    activation: Callable[[], nn.Layer]
    stride: int = 1


_RE, _HS = nn.ReLU, nn.Hardswish
_SMALL = (
    _Row(3, 16, 16, True, _RE, 2),
    _Row(3, 72, 24, False, _RE, 2),
    _Row(3, 88, 24, False, _RE),
    _Row(5, 96, 40, True, _HS, 2),
    *[_Row(5, 240, 40, True, _HS)] * 2,
    _Row(5, 120, 48, True, _HS),
    _Row(5, 144, 48, True, _HS),
    _Row(5, 288, 96, True, _HS, 2),
    *[_Row(5, 576, 96, True, _HS)] * 2,
)
_LARGE = (
    _Row(3, 16, 16, False, _RE),
    _Row(3, 64, 24, False, _RE, 2),
    _Row(3, 72, 24, False, _RE),
    _Row(5, 72, 40, True, _RE, 2),
    *[_Row(5, 120, 40, True, _RE)] * 2,
    _Row(3, 240, 80, False, _HS, 2),
    _Row(3, 200, 80, False, _HS),
    *[_Row(3, 184, 80, False, _HS)] * 2,
    _Row(3, 480, 112, True, _HS),
    _Row(3, 672, 112, True, _HS),
    _Row(5, 672, 160, True, _HS, 2),
    *[_Row(5, 960, 160, True, _HS)] * 2,
)

_norm = functools.partial(nn.BatchNorm2D, epsilon=0.001, momentum=0.99)
_unit = functools.partial(ConvNormActivation, norm_layer=_norm)


class SqueezeExcitation(nn.Layer):
    """Weighs each channel by a gate that is computed from the means of all."""

    def __init__(
        self,
        input_channels: int,
        squeeze_channels: int,
        activation: Callable[[], nn.Layer] = nn.ReLU,
        scale_activation: Callable[[], nn.Layer] = nn.Sigmoid,
    ) -> None:
        super().__init__()
        self.avgpool = nn.AdaptiveAvgPool2D(1)
        self.fc1 = nn.Conv2D(input_channels, squeeze_channels, 1)
        self.fc2 = nn.Conv2D(squeeze_channels, input_channels, 1)
        self.activation, self.scale_activation = activation(), scale_activation()

    def forward(self, input: Tensor) -> Any:
        squeezed = self.activation(self.fc1(self.avgpool(input)))
        return self.scale_activation(self.fc2(squeezed)) * input


class _Block(nn.Layer):
    def __init__(self, before: int, row: _Row) -> None:
        super().__init__()
        kernel, wide, after, excites, activation, stride = row
        self.use_res_connect = stride == 1 and before == after
        if wide != before:
            self.expand_conv = _unit(before, wide, 1, activation_layer=activation)
        self.bottleneck_conv = _unit(
            wide, wide, kernel, stride, groups=wide, activation_layer=activation
        )
        if excites:
            self.mid_se = SqueezeExcitation(wide, multiple_of_eight(wide // 4), _RE, nn.Hardsigmoid)
        self.linear_conv = _unit(wide, after, 1, activation_layer=None)

    def forward(self, x: Any) -> Any:
        residual = x
        for layer in self.children():
            residual = layer(residual)
        return x + residual if self.use_res_connect else residual


class _MobileNetV3(Classifier):
    def __init__(
        self, rows: Sequence[_Row], hidden: int, scale: float, num_classes: int, with_pool: bool
    ) -> None:
        super().__init__(num_classes, with_pool)
        self.scale = checks.positive(scale, "scale")
        before = multiple_of_eight(16 * scale)
        self.conv = _unit(3, before, stride=2, activation_layer=_HS)
        self.blocks = nn.Sequential()
        for row in rows:
            wide, after = (multiple_of_eight(width * scale) for width in (row.wide, row.after))
            self.blocks.append(_Block(before, row._replace(wide=wide, after=after)))
            before = after
        self.lastconv = _unit(before, 6 * before, 1, activation_layer=_HS)
        self.lastconv_out_channels = 6 * before
        self.last_channel = hidden = multiple_of_eight(hidden * scale)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(
                nn.Linear(6 * before, hidden),
                _HS(),
                nn.Dropout(0.2),
                nn.Linear(hidden, num_classes),
            )

    def forward(self, x: Tensor) -> Any:
        return self._classified(self.lastconv(self.blocks(self.conv(x))), "avgpool", "classifier")


@public(PACKAGE)
class MobileNetV3Small(_MobileNetV3):
    """Eleven blocks, whose widths are multiplied by `scale`."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(_SMALL, 1024, scale, num_classes, with_pool)


@public(PACKAGE)
def mobilenet_v3_small(
    pretrained: bool = False, scale: float = 1.0, **kwargs: Any
) -> MobileNetV3Small:
    """A `MobileNetV3Small`. There are ImageNet weights for a `scale` of 1."""
    model = MobileNetV3Small(scale, **kwargs)
    return with_weights(model, f"mobilenet_v3_small_x{model.scale}", pretrained)


@public(PACKAGE)
class MobileNetV3Large(_MobileNetV3):
    """Fifteen blocks, whose widths are multiplied by `scale`."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(_LARGE, 1280, scale, num_classes, with_pool)


@public(PACKAGE)
def mobilenet_v3_large(
    pretrained: bool = False, scale: float = 1.0, **kwargs: Any
) -> MobileNetV3Large:
    """A `MobileNetV3Large`. There are ImageNet weights for a `scale` of 1."""
    model = MobileNetV3Large(scale, **kwargs)
    return with_weights(model, f"mobilenet_v3_large_x{model.scale}", pretrained)
