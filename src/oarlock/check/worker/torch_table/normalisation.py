"""Normalisation layers' functions."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .entries import Family, require
from .layouts import from_first, padded, per_channel, to_first
from .values import affine, listed, overwrite, unit_for

functional = Family("nn.functional.", in_float32=True, follows_input=True)


def _centred(x: Tensor, axes: list[int]) -> Tensor:
    """The second step takes out the rounding error of the first mean."""
    x = x - x.mean(axes, keepdim=True)
    return x - x.mean(axes, keepdim=True)


def standardised(x: Tensor, axes: Any, epsilon: float, centres: bool = True) -> Tensor:
    axes = list(axes)
    unit = unit_for(x, axes)
    x = x / unit
    x = _centred(x, axes) if centres else x
    return x * torch.rsqrt(x.square().mean(axes, keepdim=True) + epsilon / unit / unit)


def _over_last(x: Tensor, shape: Any, epsilon: float, centres: bool, *terms: Any) -> Tensor:
    sizes = listed(shape)
    if not sizes or list(x.shape[-len(sizes) :]) != sizes:
        raise ValueError(f"{sizes} does not end the shape {list(x.shape)}")
    y = standardised(x, range(-len(sizes), 0), epsilon, centres)
    return affine(y, *[None if term is None else term.reshape(sizes) for term in terms])


def _by_channel(x: Tensor, weight: Any, bias: Any, data_format: str) -> Tensor:
    return from_first(affine(x, per_channel(weight, x), per_channel(bias, x)), data_format)


@functional
def layer_norm(x: Tensor, normalized_shape: Any, weight: Any, bias: Any, epsilon: float) -> Tensor:
    return _over_last(x, normalized_shape, epsilon, True, weight, bias)


@Family("nn.functional.")
def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    epsilon: float,
    data_format: str,
    use_global_stats: bool | None,
) -> Tensor:
    """Paddle's running variance follows the biased estimate, where torch's follows the unbiased."""
    y = to_first(x, data_format).to(torch.promote_types(x.dtype, torch.float32))
    if not training if use_global_stats is None else use_global_stats:
        mean, variance = (each.detach().to(y.dtype) for each in (running_mean, running_var))
        F.batch_norm(y.detach(), mean, variance)  # for its checks: its own result loses digits
        y = (y - per_channel(mean, y)) * per_channel(torch.rsqrt(variance + epsilon), y)
    else:
        axes = [0, *range(2, y.ndim)]
        variance = _centred(y, axes).square().mean(axes)
        for running, batch in (running_mean, y.mean(axes)), (running_var, variance):
            if y.numel():
                overwrite(running, (momentum * running + (1 - momentum) * batch).to(running.dtype))
        y = standardised(y, axes, epsilon)
    return _by_channel(y, weight, bias, data_format).to(x.dtype)


@functional
def instance_norm(
    x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    data_format: str,
) -> Tensor:
    """Paddle documents the running statistics and their `momentum` as obsolete."""
    require(use_input_stats, "`use_input_stats=False`")
    x = to_first(x, data_format)
    y = standardised(x[..., None], range(2, x.ndim + 1), eps)[..., 0]
    return _by_channel(y, weight, bias, data_format)


@functional
def group_norm(
    x: Tensor, num_groups: int, epsilon: float, weight: Any, bias: Any, data_format: str
) -> Tensor:
    x = to_first(x, data_format)
    groups = x.unflatten(1, (num_groups, -1))
    y = standardised(groups, range(2, groups.ndim), epsilon).flatten(1, 2)
    return _by_channel(y, weight, bias, data_format)


@functional
def local_response_norm(
    x: Tensor, size: int, alpha: float, beta: float, k: float, data_format: str
) -> Tensor:
    x = to_first(x, data_format)
    squares = padded(x.square().movedim(1, -1), [(size // 2, (size - 1) // 2)])
    energy = squares.unfold(-1, size, 1).mean(-1).movedim(-1, 1)
    return from_first(x / (k + alpha * energy) ** beta, data_format)


functional.define(
    rms_norm=lambda x, normalized_shape, weight, eps: _over_last(
        x, normalized_shape, eps, False, weight
    ),
)
Family().alias(group_norm="nn.functional.group_norm", layer_norm="nn.functional.layer_norm")
