"""The operations of detection models: one file for each family."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.vision.ops.anchors import *
from oarlock.paddle.vision.ops.convolutions import *
from oarlock.paddle.vision.ops.files import *
from oarlock.paddle.vision.ops.proposals import *
from oarlock.paddle.vision.ops.regions import *
from oarlock.paddle.vision.ops.suppression import *
from oarlock.paddle.vision.ops.yolo import *

__getattr__ = module_getattr(__name__)
