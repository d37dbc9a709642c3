"""Where Paddle keeps its C++ headers and libraries. Oarlock has none, so neither folder exists."""

import os

from oarlock.paddle._missing import module_getattr

__all__ = ["get_include", "get_lib"]


def get_include() -> str:
    """The path for a compiler's `-I`."""
    return os.path.join(os.path.dirname(__file__), "include")


def get_lib() -> str:
    """The path for a linker's `-L`."""
    return os.path.join(os.path.dirname(__file__), "libs")


__getattr__ = module_getattr(__name__)
