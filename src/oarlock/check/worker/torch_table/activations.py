"""Activations and dropout."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .creation import drawn_like
from .entries import Family, Formula, unary
from .values import number, single

functional = Family("nn.functional.", in_float32=True)


def _normalised(function: Formula) -> Formula:
    return lambda x, axis, dtype: function(x, axis, dtype=dtype)


@functional
def prelu(x: Tensor, weight: Tensor, data_format: str) -> Tensor:
    channels_first = weight.numel() > 1 and data_format[1] == "C"
    slope = weight.reshape(-1, *[1] * (x.ndim - 2)) if channels_first else weight.squeeze()
    return torch.where(x > 0, x, slope * x).to(x.dtype)


@functional
def swiglu(x: Tensor, y: Tensor | None = None) -> Tensor:
    gate, value = x.chunk(2, -1) if y is None else (x, y)
    return F.silu(gate) * value


def dropped(
    x: Tensor, p: Any, training: bool, mode: str = "upscale_in_train", result: Any = None
) -> Tensor:
    """Dropout where chance has no part in it: in inference, or at a rate of 0 or 1.

    Otherwise the call is random, and its result looks like `result`, or like `x`.
    """
    rate = number(p)
    if rate == 0 or (not training and mode == "upscale_in_train"):
        return x.clone()
    if not training:
        return x * (1 - rate)
    if rate != 1:
        drawn_like(x if result is None else result)
    return x.masked_fill(torch.tensor(True), 0)


@functional
def alpha_dropout(x: Tensor, p: Any, training: bool) -> Tensor:
    """At a rate of 1 it multiplies by 0, which leaves NaN."""
    return (x * 0).to(x.dtype) if training and p == 1 else dropped(x, p, training)


functional.same(F, unary, "hardswish logsigmoid mish relu relu6 sigmoid softsign tanh tanhshrink")
functional.same(F, _normalised, "softmax log_softmax")
functional.define(
    celu=lambda x, alpha: F.celu(x, alpha),
    elu=lambda x, alpha: F.elu(x, alpha),
    gelu=lambda x, approximate: F.gelu(
        x, approximate="tanh" if approximate in (True, "tanh") else "none"
    ),
    glu=lambda x, axis: F.glu(x, axis),
    gumbel_softmax=lambda x, temperature, hard, axis: drawn_like(x),
    hardshrink=lambda x, threshold: F.hardshrink(x, threshold),
    hardsigmoid=lambda x, slope, offset: F.hardtanh(slope * x + offset, 0, 1),
    hardtanh=lambda x, min, max: torch.ops.aten.hardtanh(x, min, max),
    leaky_relu=lambda x, negative_slope: F.leaky_relu(x, negative_slope),
    maxout=lambda x, groups, axis: x.unflatten(axis, (-1, groups)).amax(axis % x.ndim + 1),
    rrelu=lambda x, lower, upper, training: (
        drawn_like(x) if training else F.leaky_relu(x, (lower + upper) / 2)
    ),
    selu=lambda x, scale, alpha: scale * F.elu(x, alpha),
    silu=lambda x, inplace=False: F.silu(x),
    softplus=lambda x, beta, threshold: F.softplus(x, beta, threshold),
    softshrink=lambda x, threshold: F.softshrink(x, threshold),
    thresholded_relu=lambda x, threshold, value: F.threshold(x, threshold, value),
    # `axis` and `data_format` only say which elements share a random draw.
    dropout=lambda x, p, axis, training, inplace, mode: dropped(x, p, training, mode),
    dropout1d=lambda x, p, training, inplace: dropped(x, p, training),
    dropout2d=lambda x, p, training, data_format: dropped(x, p, training),
)
functional.alias(
    dropout3d="nn.functional.dropout2d",
    feature_alpha_dropout="nn.functional.alpha_dropout",
    log_sigmoid="nn.functional.logsigmoid",
    swish="nn.functional.silu",
)
Family(in_float32=True).define(
    # As in torch, the default axis depends on the rank.
    softmax=lambda x, dim, dtype: F.softmax(
        x, single(dim, 0 if x.ndim in (0, 1, 3) else 1), dtype=dtype
    ),
)
Family("special.").alias(softmax="softmax")
