"""What is timed, and the data that every framework gets for it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.generic]
Shape = tuple[int, ...]

# The geometric mean of (faster peer's time / Oarlock's time) that each group should reach.
TARGETS = {"tiny": 2.0, "large": 1.2, "training": 0.9, "start-up": 3.0}

OPERATIONS = (
    "add",
    "mean axis 0",
    "mean axis 1",
    "softmax",
    "cumprod",
    "gelu",
    "linear",
    "tile",
    "gather_nd",
    "frobenius norm",
    "batch_norm",
)
CLASSES = 10
VOCABULARY = 1000
TOKENS = 64
# Small, so that repeated steps never fit the batches and reach denormal gradients.
LEARNING_RATE = 1e-4


@dataclass(frozen=True)
class Row:
    group: str
    subject: str
    shape: Shape

    @property
    def name(self) -> str:
        return f"{self.group} {self.subject}"


IMPORT = Row("start-up", "import paddle", ())
ROWS = (
    *(Row("tiny", operation, (4, 8)) for operation in OPERATIONS),
    *(
        Row("large", operation, (32, 64, 56, 56) if operation == "batch_norm" else (2048, 2048))
        for operation in OPERATIONS
    ),
    Row("training", "mlp", (128, 784)),
    Row("training", "cnn", (32, 3, 32, 32)),
    Row("training", "transformer", (16, TOKENS)),
    IMPORT,
)


def operands(row: Row) -> list[Array]:
    """The tensor arguments of an operation, in Paddle's order and layout."""
    random = np.random.default_rng(0)

    def normal(*shape: int) -> NDArray[np.float32]:
        return random.standard_normal(shape, np.float32)

    x, width = normal(*row.shape), row.shape[1]
    match row.subject:
        case "add":
            return [x, normal(*row.shape)]
        case "cumprod":  # near 1, since denormal products would be all that is timed
            return [1 + x / 100]
        case "linear":
            return [x, normal(width, width), normal(width)]
        case "gather_nd":  # scattered single elements
            return [x, random.integers(0, row.shape, (x.size // 8, 2))]
        case "batch_norm":  # running mean and variance, scale, shift
            return [x, normal(width), np.ones(width, np.float32), normal(width), normal(width)]
        case _:
            return [x]


def batches(row: Row) -> list[tuple[Array, Array]]:
    """Inputs and labels for the training steps to cycle through."""
    random = np.random.default_rng(0)

    def inputs() -> Array:
        if row.subject == "transformer":
            return random.integers(0, VOCABULARY, row.shape)
        return random.standard_normal(row.shape, np.float32)

    return [(inputs(), random.integers(0, CLASSES, row.shape[0])) for _ in range(8)]


def initial_weight(position: int, shape: Shape) -> NDArray[np.float32]:
    """The values of a model's `position`-th matrix or filter bank, in Paddle's layout."""
    fan_in = shape[0] if len(shape) == 2 else math.prod(shape[1:])
    return np.random.default_rng(position).standard_normal(shape, np.float32) / math.sqrt(fan_in)
