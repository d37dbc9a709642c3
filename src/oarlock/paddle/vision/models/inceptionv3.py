"""Inception v3 (Szegedy et al., 2015), without its auxiliary head."""

import itertools
from collections.abc import Iterator
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle import nn
from oarlock.paddle._public import public
from oarlock.paddle.vision.models.parts import (
    PACKAGE,
    Branches,
    Classifier,
    chain,
    classic_dropout,
    uniform,
)
from oarlock.paddle.vision.models.pretrained import member
from oarlock.paddle.vision.ops import ConvNormActivation

__all__ = ["InceptionV3", "inception_v3"]

# A step is a convolution's width and kernel, and a stride if it shrinks the image.
_Step = tuple[Any, ...]


def _unit(before: int, after: int, kernel: Any, stride: int | None = None) -> nn.Layer:
    """It keeps the image's size by padding, unless a stride is given."""
    sides = (kernel, kernel) if isinstance(kernel, int) else kernel
    padding = 0 if stride else tuple(side // 2 for side in sides)
    return ConvNormActivation(before, after, kernel, stride or 1, padding)


def _branch(name: str, channels: int, *steps: _Step) -> dict[str, nn.Layer]:
    layers = {}
    for number, step in enumerate(steps, 1):
        layers[f"branch{name}_{number}" if steps[1:] else f"branch{name}"] = _unit(channels, *step)
        channels = step[0]
    return layers


def _averaged(before: int, after: int) -> dict[str, nn.Layer]:
    pool = nn.AvgPool2D(3, 1, 1, exclusive=False)
    return {"branch_pool": pool, "branch_pool_conv": _unit(before, after, 1)}


def _block_35(channels: int, pooled: int) -> Branches:
    return Branches(
        _branch("1x1", channels, (64, 1)),
        _branch("5x5", channels, (48, 1), (64, 5)),
        _branch("3x3dbl", channels, (64, 1), (96, 3), (96, 3)),
        _averaged(channels, pooled),
    )


def _block_17(width: int) -> Branches:
    row, column = (width, (1, 7)), (width, (7, 1))
    return Branches(
        _branch("1x1", 768, (192, 1)),
        _branch("7x7", 768, (width, 1), row, (192, (7, 1))),
        _branch("7x7dbl", 768, (width, 1), column, row, column, (192, (1, 7))),
        _averaged(768, 192),
    )


def _block_8(channels: int) -> Branches:
    block = Branches(_branch("1x1", channels, (320, 1)))
    for name, steps in {"branch3x3": [(384, 1)], "branch3x3dbl": [(448, 1), (384, 3)]}.items():
        before, fork = channels, None
        for number, (after, kernel) in enumerate(steps, 1):
            block.grow({f"{name}_{number}": _unit(before, after, kernel)}, fork)
            before, fork = after, f"{name}_{number}"
        for letter, sides in {"a": (1, 3), "b": (3, 1)}.items():
            block.grow({f"{name}_{len(steps) + 1}{letter}": _unit(384, 384, sides)}, fork)
    block.grow(_averaged(channels, 192))
    return block


def _blocks() -> Iterator[Branches]:
    """They are named for the size of their input, when the image's is 299."""
    yield from itertools.starmap(_block_35, ((192, 32), (256, 64), (288, 64)))
    yield Branches(
        _branch("3x3", 288, (384, 3, 2)),
        _branch("3x3dbl", 288, (64, 1), (96, 3), (96, 3, 2)),
        {"branch_pool": nn.MaxPool2D(3, 2)},
    )
    yield from map(_block_17, (128, 160, 160, 192))
    yield Branches(
        _branch("3x3", 768, (192, 1), (320, 3, 2)),
        _branch("7x7x3", 768, (192, 1), (192, (1, 7)), (192, (7, 1)), (192, 3, 2)),
        {"branch_pool": nn.MaxPool2D(3, 2)},
    )
    yield from map(_block_8, (1280, 2048))


@public(PACKAGE)
class InceptionV3(Classifier):
    """Eleven blocks of factorised convolutions, for images of at least 75 by 75."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.inception_stem = chain(
            conv_1a_3x3=_unit(3, 32, 3, 2),
            conv_2a_3x3=_unit(32, 32, 3, 1),
            conv_2b_3x3=_unit(32, 64, 3),
            max_pool=nn.MaxPool2D(3, 2),
            conv_3b_1x1=_unit(64, 80, 1),
            conv_4a_3x3=_unit(80, 192, 3, 1),
            max_pool_2=nn.MaxPool2D(3, 2),
        )
        self.inception_block_list = nn.Sequential(*_blocks())
        if with_pool:
            self.avg_pool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.dropout = classic_dropout(0.2)
            self.fc = nn.Linear(2048, num_classes, uniform(2048))

    def forward(self, x: Tensor) -> Any:
        x = self.inception_block_list(self.inception_stem(x))
        return self._classified(x, "avg_pool", "dropout", "fc")


inception_v3 = member("inception_v3", InceptionV3)
