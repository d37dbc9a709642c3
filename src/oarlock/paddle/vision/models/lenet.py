"""LeNet (LeCun et al., 1998)."""

import itertools
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle import nn
from oarlock.paddle._public import public
from oarlock.paddle.vision.models.parts import (
    PACKAGE,
    Classifier,
)

__all__ = ["LeNet"]


@public(PACKAGE)
class LeNet(Classifier):
    """Two convolutions and three linear layers, for grey images of 28 by 28."""

    def __init__(self, num_classes: int = 10) -> None:
        super().__init__(num_classes)
        self.features = nn.Sequential()
        for convolution in (nn.Conv2D(1, 6, 3, padding=1), nn.Conv2D(6, 16, 5)):
            self.features.extend([convolution, nn.ReLU(), nn.MaxPool2D(2, 2)])
        if num_classes > 0:
            widths = itertools.pairwise((16 * 5 * 5, 120, 84, num_classes))
            self.fc = nn.Sequential(*itertools.starmap(nn.Linear, widths))

    def forward(self, inputs: Tensor) -> Any:
        return self._classified(self.features(inputs), None, "fc")
