"""Padding and sliding blocks, with torch's arguments."""

from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.padding import padded, pairs_of

__all__ = ["pad", "unfold"]


@public("paddle.compat.nn.functional")
def pad(input: Tensor, pad: args.IntsLike, mode: str = "constant", value: float = 0.0) -> Tensor:
    """Put margins around `input`. `pad` has two amounts for each axis, from the last one back."""
    rank, pairs = args.tensor(input, "input").spec.rank, pairs_of(args.integers(pad, "pad"))
    if mode != "constant" and len(pairs) > min(rank - 1, 3):
        wanted = f"cover at most {min(rank - 1, 3)} axes in mode {mode}"
        raise ValueError(blame(f"`pad` must {wanted}, but got {len(pairs)} pairs"))
    return padded(input, pairs[::-1], mode, value)


@public("paddle.compat.nn.functional")
def unfold(
    input: Tensor, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Tensor:
    """The sliding blocks of images, as [batch, channels * taps, blocks]."""
    return F.unfold(input, kernel_size, stride, padding, dilation)
