"""Convolution as layers."""

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.conv.base import _ConvNd

__all__ = ["Conv1D", "Conv1d", "Conv2D", "Conv2d", "Conv3D", "Conv3d"]


@public("paddle.nn")
class Conv1D(_ConvNd):
    """`functional.conv1d` with its own filters and bias."""

    _count = 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: args.DTypeLike | None = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        given = (in_channels, out_channels, groups), (kernel_size, stride, padding, dilation)
        attrs = weight_attr, bias_attr if bias else False
        super().__init__(*given, *attrs, data_format, padding_mode, 0, device, dtype)

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return self._convolved(F.conv1d, x)


@public("paddle.nn")
class Conv2D(_ConvNd):
    """`functional.conv2d` with its own filters and bias."""

    _count = 2

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: args.DTypeLike | None = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        given = (in_channels, out_channels, groups), (kernel_size, stride, padding, dilation)
        attrs = weight_attr, bias_attr if bias else False
        super().__init__(*given, *attrs, data_format, padding_mode, 0, device, dtype)

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return self._convolved(F.conv2d, x)


@public("paddle.nn")
class Conv3D(_ConvNd):
    """`functional.conv3d` with its own filters and bias."""

    _count = 3

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: args.DTypeLike | None = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCDHW",
    ) -> None:
        given = (in_channels, out_channels, groups), (kernel_size, stride, padding, dilation)
        attrs = weight_attr, bias_attr if bias else False
        super().__init__(*given, *attrs, data_format, padding_mode, 0, device, dtype)

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return self._convolved(F.conv3d, x)


Conv1d, Conv2d, Conv3d = Conv1D, Conv2D, Conv3D
