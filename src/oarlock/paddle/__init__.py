"""Paddle's public names. Under `oarlock run`, this is the module that `import paddle` gives."""

import oarlock.eager  # noqa: F401  (installs the planner)
from oarlock.paddle._missing import module_getattr
from oarlock.paddle.autograd.modes import *
from oarlock.paddle.tensor import *

__version__ = "3.3.1"

__getattr__ = module_getattr(
    __name__,
    lazy=("framework", "io", "nn", "optimizer", "regularizer", "utils", "version"),
    borrowed=dict.fromkeys(("ParamAttr", "create_parameter", "load", "save"), "framework"),
)
