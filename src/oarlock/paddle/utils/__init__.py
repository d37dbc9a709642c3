"""Paddle's helpers for working with other libraries."""

from oarlock.paddle._missing import module_getattr

__getattr__ = module_getattr(__name__, lazy=("dlpack", "download", "unique_name"))
