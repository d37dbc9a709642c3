"""Tensor functions under the names that `torch.functional` gives them."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.compat import split
from oarlock.paddle.tensor import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    broadcast_shapes,
    einsum,
    meshgrid,
    norm,
    unique_consecutive,
)

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_shapes", "einsum", "meshgrid", "norm",
    "split", "unique_consecutive",
]  # fmt: skip

__getattr__ = module_getattr(__name__)
