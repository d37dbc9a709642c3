"""What the convolution layers share."""

import math
from typing import Any, ClassVar

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.initializers import Normal
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional import geometry
from oarlock.paddle.nn.layer.layers import Layer, described
from oarlock.paddle.tensor.dtypes import dtype_or_default

__all__: list[str] = []

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvNd(Layer):
    """Filters and a bias. Any `padding_mode` but "zeros" pads with the input's own values."""

    _count: ClassVar[int]
    _transposed: ClassVar[bool] = False

    def __init__(
        self,
        channels: tuple[int, int, int],
        window: tuple[Any, Any, Any, Any],
        weight_attr: AttrLike,
        bias_attr: AttrLike,
        data_format: str,
        padding_mode: str = "zeros",
        output_padding: Any = 0,
        device: Any = None,
        dtype: args.DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=dtype_or_default(dtype).label)
        (inputs, outputs, groups), (size, stride, padding, dilation) = channels, window
        self._in_channels = checks.at_least(inputs, "in_channels", 0)
        self._out_channels = checks.at_least(outputs, "out_channels", 0)
        self._kernel_size = list(geometry.positive_per_axis(size, "kernel_size", self._count))
        self._stride = list(geometry.per_axis(stride, "stride", self._count))
        self._dilation = list(geometry.per_axis(dilation, "dilation", self._count))
        self._groups = checks.at_least(groups, "groups", 1)
        self._padding, self.output_padding, self._data_format = padding, output_padding, data_format
        self._padding_mode = checks.one_of(padding_mode, "padding_mode", _PADDING_MODES)
        self._param_attr, self._bias_attr = weight_attr, bias_attr
        is_last = geometry.is_channels_last(data_format)
        self._layout = geometry.FORMATS[self._count][is_last]
        geometry.margins(padding, data_format, self._count)
        if padding_mode != "zeros" and not isinstance(padding, int):
            wanted = f"be one integer in mode {padding_mode}"
            raise TypeError(blame(f"`padding` must {wanted}, but got {padding!r}"))
        if inputs % groups:
            raise ValueError(
                blame(f"`groups` must divide the {inputs} input channels, but got {groups}")
            )
        if weight_attr is False:
            raise AssertionError(blame("`weight_attr` must describe the filters, but got False"))
        if self._transposed:
            shape, spread = [inputs, outputs // groups, *self._kernel_size], None
        else:
            shape = [outputs, inputs // groups, *self._kernel_size]
            spread = filter_initializer(inputs, self._kernel_size)
        self.weight = self.create_parameter(shape, weight_attr, dtype, False, spread, device)
        self.bias = self.create_parameter([outputs], bias_attr, dtype, is_bias=True, device=device)

    def _convolved(self, function: Any, x: Tensor) -> Tensor:
        padding = self._padding
        if self._padding_mode != "zeros":
            amounts = [checks.at_least(padding, "padding", 0)] * (2 * self._count)
            x = geometry.with_rank(x, self._count + 2)
            x, padding = F.pad(x, amounts, self._padding_mode, data_format=self._layout), 0
        window = self._stride, padding, self._dilation
        result: Tensor = function(x, self.weight, self.bias, *window, self._groups, self._layout)
        return result

    def _spread(self, function: Any, x: Tensor, output_size: Any) -> Tensor:
        result: Tensor = function(
            x,
            self.weight,
            self.bias,
            self._stride,
            self._padding,
            self.output_padding if output_size is None else 0,
            groups=self._groups,
            dilation=self._dilation,
            output_size=output_size,
            data_format=self._layout,
        )
        return result

    def extra_repr(self) -> str:
        ones = [1] * self._count
        settings = {
            "stride": (self._stride, ones),
            "padding": (self._padding, 0),
            "padding_mode": (self._padding_mode, "zeros"),
            "output_padding": (self.output_padding, 0),
            "dilation": (self._dilation, ones),
            "groups": (self._groups, 1),
        }
        unusual = {key: value for key, (value, usual) in settings.items() if value != usual}
        shown = described(kernel_size=self._kernel_size, **unusual, data_format=self._data_format)
        return f"{self._in_channels}, {self._out_channels}, {shown}"


def filter_initializer(in_channels: int, kernel_size: list[int]) -> Normal:
    """He's spread. Paddle counts every input channel here, not only those of one group."""
    return Normal(0.0, math.sqrt(2 / max(in_channels * math.prod(kernel_size), 1)))
