"""Control flow, and layers as functions that make their own parameters."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.framework.parameter import create_parameter
from oarlock.paddle.static.calls import py_func
from oarlock.paddle.static.nn.control_flow import *
from oarlock.paddle.static.nn.convolutions import *
from oarlock.paddle.static.nn.dense import *
from oarlock.paddle.static.nn.norms import *

__getattr__ = module_getattr(__name__)
