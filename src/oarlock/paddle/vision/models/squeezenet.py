"""SqueezeNet (Iandola et al., 2016)."""

from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import nn
from oarlock.paddle._public import public
from oarlock.paddle.nn import functional as F
from oarlock.paddle.vision.models.parts import (
    PACKAGE,
    Branches,
    Classifier,
    chain,
    classic_dropout,
)
from oarlock.paddle.vision.models.pretrained import member

__all__ = ["SqueezeNet", "squeezenet1_0", "squeezenet1_1"]

# The first convolution's width, kernel, stride and padding, and the modules that a pool follows.
_VERSIONS = {"1.0": ((96, 7, 2, 0), (3, 7)), "1.1": ((64, 3, 2, 1), (2, 4))}
_SQUEEZED = (16, 16, 32, 32, 48, 48, 64, 64)


def _fire(before: int, squeezed: int) -> Branches:
    """Narrows to `squeezed` channels, and widens to eight times as many."""

    def unit(inputs: int, outputs: int, kernel: int) -> nn.Layer:
        return chain(_conv=nn.Conv2D(inputs, outputs, kernel, 1, kernel // 2), relu=nn.ReLU())

    module = Branches({"_conv": unit(before, squeezed, 1)})
    for name, kernel in {"_conv_path1": 1, "_conv_path2": 3}.items():
        module.grow({name: unit(squeezed, 4 * squeezed, kernel)}, "_conv")
    return module


@public(PACKAGE)
class SqueezeNet(Classifier):
    """Eight fire modules. The head is a convolution, so here the pool comes after it."""

    def __init__(self, version: str, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        if version not in _VERSIONS:
            wanted = f"be one of {list(_VERSIONS)}"
            raise AssertionError(blame(f"`version` must {wanted}, but got {version!r}"))
        self.version, (first, pooled) = version, _VERSIONS[version]
        self._conv, self._pool = nn.Conv2D(3, *first), nn.MaxPool2D(3, 2)
        self._body, channels = ["_pool"], first[0]
        for number, squeezed in enumerate(_SQUEEZED, 1):
            self.add_sublayer(f"_conv{number}", _fire(channels, squeezed))
            self._body += [f"_conv{number}", *["_pool"] * (number in pooled)]
            channels = 8 * squeezed
        if num_classes > 0:
            self._drop, self._conv9 = classic_dropout(0.5), nn.Conv2D(channels, num_classes, 1)
        self._avg_pool = nn.AdaptiveAvgPool2D(1)

    def forward(self, inputs: Tensor) -> Any:
        x = self._through(F.relu(self._conv(inputs)), self._body)
        if self.num_classes > 0:
            x = self._conv9(self._drop(x))
        return self._avg_pool(F.relu(x)).flatten(1) if self.with_pool else x


squeezenet1_0 = member("squeezenet1_0", SqueezeNet, weights="SqueezeNet1_0", version="1.0")
squeezenet1_1 = member("squeezenet1_1", SqueezeNet, weights="SqueezeNet1_1", version="1.1")
