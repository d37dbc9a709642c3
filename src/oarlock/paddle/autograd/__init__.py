"""Gradients, and the switches that record them."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.autograd.gradients import *
from oarlock.paddle.autograd.hooks import *
from oarlock.paddle.autograd.jacobians import *
from oarlock.paddle.autograd.modes import *
from oarlock.paddle.autograd.nodes import *
from oarlock.paddle.autograd.py_layer import *

__getattr__ = module_getattr(__name__)
