"""Transposed convolution as layers."""

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.conv.base import _ConvNd

__all__ = ["Conv1DTranspose", "Conv2DTranspose", "Conv3DTranspose"]


@public("paddle.nn")
class Conv1DTranspose(_ConvNd):
    """`functional.conv1d_transpose` with its own filters and bias."""

    _count, _transposed = 1, True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        dilation: Any = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        given = (in_channels, out_channels, groups), (kernel_size, stride, padding, dilation)
        super().__init__(*given, weight_attr, bias_attr, data_format, output_padding=output_padding)

    def forward(self, x: Tensor, output_size: Any = None) -> Tensor:
        return self._spread(F.conv1d_transpose, x, output_size)


@public("paddle.nn")
class Conv2DTranspose(_ConvNd):
    """`functional.conv2d_transpose` with its own filters and bias."""

    _count, _transposed = 2, True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        given = (in_channels, out_channels, groups), (kernel_size, stride, padding, dilation)
        super().__init__(*given, weight_attr, bias_attr, data_format, output_padding=output_padding)

    def forward(self, x: Tensor, output_size: Any = None) -> Tensor:
        return self._spread(F.conv2d_transpose, x, output_size)


@public("paddle.nn")
class Conv3DTranspose(_ConvNd):
    """`functional.conv3d_transpose` with its own filters and bias."""

    _count, _transposed = 3, True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCDHW",
    ) -> None:
        given = (in_channels, out_channels, groups), (kernel_size, stride, padding, dilation)
        super().__init__(*given, weight_attr, bias_attr, data_format, output_padding=output_padding)

    def forward(self, x: Tensor, output_size: Any = None) -> Tensor:
        return self._spread(F.conv3d_transpose, x, output_size)
