"""MobileNet (Howard et al., 2017)."""

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle import nn
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.vision.models.parts import (
    PACKAGE,
    Classifier,
    chain,
)
from oarlock.paddle.vision.models.pretrained import with_weights
from oarlock.paddle.vision.ops import ConvNormActivation

__all__ = ["MobileNetV1", "mobilenet_v1"]

# The width and the stride of each depthwise separable convolution.
_BLOCKS = {
    "conv2_1": (64, 1),
    "conv2_2": (128, 2),
    "conv3_1": (128, 1),
    "conv3_2": (256, 2),
    "conv4_1": (256, 1),
    "conv4_2": (512, 2),
    **{f"conv5_{number}": (512, 1) for number in range(1, 6)},
    "conv5_6": (1024, 2),
    "conv6": (1024, 1),
}


@public(PACKAGE)
class MobileNetV1(Classifier):
    """Thirteen depthwise separable convolutions, whose widths are multiplied by `scale`."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.scale = checks.positive(scale, "scale")
        before = int(32 * scale)
        self.conv1 = ConvNormActivation(3, before, stride=2)
        for name, (width, stride) in _BLOCKS.items():
            after = int(width * scale)
            depthwise = ConvNormActivation(before, before, 3, stride, groups=before)
            pointwise = ConvNormActivation(before, after, 1)
            self.add_sublayer(name, chain(_depthwise_conv=depthwise, _pointwise_conv=pointwise))
            before = after
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(before, num_classes)

    def forward(self, x: Tensor) -> Any:
        return self._classified(self._through(self.conv1(x), _BLOCKS), "pool2d_avg", "fc")


@public(PACKAGE)
def mobilenet_v1(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV1:
    """A `MobileNetV1`. There are ImageNet weights for a `scale` of 1."""
    return with_weights(MobileNetV1(scale, **kwargs), f"mobilenetv1_{float(scale)}", pretrained)
