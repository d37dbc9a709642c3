"""Paddle's tensor functions and methods: one file for each family."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.tensor.attributes import *
from oarlock.paddle.tensor.conversion import *
from oarlock.paddle.tensor.dtypes import *
from oarlock.paddle.tensor.random import *

__getattr__ = module_getattr(__name__)
