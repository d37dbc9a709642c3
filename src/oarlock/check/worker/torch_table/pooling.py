"""Pooling over sliding, adaptive and fractional windows, and unpooling."""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .entries import Family, Formula, Random, require
from .layouts import from_first, margins, padded, plane_by_plane, to_first
from .values import per_axis

functional = Family("nn.functional.", in_float32=True)


class _Windows:
    """The windows that slide over a channels-first tensor."""

    def __init__(
        self, x: Tensor, kernel: Any, stride: Any, padding: Any, ceil_mode: bool, data_format: str
    ) -> None:
        self.sizes = x.shape[2:]
        self.kernel = per_axis(kernel, len(self.sizes))
        self.stride = self.kernel if stride is None else per_axis(stride, len(self.sizes))
        self.around = margins(padding, self.sizes, self.kernel, self.stride, data_format)
        # How far the last window of each axis hangs over the padding.
        axes = zip(self.sizes, self.around, self.kernel, self.stride, strict=True)
        self.overhang = [
            (0, (span - size - sum(pair)) % step if ceil_mode and padding != "VALID" else 0)
            for size, pair, span, step in axes
        ]

    def of(self, x: Tensor, padding: float = 0) -> Tensor:
        """Each window's elements along a new last axis."""
        return self._cut(padded(padded(x, self.around, padding), self.overhang, padding))

    def inclusive_counts(self, ones: Tensor) -> Tensor:
        """Paddle counts as much padding after the image as there is before it."""
        counted = padded(ones, [(before, before) for before, _ in self.around], 1)
        rest = [
            (0, after + beyond - before)
            for (before, after), (_, beyond) in zip(self.around, self.overhang, strict=True)
        ]
        return self._cut(padded(counted, rest)).sum(-1)

    def _cut(self, x: Tensor) -> Tensor:
        rank = len(self.sizes)
        for span, step in zip(self.kernel, self.stride, strict=True):
            # Each step appends an axis, so the next to unfold is always as far from the end.
            x = x.unfold(-rank, span, step)
        return x.flatten(-rank)

    def maxima(self, x: Tensor, return_mask: bool) -> Any:
        require(all(self.sizes), "the maximum of padding alone")
        places = torch.arange(math.prod(self.sizes)).reshape(self.sizes)
        return _maxima(self.of(x, -math.inf), self.of(places, -1), return_mask)


def _maxima(windows: Tensor, places: Tensor, return_mask: bool) -> Any:
    values, chosen = windows.max(-1, keepdim=True)
    places = places.expand(windows.shape)
    # Padding ties with -inf, and loses to the window's first pixel.
    chosen = torch.where(values == -math.inf, (places >= 0).int().argmax(-1, keepdim=True), chosen)
    values = windows.gather(-1, chosen)[..., 0]
    return (values, places.gather(-1, chosen)[..., 0].int()) if return_mask else values


def _max_pool(
    x: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    return_mask: bool,
    ceil_mode: bool,
    data_format: str = "NCL",
) -> Any:
    x = to_first(x, data_format)
    windows = _Windows(x, kernel_size, stride, padding, ceil_mode, data_format)
    if return_mask:
        return [from_first(part, data_format) for part in windows.maxima(x, True)]
    return from_first(windows.maxima(x, False), data_format)


def _avg_pool(
    x: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    exclusive: bool,
    divisor_override: float | None = None,
    data_format: str = "NCL",
) -> Tensor:
    x = to_first(x, data_format)
    windows = _Windows(x, kernel_size, stride, padding, ceil_mode, data_format)
    ones = x.new_ones(x.shape[2:])
    counts = windows.of(ones, 0).sum(-1) if exclusive else windows.inclusive_counts(ones)
    divisor = counts if divisor_override is None else divisor_override
    require(not x.numel() or counts.all(), "the mean of padding alone")
    return from_first(windows.of(x).sum(-1) / divisor, data_format)


def _lp_pool(
    x: Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    data_format: str,
) -> Tensor:
    x = to_first(x, data_format)
    windows = _Windows(x, kernel_size, stride, padding, ceil_mode, data_format)
    if math.isinf(norm_type):
        sign = math.copysign(1, norm_type)
        return from_first(sign * windows.maxima(sign * x, False), data_format)
    return from_first(windows.of(x**norm_type).sum(-1) ** (1 / norm_type), data_format)


def _output_sizes(x: Tensor, output_size: Any) -> list[int]:
    """None keeps the input's size."""
    sizes = zip(per_axis(output_size, x.ndim - 2), x.shape[2:], strict=True)
    return [size if wanted is None else wanted for wanted, size in sizes]


def _adaptive_avg(pool: Formula) -> Formula:
    def formula(x: Tensor, output_size: Any, data_format: str = "NCL") -> Tensor:
        x = to_first(x, data_format)
        sizes = _output_sizes(x, output_size)
        return from_first(plane_by_plane(lambda planes: pool(planes, sizes), x), data_format)

    return formula


def _adaptive_max(pool: Formula) -> Formula:
    def formula(x: Tensor, output_size: Any, return_mask: bool) -> Any:
        require(not (return_mask and x.isnan().any()), "which of several NaNs is the maximum")
        sizes = _output_sizes(x, output_size)
        values, places = plane_by_plane(lambda planes: pool(planes, sizes, True), x)
        return (values, places.int()) if return_mask else values

    return formula


def _fractional_windows(size: int, count: int, span: int, u: float) -> Tensor:
    """Positions along one axis, a row for each window. A short window repeats its last."""
    # Paddle places the windows in single precision, which decides where some of them start.
    ratio = np.float32(size - span) / np.float32(max(count - bool(span), 1))
    shift = np.float32(u)
    if not span:
        base = size // count
        shift *= min((base + 2) / ratio - 1, (size + 1 - base) / ratio - (count - 1))
    steps = np.arange(count + 1, dtype=np.float32)
    edges = torch.from_numpy((steps + shift) * ratio).long() - int(shift * ratio)
    starts = edges[:-1]
    ends = (starts + span if span else edges[1:]).clamp(max=size)
    return torch.minimum(starts[:, None] + torch.arange((ends - starts).max()), ends[:, None] - 1)


def _fractional_max_pool(
    x: Tensor, output_size: Any, kernel_size: Any, random_u: float | None, return_mask: bool
) -> Any:
    rank = x.ndim - 2
    axes = zip(_output_sizes(x, output_size), per_axis(kernel_size or 0, rank), strict=True)
    places = torch.zeros((), dtype=torch.int64)
    for axis, (count, span) in enumerate(axes):
        size = x.shape[2 + axis]
        places = places[..., None, None] * size + _fractional_windows(
            size, count, span, random_u or 0.5
        )
    places = places.permute(*range(0, 2 * rank, 2), *range(1, 2 * rank, 2)).flatten(rank)
    result = _maxima(x.flatten(2)[:, :, places], places, return_mask)
    if not random_u:
        raise Random(result)
    return result


def _max_unpool(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    data_format: str,
    output_size: Any,
) -> Tensor:
    x, indices = to_first(x, data_format), to_first(indices, data_format)
    windows = _Windows(x, kernel_size, stride, padding, False, data_format)
    axes = zip(windows.sizes, windows.around, windows.kernel, windows.stride, strict=True)
    natural = [(size - 1) * step + span - sum(pair) for size, pair, span, step in axes]
    sizes = natural if output_size is None else output_size[-len(natural) :]
    blank = x.new_zeros(*x.shape[:2], math.prod(sizes))
    filled = blank.scatter(2, indices.flatten(2).long(), x.flatten(2))
    return from_first(filled.unflatten(2, sizes), data_format)


def _in_ranks(name: str, formula: Formula, ranks: str) -> None:
    functional.define(**{f"{name}{rank}d": formula for rank in ranks})


_in_ranks("max_pool", _max_pool, "123")
_in_ranks("avg_pool", _avg_pool, "123")
_in_ranks("lp_pool", _lp_pool, "12")
_in_ranks("fractional_max_pool", _fractional_max_pool, "23")
_in_ranks("max_unpool", _max_unpool, "123")
functional.same(F, _adaptive_avg, "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d")
functional.same(F, _adaptive_max, "adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d")
Family().alias(adaptive_avg_pool1d="nn.functional.adaptive_avg_pool1d")
