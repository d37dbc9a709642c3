"""Compiling functions and layers."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.jit.api import *

__getattr__ = module_getattr(
    __name__,
    borrowed={"save": "saving", **dict.fromkeys(("TranslatedLayer", "load"), "translated_layer")},
)
