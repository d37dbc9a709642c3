"""Run the model files of the installed Paddle unchanged on Oarlock, and compare with Paddle.

For each family, Paddle saves a checkpoint and computes logits and gradients. The same source file
then loads that checkpoint on Oarlock, and so does Oarlock's own `paddle.vision.models`.

In float32, rounding can put an activation on the other side of a ReLU's corner or a pool's tie,
which changes gradients by far more than rounding. `--dtype float64` tells that from a fault.
"""

import argparse
import importlib
import os
import re
import sys
import tempfile
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
from paddle_process import PaddleProcess

# For each file, a constructor and the side of its input.
MODELS = {
    "alexnet": ("alexnet", 224),
    "densenet": ("densenet121", 64),
    "googlenet": ("googlenet", 224),
    "inceptionv3": ("inception_v3", 107),
    "lenet": ("LeNet", 28),
    "mobilenetv1": ("mobilenet_v1", 64),
    "mobilenetv2": ("mobilenet_v2", 64),
    "mobilenetv3": ("mobilenet_v3_small", 64),
    "resnet": ("resnet18", 64),
    "shufflenetv2": ("shufflenet_v2_x0_25", 64),
    "squeezenet": ("squeezenet1_1", 64),
    "vgg": ("vgg11", 32),
}
TOLERANCES = {"float32": 1e-3, "float64": 1e-8}
"""Of the logits and of each gradient, relative to its norm."""

Results = dict[str, np.ndarray]


def source_folder(paddle: Any) -> str:
    return os.path.dirname(paddle.vision.models.__file__)


def _paddles_file(paddle: Any, folder: str, file: str) -> types.ModuleType:
    """Import it from a package whose `..ops` is the running framework's."""
    sys.modules["installed_vision.ops"] = paddle.vision.ops
    for name, path in {"installed_vision": [], "installed_vision.models": [folder]}.items():
        sys.modules.setdefault(name, types.ModuleType(name)).__path__ = path
    return importlib.import_module(f"installed_vision.models.{file}")


def _images(paddle: Any, file: str, seed: int) -> Any:
    side = MODELS[file][1]
    shape = (2, 1 if file == "lenet" else 3, side, side)
    return paddle.to_tensor(np.random.default_rng(seed).standard_normal(shape, np.float32))


def _results(paddle: Any, model: Any, file: str, dtype: str) -> Results:
    """Norms use their running statistics, and nothing drops out."""
    model.eval()
    model.to(dtype=dtype)
    for layer in model.sublayers():
        if dtype == "float64" and isinstance(layer, paddle.nn.Dropout):
            layer.p = round(layer.p * 8) / 8  # Paddle scales by 1 - p in float32
    images = _images(paddle, file, 0).astype(dtype)
    images.stop_gradient = False
    outputs = model(images)
    logits = paddle.concat(outputs, 1) if isinstance(outputs, tuple) else outputs
    paddle.nn.functional.cross_entropy(logits, paddle.to_tensor([1, 2])).backward()
    trained = {name: each for name, each in model.named_parameters() if not each.stop_gradient}
    gradients = {name: each.grad for name, each in {"images": images, **trained}.items()}
    # Every element of a small gradient, and an even sample of a large one.
    arrays = {name: each.numpy().ravel() for name, each in {"logits": logits, **gradients}.items()}
    return {name: each[:: each.size // 100_000 | 1].copy() for name, each in arrays.items()}


def save_and_run(paddle: Any, file: str, checkpoint: str, dtype: str) -> Results:
    """On Paddle. A training batch first moves the norms' statistics off their initial values."""
    paddle.seed(0)
    model = getattr(paddle.vision.models, MODELS[file][0])(num_classes=10)
    with paddle.no_grad():
        model(_images(paddle, file, 1))
    paddle.save(model.state_dict(), checkpoint)
    return _results(paddle, model, file, dtype)


def load_and_run(
    paddle: Any, file: str, checkpoint: str, dtype: str, folder: str | None
) -> Results:
    """On Oarlock, with the source file in `folder`, or else with its own model."""
    home = _paddles_file(paddle, folder, file) if folder else paddle.vision.models
    with paddle.LazyGuard():
        model = getattr(home, MODELS[file][0])(num_classes=10)
    assert model.set_state_dict(paddle.load(checkpoint)) == ([], [])
    return _results(paddle, model, file, dtype)


def errors(got: Results, wanted: Results) -> tuple[float, float]:
    """The relative error of the logits, and the worst of any gradient."""
    assert list(got) == list(wanted)
    found = {}
    for name, values in wanted.items():
        exact = values.astype(np.float64)
        found[name] = np.linalg.norm(got[name] - exact) / max(np.linalg.norm(exact), 1e-30)
    return float(found.pop("logits")), float(np.max(list(found.values())))


def _compare(only: str, dtype: str) -> Iterator[tuple[str, float, float]]:
    real, oarlock = PaddleProcess(), PaddleProcess(real=False)
    sources = real.call(source_folder)
    files = sorted(name[:-3] for name in os.listdir(sources) if re.fullmatch(r"[^_].*\.py", name))
    with tempfile.TemporaryDirectory() as scratch:
        checkpoint = os.path.join(scratch, "model.pdparams")
        for file in filter(re.compile(only).search, files):
            wanted = real.call(save_and_run, file, checkpoint, dtype, seconds=600)
            for author, folder in {"Paddle": sources, "Oarlock": None}.items():
                got = oarlock.call(load_and_run, file, checkpoint, dtype, folder, seconds=600)
                yield f"{author}'s {file}.py", *errors(got, wanted)
    real.close()
    oarlock.close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="files, such as 'resnet|vgg'")
    parser.add_argument("--dtype", choices=TOLERANCES, default="float32")
    options, verdicts = parser.parse_args(), []
    tolerance = TOLERANCES[options.dtype]
    for label, logits, gradients in _compare(options.only, options.dtype):
        verdicts.append(logits <= tolerance and gradients <= tolerance)
        verdict = "agrees" if verdicts[-1] else "DIFFERS"
        print(f"{label:27} logits {logits:.0e}  gradients {gradients:.0e}  {verdict}", flush=True)
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    # Under its own name, by which the other processes find its functions.
    sys.exit(importlib.import_module("compare_models").main())
