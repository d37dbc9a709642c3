"""What the transforms compute, as functions. Each gives the kind of image that it is given."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.vision.transforms.functional.colors import *
from oarlock.paddle.vision.transforms.functional.conversion import *
from oarlock.paddle.vision.transforms.functional.framing import *
from oarlock.paddle.vision.transforms.functional.warps import *

__getattr__ = module_getattr(__name__)
