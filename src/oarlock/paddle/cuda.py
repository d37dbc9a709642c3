"""torch's spelling of the questions about GPUs."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.device.accelerators import is_available
from oarlock.paddle.device.cuda import device_count, synchronize

__all__ = ["device_count", "is_available", "is_initialized", "synchronize"]

is_initialized = is_available

__getattr__ = module_getattr(__name__, rest_from="paddle.device.queries")
