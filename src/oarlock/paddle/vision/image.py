"""The library that datasets read images with."""

import importlib
import os
from typing import Any

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks

__all__ = ["get_image_backend", "image_load", "set_image_backend"]

_BACKENDS = ("pil", "cv2", "tensor")
_backend = "pil"


@public("paddle.vision")
def set_image_backend(backend: str) -> None:
    """Choose "pil", "cv2" or "tensor" for the calls that name no backend."""
    global _backend
    _backend = checks.one_of(backend, "backend", _BACKENDS)


@public("paddle.vision")
def get_image_backend() -> str:
    """The backend of the calls that name none."""
    return _backend


@public("paddle.vision")
def image_load(path: Any, backend: str | None = None) -> Any:
    """A Pillow image, OpenCV's BGR array (None if it cannot read the file), or a CHW tensor."""
    backend = checks.one_of(_backend if backend is None else backend, "backend", _BACKENDS)
    if backend == "cv2":
        return opencv().imread(os.fspath(path))
    from PIL import Image

    if backend == "pil":
        return Image.open(path)
    from oarlock.paddle.vision.transforms.functional import to_tensor

    with Image.open(path) as image:
        return to_tensor(image)


def opencv() -> Any:
    try:
        return importlib.import_module("cv2")
    except ImportError as error:
        advice = "run `pip install opencv-python-headless`, or use Pillow images"
        raise ImportError(blame(f"this needs OpenCV ({error}): {advice}"), name="cv2") from error
