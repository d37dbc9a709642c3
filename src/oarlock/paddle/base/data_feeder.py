"""The names of dtypes."""

from oarlock.core.dtype import bfloat16
from oarlock.paddle import _args as args
from oarlock.paddle._missing import module_getattr
from oarlock.paddle._public import public


@public("paddle.base.data_feeder")
def convert_dtype(dtype: args.DTypeLike) -> str:
    """NumPy's name for a dtype. As in Paddle, "uint16" stands in for bfloat16."""
    parsed = args.dtype(dtype)
    return "uint16" if parsed is bfloat16 else parsed.label


__getattr__ = module_getattr(__name__)
