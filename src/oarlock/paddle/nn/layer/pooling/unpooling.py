"""Layers that undo max pooling."""

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.layers import Layer, described

__all__ = [
    "MaxUnPool1D", "MaxUnPool2D", "MaxUnPool3D", "MaxUnpool1d", "MaxUnpool2d", "MaxUnpool3d",
]  # fmt: skip


class _Unpool(Layer):
    def __init__(
        self, size: Any, stride: Any, padding: Any, data_format: str, output_size: Any
    ) -> None:
        super().__init__()
        self.ksize, self.stride, self.padding = size, stride, padding
        self.data_format, self.output_size = data_format, output_size

    def _settings(self, output_size: Any) -> tuple[Any, Any, Any, str, Any]:
        """The function's arguments. A call's own `output_size` comes before the layer's."""
        size = self.output_size if output_size is None else output_size
        return self.ksize, self.stride, self.padding, self.data_format, size

    def extra_repr(self) -> str:
        return described(output_size=self.output_size)


@public("paddle.nn")
class MaxUnPool1D(_Unpool):
    """`functional.max_unpool1d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        data_format: str = "NCL",
        output_size: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, data_format, output_size)

    @with_aliases(input="x")
    def forward(self, x: Tensor, indices: Tensor, output_size: Any = None) -> Tensor:
        return F.max_unpool1d(x, indices, *self._settings(output_size))


@public("paddle.nn")
class MaxUnPool2D(_Unpool):
    """`functional.max_unpool2d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        data_format: str = "NCHW",
        output_size: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, data_format, output_size)

    @with_aliases(input="x")
    def forward(self, x: Tensor, indices: Tensor, output_size: Any = None) -> Tensor:
        return F.max_unpool2d(x, indices, *self._settings(output_size))


@public("paddle.nn")
class MaxUnPool3D(_Unpool):
    """`functional.max_unpool3d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        data_format: str = "NCDHW",
        output_size: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, data_format, output_size)

    @with_aliases(input="x")
    def forward(self, x: Tensor, indices: Tensor, output_size: Any = None) -> Tensor:
        return F.max_unpool3d(x, indices, *self._settings(output_size))


MaxUnpool1d, MaxUnpool2d, MaxUnpool3d = MaxUnPool1D, MaxUnPool2D, MaxUnPool3D
