"""Paddle's spellings of a sliding window and of a memory layout, for convolution and pooling."""

import functools
from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim, Shape, known_less
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.windows import Window, Windows
from oarlock.paddle import _args as args
from oarlock.paddle.framework import checks

__all__: list[str] = []


def is_channels_last(data_format: str) -> bool:
    return checks.one_of(data_format, "data_format", ("NCHW", "NHWC")) == "NHWC"


def channels_first(x: Tensor, data_format: str) -> Tensor:
    """A batch of images in `data_format`, as the [batch, channels, height, width] that ops take."""
    if args.tensor(x, "x").spec.rank != 4:
        raise ValueError(blame(f"`x` must have 4 axes, but got shape {list(x.spec.shape)}"))
    if data_format != "NCHW" and is_channels_last(data_format):
        return ops.transpose(x, (0, 3, 1, 2))
    return x


def in_format(x: Tensor, data_format: str) -> Tensor:
    """The inverse of `channels_first`."""
    return x if data_format == "NCHW" else ops.copy(ops.transpose(x, (0, 2, 3, 1)))


def per_axis(value: Any, name: str, count: int = 2) -> tuple[int, ...]:
    """One integer for all spatial axes, or one for each."""
    if isinstance(value, float) or value is None:
        raise ValueError(blame(f"`{name}` must be one integer or {count}, but got {value!r}"))
    values = args.integers(value, name)
    if not isinstance(value, list | tuple) and len(values) == 1:
        return values * count
    if len(values) != count:
        raise ValueError(blame(f"`{name}` must be one integer or {count}, but got {list(values)}"))
    return values


def positive_per_axis(value: Any, name: str, count: int = 2) -> tuple[int, ...]:
    return tuple([checks.at_least(each, name, 1) for each in per_axis(value, name, count)])


def margins(padding: Any, data_format: str, count: int = 2) -> list[tuple[int, ...]] | None:
    """The padding before and after each spatial axis, or None for "same"."""
    if isinstance(padding, str):
        is_same = checks.one_of(padding.upper(), "padding", ("SAME", "VALID")) == "SAME"
        return None if is_same else [(0, 0)] * count
    if not isinstance(padding, list | tuple) or len(padding) == count:
        return [(size, size) for size in per_axis(padding, "padding", count)]
    if len(padding) == count + 2 and isinstance(padding[0], list | tuple):
        pairs = [per_axis(pair, "padding") for pair in padding]
        unpadded = pairs.pop(0), pairs.pop(-1 if is_channels_last(data_format) else 0)
        if unpadded != ((0, 0), (0, 0)):
            raise ValueError(blame(f"`padding` must be 0 on batch and channels, but got {padding}"))
        return pairs
    flat = per_axis(padding, "padding", 2 * count)
    return [flat[at : at + 2] for at in range(0, 2 * count, 2)]


def windows_over(
    extents: Shape,
    size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool,
    data_format: str,
) -> Windows:
    """The windows that a call's arguments describe, parsed once for each distinct call."""
    settings = map(_frozen, (size, stride, padding, dilation))
    return _windows_over(extents, ceil_mode, data_format, *settings)


def _frozen(value: Any) -> Any:
    """`value` as a cache key. Anything but text and integers, however equal to one, is refused."""
    if type(value) is int or isinstance(value, str | float) or value is None:
        return value
    if isinstance(value, list | tuple):
        return tuple([each if type(each) is int else _frozen_entry(each) for each in value])
    values = args.integers(value, "a window's setting")
    return values[0] if len(values) == 1 else values


def _frozen_entry(value: Any) -> Any:
    name = "a window's setting"
    return (
        args.integers(value, name) if isinstance(value, list | tuple) else args.integer(value, name)
    )


@functools.lru_cache(maxsize=4096, typed=True)
def _windows_over(
    extents: Shape,
    ceil_mode: bool,
    data_format: str,
    size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
) -> Windows:
    count = len(extents)
    sizes = positive_per_axis(size, "kernel_size", count)
    strides = positive_per_axis(stride, "stride", count)
    dilations = positive_per_axis(dilation, "dilation", count)
    pairs = margins(padding, data_format, count)
    if pairs is None:  # as in Paddle, "same" also switches dilation off
        pairs = [_same_margins(*each) for each in zip(extents, sizes, strides, strict=True)]
        dilations = (1,) * count
    return tuple(
        _at_least_one_step(
            Window(sizes[at], strides[at], before, after, dilations[at], ceil_mode), extents[at]
        )
        for at, (before, after) in enumerate(pairs)
    )


def _same_margins(extent: Any, size: int, stride: int) -> tuple[int, ...]:
    total = max(size - ((extent - 1) % stride if stride > 1 else 0) - 1, 0)
    return total // 2, total - total // 2


def _at_least_one_step(window: Window, extent: Dim) -> Window:
    """Paddle rounds its count of steps towards 0, so a window may overhang by under a stride."""
    slack = (window.stride - 1) * window.ceil_mode
    overhang: Any = window.span - (extent + window.before + window.after + slack)
    if known_less(0, overhang) and known_less(overhang, window.stride):
        return window._replace(after=window.after + overhang)
    return window
