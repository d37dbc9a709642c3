"""The training steps in Paddle's API, which both Paddle and Oarlock run."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import paddle
import paddle.nn.functional as F
from paddle import nn

from benchmarks import graphs, training
from benchmarks.training import CLASSES, LEARNING_RATE


# Paddle's `to_static` cannot read the source of a lambda inside a dict.
def _rms_norm(x: Any, gain: Any) -> Any:
    return x * paddle.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * gain


def _swiglu(gate: Any, x: Any) -> Any:
    return F.silu(gate) * x


def _masked_softmax(x: Any, mask: Any) -> Any:
    return F.softmax(x * 0.125 + mask, -1)


_CHAINS = {"RMSNorm": _rms_norm, "SwiGLU": _swiglu, "scaled masked softmax": _masked_softmax}
_to_static = partial(paddle.jit.to_static, full_graph=True, backend=None)


def chain(name: str) -> Callable[[], Any]:
    tensors = [paddle.to_tensor(array) for array in graphs.operands(name)]
    return _at_its_best(lambda wrap: partial(wrap(_CHAINS[name]), *tensors))


def compiled_step(name: str) -> Callable[[], Any]:
    """The model is compiled. The loss and the optimizer run eagerly, as in most scripts."""
    return _at_its_best(partial(training_step, name))


def _at_its_best(make: Callable[[Any], Callable[[], Any]]) -> Callable[[], Any]:
    if paddle.__name__ != "paddle":  # Oarlock's rows are about `to_static`
        return make(_to_static)
    return graphs.fastest(partial(make, _to_static), partial(make, lambda function: function))


def training_step(name: str, wrap: Callable[[Any], Any] = lambda model: model) -> Callable[[], Any]:
    build, optimizer_class = {
        "mlp": (_mlp, partial(paddle.optimizer.Adam, use_multi_tensor=True)),
        "small mlp": (partial(_mlp, 64, 64), partial(paddle.optimizer.Adam, use_multi_tensor=True)),
        "cnn": (_cnn, paddle.optimizer.Momentum),
        "transformer": (_transformer, paddle.optimizer.AdamW),
    }[name]
    model = wrap(build())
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


def _mlp(inputs: int = 784, width: int = 512) -> Any:
    return nn.Sequential(
        nn.Linear(inputs, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, CLASSES),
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
