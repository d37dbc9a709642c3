"""The training steps in Paddle's API, which both Paddle and Oarlock run."""

import itertools
from collections.abc import Callable
from typing import Any

import paddle
import paddle.nn.functional as F
from paddle import nn

from benchmarks import training
from benchmarks.training import CLASSES, LEARNING_RATE


def training_step(name: str) -> Callable[[], Any]:
    build, optimizer_class = {
        "mlp": (_mlp, paddle.optimizer.Adam),
        "cnn": (_cnn, paddle.optimizer.Momentum),
        "transformer": (_transformer, paddle.optimizer.AdamW),
    }[name]
    model = build()
    weights = [parameter for parameter in model.parameters() if parameter.ndim > 1]
    for position, weight in enumerate(weights):
        weight.set_value(training.initial_weight(position, tuple(weight.shape)))
    optimizer = optimizer_class(LEARNING_RATE, parameters=model.parameters())
    batches = itertools.cycle(
        [tuple(map(paddle.to_tensor, pair)) for pair in training.batches(name)]
    )

    def step() -> Any:
        inputs, labels = next(batches)
        loss = F.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad(set_to_zero=False)  # frees them, as torch does by default
        return loss

    return step


def _mlp() -> Any:
    return nn.Sequential(
        nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, CLASSES)
    )


def _cnn() -> Any:
    layers = []
    for before, after in itertools.pairwise((3, 32, 64, 128)):
        convolution = nn.Conv2D(before, after, 3, padding=1, bias_attr=False)
        layers += [convolution, nn.BatchNorm2D(after), nn.ReLU(), nn.MaxPool2D(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 4 * 4, CLASSES))


def _transformer() -> Any:
    return nn.Sequential(
        nn.Embedding(training.VOCABULARY, 256),
        *(nn.TransformerEncoderLayer(256, 4, 1024, 0.0, "gelu") for _ in range(2)),
        nn.Flatten(),
        nn.Linear(training.TOKENS * 256, CLASSES),
    )
