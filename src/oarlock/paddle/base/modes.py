"""Older questions about the mode, and older spellings of dtypes."""

from typing import Any

from oarlock.paddle import _args as args
from oarlock.paddle._execution import in_dynamic_mode
from oarlock.paddle._public import public

__all__ = ["convert_dtype", "in_dygraph_mode", "in_dynamic_or_pir_mode", "in_pir_mode"]

in_dygraph_mode = in_dynamic_mode


@public("paddle.base")
def in_pir_mode() -> bool:
    """Whether calls build a program."""
    return not in_dynamic_mode()


@public("paddle.base")
def in_dynamic_or_pir_mode() -> bool:
    """Always: Oarlock has no programs of the older kind."""
    return True


@public("paddle.base")
def convert_dtype(dtype: Any) -> str:
    """A dtype's name. As in Paddle, bfloat16 goes by "uint16"."""
    return args.dtype(dtype).label.replace("bfloat16", "uint16")
