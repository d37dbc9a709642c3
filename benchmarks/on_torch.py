"""The training steps in torch's API, computing what `on_paddle` computes."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from benchmarks import graphs, training
from benchmarks.training import CLASSES, LEARNING_RATE

_CHAINS = {
    "RMSNorm": lambda x, gain: x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * gain,
    "SwiGLU": lambda gate, x: F.silu(gate) * x,
    "scaled masked softmax": lambda x, mask: F.softmax(x * 0.125 + mask, -1),
}


def chain(name: str) -> Callable[[], torch.Tensor]:
    tensors = [torch.tensor(array) for array in graphs.operands(name)]
    eager, compiled = (
        partial(each, *tensors) for each in (_CHAINS[name], torch.compile(_CHAINS[name]))
    )
    return graphs.fastest(lambda: eager, lambda: compiled)


def compiled_step(name: str) -> Callable[[], torch.Tensor]:
    return graphs.fastest(partial(training_step, name), partial(training_step, name, torch.compile))


def training_step(
    name: str, wrap: Callable[[Any], Any] = lambda model: model
) -> Callable[[], torch.Tensor]:
    recipes: dict[str, tuple[Callable[[], nn.Module], Any]] = {
        "mlp": (_mlp, torch.optim.Adam),
        "small mlp": (partial(_mlp, 64, 64), torch.optim.Adam),
        "cnn": (_cnn, partial(torch.optim.SGD, momentum=0.9)),
        "transformer": (_transformer, torch.optim.AdamW),
    }
    build, optimizer_class = recipes[name]
    model = build()
    _start_like_paddle(model)
    optimizer = optimizer_class(model.parameters(), LEARNING_RATE, fused=True)
    model = wrap(model)
    batches = itertools.cycle([tuple(map(torch.tensor, pair)) for pair in training.batches(name)])

    def step() -> torch.Tensor:
        inputs, labels = next(batches)
        loss = F.cross_entropy(model(inputs), labels)
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        return loss

    return step


@torch.no_grad()
def _start_like_paddle(model: nn.Module) -> None:
    """Paddle keeps linear weights transposed, attention's three apart, and biases at zero."""
    weights: list[torch.Tensor] = []
    for layer in model.modules():
        if isinstance(layer, nn.MultiheadAttention):
            weights += [part.T for part in layer.in_proj_weight.chunk(3)]
        elif isinstance(layer, nn.Linear):
            weights.append(layer.weight.T)
            layer.bias.zero_()
        elif isinstance(layer, nn.Conv2d | nn.Embedding):
            weights.append(layer.weight)
    for position, weight in enumerate(weights):
        weight.copy_(torch.from_numpy(training.initial_weight(position, tuple(weight.shape))))


def _mlp(inputs: int = 784, width: int = 512) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, CLASSES),
    )


def _cnn() -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise((3, 32, 64, 128)):
        convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 4 * 4, CLASSES))


def _transformer() -> nn.Module:
    return nn.Sequential(
        nn.Embedding(training.VOCABULARY, 256),
        *(
            nn.TransformerEncoderLayer(256, 4, 1024, 0.0, "gelu", batch_first=True)
            for _ in range(2)
        ),
        nn.Flatten(),
        nn.Linear(training.TOKENS * 256, CLASSES),
    )
