"""Computer vision. Its parts are imported on first use."""

from oarlock.paddle._inner_paths import paddle_names
from oarlock.paddle._missing import module_getattr
from oarlock.paddle.vision.image import *

_PARTS = ("datasets", "models", "transforms")
_HOMES = {
    name: part for part in _PARTS for name in paddle_names()["exports"][f"paddle.vision.{part}"]
}

__getattr__ = module_getattr(__name__, lazy=(*_PARTS, "ops"), borrowed=_HOMES)
