"""Steps that Paddle fuses into one GPU kernel. Here they are composed of ordinary ops."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.incubate.nn.functional.epilogues import *
from oarlock.paddle.incubate.nn.functional.norms import *
from oarlock.paddle.incubate.nn.functional.rotary import *
from oarlock.paddle.nn.functional import swiglu as swiglu

__getattr__ = module_getattr(__name__)
