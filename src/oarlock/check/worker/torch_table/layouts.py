"""Data formats and the forms of padding, shared by the functions that slide a window."""

from collections.abc import Callable
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from .values import listed, map_tensors, per_axis

# The elements added before and after each spatial axis.
Margins = list[tuple[int, int]]


def channels_last(data_format: str | None) -> bool:
    return data_format is not None and data_format[1].upper() != "C"


def to_first(x: Tensor, data_format: str | None) -> Tensor:
    """`x` with its channels on axis 1, where torch expects them."""
    return x.movedim(-1, 1) if channels_last(data_format) else x


def from_first(x: Tensor, data_format: str | None) -> Tensor:
    return x.movedim(1, -1) if channels_last(data_format) else x


def plane_by_plane(function: Callable[[Tensor], Any], x: Tensor) -> Any:
    """`function` of each channel as a sample: torch accepts 0 samples, but not 0 channels."""
    result = function(x.flatten(0, 1)[:, None])
    return map_tensors(lambda y: y[:, 0].unflatten(0, x.shape[:2]), result)


def per_channel(vector: Tensor | None, x: Tensor) -> Tensor | None:
    """A vector shaped to broadcast over axis 1 of `x`."""
    return None if vector is None else vector.reshape(-1, *[1] * (x.ndim - 2))


def pairs(flat: list[int]) -> Margins:
    return list(zip(flat[::2], flat[1::2], strict=True))


def is_same(padding: Any) -> bool:
    return isinstance(padding, str) and padding.upper() == "SAME"


def margins(padding: Any, sizes: Any, kernel: Any, stride: Any, data_format: str | None) -> Margins:
    """Padding given as a word, one number, one or two for each axis, or a pair for every axis."""
    rank = len(sizes)
    if is_same(padding):
        spans = zip(sizes, kernel, stride, strict=True)
        totals = [max((-(-size // step) - 1) * step + span - size, 0) for size, span, step in spans]
        return [(total // 2, total - total // 2) for total in totals]
    amounts = listed(0 if isinstance(padding, str) else padding)
    if isinstance(amounts[0], list):
        spatial = amounts[1:-1] if channels_last(data_format) else amounts[2:]
        return [(before, after) for before, after in spatial]
    if len(amounts) == 2 * rank:
        return pairs(amounts)
    return [(amount, amount) for amount in per_axis(amounts, rank)]


def padded(x: Tensor, around: Margins, value: float = 0) -> Tensor:
    """`x` with margins on its last axes. A negative margin crops."""
    return F.pad(x, [amount for pair in reversed(around) for amount in pair], value=value)
