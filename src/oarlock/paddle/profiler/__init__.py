"""Where a program's time goes: by step, phase, layer and op."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.profiler.events import *
from oarlock.paddle.profiler.files import *
from oarlock.paddle.profiler.profiler import *
from oarlock.paddle.profiler.schedules import *
from oarlock.paddle.profiler.tables import *

__getattr__ = module_getattr(__name__)
