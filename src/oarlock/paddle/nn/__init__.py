"""Layers, their functional forms, initializers and gradient clipping."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.framework.parameter import Parameter as Parameter
from oarlock.paddle.nn import functional as functional
from oarlock.paddle.nn import initializer as initializer
from oarlock.paddle.nn import utils as utils
from oarlock.paddle.nn.clip import *
from oarlock.paddle.nn.decode import *
from oarlock.paddle.nn.layer import *

__getattr__ = module_getattr(__name__, lazy=("attention", "init"))
