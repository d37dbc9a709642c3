"""Helpers of `fleet`."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.distributed.fleet.recompute import recompute
from oarlock.paddle.distributed.fleet.utils import hybrid_parallel_util

__getattr__ = module_getattr(__name__)
