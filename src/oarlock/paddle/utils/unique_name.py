"""The counters behind layers' and parameters' names."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.framework.names import generate, guard, switch

__all__ = ["generate", "guard", "switch"]

__getattr__ = module_getattr(__name__)
