"""What a user of torch would call, where the reference table spells a formula out.

The table is written to be right in every corner, and its `max_pool2d` takes a dozen calls. An idiom
covers the usual arguments only: it is timed if it gives the table's result, and dropped otherwise.
It receives Paddle's arguments as attributes, the first also as `x`.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .torch_table.values import as_dtype, listed

Idiom = Callable[[Any], Any]


def _in_any_layout(compute: Callable[[Tensor, Any], Tensor]) -> Idiom:
    """torch takes channels-last data as a view with its channels first."""

    def idiom(a: Any) -> Tensor:
        if (getattr(a, "data_format", None) or "NC").startswith("NC"):
            return compute(a.x, a)
        return compute(a.x.movedim(-1, 1), a).movedim(1, -1)

    return idiom


def _padding(a: Any) -> Any:
    return a.padding.lower() if isinstance(a.padding, str) else a.padding


def _of_rank(rank: int) -> dict[str, Idiom]:
    def named(pattern: str) -> Any:
        return getattr(F, pattern.format(f"{rank}d"))

    forms: dict[str, Callable[[Tensor, Any], Tensor]] = {
        "conv{}": lambda x, a: named("conv{}")(
            x, a.weight, a.bias, a.stride, _padding(a), a.dilation, a.groups
        ),
        "conv{}_transpose": lambda x, a: named("conv_transpose{}")(
            x, a.weight, a.bias, a.stride, a.padding, a.output_padding, a.groups, a.dilation
        ),
        "max_pool{}": lambda x, a: named("max_pool{}")(
            x, a.kernel_size, a.stride, a.padding, 1, a.ceil_mode, a.return_mask
        ),
        "avg_pool{}": lambda x, a: named("avg_pool{}")(
            x, a.kernel_size, a.stride or a.kernel_size, a.padding, a.ceil_mode, not a.exclusive
        ),
        "adaptive_avg_pool{}": lambda x, a: named("adaptive_avg_pool{}")(x, a.output_size),
        "adaptive_max_pool{}": lambda x, a: named("adaptive_max_pool{}")(
            x, a.output_size, a.return_mask
        ),
    }
    return {name.format(f"{rank}d"): _in_any_layout(form) for name, form in forms.items()}


def _batch_norm(x: Tensor, a: Any) -> Tensor:
    mean, variance = a.running_mean, a.running_var
    training = a.training if a.use_global_stats is None else not a.use_global_stats
    return F.batch_norm(x, mean, variance, a.weight, a.bias, training, 1 - a.momentum, a.epsilon)


def _cross_entropy(a: Any) -> Tensor:
    logits = a.x.flatten(0, -2)
    label = a.label.flatten(0, -2) if a.soft_label else a.label.flatten()
    ignored = -100 if a.soft_label else a.ignore_index
    options = {"ignore_index": ignored, "label_smoothing": a.label_smoothing}
    return F.cross_entropy(logits, label, a.weight, reduction=a.reduction, **options)


def _attention(a: Any) -> Tensor:
    heads_first = [each.transpose(1, 2) for each in (a.x, a.key, a.value)]
    rate = a.dropout_p if a.training else 0.0
    mixed = F.scaled_dot_product_attention(*heads_first, a.attn_mask, rate, a.is_causal)
    return mixed.transpose(1, 2)


def _pad(x: Tensor, a: Any) -> Tensor:
    return F.pad(x, a.pad, a.mode, a.value if a.mode == "constant" else None)


def _set_item(a: Any) -> Tensor:
    """On a copy, as Paddle's is timed."""
    copy = a.x.clone()
    copy[a.index] = a.value
    return copy


def _extreme(reduce: Callable[..., Tensor]) -> Idiom:
    return lambda a: reduce(a.x, () if a.axis is None else a.axis, a.keepdim)


def _maker(make: Callable[..., Tensor]) -> Idiom:
    return lambda a: make(a.x, dtype=as_dtype(a.dtype))


IDIOMS: dict[str, Idiom] = {
    **_of_rank(1),
    **_of_rank(2),
    **_of_rank(3),
    "interpolate": _in_any_layout(
        lambda x, a: F.interpolate(x, a.size, a.scale_factor, a.mode, a.align_corners or None)
    ),
    "pad": _in_any_layout(_pad),
    "__setitem__": _set_item,
    "pixel_shuffle": _in_any_layout(lambda x, a: F.pixel_shuffle(x, a.upscale_factor)),
    "prelu": _in_any_layout(lambda x, a: F.prelu(x, a.weight)),
    "batch_norm": _in_any_layout(_batch_norm),
    "group_norm": _in_any_layout(
        lambda x, a: F.group_norm(x, a.num_groups, a.weight, a.bias, a.epsilon)
    ),
    "instance_norm": _in_any_layout(
        lambda x, a: F.instance_norm(x, weight=a.weight, bias=a.bias, eps=a.eps)
    ),
    "layer_norm": lambda a: F.layer_norm(
        a.x, listed(a.normalized_shape), a.weight, a.bias, a.epsilon
    ),
    "linear": lambda a: F.linear(a.x, a.weight.t(), a.bias),
    "embedding": lambda a: F.embedding(a.x, a.weight),
    "dropout": lambda a: F.dropout(a.x, a.p, a.training),
    "hardsigmoid": lambda a: F.hardsigmoid(a.x),
    "scaled_dot_product_attention": _attention,
    "cross_entropy": _cross_entropy,
    "binary_cross_entropy": lambda a: F.binary_cross_entropy(
        a.x, a.label, a.weight, reduction=a.reduction
    ),
    "binary_cross_entropy_with_logits": lambda a: F.binary_cross_entropy_with_logits(
        a.x, a.label, a.weight, reduction=a.reduction, pos_weight=a.pos_weight
    ),
    "l1_loss": lambda a: F.l1_loss(a.x, a.label, reduction=a.reduction),
    "mse_loss": lambda a: F.mse_loss(a.x, a.label, reduction=a.reduction),
    "smooth_l1_loss": lambda a: F.huber_loss(a.x, a.label, a.reduction, a.delta),
    "max": _extreme(torch.amax),
    "min": _extreme(torch.amin),
    "addmm": lambda a: torch.addmm(a.input, a.given["x"], a.y, beta=a.beta, alpha=a.alpha),
    "dot": lambda a: torch.dot(a.x, a.y),
    "lerp": lambda a: torch.lerp(a.x, a.y, a.weight),
    "scale": lambda a: torch.mul(a.x, a.scale),
    "masked_fill": lambda a: torch.masked_fill(a.x, a.mask, a.value),
    "take_along_axis": lambda a: torch.take_along_dim(a.x, a.indices, a.axis),
    "put_along_axis": lambda a: torch.scatter(a.x, a.axis, a.indices, a.values),
    "scatter": lambda a: torch.index_copy(a.x, 0, a.index, a.updates),
    "select_scatter": lambda a: torch.select_scatter(a.x, a.values, a.axis, a.index),
    "slice_scatter": lambda a: torch.slice_scatter(
        a.x, a.value, *a.axes, *a.starts, *a.ends, *a.strides
    ),
    "diagonal_scatter": lambda a: torch.diagonal_scatter(a.x, a.y, a.offset, a.axis1, a.axis2),
    "take": lambda a: torch.take(a.x, a.index),
    "diag": lambda a: torch.diag(a.x, a.offset),
    "linspace": lambda a: torch.linspace(a.x, a.stop, a.num, dtype=as_dtype(a.dtype)),
    "bernoulli": lambda a: torch.bernoulli(a.x),
    "poisson": lambda a: torch.poisson(a.x),
    "multinomial": lambda a: torch.multinomial(a.x, a.num_samples, a.replacement),
    "randperm": lambda a: torch.randperm(a.x, dtype=as_dtype(a.dtype)),
    "randint": lambda a: torch.randint(a.x, a.high, a.shape, dtype=as_dtype(a.dtype)),
    "normal": lambda a: torch.normal(a.x, a.std, *([a.shape] if a.shape else [])),
    "uniform": lambda a: torch.empty(a.x, dtype=as_dtype(a.dtype)).uniform_(a.min, a.max),
    "standard_normal": _maker(torch.randn),
    "broadcast_shape": lambda a: list(torch.broadcast_shapes(a.x, a.y_shape)),
    "assign": lambda a: torch.clone(a.x),
    "arange": lambda a: torch.arange(
        *((a.x,) if a.end is None else (a.x, a.end, a.step)), dtype=as_dtype(a.dtype)
    ),
    "full": lambda a: torch.full(a.x, a.fill_value, dtype=as_dtype(a.dtype)),
    "full_like": lambda a: torch.full_like(a.x, a.fill_value, dtype=as_dtype(a.dtype)),
    **{
        name + like: _maker(getattr(torch, name + like))
        for name in ("zeros", "ones", "empty", "rand", "randn")
        for like in ("", "_like")
    },
}
