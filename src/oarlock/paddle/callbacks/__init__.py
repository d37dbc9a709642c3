"""What `paddle.Model` calls as it trains, evaluates and predicts."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.callbacks.base import *
from oarlock.paddle.callbacks.dashboards import *
from oarlock.paddle.callbacks.progress import *
from oarlock.paddle.callbacks.steering import *

__getattr__ = module_getattr(__name__)
