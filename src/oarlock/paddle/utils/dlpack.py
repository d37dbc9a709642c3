"""Sharing memory with other libraries through DLPack."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.tensor.exchange import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]

__getattr__ = module_getattr(__name__)
