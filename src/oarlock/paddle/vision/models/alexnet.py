"""AlexNet (Krizhevsky et al., 2012), in its form for one device."""

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle import nn
from oarlock.paddle._public import public
from oarlock.paddle.nn import functional as F
from oarlock.paddle.vision.models.parts import (
    PACKAGE,
    Classifier,
    chain,
    classic_dropout,
    uniform,
)
from oarlock.paddle.vision.models.pretrained import member

__all__ = ["AlexNet", "alexnet"]

# Channels in and out, kernel, stride, padding, and whether a pool follows.
_CONVOLUTIONS = {
    "_conv1": (3, 64, 11, 4, 2, True),
    "_conv2": (64, 192, 5, 1, 2, True),
    "_conv3": (192, 384, 3, 1, 1, False),
    "_conv4": (384, 256, 3, 1, 1, False),
    "_conv5": (256, 256, 3, 1, 1, True),
}
_FEATURES = 256 * 6 * 6


def _drawn(fan_in: int) -> dict[str, Any]:
    return dict.fromkeys(("weight_attr", "bias_attr"), uniform(fan_in))


@public(PACKAGE)
class AlexNet(Classifier):
    """Five convolutions and three linear layers, for images of 224 by 224."""

    def __init__(self, num_classes: int = 1000) -> None:
        super().__init__(num_classes)
        for name, (before, after, kernel, stride, padding, pools) in _CONVOLUTIONS.items():
            drawn = _drawn(before * kernel**2)
            layer: nn.Layer = nn.Conv2D(before, after, kernel, stride, padding, **drawn)
            if pools:
                layer = chain(_conv=layer, relu=nn.ReLU(), _pool=nn.MaxPool2D(3, 2))
            self.add_sublayer(name, layer)
        if num_classes > 0:
            drawn = _drawn(_FEATURES)
            self._drop1, self._fc6 = classic_dropout(0.5), nn.Linear(_FEATURES, 4096, **drawn)
            self._drop2, self._fc7 = classic_dropout(0.5), nn.Linear(4096, 4096, **drawn)
            self._fc8 = nn.Linear(4096, num_classes, **drawn)

    def forward(self, inputs: Tensor) -> Any:
        x = F.relu(self._through(inputs, ("_conv1", "_conv2", "_conv3")))
        x = self._through(F.relu(self._through(x, ["_conv4"])), ["_conv5"])
        if self.num_classes <= 0:
            return x
        x = F.relu(self._fc6(self._drop1(x.flatten(1))))
        return self._fc8(F.relu(self._fc7(self._drop2(x))))


alexnet = member("alexnet", AlexNet, weights="AlexNet")
