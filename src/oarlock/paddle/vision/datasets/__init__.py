"""Image datasets: the classic ones, which download themselves, and folders of files."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.vision.datasets.cifar import *
from oarlock.paddle.vision.datasets.flowers import *
from oarlock.paddle.vision.datasets.folder import *
from oarlock.paddle.vision.datasets.mnist import *
from oarlock.paddle.vision.datasets.voc2012 import *

__getattr__ = module_getattr(__name__)
