"""Paddle's spellings of a sliding window and of a memory layout, which spatial functions share."""

import functools
from collections.abc import Collection
from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim, Shape, known_less, minimum, product
from oarlock.core.dtype import DType
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import replaced
from oarlock.ops.windows import Window, Windows
from oarlock.paddle import _args as args
from oarlock.paddle.framework import checks

__all__: list[str] = []


FORMATS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}
"""For each number of spatial axes, the layouts with channels first and last."""

EVERY_FORMAT = tuple([layout for layouts in FORMATS.values() for layout in layouts])


def is_channels_last(data_format: str, choices: Collection[str] = EVERY_FORMAT) -> bool:
    return checks.one_of(data_format, "data_format", choices)[1] != "C"


def with_rank(x: Any, rank: int, name: str = "x", error: type[Exception] = ValueError) -> Tensor:
    checked = args.tensor(x, name)
    if checked.spec.rank != rank:
        raise error(blame(f"`{name}` must have {rank} axes, but got shape {list(x.spec.shape)}"))
    return checked


def channels_first(x: Tensor, data_format: str, count: int = 2) -> Tensor:
    """A batch with `count` spatial axes, as the [batch, channels, *spatial] that ops take."""
    with_rank(x, count + 2)
    if data_format != FORMATS[count][0] and is_channels_last(data_format, FORMATS[count]):
        return ops.transpose(x, (0, count + 1, *range(1, count + 1)))
    return x


def in_format(x: Tensor, data_format: str) -> Tensor:
    """The inverse of `channels_first`."""
    if data_format[1] == "C":
        return x
    return ops.copy(ops.transpose(x, (0, *range(2, x.spec.rank), 1)))


def along_axis(values: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, shaped to broadcast along one of `rank` axes."""
    return ops.reshape(values, (values.spec.size, *[1] * (rank - 1 - axis)))


def counting(count: Dim, dtype: DType, like: Tensor) -> Tensor:
    """0, 1, 2... on the device of `like`. Tables made from it work for symbolic sizes too."""
    return ops.cast(ops.numbering((count,), like.spec.device), dtype)


def measure(size: Dim, dtype: DType) -> Tensor:
    """A size as a 0-D tensor, whose arithmetic rounds as `dtype` does."""
    return ops.stored(ops.size_of(size), dtype)


def blended_along(x: Tensor, axis: int, places: Tensor, weights: Tensor) -> Tensor:
    """`x` with one axis made of weighted sums of its elements, by tables [taps, new size]."""
    shape, tables = x.spec.shape, (1, *places.spec.shape)
    rows = ops.reshape(x, (1, product(shape[:axis]), shape[axis], product(shape[axis + 1 :])))
    result = ops.blend(rows, ops.reshape(places, tables), ops.reshape(weights, tables))
    return ops.reshape(result, replaced(shape, axis, tables[2]))


def by_keyword(
    values: tuple[Any, ...], first: int, names: tuple[str, ...], keywords: dict[str, Any]
) -> tuple[Any, ...]:
    """Move a call's arguments from position `first` on into its keywords, under `names`."""
    moved = dict(zip(names, values[first:], strict=False))
    if len(values) > first + len(names) or moved.keys() & keywords.keys():
        raise TypeError(blame(f"give each of {', '.join(names)} once, and nothing after them"))
    keywords.update(moved)
    return values[:first]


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


def sizes_in(value: Any, name: str, least: int, count: int | None = None) -> Shape:
    """Sizes of at least `least`, which may be symbolic: `count` of them, or any number."""
    sizes = args.integers(value, name) if count is None else per_axis(value, name, count)
    for size in sizes:
        if known_less(size, least):
            raise ValueError(blame(f"`{name}` must be at least {least}, but got {size}"))
    return sizes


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
    transposed: bool = False,
) -> Windows:
    """The windows that a call's arguments describe, parsed once for each distinct call."""
    settings = map(_frozen, (size, stride, padding, dilation))
    return _windows_over(extents, ceil_mode, data_format, transposed, *settings)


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
    transposed: bool,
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
    windows = [
        Window(sizes[at], strides[at], before, after, dilations[at], ceil_mode)
        for at, (before, after) in enumerate(pairs)
    ]
    return tuple(windows if transposed else map(at_least_one_step, windows, extents))


def _same_margins(extent: Dim, size: int, stride: int) -> tuple[Any, ...]:
    """Just enough for ceil(extent / stride) steps. Under a stride it is as symbolic as `extent`."""
    left_over = extent + stride - 1 - (extent + stride - 1) // stride * stride
    total = size - 1 - minimum(left_over, size - 1)
    return total // 2, total - total // 2


def at_least_one_step(window: Window, extent: Dim) -> Window:
    """Paddle rounds its count of steps towards 0, so a window may overhang by under a stride."""
    slack = (window.stride - 1) * window.ceil_mode
    overhang: Any = window.span - (extent + window.before + window.after + slack)
    if known_less(0, overhang) and known_less(overhang, window.stride):
        return window._replace(after=window.after + overhang)
    return window
