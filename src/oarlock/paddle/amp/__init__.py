"""Mixed precision: casting by op, converting models, and scaling losses."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.amp.amp_lists import *
from oarlock.paddle.amp.auto_cast import *
from oarlock.paddle.amp.decoration import *
from oarlock.paddle.amp.grad_scaler import *

__getattr__ = module_getattr(__name__, lazy=("debugging",))
