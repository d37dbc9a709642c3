"""Optimizers: one file for each family."""

from oarlock.paddle._missing import also_at, module_getattr
from oarlock.paddle.optimizer import lr
from oarlock.paddle.optimizer.adam import *
from oarlock.paddle.optimizer.adam_variants import *
from oarlock.paddle.optimizer.adaptive import *
from oarlock.paddle.optimizer.lbfgs import *
from oarlock.paddle.optimizer.optimizer import *
from oarlock.paddle.optimizer.sgd import *

__getattr__ = module_getattr(__name__)
also_at(__name__, "adadelta", "adagrad", "adamax", "adamw", "asgd", "lamb", "momentum", "nadam")
also_at(__name__, "radam", "rmsprop", "rprop")
