"""Convolutions that make their own filters. `use_cudnn` and `im2col_step` change nothing."""

import math
from typing import Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.framework.initializers import Normal
from oarlock.paddle.framework.parameter import AttrLike
from oarlock.paddle.nn import functional as F
from oarlock.paddle.static.nn.parameters import Maker, activated

__all__ = ["conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose", "deform_conv2d"]

_PACKAGE = "paddle.static.nn"


def _per_axis(value: Any, count: int, name: str) -> tuple[int, ...]:
    sizes = args.integers(value, name)
    if len(sizes) not in (1, count):
        raise ValueError(blame(f"`{name}` must hold 1 or {count} sizes, but got {list(sizes)}"))
    return sizes * (count // len(sizes))


def _channels(x: Tensor, count: int, data_format: str) -> int:
    shape = checks.ranked(x, "input", count + 2).spec.shape
    channels = shape[1 if data_format[1:2] == "C" else -1]
    if not isinstance(channels, int):
        raise ValueError(blame(f"the number of channels must be fixed, but got shape {x.shape}"))
    return channels


def _filters(
    maker: Maker, channels: int, count: int, groups: int, sizes: Any, attr: AttrLike
) -> Any:
    if channels % checks.at_least(groups, "groups", 1):
        raise ValueError(blame(f"`groups` must divide the {channels} channels, but got {groups}"))
    spread = Normal(0.0, math.sqrt(2 / max(channels * math.prod(sizes), 1)))
    return maker.weight([count, channels // groups, *sizes], attr, spread)


def _convolution(count: int, default_format: str) -> Any:
    def convolve(
        input: Tensor,
        num_filters: int,
        filter_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int | None = None,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        use_cudnn: bool = True,
        act: str | None = None,
        name: str | None = None,
        data_format: str = default_format,
    ) -> Tensor:
        """The convolution of `paddle.nn.functional`, by new filters and with a new bias."""
        channels, groups = _channels(input, count, data_format), groups or 1
        maker, sizes = (
            Maker(kind, name, input.spec.dtype),
            _per_axis(filter_size, count, "filter_size"),
        )
        weight = _filters(maker, channels, num_filters, groups, sizes, param_attr)
        bias = maker.bias([num_filters], bias_attr)
        window = stride, padding, dilation
        return activated(getattr(F, kind)(input, weight, bias, *window, groups, data_format), act)

    kind = f"conv{count}d"
    return _published(convolve, kind)


def _transposed(count: int, default_format: str) -> Any:
    def convolve(
        input: Tensor,
        num_filters: int,
        output_size: Any = None,
        filter_size: Any = None,
        padding: Any = 0,
        stride: Any = 1,
        dilation: Any = 1,
        groups: int | None = None,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        use_cudnn: bool = True,
        act: str | None = None,
        name: str | None = None,
        data_format: str = default_format,
    ) -> Tensor:
        """A transposed convolution by new filters, of `filter_size` or to fit `output_size`."""
        channels, groups = _channels(input, count, data_format), groups or 1
        if filter_size is None:
            first = 2 if data_format[1] == "C" else 1
            extents = input.spec.shape[first : first + count]
            filter_size = _fitting(extents, output_size, stride, padding, dilation)
        shape = [channels, num_filters // groups, *_per_axis(filter_size, count, "filter_size")]
        maker = Maker(kind, name, input.spec.dtype)
        operands = input, maker.weight(shape, param_attr), maker.bias([num_filters], bias_attr)
        options = {"groups": groups, "output_size": output_size, "data_format": data_format}
        return activated(
            getattr(F, kind)(*operands, stride, padding, dilation=dilation, **options), act
        )

    kind = f"conv{count}d_transpose"
    return _published(convolve, kind)


def _fitting(extents: Any, output_size: Any, stride: Any, padding: Any, dilation: Any) -> list[int]:
    if output_size is None:
        raise ValueError(blame("`output_size` or `filter_size` must be given, but got neither"))
    given = {"output_size": output_size, "stride": stride, "padding": padding, "dilation": dilation}
    parts = zip(
        extents, *[_per_axis(v, len(extents), key) for key, v in given.items()], strict=True
    )
    return [(out - (n - 1) * step + 2 * pad - 1) // gap + 1 for n, out, step, pad, gap in parts]


def _published(function: Any, name: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__code__ = function.__code__.replace(co_name=name)  # errors find it by its code
    return public(_PACKAGE)(function)


conv2d, conv3d = _convolution(2, "NCHW"), _convolution(3, "NCDHW")
conv2d_transpose, conv3d_transpose = _transposed(2, "NCHW"), _transposed(3, "NCDHW")


@public(_PACKAGE)
def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    num_filters: int,
    filter_size: Any,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    deformable_groups: int = 1,
    im2col_step: int = 1,
    weight_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    name: str | None = None,
) -> Tensor:
    """`paddle.vision.ops.deform_conv2d`, by new filters and with a new bias."""
    from oarlock.paddle.vision.ops import deform_conv2d as convolve

    channels, sizes = _channels(x, 2, "NCHW"), _per_axis(filter_size, 2, "filter_size")
    maker = Maker("deformable_conv", name, x.spec.dtype)
    weight = _filters(maker, channels, num_filters, groups, sizes, weight_attr)
    bias, window = maker.bias([num_filters], bias_attr), (stride, padding, dilation)
    return convolve(x, offset, weight, bias, *window, deformable_groups, groups, mask)
