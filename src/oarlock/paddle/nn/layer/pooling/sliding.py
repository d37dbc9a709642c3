"""Layers that pool over sliding windows."""

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.layers import Layer, described

__all__ = [
    "AvgPool1D", "AvgPool2D", "AvgPool3D", "LPPool1D", "LPPool1d", "LPPool2D", "LPPool2d",
    "MaxPool1D", "MaxPool2D", "MaxPool3D",
]  # fmt: skip


class _Pool(Layer):
    def __init__(
        self, size: Any, stride: Any, padding: Any, ceil_mode: bool, data_format: str = "NCL"
    ) -> None:
        super().__init__()
        self.ksize, self.stride, self.padding = size, stride, padding
        self.ceil_mode, self.data_format = ceil_mode, data_format

    @property
    def kernel_size(self) -> Any:
        """Paddle's name for `ksize` in its 1-D layers."""
        return self.ksize

    @kernel_size.setter
    def kernel_size(self, value: Any) -> None:
        self.ksize = value

    def extra_repr(self) -> str:
        return described(kernel_size=self.ksize, stride=self.stride, padding=self.padding)


@public("paddle.nn")
class MaxPool1D(_Pool):
    """`functional.max_pool1d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.return_mask = return_mask

    def forward(self, input: Tensor) -> Any:
        window = self.ksize, self.stride, self.padding
        return F.max_pool1d(input, *window, self.return_mask, self.ceil_mode)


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
class MaxPool3D(_Pool):
    """`functional.max_pool3d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format)
        self.return_mask = return_mask

    def forward(self, x: Tensor) -> Any:
        window = self.ksize, self.stride, self.padding
        return F.max_pool3d(x, *window, self.return_mask, self.ceil_mode, self.data_format)


@public("paddle.nn")
class AvgPool1D(_Pool):
    """`functional.avg_pool1d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        exclusive: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.exclusive = exclusive

    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding
        return F.avg_pool1d(x, *window, self.exclusive, self.ceil_mode)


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
class AvgPool3D(_Pool):
    """`functional.avg_pool3d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format)
        self.exclusive, self.divisor = exclusive, divisor_override

    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding, self.ceil_mode
        return F.avg_pool3d(x, *window, self.exclusive, self.divisor, self.data_format)


class _LPPool(_Pool):
    def __init__(self, norm_type: float, window: tuple[Any, Any, Any, bool], layout: str) -> None:
        if isinstance(window[2], bool):  # torch has `ceil_mode` in the place of `padding`
            window = *window[:2], 0, window[2]
        super().__init__(*window, layout)
        self.norm_type = float(norm_type)

    def extra_repr(self) -> str:
        return f"norm_type={self.norm_type}, {super().extra_repr()}"


@public("paddle.nn")
class LPPool1D(_LPPool):
    """`functional.lp_pool1d` as a layer."""

    def __init__(
        self,
        norm_type: float,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(norm_type, (kernel_size, stride, padding, ceil_mode), data_format)

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding, self.ceil_mode
        return F.lp_pool1d(x, self.norm_type, *window, self.data_format)


@public("paddle.nn")
class LPPool2D(_LPPool):
    """`functional.lp_pool2d` as a layer."""

    def __init__(
        self,
        norm_type: float,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        stride = kernel_size if stride is None else stride
        super().__init__(norm_type, (kernel_size, stride, padding, ceil_mode), data_format)

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding, self.ceil_mode
        return F.lp_pool2d(x, self.norm_type, *window, self.data_format)


LPPool1d, LPPool2d = LPPool1D, LPPool2D
