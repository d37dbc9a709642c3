"""Optimizers: one file for each family."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.optimizer import lr
from oarlock.paddle.optimizer.adam import *
from oarlock.paddle.optimizer.adam_variants import *
from oarlock.paddle.optimizer.adaptive import *
from oarlock.paddle.optimizer.lbfgs import *
from oarlock.paddle.optimizer.optimizer import *
from oarlock.paddle.optimizer.sgd import *

__getattr__ = module_getattr(__name__)
