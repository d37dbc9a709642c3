"""Pooling, and its inverse."""

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.paddle._translation.operands import Integers, integers, sizes
from oarlock.paddle._translation.rows.convolution import layout_of, padding_of
from oarlock.paddle._translation.table import row
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.geometry import channels_first, in_format

_KINDS = {"avg": "avg", "max": "max"}


def _function(name: str, x: Tensor) -> Any:
    return getattr(F, f"{name}{x.spec.rank - 2}d")


@row("pool2d", "pool3d")
def _pool(
    x: Tensor,
    window: Integers,
    *,
    strides: list[int],
    paddings: list[int],
    pooling_type: str,
    kernel_size: Any = (),
    ceil_mode: bool = False,
    exclusive: bool = True,
    data_format: str = "NCHW",
    global_pooling: bool = False,
    adaptive: bool = False,
    padding_algorithm: str = "EXPLICIT",
) -> Any:
    kind, layout, count = _KINDS[pooling_type], layout_of(x, data_format), x.spec.rank - 2
    if global_pooling or adaptive:
        size = [1] * count if global_pooling else sizes(window) or kernel_size
        pooled = _function(f"adaptive_{kind}_pool", x)(channels_first(x, layout, count), size)
        return in_format(pooled, layout)
    padding = padding_of(paddings, padding_algorithm)
    options = {"exclusive": exclusive} if kind == "avg" else {}
    return _function(f"{kind}_pool", x)(
        x,
        integers(window) or kernel_size,
        strides,
        0 if padding == "VALID" else padding,
        ceil_mode=ceil_mode,
        data_format=layout,
        **options,
    )


@row("max_pool2d_with_index", "max_pool3d_with_index")
def _pool_with_positions(
    x: Tensor,
    *,
    kernel_size: list[int],
    strides: list[int],
    paddings: list[int],
    global_pooling: bool = False,
    adaptive: bool = False,
    ceil_mode: bool = False,
) -> Any:
    if global_pooling or adaptive:
        return _function("adaptive_max_pool", x)(x, 1 if global_pooling else kernel_size, True)
    return _function("max_pool", x)(x, kernel_size, strides, paddings, True, ceil_mode)


@row("lp_pool2d")
def _norm_pool(
    x: Tensor,
    *,
    norm_type: float,
    kernel_size: list[int],
    strides: list[int],
    paddings: list[int],
    ceil_mode: bool,
    data_format: str,
    padding_algorithm: str,
) -> Tensor:
    padding = padding_of(paddings, padding_algorithm)
    return F.lp_pool2d(x, norm_type, kernel_size, strides, padding, ceil_mode, data_format)


@row("fractional_max_pool2d", "fractional_max_pool3d")
def _fractional_pool(x: Tensor, *, output_size: Any, kernel_size: Any, random_u: float) -> Any:
    window = kernel_size if any(kernel_size) else None
    return _function("fractional_max_pool", x)(x, output_size, window, random_u or None, True)


@row("unpool", "unpool3d")
def _unpool(
    x: Tensor,
    positions: Tensor,
    size: Integers,
    *,
    ksize: list[int],
    strides: list[int],
    padding: Any = (),
    paddings: Any = (),
    output_size: Any = (),
) -> Any:
    wanted = integers(size) or output_size
    wanted = None if any(n == -1 or n == 0 for n in wanted) else wanted
    unpool = _function("max_unpool", x)
    return unpool(x, positions, ksize, strides, padding or paddings, output_size=wanted)
