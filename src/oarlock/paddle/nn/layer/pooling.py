"""Pooling layers."""

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.layers import Layer, described

__all__ = ["AdaptiveAvgPool2D", "AdaptiveMaxPool2D", "AvgPool2D", "MaxPool2D"]


class _Pool(Layer):
    def __init__(
        self, size: Any, stride: Any, padding: Any, ceil_mode: bool, data_format: str
    ) -> None:
        super().__init__()
        self.ksize, self.stride, self.padding = size, stride, padding
        self.ceil_mode, self.data_format = ceil_mode, data_format

    def extra_repr(self) -> str:
        return described(kernel_size=self.ksize, stride=self.stride, padding=self.padding)


@public("paddle.nn")
class MaxPool2D(_Pool):
    """`functional.max_pool2d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format)
        self.return_mask = return_mask

    def forward(self, x: Tensor) -> Any:
        window = self.ksize, self.stride, self.padding
        return F.max_pool2d(x, *window, self.return_mask, self.ceil_mode, self.data_format)


@public("paddle.nn")
class AvgPool2D(_Pool):
    """`functional.avg_pool2d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format)
        self.exclusive, self.divisor = exclusive, divisor_override

    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding, self.ceil_mode
        return F.avg_pool2d(x, *window, self.exclusive, self.divisor, self.data_format)


@public("paddle.nn")
class AdaptiveAvgPool2D(Layer):
    """`functional.adaptive_avg_pool2d` as a layer."""

    def __init__(
        self, output_size: Any, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__()
        self._output_size, self._data_format = output_size, data_format

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(x, self._output_size, self._data_format)

    def extra_repr(self) -> str:
        return described(output_size=self._output_size)


@public("paddle.nn")
class AdaptiveMaxPool2D(Layer):
    """`functional.adaptive_max_pool2d` as a layer."""

    @with_aliases(return_indices="return_mask")
    def __init__(
        self, output_size: Any, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__()
        self._output_size, self._return_mask = output_size, return_mask

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Any:
        return F.adaptive_max_pool2d(x, self._output_size, self._return_mask)

    def extra_repr(self) -> str:
        return described(output_size=self._output_size, return_mask=self._return_mask)
