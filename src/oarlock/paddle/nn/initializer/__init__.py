"""Initializers. The basic ones are in `framework`, since parameters need them without layers."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.framework.initializers import *
from oarlock.paddle.framework.parameter import set_global_initializer
from oarlock.paddle.nn.initializer.structured import *

__getattr__ = module_getattr(__name__)
