"""Functions that follow torch where Paddle's own, of the same names, do not."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.compat.functions import (
    equal,
    max,
    median,
    min,
    nanmedian,
    seed,
    slogdet,
    sort,
    split,
    unique,
)
from oarlock.paddle.compat.proxy import disable_torch_proxy, enable_torch_proxy

__all__ = [
    "equal", "max", "median", "min", "nanmedian", "seed", "slogdet", "sort", "split", "unique",
]  # fmt: skip

__getattr__ = module_getattr(__name__, lazy=("nn",))
