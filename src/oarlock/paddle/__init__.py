"""Paddle's public names. Under `oarlock run`, this is the module that `import paddle` gives."""

from math import e, inf, nan, pi

from oarlock import eager as _eager  # installs the planner
from oarlock.paddle import version
from oarlock.paddle._missing import module_getattr
from oarlock.paddle.autograd.gradients import grad
from oarlock.paddle.autograd.modes import *
from oarlock.paddle.device.places import *
from oarlock.paddle.device.selection import *
from oarlock.paddle.tensor import *

__version__ = version.full_version

newaxis = None

__getattr__ = module_getattr(
    __name__,
    lazy=("fft", "framework", "io", "linalg", "nn", "optimizer", "regularizer", "signal", "utils"),
    borrowed=dict.fromkeys(("ParamAttr", "create_parameter", "load", "save"), "framework"),
)
