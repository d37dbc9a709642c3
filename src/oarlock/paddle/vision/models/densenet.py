"""DenseNet-BC (Huang et al., 2016)."""

from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import nn
from oarlock.paddle._public import public
from oarlock.paddle.tensor import concat
from oarlock.paddle.vision.models.parts import (
    PACKAGE,
    Classifier,
    chain,
    classic_dropout,
    uniform,
)
from oarlock.paddle.vision.models.pretrained import member

__all__ = ["DenseNet", "densenet121", "densenet161", "densenet169", "densenet201", "densenet264"]

# The growth rate, and the number of layers in each block.
_SHAPES = {
    121: (32, (6, 12, 24, 16)),
    161: (48, (6, 12, 36, 24)),
    169: (32, (6, 12, 32, 32)),
    201: (32, (6, 12, 48, 32)),
    264: (32, (6, 12, 64, 48)),
}


def _preactivated(before: int, after: int, kernel: int) -> nn.Layer:
    return chain(
        _batch_norm=nn.BatchNorm(before, "relu"),
        _conv=nn.Conv2D(before, after, kernel, padding=kernel // 2, bias_attr=False),
    )


class DenseLayer(nn.Layer):
    """Adds `growth_rate` channels to its input."""

    def __init__(self, num_channels: int, growth_rate: int, bn_size: int, dropout: float) -> None:
        super().__init__()
        self.bn_ac_func1 = _preactivated(num_channels, bn_size * growth_rate, 1)
        self.bn_ac_func2 = _preactivated(bn_size * growth_rate, growth_rate, 3)
        self.dropout_func = classic_dropout(dropout) if dropout else None

    def forward(self, input: Tensor) -> Tensor:
        added = self.bn_ac_func2(self.bn_ac_func1(input))
        return concat([input, added if self.dropout_func is None else self.dropout_func(added)], 1)


@public(PACKAGE)
class DenseNet(Classifier):
    """Four blocks whose layers see all earlier ones, through `bn_size` times the growth rate."""

    def __init__(
        self,
        layers: int = 121,
        bn_size: int = 4,
        dropout: float = 0.0,
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__(num_classes, with_pool)
        if layers not in _SHAPES:
            wanted = f"be one of {list(_SHAPES)}"
            raise AssertionError(blame(f"`layers` must {wanted}, but got {layers!r}"))
        growth, counts = _SHAPES[layers]
        channels = 2 * growth
        self.conv1_func = chain(
            _conv=nn.Conv2D(3, channels, 7, 2, 3, bias_attr=False),
            _batch_norm=nn.BatchNorm(channels, "relu"),
        )
        self.pool2d_max = nn.MaxPool2D(3, 2, 1)
        for stage, count in enumerate(counts, 2):
            block = self.add_sublayer(f"db_conv_{stage}", nn.Sequential())
            for number in range(1, count + 1):
                layer = DenseLayer(channels, growth, bn_size, dropout)
                block.add_sublayer(f"conv{stage}_{number}", layer)
                channels += growth
            if stage <= len(counts):
                narrowing = _preactivated(channels, channels // 2, 1)
                transition = chain(conv_ac_func=narrowing, pool2d_avg=nn.AvgPool2D(2, 2))
                self.add_sublayer(f"tr_conv{stage}_blk", transition)
                channels //= 2
        self.batch_norm = nn.BatchNorm(channels, "relu")
        self._body = list(self._sub_layers)
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.out = nn.Linear(channels, num_classes, uniform(channels))

    def forward(self, input: Tensor) -> Any:
        return self._classified(self._through(input, self._body), "pool2d_avg", "out")


densenet121 = member("densenet121", DenseNet, weights="DenseNet121", layers=121)
densenet161 = member("densenet161", DenseNet, weights="DenseNet161", layers=161)
densenet169 = member("densenet169", DenseNet, weights="DenseNet169", layers=169)
densenet201 = member("densenet201", DenseNet, weights="DenseNet201", layers=201)
densenet264 = member("densenet264", DenseNet, weights="DenseNet264", layers=264)
