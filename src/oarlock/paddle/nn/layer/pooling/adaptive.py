"""Layers that pool to a size."""

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.layers import Layer, described

__all__ = [
    "AdaptiveAvgPool1D", "AdaptiveAvgPool1d", "AdaptiveAvgPool2D", "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3D", "AdaptiveAvgPool3d", "AdaptiveMaxPool1D", "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2D", "AdaptiveMaxPool2d", "AdaptiveMaxPool3D", "AdaptiveMaxPool3d",
    "FractionalMaxPool2D", "FractionalMaxPool3D",
]  # fmt: skip


class _ToSize(Layer):
    def __init__(self, output_size: Any) -> None:
        super().__init__()
        self._output_size = output_size

    @property
    def output_size(self) -> Any:
        return self._output_size

    @output_size.setter
    def output_size(self, value: Any) -> None:
        self._output_size = value

    def extra_repr(self) -> str:
        return described(output_size=self._output_size)


@public("paddle.nn")
class AdaptiveAvgPool1D(_ToSize):
    """`functional.adaptive_avg_pool1d` as a layer."""

    def __init__(self, output_size: Any, name: str | None = None) -> None:
        super().__init__(output_size)

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool1d(input, self._output_size)


@public("paddle.nn")
class AdaptiveAvgPool2D(_ToSize):
    """`functional.adaptive_avg_pool2d` as a layer."""

    def __init__(
        self, output_size: Any, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(output_size)
        self._data_format = data_format

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(x, self._output_size, self._data_format)


@public("paddle.nn")
class AdaptiveAvgPool3D(_ToSize):
    """`functional.adaptive_avg_pool3d` as a layer."""

    def __init__(
        self, output_size: Any, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(output_size)
        self._data_format = data_format

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool3d(x, self._output_size, self._data_format)


class _MaxToSize(_ToSize):
    @with_aliases(return_indices="return_mask")
    def __init__(
        self, output_size: Any, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__(output_size)
        self._return_mask = return_mask

    @property
    def return_mask(self) -> bool:
        return self._return_mask

    @return_mask.setter
    def return_mask(self, value: bool) -> None:
        self._return_mask = value

    return_indices = return_mask

    def extra_repr(self) -> str:
        return described(output_size=self._output_size, return_mask=self._return_mask)


@public("paddle.nn")
class AdaptiveMaxPool1D(_MaxToSize):
    """`functional.adaptive_max_pool1d` as a layer."""

    def forward(self, input: Tensor) -> Any:
        return F.adaptive_max_pool1d(input, self._output_size, self._return_mask)


@public("paddle.nn")
class AdaptiveMaxPool2D(_MaxToSize):
    """`functional.adaptive_max_pool2d` as a layer."""

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Any:
        return F.adaptive_max_pool2d(x, self._output_size, self._return_mask)


@public("paddle.nn")
class AdaptiveMaxPool3D(_MaxToSize):
    """`functional.adaptive_max_pool3d` as a layer."""

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Any:
        return F.adaptive_max_pool3d(x, self._output_size, self._return_mask)


class _Fractional(_MaxToSize):
    def __init__(
        self,
        output_size: Any,
        kernel_size: Any = None,
        random_u: float | None = None,
        return_mask: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(output_size, return_mask)
        self._kernel_size, self._random_u = kernel_size, random_u


@public("paddle.nn")
class FractionalMaxPool2D(_Fractional):
    """`functional.fractional_max_pool2d` as a layer."""

    def forward(self, x: Tensor) -> Any:
        windows = self._output_size, self._kernel_size, self._random_u
        return F.fractional_max_pool2d(x, *windows, self._return_mask)


@public("paddle.nn")
class FractionalMaxPool3D(_Fractional):
    """`functional.fractional_max_pool3d` as a layer."""

    def forward(self, x: Tensor) -> Any:
        windows = self._output_size, self._kernel_size, self._random_u
        return F.fractional_max_pool3d(x, *windows, self._return_mask)


AdaptiveAvgPool1d = AdaptiveAvgPool1D
AdaptiveAvgPool2d = AdaptiveAvgPool2D
AdaptiveAvgPool3d = AdaptiveAvgPool3D
AdaptiveMaxPool1d = AdaptiveMaxPool1D
AdaptiveMaxPool2d = AdaptiveMaxPool2D
AdaptiveMaxPool3d = AdaptiveMaxPool3D
