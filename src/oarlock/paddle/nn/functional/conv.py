"""Convolution."""

from typing import Any

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.nn.functional.geometry import channels_first, in_format, windows_over

__all__ = ["conv2d"]


@public("paddle.nn.functional", aliases={"input": "x"})
def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Slide filters of shape [out_channels, in_channels / groups, height, width] over images.

    `padding` is "same", "valid", one size, one for each axis, one for each side, or a pair for
    each of the four axes.
    """
    x = channels_first(x, data_format)
    filters = args.tensor(weight, "weight").spec.shape
    if len(filters) != 4:
        raise ValueError(blame(f"`weight` must have 4 axes, but got shape {list(filters)}"))
    windows = windows_over(
        x.spec.shape[2:], filters[2:], stride, padding, dilation, False, data_format
    )
    groups = args.integer(groups, "groups")
    if bias is None or args.tensor(bias, "bias").spec.shape == filters[:1]:
        return in_format(ops.conv(x, weight, bias, windows, groups), data_format)
    if bias.spec.rank == 1 and data_format == "NCHW":
        bias = ops.reshape(bias, (*bias.spec.shape, 1, 1))
    return in_format(ops.conv(x, weight, None, windows, groups), data_format) + bias
