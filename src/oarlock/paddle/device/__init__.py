"""Choosing a device, and asking about it."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle._public import make_callable
from oarlock.paddle.device.names import *
from oarlock.paddle.device.names import Device
from oarlock.paddle.device.selection import *
from oarlock.paddle.device.selection import device_count, get_available_device, synchronize

__getattr__ = module_getattr(__name__, lazy=("cuda",), rest_from="paddle.device.queries")
make_callable(__name__, Device)
