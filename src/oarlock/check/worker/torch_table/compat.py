"""`paddle.compat`, whose functions promise torch's own signatures and results."""

from typing import Any

import torch
import torch.nn.functional as F

from .entries import Family, Formula

compat = Family("compat.")
functional = Family("compat.nn.functional.", in_float32=True)


def _extreme(function: Formula) -> Formula:
    return lambda x, args, kwargs=None: function(x, *args, **kwargs or {})


def _median(function: Formula) -> Formula:
    return lambda x, dim, keepdim: function(x) if dim is None else function(x, dim, keepdim)


@compat
def split(x: torch.Tensor, split_size_or_sections: Any, dim: int) -> Any:
    """An empty axis has no parts in Paddle, and one in torch."""
    parts = x.split(split_size_or_sections, dim)
    return parts if x.shape[dim] or not isinstance(split_size_or_sections, int) else []


compat.same(torch, _extreme, "max min")
compat.same(torch, _median, "median nanmedian")
compat.define(
    equal=lambda x, other: torch.equal(x, other),
    slogdet=lambda x: torch.linalg.slogdet(x),
    sort=lambda x, dim, descending, stable: x.sort(dim=dim, descending=descending, stable=True),
    unique=lambda x, sorted, return_inverse, return_counts, dim: torch.unique(
        x.detach(), sorted, return_inverse, return_counts, dim
    ),
)
functional.define(
    linear=lambda x, weight, bias: F.linear(x, weight, bias),
    pad=lambda x, pad, mode, value: F.pad(x, pad, mode, value),
    unfold=lambda x, kernel_size, dilation, padding, stride: F.unfold(
        x, kernel_size, dilation, padding, stride
    ),
)
functional.alias(softmax="softmax")
