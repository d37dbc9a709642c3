"""Programs that are built first and run later."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.static.input_spec import *

__getattr__ = module_getattr(__name__)
