"""Computer vision. Its parts are imported on first use."""

from oarlock.paddle._missing import module_getattr

__getattr__ = module_getattr(__name__, lazy=("ops",))
