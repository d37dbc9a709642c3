"""Parameters and checkpoints, which layers, optimizers and `paddle` itself all share."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.framework.parameter import *
from oarlock.paddle.framework.saving import *

__getattr__ = module_getattr(__name__, borrowed={"_current_expected_place": "modes"})
