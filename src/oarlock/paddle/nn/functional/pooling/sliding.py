"""Pooling over windows of one size, which move by a stride."""

import math
from typing import Any

from oarlock import ops
from oarlock.core.dim import known_less, product
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, number
from oarlock.ops.windows import Windows, steps_over
from oarlock.paddle._floats import doubled, uncast, widened
from oarlock.paddle._public import INPUT, public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import (
    along_axis,
    channels_first,
    counting,
    in_format,
    windows_over,
)

__all__ = [
    "avg_pool1d", "avg_pool2d", "avg_pool3d", "lp_pool1d", "lp_pool2d", "max_pool1d", "max_pool2d",
    "max_pool3d",
]  # fmt: skip

_PACKAGE = "paddle.nn.functional"
_Settings = tuple[Any, Any, Any, bool]
"""`kernel_size`, `stride`, `padding` and `ceil_mode`."""


def _windowed(
    count: int, x: Tensor, settings: _Settings, data_format: str
) -> tuple[Tensor, Windows]:
    x = channels_first(x, data_format, count)
    size, stride, padding, ceil_mode = settings
    if ceil_mode and isinstance(padding, str) and padding.upper() == "VALID":
        raise ValueError(blame('`ceil_mode` must be False when `padding` is "valid", but got True'))
    stride = size if stride is None else stride
    return x, windows_over(x.spec.shape[2:], size, stride, padding, 1, bool(ceil_mode), data_format)


def _largest(x: Tensor, windows: Windows) -> tuple[Tensor, Tensor]:
    extents = x.spec.shape[2:]
    if 0 in extents and 0 not in steps_over(windows, extents):  # Paddle fills such a result with 0
        x = ops.pad(x, ((0, 0), (0, 0), *[(w.before, w.after) for w in windows]), number(0))
        windows = tuple([window._replace(before=0, after=0) for window in windows])
    return ops.max_pool(x, windows)


def _maxima(count: int, x: Tensor, settings: _Settings, return_mask: bool, data_format: str) -> Any:
    x, windows = _windowed(count, x, settings, data_format)
    if return_mask and data_format[1] != "C":
        raise ValueError(blame(f"`return_mask` needs the channels first, but got {data_format}"))
    largest, position = _largest(x, windows)
    if not return_mask:
        return in_format(largest, data_format)
    is_inside = position < ops.size_of(product(x.spec.shape[2:]))
    return largest, ops.where(is_inside, position, -1)


@uncast
def _means(
    count: int,
    x: Tensor,
    settings: _Settings,
    exclusive: bool,
    divisor_override: float | None,
    data_format: str,
) -> Tensor:
    x, windows = _windowed(count, x, settings, data_format)
    sums = ops.sum_pool(widened(x), windows)  # a float16 sum could overflow
    counts = _window_counts(sums, windows, x, bool(exclusive))
    if divisor_override is not None:
        area = math.prod(window.size for window in windows)
        counts = counts * (checks.real(divisor_override, "divisor_override") / area)
    return in_format(ops.cast(sums / counts, x.spec.dtype), data_format)


def _window_counts(sums: Tensor, windows: Windows, x: Tensor, exclusive: bool) -> Any:
    """What each window's sum is divided by: one number if they all agree."""
    counts: Any = 1
    steps = steps_over(windows, x.spec.shape[2:])
    for axis, window in enumerate(windows, 2):
        # Paddle counts as much padding after the image as there is before it.
        margin = 0 if exclusive else window.before
        if (
            not window.ceil_mode
            and window.before == margin
            and known_less(window.after, margin + 1)
        ):
            counts *= window.size
            continue
        starts = counting(steps[axis - 2], sums.spec.dtype, x) * window.stride
        starts = starts - ops.size_of(window.before)
        ends = ops.minimum(starts + window.size, ops.size_of(x.spec.shape[axis] + margin))
        # Negative far out in the padding, where it leaves the sum of 0 as it is.
        lengths = ends - ops.maximum(starts, ops.size_of(-margin))
        counts = along_axis(lengths, axis, x.spec.rank) * counts
    return counts


@uncast
def _norms(
    count: int, x: Tensor, norm_type: float, settings: _Settings, data_format: str
) -> Tensor:
    x, windows = _windowed(count, x, settings, data_format)
    power = checks.real(norm_type, "norm_type")
    if power == 0:
        raise ValueError(blame("`norm_type` must not be 0"))
    if math.isinf(power):
        extreme = _largest(x, windows)[0] if power > 0 else -_largest(-x, windows)[0]
        return in_format(extreme, data_format)
    wide = doubled(widened(checks.floats(x)))  # a high power soon overflows float32, or vanishes
    sums = ops.sum_pool(ops.power(wide, power), windows)
    if power > 1:  # the root has no slope at 0, where a norm takes the subgradient 0
        is_flat = ops.equal(sums, 0)
        roots = ops.where(is_flat, 0, ops.power(ops.where(is_flat, 1, sums), 1 / power))
    else:
        roots = ops.power(sums, 1 / power)
    return in_format(ops.cast(roots, x.spec.dtype), data_format)


def ceil_mode_fifth(values: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
    """As in torch, a bool that comes fifth and last is `ceil_mode`."""
    if len(values) == 5 and isinstance(values[4], bool):
        keywords["ceil_mode"] = values[4]
        return values[:4]
    return values


@public(_PACKAGE)
def max_pool1d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """Each window's largest value and, with `return_mask`, its flat position in the channel."""
    return _maxima(1, x, (kernel_size, stride, padding, ceil_mode), return_mask, "NCL")


@public(_PACKAGE)
def max_pool2d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """Each window's largest value and, with `return_mask`, its flat position in the channel."""
    return _maxima(2, x, (kernel_size, stride, padding, ceil_mode), return_mask, data_format)


@public(_PACKAGE)
def max_pool3d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """Each window's largest value and, with `return_mask`, its flat position in the channel."""
    return _maxima(3, x, (kernel_size, stride, padding, ceil_mode), return_mask, data_format)


@public(_PACKAGE)
def avg_pool1d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Tensor:
    """Each window's mean, without its padding if `exclusive`."""
    return _means(1, x, (kernel_size, stride, padding, ceil_mode), exclusive, None, "NCL")


@public(_PACKAGE)
def avg_pool2d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Each window's mean, without its padding if `exclusive`.

    `divisor_override` scales that mean by the window's size over the number given.
    """
    settings = kernel_size, stride, padding, ceil_mode
    return _means(2, x, settings, exclusive, divisor_override, data_format)


@public(_PACKAGE)
def avg_pool3d(
    x: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Each window's mean, without its padding if `exclusive`.

    `divisor_override` scales that mean by the window's size over the number given.
    """
    settings = kernel_size, stride, padding, ceil_mode
    return _means(3, x, settings, exclusive, divisor_override, data_format)


@public(_PACKAGE, aliases=INPUT, respell=ceil_mode_fifth)
def lp_pool1d(
    x: Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Each window's sum(x ** norm_type) ** (1 / norm_type). No absolute value is taken."""
    return _norms(1, x, norm_type, (kernel_size, stride, padding, ceil_mode), data_format)


@public(_PACKAGE, aliases=INPUT, respell=ceil_mode_fifth)
def lp_pool2d(
    x: Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Each window's sum(x ** norm_type) ** (1 / norm_type). No absolute value is taken."""
    return _norms(2, x, norm_type, (kernel_size, stride, padding, ceil_mode), data_format)
