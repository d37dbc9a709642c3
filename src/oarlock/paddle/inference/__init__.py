"""Running exported models."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.inference.config import *
from oarlock.paddle.inference.handles import *
from oarlock.paddle.inference.kinds import *
from oarlock.paddle.inference.predictor import *

__getattr__ = module_getattr(__name__)
