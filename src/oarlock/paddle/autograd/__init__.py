"""Gradients, and the switches that record them."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.autograd.gradients import *
from oarlock.paddle.autograd.hooks import *
from oarlock.paddle.autograd.modes import *

__getattr__ = module_getattr(__name__)
