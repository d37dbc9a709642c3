"""The fused operators of `paddle.incubate`, each as the steps that it fuses."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .activations import dropped, swiglu
from .entries import Family, Formula, require
from .normalisation import layer_norm, standardised
from .products import linear, matmul
from .values import affine, as_dtype

fused = Family("incubate.nn.functional.", in_float32=True, follows_input=True)

_ACTIVATIONS: dict[str | None, Formula] = {
    None: torch.clone,
    "none": torch.clone,
    "relu": lambda x: torch.where(x.isnan(), x.detach(), F.relu(x)),  # no slope at NaN
    "gelu": F.gelu,
    "swiglu": swiglu,
    "geglu": lambda x: F.gelu(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1],
}
_COMPUTE_DTYPES = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}


def _quantised(x: Tensor, scale: float, round_type: int, high: float, low: float) -> Tensor:
    """`x` as int8 if the scale is positive. Round type 0 rounds ties to even, and 1 outwards."""
    if scale <= 0:
        return x
    levels = x * (high * scale)
    whole = (levels + levels.sign() / 2).trunc() if round_type else levels.round()
    return whole.clamp(low, high).to(torch.int8)


@fused
def fused_bias_act(
    x: Tensor,
    bias: Tensor | None,
    dequant_scales: Tensor | None,
    shift: Tensor | None,
    smooth: Tensor | None,
    act_method: str,
    compute_dtype: str,
    quant_scale: float,
    quant_round_type: int,
    quant_max_bound: float,
    quant_min_bound: float,
) -> Tensor:
    """`compute_dtype` is the dtype of the result for integer inputs only."""
    if not x.is_floating_point() and dequant_scales is None:
        raise ValueError("quantised inputs need their scales")
    dtype = x.dtype if x.is_floating_point() else as_dtype(_COMPUTE_DTYPES[compute_dtype])
    y = _ACTIVATIONS[act_method](affine(x, dequant_scales, bias))
    y = affine(affine(y, bias=shift), smooth)
    y = _quantised(y, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)
    return y.to(dtype) if y.is_floating_point() else y


def _residual_norm(centres: bool) -> Formula:
    def formula(
        x: Tensor,
        norm_weight: Tensor | None,
        norm_bias: Tensor | None,
        epsilon: float,
        begin_norm_axis: int,
        bias: Tensor | None,
        residual: Tensor | None,
        quant_scale: float,
        quant_round_type: int,
        quant_max_bound: float,
        quant_min_bound: float,
        residual_alpha: float = 1.0,
    ) -> Any:
        """The normalised sum, the sum itself if there is a residual, and a layer norm's moments."""
        total = affine(x, bias=bias)
        total = total if residual is None else total + residual_alpha * residual.reshape(x.shape)
        rows = total.flatten(begin_norm_axis)
        if norm_weight is not None or norm_bias is not None:
            rows = affine(standardised(rows, [-1], epsilon, centres), norm_weight, norm_bias)
        bounds = quant_max_bound, quant_min_bound
        y = _quantised(rows.reshape(x.shape).to(x.dtype), quant_scale, quant_round_type, *bounds)
        summed = total.detach().flatten(begin_norm_axis).to(x.dtype)
        moments = (summed.mean(-1), summed.var(-1, correction=0)) if centres else ()
        return y, None if residual is None else total.to(x.dtype), *map(torch.flatten, moments)

    return formula


def _normed(x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float) -> Tensor:
    return layer_norm(x, x.shape[-1], scale, bias, epsilon)


@fused
def fused_bias_dropout_residual_layer_norm(
    x: Tensor,
    residual: Tensor,
    bias: Tensor | None,
    ln_scale: Tensor | None,
    ln_bias: Tensor | None,
    dropout_rate: float,
    ln_epsilon: float,
    training: bool,
    mode: str,
) -> Tensor:
    kept = dropped(affine(x, bias=bias), dropout_rate, training, mode)
    return _normed(residual + kept, ln_scale, ln_bias, ln_epsilon)


@fused
def fused_feedforward(
    x: Tensor,
    linear1_weight: Tensor,
    linear2_weight: Tensor,
    linear1_bias: Tensor | None,
    linear2_bias: Tensor | None,
    ln1_scale: Tensor | None,
    ln1_bias: Tensor | None,
    ln2_scale: Tensor | None,
    ln2_bias: Tensor | None,
    dropout1_rate: float,
    dropout2_rate: float,
    activation: str,
    ln1_epsilon: float,
    ln2_epsilon: float,
    pre_layer_norm: bool,
    training: bool,
    mode: str,
    ring_id: int,
    add_residual: bool,
) -> Tensor:
    require(ring_id == -1, "a ring of processes")
    y = _normed(x, ln1_scale, ln1_bias, ln1_epsilon) if pre_layer_norm else x
    y = _ACTIVATIONS[activation](linear(y, linear1_weight, linear1_bias))
    y = linear(dropped(y, dropout1_rate, training, mode, x), linear2_weight, linear2_bias)
    y = affine(dropped(y, dropout2_rate, training, mode), bias=x if add_residual else None)
    return y if pre_layer_norm else _normed(y, ln2_scale, ln2_bias, ln2_epsilon)


@fused
def fused_multi_head_attention(
    x: Tensor,
    qkv_weight: Tensor,
    linear_weight: Tensor,
    pre_layer_norm: bool,
    pre_ln_scale: Tensor | None,
    pre_ln_bias: Tensor | None,
    ln_scale: Tensor | None,
    ln_bias: Tensor | None,
    pre_ln_epsilon: float,
    qkv_bias: Tensor | None,
    linear_bias: Tensor | None,
    attn_mask: Tensor | None,
    dropout_rate: float,
    attn_dropout_rate: float,
    ln_epsilon: float,
    training: bool,
    mode: str,
    ring_id: int,
    add_residual: bool,
    num_heads: int,
    transpose_qkv_wb: bool,
) -> Tensor:
    require(ring_id == -1, "a ring of processes")
    y = _normed(x, pre_ln_scale, pre_ln_bias, pre_ln_epsilon) if pre_layer_norm else x
    heads = num_heads if transpose_qkv_wb else qkv_weight.shape[1]
    weight = qkv_weight if transpose_qkv_wb else qkv_weight.flatten(0, 2).T
    y = linear(y, weight, None if qkv_bias is None else qkv_bias.flatten())
    query, key, value = y.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    shares = affine(query @ key.mT / math.sqrt(query.shape[-1]), bias=attn_mask).softmax(-1)
    y = (dropped(shares, attn_dropout_rate, training, mode, x) @ value).transpose(1, 2).flatten(2)
    y = dropped(linear(y, linear_weight, linear_bias), dropout_rate, training, mode)
    y = affine(y, bias=x if add_residual else None)
    return y if pre_layer_norm else _normed(y, ln_scale, ln_bias, ln_epsilon)


@Family(fused.prefix, in_float32=True)
def fused_dropout_add(x: Tensor, y: Tensor, p: float, training: bool, mode: str) -> Tensor:
    return dropped(x, p, training, mode, x + y) + y


fused.define(
    swiglu=swiglu,
    fused_layer_norm=_residual_norm(centres=True),
    fused_rms_norm=_residual_norm(centres=False),
    fused_matmul_bias=lambda x, y, bias, transpose_x, transpose_y: affine(
        matmul(x, y, transpose_x, transpose_y), bias=bias
    ),
    fused_linear=lambda x, weight, bias, transpose_weight: affine(
        matmul(x, weight, False, transpose_weight), bias=bias
    ),
    fused_linear_activation=lambda x, y, bias, trans_x, trans_y, activation: _ACTIVATIONS[
        activation
    ](matmul(x, y, trans_x, trans_y) + bias),
)
