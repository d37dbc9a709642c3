"""The rows in Paddle's API, which both Paddle and Oarlock run."""

import itertools
from collections.abc import Callable
from typing import Any

import paddle
import paddle.nn.functional as F
from paddle import nn

from benchmarks import rows
from benchmarks.rows import CLASSES, LEARNING_RATE, Array, Row

framework = paddle


def to_numpy(tensor: Any) -> Array:
    array: Array = tensor.numpy()
    return array


def operation(row: Row) -> Callable[[], Any]:
    tensors = [paddle.to_tensor(array) for array in rows.operands(row)]
    x, y = tensors[0], tensors[-1]
    if row.subject == "linear":
        weight = tensors[1]
        return lambda: F.linear(x, weight, y)
    if row.subject == "batch_norm":
        mean, variance, scale, shift = tensors[1:]
        return lambda: F.batch_norm(x, mean, variance, scale, shift, training=True)
    return {
        "add": lambda: x + y,
        "mean axis 0": lambda: paddle.mean(x, 0),
        "mean axis 1": lambda: paddle.mean(x, 1),
        "softmax": lambda: F.softmax(x, -1),
        "cumprod": lambda: paddle.cumprod(x, 1),
        "gelu": lambda: F.gelu(x),
        "tile": lambda: paddle.tile(x, [2, 2]),
        "gather_nd": lambda: paddle.gather_nd(x, y),
        "frobenius norm": lambda: paddle.linalg.matrix_norm(x, "fro"),
    }[row.subject]


def training_step(row: Row) -> Callable[[], Any]:
    build, optimizer_class = {
        "mlp": (_mlp, paddle.optimizer.Adam),
        "cnn": (_cnn, paddle.optimizer.Momentum),
        "transformer": (_transformer, paddle.optimizer.AdamW),
    }[row.subject]
    model = build()
    weights = [parameter for parameter in model.parameters() if parameter.ndim > 1]
    for position, weight in enumerate(weights):
        weight.set_value(rows.initial_weight(position, tuple(weight.shape)))
    optimizer = optimizer_class(LEARNING_RATE, parameters=model.parameters())
    batches = itertools.cycle([tuple(map(paddle.to_tensor, pair)) for pair in rows.batches(row)])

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
        nn.Embedding(rows.VOCABULARY, 256),
        *(nn.TransformerEncoderLayer(256, 4, 1024, 0.0, "gelu") for _ in range(2)),
        nn.Flatten(),
        nn.Linear(rows.TOKENS * 256, CLASSES),
    )
