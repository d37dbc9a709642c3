"""Functions that work on a model's parameters."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.nn.utils.clipping import *
from oarlock.paddle.nn.utils.reparametrizing import *
from oarlock.paddle.nn.utils.vectors import *

__getattr__ = module_getattr(__name__)
