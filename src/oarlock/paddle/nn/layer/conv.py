"""Convolution as a layer."""

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, from_array
from oarlock.ops.rules import replaced
from oarlock.paddle import _args as args
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.initializers import Normal
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional import geometry
from oarlock.paddle.nn.layer.layers import Layer, described
from oarlock.paddle.tensor.dtypes import dtype_or_default

__all__ = ["Conv2D"]

_NUMPY_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@public("paddle.nn")
class Conv2D(Layer):
    """`functional.conv2d` with its own filters and bias.

    A `padding_mode` of "reflect", "replicate" or "circular" pads with the image's own values.
    """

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
        super().__init__(dtype=dtype_or_default(dtype).label)
        self._in_channels = checks.at_least(in_channels, "in_channels", 0)
        self._out_channels = checks.at_least(out_channels, "out_channels", 0)
        self._kernel_size = list(geometry.positive_per_axis(kernel_size, "kernel_size"))
        self._stride = list(geometry.per_axis(stride, "stride"))
        self._dilation = list(geometry.per_axis(dilation, "dilation"))
        self._groups = checks.at_least(groups, "groups", 1)
        self._padding, self._data_format = padding, data_format
        self._padding_mode = checks.one_of(padding_mode, "padding_mode", ["zeros", *_NUMPY_MODES])
        self._param_attr, self._bias_attr = weight_attr, bias_attr if bias else False
        geometry.is_channels_last(data_format)
        geometry.margins(padding, data_format)
        if padding_mode != "zeros" and not isinstance(padding, int):
            wanted = f"be one integer in mode {padding_mode}"
            raise TypeError(blame(f"`padding` must {wanted}, but got {padding!r}"))
        if in_channels % groups:
            wanted = f"divide the {in_channels} input channels"
            raise ValueError(blame(f"`groups` must {wanted}, but got {groups}"))
        if weight_attr is False:
            raise AssertionError(blame("`weight_attr` must describe the filters, but got False"))
        shape = [out_channels, in_channels // groups, *self._kernel_size]
        # Paddle counts every input channel here, not only those of one group.
        spread = Normal(0.0, math.sqrt(2 / max(in_channels * math.prod(self._kernel_size), 1)))
        self.weight = self.create_parameter(shape, weight_attr, dtype, False, spread, device)
        self.bias = self.create_parameter([out_channels], self._bias_attr, dtype, is_bias=True)

    @with_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        padding = self._padding
        if self._padding_mode != "zeros":
            x, padding = self._padded(x), 0
        window = self._stride, padding, self._dilation
        return F.conv2d(x, self.weight, self.bias, *window, self._groups, self._data_format)

    def _padded(self, x: Tensor) -> Tensor:
        extents: Any = geometry.channels_first(x, self._data_format).spec.shape[2:]
        margin = checks.at_least(self._padding, "padding", 0)
        if min(extents) <= (margin if self._padding_mode == "reflect" else 0):
            got = f"shape {list(x.spec.shape)} for `padding` {margin}"
            raise ValueError(blame(f"`x` must have pixels enough to pad with, but got {got}"))
        for axis, extent in enumerate(extents, 2 if self._data_format == "NCHW" else 1):
            sources = np.pad(np.arange(extent), margin, _NUMPY_MODES[self._padding_mode])
            index = from_array(sources.reshape(replaced((1,) * 4, axis, -1)))
            shape = replaced(x.spec.shape, axis, len(sources))
            x = ops.take_along(x, ops.broadcast_to(index, shape), axis)
        return x

    def extra_repr(self) -> str:
        usual = {
            "stride": [1, 1],
            "padding": 0,
            "padding_mode": "zeros",
            "dilation": [1, 1],
            "groups": 1,
        }
        chosen = {key: getattr(self, f"_{key}") for key in usual}
        unusual = {key: value for key, value in chosen.items() if value != usual[key]}
        shown = described(kernel_size=self._kernel_size, **unusual, data_format=self._data_format)
        return f"{self._in_channels}, {self._out_channels}, {shown}"
