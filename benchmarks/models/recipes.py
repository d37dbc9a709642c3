"""The models' sizes, and the data and weights that every framework gets for them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.generic]
Shape = tuple[int, ...]

# Small, so that repeated steps never fit the batches and reach subnormal gradients.
LEARNING_RATE = 1e-4
# Of BERT, the GPT and the LSTM.
WIDTH, HEADS, LAYERS, POSITIONS = 256, 4, 4, 512
NEW_TOKENS = 64


class Recipe(NamedTuple):
    title: str
    shape: Shape  # of a batch
    classes: int
    dropout: float = 0.0
    vocabulary: int = 0  # if the inputs are tokens
    optimizer: str = "AdamW"
    clips: bool = False  # the gradients' global norm, to 1

    @property
    def predicts_tokens(self) -> bool:
        return self.classes == self.vocabulary


DECODING, SMALL_MLP = "decoding", "small mlp"
RECIPES = {
    "mlp": Recipe("MLP", (128, 784), 10, 0.2, optimizer="Adam"),
    "resnet": Recipe("ResNet-18", (4, 3, 224, 224), 1000, optimizer="Momentum"),
    "mobilenet": Recipe("MobileNetV2", (4, 3, 224, 224), 1000, 0.2, optimizer="Momentum"),
    "bert": Recipe("BERT", (8, 128), 2, 0.1, 30522),
    "gpt": Recipe("GPT", (4, 256), 8192, 0.1, 8192, clips=True),
    "lstm": Recipe("LSTM", (32, 64), 2000, 0.2, 2000, "Adam", clips=True),
    DECODING: Recipe("GPT decoding", (1, 16), 8192, 0.0, 8192),
    SMALL_MLP: Recipe("Small MLP", (32, 64), 10, optimizer="Adam"),
}
MODELS = [name for name in RECIPES if name != SMALL_MLP]


class Run(NamedTuple):
    """One way to run a model."""

    model: str
    compiled: bool = False
    channels_last: bool = False
    batches: int = 1  # how many of the recipe's batches make one

    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.model]


def batches(run: Run) -> list[tuple[Array, Array]]:
    """Inputs and labels for the steps to cycle through."""
    random, recipe = np.random.default_rng(0), run.recipe
    shape = (recipe.shape[0] * run.batches, *recipe.shape[1:])

    def inputs() -> Array:
        if not recipe.vocabulary:
            return random.standard_normal(shape, np.float32)
        tokens = random.integers(1, recipe.vocabulary, shape)
        if not recipe.predicts_tokens:  # sentences, padded with 0
            lengths = random.integers(shape[1] // 2, shape[1] + 1, (shape[0], 1))
            tokens[np.arange(shape[1]) >= lengths] = 0
        return tokens

    count = math.prod(shape) if recipe.predicts_tokens else shape[0]
    return [(inputs(), random.integers(0, recipe.classes, count)) for _ in range(4)]


def initial_weight(position: int, shape: Shape) -> NDArray[np.float32]:
    """The values of a model's `position`-th matrix or filter bank, in Paddle's layout."""
    fan_in = shape[0] if len(shape) == 2 else math.prod(shape[1:])
    values = np.random.default_rng(position).standard_normal(shape, np.float32)
    values /= math.sqrt(fan_in)
    return values
