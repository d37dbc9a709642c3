"""The training steps, and the data and weights that every framework gets for them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.generic]
Shape = tuple[int, ...]

CLASSES = 10
VOCABULARY = 1000
TOKENS = 64
# Small, so that repeated steps never fit the batches and reach denormal gradients.
LEARNING_RATE = 1e-4
INPUTS = {
    "mlp": (128, 784),
    "cnn": (32, 3, 32, 32),
    "transformer": (16, TOKENS),
    "small mlp": (32, 64),
}


@dataclass(frozen=True)
class Step:
    """A workload of `oarlock bench`. Frameworks must agree on the losses of its first steps."""

    name: str
    maker: str = "training_step"
    phases = ("step",)

    def load(self):
        return self._request

    def _request(self, framework: str, phase: str) -> dict[str, object]:
        module = "benchmarks.on_torch" if framework == "torch" else "benchmarks.on_paddle"
        step = [module, self.maker, self.name]
        return {"step": step, "has_one_answer": True, "seed": 0, "wide": False}


def batches(name: str) -> list[tuple[Array, Array]]:
    """Inputs and labels for the training steps to cycle through."""
    random, shape = np.random.default_rng(0), INPUTS[name]

    def inputs() -> Array:
        if name == "transformer":
            return random.integers(0, VOCABULARY, shape)
        return random.standard_normal(shape, np.float32)

    return [(inputs(), random.integers(0, CLASSES, shape[0])) for _ in range(8)]


def initial_weight(position: int, shape: Shape) -> NDArray[np.float32]:
    """The values of a model's `position`-th matrix or filter bank, in Paddle's layout."""
    fan_in = shape[0] if len(shape) == 2 else math.prod(shape[1:])
    return np.random.default_rng(position).standard_normal(shape, np.float32) / math.sqrt(fan_in)
