"""Average pooling and sliding blocks as layers, with torch's arguments."""

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle import nn
from oarlock.paddle._public import public
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.layers import described

__all__ = ["AvgPool1D", "AvgPool1d", "AvgPool2D", "AvgPool2d", "AvgPool3D", "AvgPool3d", "Unfold"]


class _AvgPool(nn.Layer):
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: float | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.ceil_mode = padding, ceil_mode
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def extra_repr(self) -> str:
        return described(kernel_size=self.kernel_size, stride=self.stride, padding=self.padding)


@public("paddle.compat.nn")
class AvgPool1D(_AvgPool):
    """The means of windows over sequences. By default their padding counts."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        given = kernel_size, kernel_size if stride is None else stride, padding
        size, stride, padding = (
            (each,) if isinstance(each, int) else tuple(each) for each in given
        )
        super().__init__(size, stride, padding, ceil_mode, count_include_pad)

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return F.avg_pool1d(input, *window, not self.count_include_pad, self.ceil_mode)


@public("paddle.compat.nn")
class AvgPool2D(_AvgPool):
    """The means of windows over images. By default their padding counts."""

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return F.avg_pool2d(input, *window, not self.count_include_pad, self.divisor_override)


@public("paddle.compat.nn")
class AvgPool3D(_AvgPool):
    """The means of windows over volumes. By default their padding counts."""

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return F.avg_pool3d(input, *window, not self.count_include_pad, self.divisor_override)


AvgPool1d, AvgPool2d, AvgPool3d = AvgPool1D, AvgPool2D, AvgPool3D


@public("paddle.compat.nn")
class Unfold(nn.Unfold):
    """`functional.unfold` as a layer."""

    def __init__(
        self, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
    ) -> None:
        super().__init__(kernel_size, dilation, padding, stride)
