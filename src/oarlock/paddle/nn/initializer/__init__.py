"""Initializers. They are defined in `framework`, since parameters need them without layers."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.framework.initializers import *

__getattr__ = module_getattr(__name__)
