"""Layers that follow torch where Paddle's own, of the same names, do not."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.compat.nn import functional as functional
from oarlock.paddle.compat.nn.dense import *
from oarlock.paddle.compat.nn.spatial import *

__getattr__ = module_getattr(__name__)
