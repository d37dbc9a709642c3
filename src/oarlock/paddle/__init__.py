"""Paddle's public names. Under `oarlock run`, this is the module that `import paddle` gives."""

from oarlock.paddle._missing import module_getattr

__version__ = "3.3.1"

__getattr__ = module_getattr(__name__)
