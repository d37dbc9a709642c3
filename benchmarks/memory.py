"""Memory in training: `python -m benchmarks.memory`. It reads the figures that Linux keeps.

It fails if Oarlock's memory grows over steps of varying shapes, or if the peak of a ResNet-18 step
is above torch's. Each measurement has a process of its own.
"""

import argparse
import itertools
import multiprocessing
import re
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

_READINGS = 10
_MOST_GROWTH = 0.02
_RESNET_STEPS = 3


def _mebibytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) / 1024


def _paddle_step(model: Any) -> Callable[[Any, Any], None]:
    from oarlock import paddle

    optimizer = paddle.optimizer.Momentum(1e-3, parameters=model.parameters())

    def step(images: Any, labels: Any) -> None:
        logits = model(paddle.to_tensor(images))
        paddle.nn.functional.cross_entropy(logits, paddle.to_tensor(labels)).backward()
        optimizer.step()
        optimizer.clear_grad(set_to_zero=False)  # as torch does by default

    return step


def resident_while_shapes_vary(steps: int) -> list[float]:
    """After each tenth of the steps. The batch, the height and the width are drawn every time."""
    from oarlock.paddle import nn

    layers = []
    for before, after in itertools.pairwise((3, 8, 16)):
        layers += [
            nn.Conv2D(before, after, 3, padding=1),
            nn.BatchNorm2D(after),
            nn.ReLU(),
            nn.MaxPool2D(2),
        ]
    step = _paddle_step(
        nn.Sequential(*layers, nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(16, 10))
    )
    random, readings = np.random.default_rng(0), []
    for _ in range(_READINGS):
        for batch, height, width in random.integers(
            (1, 8, 8), (17, 65, 65), (steps // _READINGS, 3)
        ):
            step(
                random.random((batch, 3, height, width), np.float32), random.integers(0, 10, batch)
            )
        readings.append(_mebibytes("VmRSS"))
    return readings


def _torch_resnet18_step() -> Callable[[Any, Any], None]:
    import torch
    from torch import nn

    def unit(before: int, after: int, kernel: int, stride: int = 1) -> list[nn.Module]:
        convolution = nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False)
        return [convolution, nn.BatchNorm2d(after)]

    class Block(nn.Module):
        """In place wherever torch allows, which is how it is usually written."""

        def __init__(self, before: int, after: int) -> None:
            super().__init__()
            stride = after // before
            self.body = nn.Sequential(
                *unit(before, after, 3, stride), nn.ReLU(True), *unit(after, after, 3)
            )
            self.shortcut = nn.Sequential(*(unit(before, after, 1, stride) if stride > 1 else ()))

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return self.body(x).add_(self.shortcut(x)).relu_()

    blocks = itertools.starmap(
        Block, itertools.pairwise((64, 64, 64, 128, 128, 256, 256, 512, 512))
    )
    stem = *unit(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)
    model = nn.Sequential(
        *stem, *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)
    )
    assert sum(each.numel() for each in model.parameters()) == 11_689_512
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)

    def step(images: Any, labels: Any) -> None:
        nn.functional.cross_entropy(model(torch.tensor(images)), torch.tensor(labels)).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def resnet18_peak(framework: str, batch: int) -> tuple[float, float]:
    """The process's peak, and how far that lies above what it held before the first step."""
    if framework == "torch":
        step = _torch_resnet18_step()
    else:
        from oarlock.paddle.vision.models import resnet18

        step = _paddle_step(resnet18())
    random = np.random.default_rng(0)
    data = random.random((batch, 3, 224, 224), np.float32), random.integers(0, 1000, batch)
    before = _mebibytes("VmRSS")
    for _ in range(_RESNET_STEPS):
        step(*data)
    return _mebibytes("VmHWM"), _mebibytes("VmHWM") - before


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000, help="with varying shapes; 0 skips them")
    parser.add_argument("--batch", type=int, default=32, help="of ResNet-18; 0 skips it")
    options = parser.parse_args()
    misses = []
    if options.steps:
        readings = _apart(resident_while_shapes_vary, options.steps)
        growth = readings[-1] / readings[_READINGS // 2 - 1] - 1
        print("MiB after each tenth of the steps:", *(f"{each:.0f}" for each in readings))
        print(f"Growth over the second half: {growth:.1%}", flush=True)
        misses.append(growth > _MOST_GROWTH)
    if options.batch:
        peaks = {name: _apart(resnet18_peak, name, options.batch) for name in ("oarlock", "torch")}
        for name, (peak, added) in peaks.items():
            print(f"ResNet-18 on {name}: peak {peak:.0f} MiB, of which the steps add {added:.0f}")
        misses.append(np.greater(peaks["oarlock"], peaks["torch"]).any())
    return int(any(misses))


if __name__ == "__main__":
    sys.exit(main())
