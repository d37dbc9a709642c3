"""Deformable convolution, and the usual block of convolution, norm and activation."""

from collections.abc import Callable
from typing import Any

from oarlock import ops
from oarlock.core.dim import may_equal, product
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.convolution import Conv
from oarlock.ops.rules import require_shape
from oarlock.ops.windows import Window
from oarlock.paddle import _args as args
from oarlock.paddle import nn
from oarlock.paddle._floats import uncast
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn.functional.geometry import along_axis, counting, per_axis, with_rank
from oarlock.paddle.nn.functional.grids import sampled
from oarlock.paddle.nn.layer.conv.base import filter_initializer
from oarlock.paddle.vision.ops.boxes import PACKAGE

__all__ = ["ConvNormActivation", "DeformConv2D", "deform_conv2d"]

_OUTSIDE = -2  # for a place that is not finite, whose weights would make the gradients NaN


@public(PACKAGE)
@uncast
def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """A convolution whose taps are moved by `offset` and scaled by `mask`.

    For each of `deformable_groups` shares of the channels and each tap, `offset` has two channels,
    vertical then horizontal, and `mask` has one.
    """
    batch, channels, *extents = checks.floats(with_rank(x, 4)).spec.shape
    kernel, wide = args.sizes_of(with_rank(weight, 4, "weight"))[2:], x.spec.dtype.widened
    margins = per_axis(padding, "padding")
    settings = kernel, per_axis(stride, "stride"), margins, margins, per_axis(dilation, "dilation")
    windows = tuple([Window(*each) for each in zip(*settings, strict=True)])
    groups, shares = (
        args.integer(groups, "groups"),
        checks.at_least(deformable_groups, "deformable_groups", 1),
    )
    _, filters, *steps = shape = Conv(windows, groups).result_shape(x.spec, weight.spec)
    if not may_equal(channels // shares * shares, channels):
        raise ValueError(
            blame(f"`deformable_groups` must divide the {channels} channels, but got {shares}")
        )
    taps, pixels = product(kernel), product(steps)
    require_shape(args.tensor(offset, "offset").spec, (batch, shares * taps * 2, *steps), "offset")
    moves, points = (
        ops.reshape(ops.cast(offset, wide), (batch * shares, *kernel, 2, *steps)),
        (batch * shares, taps * pixels),
    )
    places = []
    for axis, window in enumerate(windows):
        starts = counting(steps[axis], wide, x) * window.stride - window.before
        within = counting(window.size, wide, x) * window.dilation
        regular = along_axis(within, axis, 4) + along_axis(starts, axis + 2, 4)
        moved = regular + ops.select(moves, (None, None, None, axis, None, None))
        # At -1, where a padded tap starts out, Paddle takes the slope on the outer side.
        is_near = ops.logical_and(ops.isfinite(moved), moved > -1)
        places.append(ops.reshape(ops.where(is_near, moved, _OUTSIDE), points))
    columns = sampled(ops.reshape(x, (batch * shares, channels // shares, *extents)), places)
    if mask is not None:
        require_shape(args.tensor(mask, "mask").spec, (batch, shares * taps, *steps), "mask")
        gains = ops.reshape(ops.cast(mask, wide), points)[:, None]
        columns = ops.cast(columns * gains, x.spec.dtype)
    depth = channels // groups * taps
    matrices = ops.reshape(ops.cast(weight, x.spec.dtype), (groups, filters // groups, depth))
    result = ops.reshape(
        ops.matmul(matrices, ops.reshape(columns, (batch, groups, depth, pixels))), shape
    )
    if bias is None:
        return result
    require_shape(args.tensor(bias, "bias").spec, (filters,), "bias")
    return result + along_axis(ops.cast(bias, result.spec.dtype), 1, 4)


@public(PACKAGE)
class DeformConv2D(nn.Layer):
    """`deform_conv2d` with its own filters and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
    ) -> None:
        super().__init__()
        if weight_attr is False:
            raise AssertionError(blame("`weight_attr` must describe the filters, but got False"))
        if in_channels % checks.at_least(groups, "groups", 1):
            wanted = f"divide the {in_channels} input channels"
            raise ValueError(blame(f"`groups` must {wanted}, but got {groups}"))
        self._in_channels, self._out_channels = in_channels, out_channels
        self._deformable_groups, self._groups = deformable_groups, groups
        self._kernel_size = list(per_axis(kernel_size, "kernel_size"))
        self._stride = list(per_axis(stride, "stride"))
        self._padding = list(per_axis(padding, "padding"))
        self._dilation = list(per_axis(dilation, "dilation"))
        shape = [out_channels, in_channels // groups, *self._kernel_size]
        spread = filter_initializer(in_channels, self._kernel_size)
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=spread)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        window, groups = (
            (self._stride, self._padding, self._dilation),
            (self._deformable_groups, self._groups),
        )
        return deform_conv2d(x, offset, self.weight, self.bias, *window, *groups, mask)


@public(PACKAGE)
class ConvNormActivation(nn.Sequential):
    """By default the padding keeps the size, and there is a bias only if there is no norm."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any = 3,
        stride: Any = 1,
        padding: Any = None,
        groups: int = 1,
        norm_layer: Callable[..., nn.Layer] | None = nn.BatchNorm2D,
        activation_layer: Callable[..., nn.Layer] | None = nn.ReLU,
        dilation: int = 1,
        bias: bool | None = None,
    ) -> None:
        padding = (kernel_size - 1) // 2 * dilation if padding is None else padding
        window = kernel_size, stride, padding, dilation
        has_bias = norm_layer is None if bias is None else bias
        layers: list[nn.Layer] = [
            nn.Conv2D(in_channels, out_channels, *window, groups, bias_attr=has_bias)
        ]
        if norm_layer is not None:
            layers.append(norm_layer(out_channels))
        if activation_layer is not None:
            layers.append(activation_layer())
        super().__init__(*layers)
