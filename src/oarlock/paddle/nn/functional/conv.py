"""Convolution and transposed convolution, over one to three spatial axes.

`padding` is "same", "valid", one size, one for each spatial axis, one for each of their sides, or
a pair for every axis.
"""

from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim, Shape, known_less
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, number
from oarlock.ops.rules import require_shape
from oarlock.ops.windows import Windows
from oarlock.paddle import _args as args
from oarlock.paddle._public import INPUT, public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import (
    along_axis,
    channels_first,
    in_format,
    per_axis,
    sizes_in,
    windows_over,
    with_rank,
)

__all__ = [
    "conv1d", "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose",
]  # fmt: skip

_PACKAGE = "paddle.nn.functional"


def convolved(
    count: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    data_format: str,
) -> Tensor:
    x = channels_first(x, data_format, count)
    filters = with_rank(weight, count + 2, "weight").spec.shape
    windows = windows_over(
        x.spec.shape[2:], filters[2:], stride, padding, dilation, False, data_format
    )
    groups = args.integer(groups, "groups")
    if bias is None or args.tensor(bias, "bias").spec.shape == filters[:1]:
        return in_format(ops.conv(x, weight, bias, windows, groups), data_format)
    return _biased(ops.conv(x, weight, None, windows, groups), bias, data_format)


def _biased(x: Tensor, bias: Tensor | None, data_format: str) -> Tensor:
    """`x` in `data_format`, plus a bias for each channel or of any shape that broadcasts."""
    if bias is None:
        return in_format(x, data_format)
    if args.tensor(bias, "bias").spec.rank == 1 and data_format[1] == "C":
        bias = along_axis(bias, 1, x.spec.rank)
    return in_format(x, data_format) + bias


def transposed(
    count: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    output_padding: Any,
    dilation: Any,
    groups: int,
    output_size: Any,
    data_format: str,
) -> Tensor:
    x = channels_first(x, data_format, count)
    filters, steps = with_rank(weight, count + 2, "weight").spec.shape, x.spec.shape[2:]
    require_shape(weight.spec, (x.spec.shape[1], *filters[1:]), "weight")
    groups = checks.at_least(args.integer(groups, "groups"), "groups", 1)
    windows = windows_over(steps, filters[2:], stride, padding, dilation, False, data_format, True)
    extents = _transposed_extents(windows, steps, output_padding, output_size)
    windows, beyond = _without_spare_room(windows, output_padding)
    reached = tuple([extent - rest for extent, rest in zip(extents, beyond, strict=True)])
    if 0 in steps or any(known_less(extent, 1) for extent in reached):
        # No window lands, but both operands still get a gradient.
        nothing = ops.reduce_sum(ops.narrow(x, 0, 0, 0), tuple(range(count + 2)))
        nothing += ops.reduce_sum(ops.narrow(weight, 0, 0, 0), tuple(range(count + 2)))
        shape = x.spec.shape[0], filters[1] * groups, *extents
        return _biased(ops.copy(ops.broadcast_to(nothing, shape)), bias, data_format)
    result = ops.conv_transposed(x, weight, windows, groups, reached)
    if any(beyond):
        result = ops.pad(result, ((0, 0), (0, 0), *[(0, rest) for rest in beyond]), number(0))
    return _biased(result, bias, data_format)


def _without_spare_room(windows: Windows, output_padding: Any) -> tuple[Windows, list[int]]:
    """An `output_padding` of a stride or more makes room for a window that `x` does not have.

    Gives windows whose padding is less by that room, and how much of it the padding lacked.
    """
    tight, beyond = [], []
    extras = per_axis(output_padding, "output_padding", len(windows))
    for window, extra in zip(windows, extras, strict=True):
        spare = max(extra - window.stride + 1, 0)
        taken = min(spare, window.after) if spare else 0
        tight.append(window._replace(after=window.after - taken))
        beyond.append(spare - taken)
    return tuple(tight), beyond


def _transposed_extents(
    windows: Windows, steps: Shape, output_padding: Any, output_size: Any
) -> Shape:
    extras = per_axis(output_padding, "output_padding", len(steps))
    if output_size is not None and any(extras):
        raise ValueError(blame("give `output_size` or `output_padding`, not both"))
    sizes = None if output_size is None else sizes_in(output_size, "output_size", 0, len(steps))
    extents: list[Dim] = []
    for axis, (window, count) in enumerate(zip(windows, steps, strict=True)):
        least = (count - 1) * window.stride + window.span - window.before - window.after
        if not 0 <= extras[axis] < max(window.stride, window.dilation):
            wanted = f"lie in [0, {max(window.stride, window.dilation)})"
            raise ValueError(blame(f"`output_padding` must {wanted}, but got {extras[axis]}"))
        extent = least + extras[axis] if sizes is None else sizes[axis]
        if sizes and (known_less(extent, least) or known_less(least + window.stride - 1, extent)):
            wanted = f"lie in [{least}, {least + window.stride})"
            raise ValueError(blame(f"`output_size` must {wanted}, but got {extent}"))
        if known_less(extent, 0):
            got = f"a size of {extent}"
            raise ValueError(blame(f"`padding` must leave some of the result, but got {got}"))
        extents.append(extent)
    return tuple(extents)


@public(_PACKAGE, aliases=INPUT)
def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Slide filters [out_channels, in_channels / groups, length] over sequences."""
    return convolved(1, x, weight, bias, stride, padding, dilation, groups, data_format)


@public(_PACKAGE, aliases=INPUT)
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
    """Slide filters [out_channels, in_channels / groups, height, width] over images."""
    return convolved(2, x, weight, bias, stride, padding, dilation, groups, data_format)


@public(_PACKAGE, aliases=INPUT)
def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Slide filters [out_channels, in_channels / groups, depth, height, width] over volumes."""
    return convolved(3, x, weight, bias, stride, padding, dilation, groups, data_format)


@public(_PACKAGE)
def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    output_size: Any = None,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv1d`, by filters [in_channels, out_channels / groups, *sizes]."""
    window = stride, padding, output_padding, dilation
    return transposed(1, x, weight, bias, *window, groups, output_size, data_format)


@public(_PACKAGE)
def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    output_size: Any = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv2d`, by filters [in_channels, out_channels / groups, *sizes]."""
    window = stride, padding, output_padding, dilation
    return transposed(2, x, weight, bias, *window, groups, output_size, data_format)


@public(_PACKAGE)
def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    output_size: Any = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv3d`, by filters [in_channels, out_channels / groups, *sizes]."""
    window = stride, padding, output_padding, dilation
    return transposed(3, x, weight, bias, *window, groups, output_size, data_format)
