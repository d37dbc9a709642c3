"""Train small models from fixed weights and batches, and print every loss as JSON.

It is plain Paddle code, which the parity test runs on both Paddle and Oarlock.
"""

import json
import math
from functools import partial

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn, optimizer

STEPS, BATCH, CLASSES = 20, 16, 5


def mlp(random):
    layers = [nn.Linear(20, 48), nn.ReLU(), nn.Linear(48, 33), nn.Tanh(), nn.Linear(33, CLASSES)]
    inputs = random.standard_normal((2, BATCH, 20), np.float32)
    targets = random.standard_normal((2, BATCH, CLASSES), np.float32)
    return nn.Sequential(*layers), F.mse_loss, inputs, targets


def cnn(random):
    model = nn.Sequential(
        # Batch norm cancels a bias, whose gradient is then rounding noise that Adam amplifies.
        nn.Conv2D(3, 8, 3, padding=1, bias_attr=False),
        nn.BatchNorm2D(8),
        nn.ReLU(),
        nn.MaxPool2D(2),
        nn.Conv2D(8, 12, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.AvgPool2D(2),
        nn.Flatten(),
        nn.Linear(12 * 2 * 2, CLASSES),
    )
    inputs = random.standard_normal((2, BATCH, 3, 16, 16), np.float32)
    return model, F.cross_entropy, inputs, random.integers(0, CLASSES, (2, BATCH))


def transformer(random):
    model = nn.Sequential(
        nn.Embedding(50, 32),
        nn.TransformerEncoderLayer(32, 4, 64, dropout=0.0, activation="gelu"),
        nn.TransformerEncoderLayer(32, 2, 48, dropout=0.0, normalize_before=True),
        nn.LayerNorm(32),
        nn.Flatten(),
        nn.Linear(7 * 32, CLASSES),
    )
    inputs = random.integers(0, 50, (2, BATCH, 7))
    return model, F.cross_entropy, inputs, random.integers(0, CLASSES, (2, BATCH))


MODELS = {"mlp": mlp, "cnn": cnn, "transformer": transformer}
OPTIMIZERS = {
    "SGD": partial(optimizer.SGD, 0.02),
    "Momentum": partial(optimizer.Momentum, 0.005, momentum=0.9),
    "Adam": partial(optimizer.Adam, 0.001),
    # Strong enough that leaving the decay out would exceed the tolerance.
    "AdamW": partial(optimizer.AdamW, 0.001, weight_decay=2.0),
}


def fix_weights(model, random):
    """Biases and the scales of norms start from constants already."""
    for _, parameter in sorted(model.named_parameters(), key=lambda named: named[0]):
        if len(shape := list(parameter.shape)) > 1:
            fan_in = shape[0] if len(shape) == 2 else math.prod(shape[1:])
            parameter.set_value(random.standard_normal(shape, np.float32) / math.sqrt(fan_in))


def losses(build, make_optimizer):
    """The loss at each step, and lastly in evaluation mode, which uses running statistics."""
    random = np.random.default_rng(0)
    model, criterion, inputs, targets = build(random)
    fix_weights(model, random)
    trainer = make_optimizer(parameters=model.parameters())

    def loss_of(batch):
        return criterion(model(paddle.to_tensor(inputs[batch])), paddle.to_tensor(targets[batch]))

    for step in range(STEPS):
        loss = loss_of(step % 2)
        loss.backward()
        trainer.step()
        trainer.clear_grad()
        yield loss.item()
    model.eval()
    yield loss_of(0).item()


if __name__ == "__main__":
    runs = {
        f"{model} {name}": list(losses(build, make_optimizer))
        for model, build in MODELS.items()
        for name, make_optimizer in OPTIMIZERS.items()
    }
    print(json.dumps({"module": paddle.__name__, "losses": runs}))
