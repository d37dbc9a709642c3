"""Convolutions, and the ops that gather or spread their windows."""

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle._translation.operands import Integers, integers
from oarlock.paddle._translation.table import row, rows
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.geometry import FORMATS

rows(
    fold=lambda x, *, output_sizes, kernel_sizes, strides, paddings, dilations: F.fold(
        x, output_sizes, kernel_sizes, strides, paddings, dilations
    ),
    unfold=lambda x, *, kernel_sizes, strides, paddings, dilations: F.unfold(
        x, kernel_sizes, strides, paddings, dilations
    ),
)


def layout_of(x: Tensor, data_format: str) -> str:
    """Ops say "NCHW" or "NHWC" whatever their rank, or "AnyLayout" for the first."""
    return FORMATS[x.spec.rank - 2][data_format.endswith("C") and data_format != "NC"]


def padding_of(paddings: list[int], algorithm: str) -> Any:
    return paddings if algorithm == "EXPLICIT" else algorithm


@row("conv2d", "conv3d", "depthwise_conv2d", "depthwise_conv2d_bias", "depthwise_conv3d_bias")
def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
    groups: int,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Tensor:
    convolve = F.conv2d if weight.spec.rank == 4 else F.conv3d
    padding = padding_of(paddings, padding_algorithm)
    return convolve(x, weight, bias, strides, padding, dilations, groups, layout_of(x, data_format))


@row("conv2d_transpose", "conv3d_transpose", "depthwise_conv2d_transpose")
def _transposed(
    x: Tensor,
    weight: Tensor,
    size: Integers,
    *,
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
    groups: int,
    output_padding: Any = (),
    output_size: Any = (),
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Tensor:
    convolve = F.conv2d_transpose if weight.spec.rank == 4 else F.conv3d_transpose
    wanted = integers(size) or output_size or None
    return convolve(
        x,
        weight,
        stride=strides,
        padding=padding_of(paddings, padding_algorithm),
        output_padding=0 if wanted else output_padding or 0,
        dilation=dilations,
        groups=groups,
        output_size=wanted,
        data_format=layout_of(x, data_format),
    )
