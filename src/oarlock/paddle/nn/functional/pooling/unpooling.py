"""The partial inverse of max pooling."""

from typing import Any

from oarlock import ops
from oarlock.core.dim import Shape, known_less, product
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_indices, require_shape
from oarlock.ops.windows import Windows
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import (
    FORMATS,
    counting,
    sizes_in,
    windows_over,
    with_rank,
)

__all__ = ["max_unpool1d", "max_unpool2d", "max_unpool3d"]


def _unpooled_extents(windows: Windows, steps: Shape, output_size: Any) -> Shape:
    pairs = zip(windows, steps, strict=True)
    usual = [(count - 1) * w.stride + w.size - w.before - w.after for w, count in pairs]
    if output_size is None:
        return tuple(usual)
    sizes = sizes_in(output_size, "output_size", 0)
    if len(sizes) not in (len(steps), len(steps) + 2):
        wanted = f"{len(steps)} or {len(steps) + 2} sizes"
        raise ValueError(blame(f"`output_size` must have {wanted}, but got {list(sizes)}"))
    for window, extent, size in zip(windows, usual, sizes[-len(steps) :], strict=True):
        low, high = extent - window.stride + 1, extent + window.stride - 1
        if known_less(size, low) or known_less(high, size):
            raise ValueError(blame(f"`output_size` must lie in [{low}, {high}], but got {size}"))
    return sizes[-len(steps) :]


def _unpooled(
    count: int,
    x: Tensor,
    indices: Tensor,
    settings: tuple[Any, Any, Any],
    data_format: str,
    output_size: Any,
) -> Tensor:
    checks.one_of(data_format, "data_format", FORMATS[count][:1])
    spec = with_rank(x, count + 2).spec
    require_shape(args.tensor(indices, "indices").spec, spec.shape, "indices")
    require_indices(indices.spec, "indices")
    (size, stride, padding), steps = settings, spec.shape[2:]
    stride = size if stride is None else stride
    windows = windows_over(steps, size, stride, padding, 1, False, data_format, True)
    extents = _unpooled_extents(windows, steps, output_size)
    planes, area = product(spec.shape[:2]), product(steps)
    plane = ops.reshape(counting(planes, indices.spec.dtype, x), (planes, 1, 1))
    columns = [ops.broadcast_to(plane, (planes, area, 1)), ops.reshape(indices, (planes, area, 1))]
    blank = ops.zeros(spec.dense((*spec.shape[:2], *extents)))
    filled = ops.scatter_nd(
        ops.reshape(blank, (planes, product(extents))),
        ops.concat(columns, 2),
        ops.reshape(x, (planes, area)),
        adds=False,
        wraps=False,
    )
    return ops.reshape(filled, blank.spec.shape)


@public("paddle.nn.functional")
def max_unpool1d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCL",
    output_size: Any = None,
    name: str | None = None,
) -> Tensor:
    """Zeros, but for the values of `x` at the `indices` that `max_pool1d` gave."""
    return _unpooled(1, x, indices, (kernel_size, stride, padding), data_format, output_size)


@public("paddle.nn.functional")
def max_unpool2d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCHW",
    output_size: Any = None,
    name: str | None = None,
) -> Tensor:
    """Zeros, but for the values of `x` at the `indices` that `max_pool2d` gave."""
    return _unpooled(2, x, indices, (kernel_size, stride, padding), data_format, output_size)


@public("paddle.nn.functional")
def max_unpool3d(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCDHW",
    output_size: Any = None,
    name: str | None = None,
) -> Tensor:
    """Zeros, but for the values of `x` at the `indices` that `max_pool3d` gave."""
    return _unpooled(3, x, indices, (kernel_size, stride, padding), data_format, output_size)
