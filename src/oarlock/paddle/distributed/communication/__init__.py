"""Collectives, and messages from one rank to another."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.distributed.collective import Group
from oarlock.paddle.distributed.communication import objects, stream, tensors

__getattr__ = module_getattr(__name__)
