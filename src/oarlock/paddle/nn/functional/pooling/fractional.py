"""Max pooling by a ratio that is not whole, after Graham's "Fractional Max-Pooling"."""

from typing import Any

from oarlock import ops
from oarlock.core.dim import Dim, known_less
from oarlock.core.dtype import float32, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle._floats import uncast
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import counting, measure, per_axis, with_rank
from oarlock.paddle.nn.functional.pooling.adaptive import output_sizes, span_maxima
from oarlock.paddle.tensor.random import rand

__all__ = ["fractional_max_pool2d", "fractional_max_pool3d"]


@uncast
def _spans(x: Tensor, extent: Dim, count: Dim, size: int, u: Tensor) -> tuple[Tensor, Tensor, Dim]:
    """The starts and ends of windows of `size`, or of windows that just touch if that is 0.

    Paddle places them in float32, which decides where some of them start.
    """
    if size < 0 or known_less(count, 1) or known_less(extent, count - 1 + max(size, 1)):
        got = f"{count} windows of size {size or None} over {extent} elements"
        raise ValueError(blame(f"`output_size` and `kernel_size` must fit in `x`, but got {got}"))
    gaps = ops.maximum(measure(count - bool(size), float32), ops.size_of(1))
    ratio = measure(extent - size, float32) / gaps
    if not size:  # so that neither the first window nor the last grows too long
        base = extent // count
        first = measure(base + 2, float32) / ratio - 1
        u = u * ops.minimum(
            first, measure(extent + 1 - base, float32) / ratio - ops.size_of(count - 1)
        )
    edges = ops.cast((counting(count + 1, float32, x) + u) * ratio, int64) - ops.cast(
        u * ratio, int64
    )
    starts = ops.narrow(edges, 0, 0, count)
    if size:
        return starts, starts + size, size
    return starts, ops.narrow(edges, 0, 1, count), extent // count + 2


def _maxima(
    count: int, x: Tensor, output_size: Any, kernel_size: Any, random_u: Any, return_mask: bool
) -> Any:
    counts = output_sizes(checks.floats(with_rank(x, count + 2)), output_size)
    sizes = per_axis(0 if kernel_size is None else kernel_size, "kernel_size", count)
    if random_u is None:
        u = rand([], float32)
    elif 0 < checks.real(random_u, "random_u") < 1:
        u = ops.full((), checks.real(random_u, "random_u"), float32, x.spec.device)
    else:
        raise ValueError(blame(f"`random_u` must lie in (0, 1), but got {random_u}"))
    axes = zip(x.spec.shape[2:], counts, sizes, strict=True)
    return span_maxima(x, [_spans(x, *axis, u) for axis in axes], return_mask)


@public("paddle.nn.functional")
def fractional_max_pool2d(
    x: Tensor,
    output_size: Any,
    kernel_size: Any = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """The maxima of windows placed by `random_u`. Without `kernel_size` they do not overlap."""
    return _maxima(2, x, output_size, kernel_size, random_u, return_mask)


@public("paddle.nn.functional")
def fractional_max_pool3d(
    x: Tensor,
    output_size: Any,
    kernel_size: Any = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """The maxima of windows placed by `random_u`. Without `kernel_size` they do not overlap."""
    return _maxima(3, x, output_size, kernel_size, random_u, return_mask)
