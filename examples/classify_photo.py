"""Classify a photo with a ResNet-18 from the Hugging Face Hub, and fine-tune it.

This is ordinary Paddle code. `oarlock run examples/classify_photo.py` runs it on Oarlock, and
`python examples/classify_photo.py` runs it on Paddle.
"""

import argparse
import json
import random
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from huggingface_hub import hf_hub_download
from paddle import nn
from paddle.vision import image_load, transforms
from paddle.vision.models import resnet18
from safetensors.numpy import load_file
from sklearn.datasets import load_sample_images

REPOSITORY = "timm/resnet18.a1_in1k"
PADDLE_NAMES = {"running_mean": "_mean", "running_var": "_variance"}
CROPS_PER_PHOTO = 4


def load_model() -> nn.Layer:
    state = {}
    for key, values in load_file(hf_hub_download(REPOSITORY, "model.safetensors")).items():
        layer, _, name = key.rpartition(".")
        if name != "num_batches_tracked":
            # Paddle keeps a linear layer's weight transposed.
            is_matrix = values.ndim == 2
            state[f"{layer}.{PADDLE_NAMES.get(name, name)}"] = (
                values.T.copy() if is_matrix else values
            )
    model = resnet18()
    model.set_state_dict(state)
    model.eval()
    return model


def preparations() -> tuple[transforms.Compose, transforms.Compose]:
    """How a photo is prepared for classifying, and for training."""
    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text("utf-8"))
    settings = config["pretrained_cfg"]
    side, method = settings["input_size"][-1], settings["interpolation"]
    numbers = [transforms.ToTensor(), transforms.Normalize(settings["mean"], settings["std"])]
    middle = [
        transforms.Resize(int(side / settings["crop_pct"]), method),
        transforms.CenterCrop(side),
    ]
    anywhere = [transforms.RandomResizedCrop(side // 2), transforms.RandomHorizontalFlip()]
    return transforms.Compose(middle + numbers), transforms.Compose(anywhere + numbers)


@paddle.no_grad()
def probabilities(model: nn.Layer, image: paddle.Tensor) -> np.ndarray:
    return F.softmax(model(image[None]))[0].numpy()


def fine_tune(model: nn.Layer, photos: list, augment: transforms.Compose, steps: int) -> None:
    """Train every layer to tell the photos apart, from random crops of them.

    The model stays in evaluation mode, since so few photos would spoil its norms' statistics.
    """
    model.fc = nn.Linear(512, len(photos), weight_attr=nn.initializer.Constant(0))
    optimizer = paddle.optimizer.Momentum(0.01, parameters=model.parameters())
    labels = list(range(len(photos))) * CROPS_PER_PHOTO
    for step in range(1, steps + 1):
        crops = paddle.stack([augment(photos[label]) for label in labels])
        loss = F.cross_entropy(model(crops), paddle.to_tensor(labels))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        print(f"step {step}: loss {loss.item():.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", nargs="*", type=Path, help="default: two from scikit-learn")
    parser.add_argument("--labels", type=Path, help="ImageNet's 1,000 class names, one a line")
    parser.add_argument("--steps", type=int, default=8, help="of fine-tuning; 0 skips it")
    options = parser.parse_args()
    paths = options.photos or [Path(name) for name in load_sample_images().filenames]
    names = [f"ImageNet class {index}" for index in range(1000)]
    try:
        photos = [image_load(path).convert("RGB") for path in paths]
        if options.labels:
            lines = options.labels.read_text("utf-8-sig").splitlines()
            names = [line.strip() for line in lines if line.strip()]
    except (OSError, UnicodeError) as error:
        parser.error(str(error))
    if len(names) != 1000:
        parser.error(f"{options.labels} must name 1,000 classes, but names {len(names)}")

    model, (prepare, augment) = load_model(), preparations()
    for path, photo in zip(paths, photos, strict=True):
        chances = probabilities(model, prepare(photo))
        likeliest = [f"{names[index]} ({chances[index]:.4f})" for index in np.argsort(-chances)[:3]]
        print(f"{path.name}: {', '.join(likeliest)}")

    if options.steps > 0 and len(photos) < 2:
        print("Fine-tuning learns to tell photos apart, so it needs at least two.")
    elif options.steps > 0:
        random.seed(0)
        np.random.seed(0)
        fine_tune(model, photos, augment, options.steps)
        for path, photo in zip(paths, photos, strict=True):
            chances = probabilities(model, prepare(photo))
            print(f"{path.name}: taken for {paths[chances.argmax()].name} ({chances.max():.4f})")


if __name__ == "__main__":
    main()
