"""Paddle's fused layers, of which only some functional forms exist."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.incubate.nn import functional as functional

__getattr__ = module_getattr(__name__)
