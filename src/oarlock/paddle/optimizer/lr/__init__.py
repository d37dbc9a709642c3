"""Learning-rate schedulers."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.optimizer.lr.cycles import *
from oarlock.paddle.optimizer.lr.decays import *
from oarlock.paddle.optimizer.lr.plateau import *
from oarlock.paddle.optimizer.lr.ramps import *
from oarlock.paddle.optimizer.lr.scheduler import *

__getattr__ = module_getattr(__name__)
