"""VGG (Simonyan and Zisserman, 2014)."""

from collections.abc import Sequence
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle import nn
from oarlock.paddle._public import public
from oarlock.paddle.vision.models.parts import (
    PACKAGE,
    Classifier,
)
from oarlock.paddle.vision.models.pretrained import with_weights
from oarlock.paddle.vision.ops import ConvNormActivation

__all__ = ["VGG", "vgg11", "vgg13", "vgg16", "vgg19"]

_WIDTHS = (64, 128, 256, 512, 512)
_DEPTHS = {"A": (1, 1, 2, 2, 2), "B": (2, 2, 2, 2, 2), "D": (2, 2, 3, 3, 3), "E": (2, 2, 4, 4, 4)}

cfgs: dict[str, list[Any]] = {
    name: [
        step
        for width, depth in zip(_WIDTHS, depths, strict=True)
        for step in (*[width] * depth, "M")
    ]
    for name, depths in _DEPTHS.items()
}
"""The paper's configurations, as `make_layers` takes them."""


@public(PACKAGE)
class VGG(Classifier):
    """`features`, which must give 512 channels, and three linear layers."""

    def __init__(self, features: nn.Layer, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.features = features
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((7, 7))
        if num_classes > 0:
            self.classifier = nn.Sequential()
            for width in (512 * 7 * 7, 4096):
                self.classifier.extend([nn.Linear(width, 4096), nn.ReLU(), nn.Dropout()])
            self.classifier.append(nn.Linear(4096, num_classes))

    def forward(self, x: Tensor) -> Any:
        return self._classified(self.features(x), "avgpool", "classifier")


def make_layers(cfg: Sequence[Any], batch_norm: bool = False) -> nn.Sequential:
    """A 3x3 convolution for each width in `cfg`, and a max pool for each "M"."""
    layers, channels = nn.Sequential(), 3
    for step in cfg:
        if step == "M":
            layers.append(nn.MaxPool2D(2, 2))
            continue
        norm = nn.BatchNorm2D if batch_norm else None
        layers.extend(ConvNormActivation(channels, step, norm_layer=norm, bias=True))
        channels = step
    return layers


def _vgg(name: str, cfg: str, pretrained: bool, batch_norm: bool, options: dict[str, Any]) -> VGG:
    model = VGG(make_layers(cfgs[cfg], batch_norm), **options)
    return with_weights(model, f"{name}_bn" if batch_norm else name, pretrained)


@public(PACKAGE)
def vgg11(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """Configuration A, with 11 layers of weights."""
    return _vgg("vgg11", "A", pretrained, batch_norm, kwargs)


@public(PACKAGE)
def vgg13(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """Configuration B, with 13 layers of weights."""
    return _vgg("vgg13", "B", pretrained, batch_norm, kwargs)


@public(PACKAGE)
def vgg16(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """Configuration D, with 16 layers of weights."""
    return _vgg("vgg16", "D", pretrained, batch_norm, kwargs)


@public(PACKAGE)
def vgg19(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """Configuration E, with 19 layers of weights."""
    return _vgg("vgg19", "E", pretrained, batch_norm, kwargs)
