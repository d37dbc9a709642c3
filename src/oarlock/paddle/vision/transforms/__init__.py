"""Preparation and augmentation of Pillow images, HWC arrays and CHW tensors."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.vision.transforms import functional as functional
from oarlock.paddle.vision.transforms.base import *
from oarlock.paddle.vision.transforms.fixed import *
from oarlock.paddle.vision.transforms.functional import *
from oarlock.paddle.vision.transforms.random_colors import *
from oarlock.paddle.vision.transforms.random_regions import *
from oarlock.paddle.vision.transforms.random_warps import *

__getattr__ = module_getattr(__name__)
