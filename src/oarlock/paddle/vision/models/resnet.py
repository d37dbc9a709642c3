"""ResNet (He et al., 2015), ResNeXt (Xie et al., 2016) and Wide ResNet (Zagoruyko, 2016)."""

import functools
from collections.abc import Callable
from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import nn
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.vision.models.parts import (
    PACKAGE,
    Classifier,
)
from oarlock.paddle.vision.models.pretrained import member
from oarlock.paddle.vision.ops import ConvNormActivation

__all__ = [
    "ResNet", "resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "resnext50_32x4d",
    "resnext50_64x4d", "resnext101_32x4d", "resnext101_64x4d", "resnext152_32x4d",
    "resnext152_64x4d", "wide_resnet50_2", "wide_resnet101_2",
]  # fmt: skip

_BLOCKS = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}
_BODY = ("conv1", "bn1", "relu", "maxpool", "layer1", "layer2", "layer3", "layer4")


class _Residual(nn.Layer):
    """Convolutions with norms, whose result is added to the input or to its `downsample`."""

    expansion: int

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Layer | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Callable[..., nn.Layer] | None = None,
    ) -> None:
        super().__init__()
        self._steps: list[str] = []
        rows = self._convolutions(planes, stride, groups, base_width, dilation)
        for number, (width, kernel, window) in enumerate(rows, 1):
            convolution = nn.Conv2D(inplanes, width, kernel, bias_attr=False, **window)
            self.add_sublayer(f"conv{number}", convolution)
            self.add_sublayer(f"bn{number}", (norm_layer or nn.BatchNorm2D)(width))
            self._steps += [f"conv{number}", f"bn{number}", "relu"]
            inplanes = width
        self._steps.pop()  # the last activation follows the sum
        self.relu, self.downsample, self.stride = nn.ReLU(), downsample, stride

    def _convolutions(
        self, planes: int, stride: int, groups: int, base_width: int, dilation: int
    ) -> list[tuple[int, int, dict[str, Any]]]:
        """The width, the kernel and the other settings of each."""
        raise NotImplementedError

    def forward(self, x: Any) -> Any:
        residual = x
        for name in self._steps:
            residual = getattr(self, name)(residual)
        return self.relu(residual + (x if self.downsample is None else self.downsample(x)))


class BasicBlock(_Residual):
    """Two 3x3 convolutions. As in Paddle, only a bottleneck follows `groups` and `base_width`."""

    expansion = 1

    def _convolutions(
        self, planes: int, stride: int, groups: int, base_width: int, dilation: int
    ) -> list[tuple[int, int, dict[str, Any]]]:
        if dilation > 1:
            raise checks.unsupported("a BasicBlock with `dilation` above 1")
        return [(planes, 3, {"padding": 1, "stride": stride}), (planes, 3, {"padding": 1})]


class BottleneckBlock(_Residual):
    """A 3x3 convolution between a narrowing and a widening one of 1x1."""

    expansion = 4

    def _convolutions(
        self, planes: int, stride: int, groups: int, base_width: int, dilation: int
    ) -> list[tuple[int, int, dict[str, Any]]]:
        width = int(planes * base_width / 64) * groups
        window = {"stride": stride, "padding": dilation, "dilation": dilation, "groups": groups}
        return [(width, 1, {}), (width, 3, window), (planes * self.expansion, 1, {})]


@public(PACKAGE)
class ResNet(Classifier):
    """Four stages of `block`s. Their 3x3 convolutions start at `groups` times `width` channels."""

    def __init__(
        self,
        block: Any,
        depth: int = 50,
        width: int = 64,
        num_classes: int = 1000,
        with_pool: bool = True,
        groups: int = 1,
    ) -> None:
        super().__init__(num_classes, with_pool)
        if depth not in _BLOCKS:
            raise KeyError(blame(f"`depth` must be one of {list(_BLOCKS)}, but got {depth!r}"))
        self.groups, self.base_width, self.inplanes = groups, width, 64
        self.conv1, self.bn1, self.relu = ConvNormActivation(3, 64, 7, 2)
        self.maxpool = nn.MaxPool2D(3, 2, 1)
        for stage, count in enumerate(_BLOCKS[depth]):
            layer = self._make_layer(block, 64 << stage, count, 2 if stage else 1)
            self.add_sublayer(f"layer{stage + 1}", layer)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((1, 1))
        if num_classes > 0:
            self.fc = nn.Linear(self.inplanes, num_classes)

    def _make_layer(self, block: Any, planes: int, blocks: int, stride: int = 1) -> nn.Sequential:
        stage, after = nn.Sequential(), planes * block.expansion
        for step in (stride, *[1] * (blocks - 1)):
            before, self.inplanes = self.inplanes, after
            shortcut = None
            if step != 1 or before != after:
                shortcut = ConvNormActivation(before, after, 1, step, activation_layer=None)
            widths = self.groups, self.base_width
            stage.append(block(before, planes, step, shortcut, *widths, 1, nn.BatchNorm2D))
        return stage

    def forward(self, x: Tensor) -> Any:
        return self._classified(self._through(x, _BODY), "avgpool", "fc")


_basic = functools.partial(member, family=ResNet, block=BasicBlock)
_bottleneck = functools.partial(member, family=ResNet, block=BottleneckBlock)

resnet18 = _basic("resnet18", depth=18)
resnet34 = _basic("resnet34", depth=34)
resnet50 = _bottleneck("resnet50", depth=50)
resnet101 = _bottleneck("resnet101", depth=101)
resnet152 = _bottleneck("resnet152", depth=152)
resnext50_32x4d = _bottleneck("resnext50_32x4d", depth=50, groups=32, width=4)
resnext50_64x4d = _bottleneck("resnext50_64x4d", depth=50, groups=64, width=4)
resnext101_32x4d = _bottleneck("resnext101_32x4d", depth=101, groups=32, width=4)
resnext101_64x4d = _bottleneck("resnext101_64x4d", depth=101, groups=64, width=4)
resnext152_32x4d = _bottleneck("resnext152_32x4d", depth=152, groups=32, width=4)
resnext152_64x4d = _bottleneck("resnext152_64x4d", depth=152, groups=64, width=4)
wide_resnet50_2 = _bottleneck("wide_resnet50_2", depth=50, width=128)
wide_resnet101_2 = _bottleneck("wide_resnet101_2", depth=101, width=128)
