"""Paddle's helpers for libraries that are built on it."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.utils.requirements import *
from oarlock.paddle.utils.structures import *

__getattr__ = module_getattr(__name__, lazy=("dlpack", "download", "unique_name"))
