"""ShuffleNet V2 (Ma et al., 2018)."""

import functools
from collections.abc import Callable
from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import nn
from oarlock.paddle._public import public
from oarlock.paddle.nn import functional as F
from oarlock.paddle.tensor import concat
from oarlock.paddle.vision.models.parts import (
    PACKAGE,
    Branches,
    Classifier,
)
from oarlock.paddle.vision.models.pretrained import member
from oarlock.paddle.vision.ops import ConvNormActivation

__all__ = [
    "ShuffleNetV2", "shufflenet_v2_swish", "shufflenet_v2_x0_5", "shufflenet_v2_x0_25",
    "shufflenet_v2_x0_33", "shufflenet_v2_x1_0", "shufflenet_v2_x1_5", "shufflenet_v2_x2_0",
]  # fmt: skip

# For each scale, the widths of the three stages and of the last convolution.
_WIDTHS = {
    0.25: (24, 48, 96, 512),
    0.33: (32, 64, 128, 512),
    0.5: (48, 96, 192, 1024),
    1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024),
    2.0: (224, 488, 976, 2048),  # the paper's first is 244, but Paddle's weights have 224
}
_ACTIVATIONS = {"relu": nn.ReLU, "swish": nn.Swish, None: None}
_Unit = Callable[..., nn.Layer]


def _depthwise(channels: int, stride: int) -> nn.Layer:
    return ConvNormActivation(channels, channels, 3, stride, groups=channels, activation_layer=None)


class _Keeping(nn.Layer):
    """Filters half of the channels, and interleaves them with the other half."""

    def __init__(self, half: int, unit: _Unit) -> None:
        super().__init__()
        self._conv_pw, self._conv_dw = unit(half, half, 1), _depthwise(half, 1)
        self._conv_linear = unit(half, half, 1)

    def forward(self, inputs: Any) -> Tensor:
        kept, filtered = inputs.chunk(2, 1)
        filtered = self._conv_linear(self._conv_dw(self._conv_pw(filtered)))
        return F.channel_shuffle(concat([kept, filtered], 1), 2)


class _Halving(Branches):
    """Two strided branches, interleaved."""

    def __init__(self, before: int, half: int, unit: _Unit) -> None:
        super().__init__(
            {"_conv_dw_1": _depthwise(before, 2), "_conv_linear_1": unit(before, half, 1)},
            {
                "_conv_pw_2": unit(before, half, 1),
                "_conv_dw_2": _depthwise(half, 2),
                "_conv_linear_2": unit(half, half, 1),
            },
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.channel_shuffle(super().forward(x), 2)


@public(PACKAGE)
class ShuffleNetV2(Classifier):
    """Three stages of shuffling blocks. `act` is "relu", "swish" or None."""

    def __init__(
        self,
        scale: float = 1.0,
        act: str | None = "relu",
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__(num_classes, with_pool)
        if act not in _ACTIVATIONS:
            raise RuntimeError(blame(f"`act` must be one of {list(_ACTIVATIONS)}, but got {act!r}"))
        if scale not in _WIDTHS:
            wanted = f"be one of {list(_WIDTHS)}"
            raise NotImplementedError(blame(f"`scale` must {wanted}, but got {scale!r}"))
        unit = functools.partial(ConvNormActivation, activation_layer=_ACTIVATIONS[act])
        self.scale, before, (*widths, last) = scale, 24, _WIDTHS[scale]
        self._conv1, self._max_pool = unit(3, before, stride=2), nn.MaxPool2D(3, 2, 1)
        for stage, count, width in zip((2, 3, 4), (4, 8, 4), widths, strict=True):
            self.add_sublayer(f"{stage}_1", _Halving(before, width // 2, unit))
            for number in range(2, count + 1):
                self.add_sublayer(f"{stage}_{number}", _Keeping(width // 2, unit))
            before = width
        self._last_conv = unit(before, last, 1)
        self._body = list(self._sub_layers)
        if with_pool:
            self._pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self._fc = nn.Linear(last, num_classes)

    def forward(self, inputs: Tensor) -> Any:
        return self._classified(self._through(inputs, self._body), "_pool2d_avg", "_fc")


shufflenet_v2_x0_25 = member("shufflenet_v2_x0_25", ShuffleNetV2, scale=0.25)
shufflenet_v2_x0_33 = member("shufflenet_v2_x0_33", ShuffleNetV2, scale=0.33)
shufflenet_v2_x0_5 = member("shufflenet_v2_x0_5", ShuffleNetV2, scale=0.5)
shufflenet_v2_x1_0 = member("shufflenet_v2_x1_0", ShuffleNetV2, scale=1.0)
shufflenet_v2_x1_5 = member("shufflenet_v2_x1_5", ShuffleNetV2, scale=1.5)
shufflenet_v2_x2_0 = member("shufflenet_v2_x2_0", ShuffleNetV2, scale=2.0)
shufflenet_v2_swish = member("shufflenet_v2_swish", ShuffleNetV2, scale=1.0, act="swish")
