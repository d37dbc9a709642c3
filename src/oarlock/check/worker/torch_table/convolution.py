"""Convolutions and their transposes, and the patches that they see."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor

from .entries import Family, Formula, require
from .layouts import Margins, from_first, is_same, margins, padded, per_channel, to_first
from .values import affine, listed, per_axis

functional = Family("nn.functional.", in_float32=True)


def _biased(y: Tensor, bias: Tensor | None, data_format: str) -> Tensor:
    is_plain = bias is None or bias.ndim < 2 or bias.numel() == y.shape[1]
    require(is_plain, "a bias that varies along other axes than the channels")
    return from_first(affine(y, bias=per_channel(bias, y)), data_format)


def _convolution(convolve: Formula) -> Formula:
    def formula(
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        stride: Any,
        padding: Any,
        dilation: Any,
        groups: int,
        data_format: str,
    ) -> Tensor:
        x = to_first(x, data_format)
        stride = per_axis(stride, x.ndim - 2)
        around = margins(padding, x.shape[2:], weight.shape[2:], stride, data_format)
        # Paddle's SAME padding turns dilation off, and trained models depend on that.
        dilation = 1 if is_same(padding) else per_axis(dilation, x.ndim - 2)
        y = convolve(padded(x, around), weight, None, stride, 0, dilation, groups)
        return _biased(y, bias, data_format)

    return formula


def _transposed(convolve: Formula) -> Formula:
    def formula(
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        stride: Any,
        padding: Any,
        output_padding: Any,
        dilation: Any,
        groups: int,
        output_size: Any,
        data_format: str,
    ) -> Tensor:
        """The whole transposed convolution, less the padding and plus the output padding."""
        x = to_first(x, data_format)
        rank = x.ndim - 2
        stride = per_axis(stride, rank)
        around = margins(padding, x.shape[2:], weight.shape[2:], stride, data_format)
        dilation = 1 if is_same(padding) else per_axis(dilation, rank)
        y = convolve(x, weight, None, stride, 0, 0, groups, dilation)
        if output_size is None:
            extras = zip(around, per_axis(output_padding, rank), strict=True)
            crops = [(-before, extra - after) for (before, after), extra in extras]
        else:
            sizes = zip(around, per_axis(output_size, rank), y.shape[2:], strict=True)
            crops = [(-before, wanted + before - whole) for (before, _), wanted, whole in sizes]
        y = padded(y, crops)
        return _biased(y, bias, data_format)

    return formula


def _patch_margins(paddings: Any) -> Margins:
    """Four numbers are top, left, bottom and right."""
    top, left, bottom, right = listed(paddings) * (4 // len(listed(paddings)))
    return [(top, bottom), (left, right)]


@functional
def unfold(x: Tensor, kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any) -> Tensor:
    return F.unfold(padded(x, _patch_margins(paddings)), kernel_sizes, dilations, 0, strides)


@functional
def fold(
    x: Tensor, output_sizes: Any, kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any
) -> Tensor:
    around = _patch_margins(paddings)
    sizes = [size + sum(pair) for size, pair in zip(per_axis(output_sizes, 2), around, strict=True)]
    whole = F.fold(x, sizes, kernel_sizes, dilations, 0, strides)
    return padded(whole, [(-before, -after) for before, after in around])


functional.same(F, _convolution, "conv1d conv2d conv3d")
functional.define(
    conv1d_transpose=_transposed(F.conv_transpose1d),
    conv2d_transpose=_transposed(F.conv_transpose2d),
    conv3d_transpose=_transposed(F.conv_transpose3d),
)
Family().alias(**{name: f"nn.functional.{name}" for name in ("conv1d", "conv2d", "conv3d")})
