"""GoogLeNet (Szegedy et al., 2014)."""

from typing import Any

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
    uniform,
)
from oarlock.paddle.vision.models.pretrained import member

__all__ = ["GoogLeNet", "googlenet"]

# Channels: in, 1x1, before and after 3x3, before and after 5x5, and after the pool.
_MODULES = {
    "_ince3a": (192, 64, 96, 128, 16, 32, 32),
    "_ince3b": (256, 128, 128, 192, 32, 96, 64),
    "_ince4a": (480, 192, 96, 208, 16, 48, 64),
    "_ince4b": (512, 160, 112, 224, 24, 64, 64),
    "_ince4c": (512, 128, 128, 256, 24, 64, 64),
    "_ince4d": (512, 112, 144, 288, 32, 64, 64),
    "_ince4e": (528, 256, 160, 320, 32, 128, 128),
    "_ince5a": (832, 256, 160, 320, 32, 128, 128),
    "_ince5b": (832, 384, 192, 384, 48, 128, 128),
}
_STEM = ("_conv", "_pool", "_conv_1", "_conv_2", "_pool")


def _conv(before: int, after: int, kernel: int = 1, stride: int = 1) -> nn.Layer:
    return chain(_conv=nn.Conv2D(before, after, kernel, stride, kernel // 2, bias_attr=False))


class Inception(Branches):
    """Convolutions of three sizes and a pool, side by side."""

    def __init__(
        self,
        before: int,
        ones: int,
        to_threes: int,
        threes: int,
        to_fives: int,
        fives: int,
        pooled: int,
    ) -> None:
        super().__init__(
            {"_conv1": _conv(before, ones)},
            {"_conv3r": _conv(before, to_threes), "_conv3": _conv(to_threes, threes, 3)},
            {"_conv5r": _conv(before, to_fives), "_conv5": _conv(to_fives, fives, 5)},
            {"_pool": nn.MaxPool2D(3, 1, 1), "_convprj": _conv(before, pooled)},
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(super().forward(x))


@public(PACKAGE)
class GoogLeNet(Classifier):
    """Gives the main logits and those of two earlier heads, which need images of 224 by 224."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self._conv, self._pool = _conv(3, 64, 7, 2), nn.MaxPool2D(3, 2)
        self._conv_1, self._conv_2 = _conv(64, 64), _conv(64, 192, 3)
        for name, widths in _MODULES.items():
            self.add_sublayer(name, Inception(*widths))
        if with_pool:
            self._pool_5 = nn.AdaptiveAvgPool2D(1)
            self._pool_o1, self._pool_o2 = nn.AvgPool2D(5, 3), nn.AvgPool2D(5, 3)
        if num_classes > 0:
            self._drop = classic_dropout(0.4)
            self._fc_out = nn.Linear(1024, num_classes, uniform(1024, 3))
            for head, channels in ((1, 512), (2, 528)):
                self.add_sublayer(f"_conv_o{head}", _conv(channels, 128))
                self.add_sublayer(f"_fc_o{head}", nn.Linear(128 * 3 * 3, 1024, uniform(2048, 3)))
                self.add_sublayer(f"_drop_o{head}", classic_dropout(0.7))
                self.add_sublayer(f"_out{head}", nn.Linear(1024, num_classes, uniform(1024, 3)))

    def forward(self, inputs: Tensor) -> tuple[Any, Any, Any]:
        first = self._through(inputs, (*_STEM, "_ince3a", "_ince3b", "_pool", "_ince4a"))
        second = self._through(first, ("_ince4b", "_ince4c", "_ince4d"))
        last = self._through(second, ("_ince4e", "_pool", "_ince5a", "_ince5b"))
        logits = self._classified(last, "_pool_5", "_drop", "_fc_out")
        return logits, self._early_head(first, 1), self._early_head(second, 2)

    def _early_head(self, x: Any, head: int) -> Any:
        if self.with_pool:
            x = getattr(self, f"_pool_o{head}")(x)
        if self.num_classes <= 0:
            return x
        x = getattr(self, f"_conv_o{head}")(x)
        x = getattr(self, f"_fc_o{head}")(x.flatten(1))
        # The published weights were trained without an activation in the second head.
        return self._through(F.relu(x) if head == 1 else x, (f"_drop_o{head}", f"_out{head}"))


googlenet = member("googlenet", GoogLeNet, weights="GoogLeNet")
