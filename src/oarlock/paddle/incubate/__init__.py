"""Of Paddle's experimental names, only the fused functions that language models call."""

from oarlock.paddle._missing import module_getattr

__getattr__ = module_getattr(__name__, lazy=("nn",))
