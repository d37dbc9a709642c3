"""Penalties on the size of parameters."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.regularizer.decay import *

__getattr__ = module_getattr(__name__)
