"""Run the model files of the installed Paddle unchanged on Oarlock, and compare with Paddle.

For each family, Paddle saves a checkpoint and computes logits and gradients. The same source file
then loads that checkpoint on Oarlock, and so does Oarlock's own `paddle.vision.models`.

Rounding can put an activation on the other side of a ReLU's corner or a pool's tie, which changes
gradients by far more than rounding. So gradients are compared on the same side of every corner:
each layer's output is checked against Paddle's, and then takes its values.
"""

import argparse
import functools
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
TOLERANCE = 1e-4
"""Of the logits, each layer's output and each gradient, relative to its norm."""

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


def _logits(paddle: Any, model: Any, images: Any) -> Any:
    outputs = model(images)
    return paddle.concat(outputs, 1) if isinstance(outputs, tuple) else outputs


def _results(paddle: Any, model: Any, file: str, followed: Results | None = None) -> Results:
    """Norms use their running statistics, and nothing drops out."""
    model.eval()
    images = _images(paddle, file, 0)
    with paddle.no_grad():
        found = {"logits": _logits(paddle, model, images).numpy()}

    def note(name: str, layer: Any, inputs: Any, output: Any) -> Any:
        found[name] = output.numpy()
        return paddle.to_tensor(followed[name]) + (output - output.detach()) if followed else None

    for name, layer in model.named_sublayers():
        if layer.parameters(include_sublayers=False):
            layer.register_forward_post_hook(functools.partial(note, f"output of {name}"))
    images.stop_gradient = False
    logits = _logits(paddle, model, images)
    paddle.nn.functional.cross_entropy(logits, paddle.to_tensor([1, 2])).backward()
    trained = {name: each for name, each in model.named_parameters() if not each.stop_gradient}
    for name, each in {"images": images, **trained}.items():
        # Every element of a small gradient, and an even sample of a large one.
        gradient = each.grad.numpy().ravel()
        found[f"gradient of {name}"] = gradient[:: gradient.size // 100_000 | 1].copy()
    return found


def save_and_run(paddle: Any, file: str, checkpoint: str) -> Results:
    """On Paddle. A training batch first moves the norms' statistics off their initial values."""
    paddle.seed(0)
    model = getattr(paddle.vision.models, MODELS[file][0])(num_classes=10)
    with paddle.no_grad():
        model(_images(paddle, file, 1))
    paddle.save(model.state_dict(), checkpoint)
    return _results(paddle, model, file)


def load_and_run(
    paddle: Any, file: str, checkpoint: str, folder: str | None, followed: Results
) -> Results:
    """On Oarlock, with the source file in `folder`, or else with its own model."""
    home = _paddles_file(paddle, folder, file) if folder else paddle.vision.models
    with paddle.LazyGuard():
        model = getattr(home, MODELS[file][0])(num_classes=10)
    assert model.set_state_dict(paddle.load(checkpoint)) == ([], [])
    return _results(paddle, model, file, followed)


def errors(got: Results, wanted: Results) -> dict[str, float]:
    """The worst relative error of the logits, of any layer's output, and of any gradient."""
    assert got.keys() == wanted.keys()
    found: dict[str, list[float]] = {"logits": [], "output": [], "gradient": []}
    for name, values in wanted.items():
        exact = values.astype(np.float64)
        error = np.linalg.norm(got[name] - exact) / max(np.linalg.norm(exact), 1e-30)
        found[name.split()[0]].append(error)
    return {kind: float(np.max(each)) for kind, each in found.items()}


def _compare(only: str) -> Iterator[tuple[str, dict[str, float]]]:
    real, oarlock = PaddleProcess(), PaddleProcess(real=False)
    sources = real.call(source_folder)
    files = sorted(name[:-3] for name in os.listdir(sources) if re.fullmatch(r"[^_].*\.py", name))
    with tempfile.TemporaryDirectory() as scratch:
        checkpoint = os.path.join(scratch, "model.pdparams")
        for file in filter(re.compile(only).search, files):
            wanted = real.call(save_and_run, file, checkpoint, seconds=600)
            for author, folder in {"Paddle": sources, "Oarlock": None}.items():
                got = oarlock.call(load_and_run, file, checkpoint, folder, wanted, seconds=600)
                yield f"{author}'s {file}.py", errors(got, wanted)
    real.close()
    oarlock.close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="files, such as 'resnet|vgg'")
    verdicts = []
    for label, found in _compare(parser.parse_args().only):
        verdicts.append(all(error <= TOLERANCE for error in found.values()))
        figures = "  ".join(f"{kind} {error:.0e}" for kind, error in found.items())
        print(f"{label:27} {figures}  {'agrees' if verdicts[-1] else 'DIFFERS'}", flush=True)
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    # Under its own name, by which the other processes find its functions.
    sys.exit(importlib.import_module("compare_models").main())
