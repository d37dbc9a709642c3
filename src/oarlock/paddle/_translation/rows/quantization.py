"""Quantised models, which compute in floats that are rounded to the integers' grid."""

from typing import Any

from oarlock import ops
from oarlock.core.dtype import float32
from oarlock.core.tensor import Tensor
from oarlock.paddle import tensor as T
from oarlock.paddle._translation.table import row
from oarlock.paddle.nn.functional.geometry import along_axis

_MOST_BITS = 32


def _highest(bit_length: int, qmax: int | None) -> int:
    if not 1 < bit_length <= _MOST_BITS:
        raise ValueError(f"`bit_length` must lie in [2, {_MOST_BITS}], but is {bit_length}")
    return (1 << (bit_length - 1)) - 1 if qmax is None else qmax


def _spread(scale: Tensor, x: Tensor, axis: int) -> Tensor:
    return ops.reshape(scale, ()) if axis < 0 else along_axis(scale, axis, x.spec.rank)


def _rounded(x: Tensor, scale: Tensor, lowest: int, highest: int, round_type: int) -> Tensor:
    """Type 0 rounds halves to even. Type 1 rounds them away from 0, in a symmetric range."""
    levels = x * (highest / ops.where(scale <= 1e-30, scale + 1e-6, scale))
    if round_type == 0:
        return T.clip(T.round(levels), lowest, highest)
    levels = T.clip(levels, -highest, highest)
    return T.sign(levels) * T.floor(T.abs(levels) + 0.5)


@row("quantize_linear")
def _quantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Any,
    total: Any,
    state: Any,
    *,
    quant_axis: int,
    bit_length: int,
    qmin: int | None = None,
    qmax: int | None = None,
    round_type: int = 0,
    only_observer: bool = False,
) -> Tensor:
    if only_observer:
        return x
    highest = _highest(bit_length, qmax)
    lowest = -highest - 1 if qmin is None else qmin
    return _rounded(x, _spread(scale, x, quant_axis), lowest, highest, round_type)


@row("dequantize_linear")
def _dequantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Any,
    total: Any,
    state: Any,
    *,
    quant_axis: int,
    bit_length: int,
    qmax: int | None = None,
    only_observer: bool = False,
) -> Tensor:
    x = x if x.spec.dtype.is_float else ops.cast(x, float32)
    return x if only_observer else x * _spread(scale, x, quant_axis) / _highest(bit_length, qmax)


def _levels(x: Tensor, scale: Tensor, bit_length: int, round_type: int) -> Tensor:
    highest = _highest(bit_length, None)
    return _rounded(x, scale, -highest - 1, highest, round_type)


def _on_grid(x: Tensor, scale: Tensor, bit_length: int, round_type: int) -> Tensor:
    return _levels(x, scale, bit_length, round_type) * scale / _highest(bit_length, None)


def _largest(x: Tensor, axis: int) -> Tensor:
    return T.max(T.abs(x), [other for other in range(x.spec.rank) if other != axis], keepdim=True)


@row("fake_quantize_dequantize_moving_average_abs_max")
def _by_stored_scale(
    x: Tensor, scale: Tensor, total: Any, state: Any, *, bit_length: int, round_type: int = 1
) -> tuple[Tensor, Tensor]:
    return _on_grid(x, ops.reshape(scale, ()), bit_length, round_type), scale


@row("fake_quantize_dequantize_abs_max", "fake_channel_wise_quantize_dequantize_abs_max")
def _by_own_scale(
    x: Tensor, *, bit_length: int, round_type: int = 1, quant_axis: int = -1
) -> tuple[Tensor, Tensor]:
    scale = _largest(x, quant_axis)
    return _on_grid(x, scale, bit_length, round_type), T.flatten(scale)


@row("fake_quantize_moving_average_abs_max", "fake_quantize_range_abs_max")
def _levels_by_stored_scale(
    x: Tensor, scale: Tensor, total: Any, state: Any, *, bit_length: int, round_type: int = 1
) -> tuple[Tensor, Tensor]:
    return _levels(x, ops.reshape(scale, ()), bit_length, round_type), scale


@row("fake_quantize_abs_max", "fake_channel_wise_quantize_abs_max")
def _levels_by_own_scale(
    x: Tensor, *, bit_length: int, round_type: int = 1, quant_axis: int = -1
) -> tuple[Tensor, Tensor]:
    scale = _largest(x, quant_axis)
    return _levels(x, scale, bit_length, round_type), T.flatten(scale)


@row("fake_dequantize_max_abs", "dequantize_abs_max")
def _from_levels(x: Tensor, scale: Tensor, *, max_range: float) -> Tensor:
    return ops.cast(x, scale.spec.dtype) * ops.reshape(scale, ()) / max_range


@row("fake_channel_wise_dequantize_max_abs")
def _from_levels_by_channel(
    x: Tensor, scales: list[Tensor], *, quant_bits: list[int], quant_axis: int, x_num_col_dims: int
) -> Tensor:
    """A weight has one scale for each channel. A layer's result has its input's scale too."""
    axes = (x_num_col_dims, -1) if scales[1:] else (quant_axis,)
    for scale, axis, bit_length in zip(scales, axes, quant_bits, strict=False):
        x = x * _spread(scale, x, axis) / _highest(bit_length, None)
    return x


row("moving_average_abs_max_scale")(lambda x, total, state: x)
