"""Whether memory grows over training steps of varying shapes: `python -m benchmarks.memory`.

It reads the figures that Linux keeps. `python -m benchmarks.models --memory` gives the peaks.
"""

import argparse
import itertools
import sys

import numpy as np

from benchmarks.models.one import mebibytes
from oarlock import paddle
from oarlock.cli.options import at_least
from oarlock.paddle import nn

_READINGS = 10
_MOST_GROWTH = 0.02


def resident_while_shapes_vary(steps: int) -> list[float]:
    """After each tenth of the steps. The batch, the height and the width are drawn every time."""
    layers = []
    for before, after in itertools.pairwise((3, 8, 16)):
        convolution = nn.Conv2D(before, after, 3, padding=1)
        layers += [convolution, nn.BatchNorm2D(after), nn.ReLU(), nn.MaxPool2D(2)]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(16, 10))
    optimizer = paddle.optimizer.Momentum(1e-3, parameters=model.parameters())
    random, readings = np.random.default_rng(0), []
    for _ in range(_READINGS):
        for batch, *sides in random.integers((1, 8, 8), (17, 65, 65), (steps // _READINGS, 3)):
            images = paddle.to_tensor(random.random((batch, 3, *sides), np.float32))
            labels = paddle.to_tensor(random.integers(0, 10, batch))
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
            optimizer.clear_grad(set_to_zero=False)
        readings.append(mebibytes("VmRSS"))
    return readings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=at_least(_READINGS), default=2000)
    readings = resident_while_shapes_vary(parser.parse_args().steps)
    growth = readings[-1] / readings[_READINGS // 2 - 1] - 1
    print("MiB after each tenth of the steps:", *(f"{each:.0f}" for each in readings))
    print(f"Growth over the second half: {growth:.1%}")
    return int(growth > _MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
