"""What scripts ask before they decide to run in one process. Nothing here communicates."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.distributed.environment import *

__getattr__ = module_getattr(__name__)
