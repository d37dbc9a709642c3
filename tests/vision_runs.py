"""Images and model layouts, on whichever `paddle` they are handed."""

import hashlib
import random
import sys

import numpy as np
from PIL import Image


def image(paddle, kind, channels=3):
    """Smooth, so that a tie in resampling costs little. It also seeds the transforms."""
    random.seed(1)
    np.random.seed(1)
    rows, columns, planes = np.indices((10, 14, channels))
    pixels = (127 + 120 * np.sin(rows / 3 + columns / (2 + planes) + 2 * planes)).astype("uint8")
    if kind == "pillow":
        return Image.fromarray(pixels.squeeze())
    return (
        pixels if kind == "array" else paddle.to_tensor(pixels.transpose(2, 0, 1) / np.float32(255))
    )


def plain(value):
    """Pillow images as their modes and pixels, which can be compared."""
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, Image.Image):
        return [value.mode, np.array(value)]
    return value


def layout(paddle, constructor, options):
    """The key, name and shape of each tensor in a model's state, which is never initialised."""
    with paddle.utils.unique_name.guard(), paddle.LazyGuard():
        model = getattr(paddle.vision.models, constructor)(**options)
    return [(key, each.name, list(each.shape)) for key, each in model.state_dict().items()]


def md5(data):
    return hashlib.md5(data).hexdigest()


def outputs(paddle, constructor, side, **options):
    """What a model gives in evaluation, with seeded weights that keep its signal alive."""
    model = getattr(paddle.vision.models, constructor)(**options)
    draw = np.random.default_rng(0)
    for tensor in model.state_dict().values():
        values = draw.random(tensor.shape, np.float32)
        fan_in = tensor.shape[0] if values.ndim == 2 else values[0].size
        tensor.set_value(
            values + 0.5 if values.ndim == 1 else (values - 0.5) * (12 / fan_in) ** 0.5
        )
    model.eval()
    shape = (1, 1 if constructor == "LeNet" else 3, side, side)
    with paddle.no_grad():
        return model(paddle.to_tensor(draw.standard_normal(shape, np.float32)))


def published_weights(paddle):
    """Every address, with its checksum, in the tables of Paddle's model files."""
    files = [each for name, each in sys.modules.items() if name.startswith("paddle.vision.models.")]
    return {pair for file in files for pair in vars(file).get("model_urls", {}).values()}
