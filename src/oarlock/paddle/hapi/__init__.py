"""`Model`, which runs the training loop, with its callbacks; `summary` and `flops`."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.hapi import callbacks
from oarlock.paddle.hapi.dynamic_flops import *
from oarlock.paddle.hapi.model import *
from oarlock.paddle.hapi.model_summary import *

__getattr__ = module_getattr(__name__)
