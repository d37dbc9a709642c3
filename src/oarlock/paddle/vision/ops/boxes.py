"""The geometry of boxes (left, top, right, bottom), which the detection functions share.

`pixel` is 1 where a box includes its last row and column, and otherwise 0.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import from_host
from oarlock.core.dtype import DType, convert
from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor, detached
from oarlock.ops.rules import require_indices, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import not_complex, widened
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import with_rank

__all__: list[str] = []

PACKAGE = "paddle.vision.ops"


def box_rows(boxes: Any, name: str, rank: int = 2) -> Tensor:
    """Boxes along the last axis, as constants of float32 or float64."""
    spec = checks.floats(with_rank(boxes, rank, name), name).spec
    require_shape(spec, (*spec.shape[:-1], 4), name)
    return widened(detached(not_complex(boxes, name)))


def on_host(x: Tensor) -> Array:
    return convert(args.values_of(x), x.spec.dtype.widened)


def constant(values: Any, dtype: DType) -> Tensor:
    return from_host(np.array(convert(np.asarray(values), dtype)))


def numbers(values: Any, name: str) -> list[float]:
    listed: Sequence[Any] = values if isinstance(values, list | tuple) else [values]
    return [checks.real(each, name) for each in listed]


def halves(boxes: Tensor) -> tuple[Tensor, Tensor]:
    last = boxes.spec.rank - 1
    return ops.narrow(boxes, last, 0, 2), ops.narrow(boxes, last, 2, 2)


def joined(first: Tensor, second: Tensor) -> Tensor:
    return ops.concat([first, second], first.spec.rank - 1)


def centers_and_sizes(boxes: Tensor, pixel: int) -> tuple[Tensor, Tensor]:
    low, high = halves(boxes)
    sizes = high - low + pixel
    return low + sizes / 2, sizes


def corners(centers: Tensor, sizes: Tensor, pixel: int = 0) -> Tensor:
    return joined(centers - sizes / 2, centers + sizes / 2 - pixel)


def decoded(priors: Tensor, deltas: Tensor, pixel: int) -> Tensor:
    """`priors`, moved by shares of their sizes and grown by logarithms."""
    (centers, sizes), (shifts, growth) = centers_and_sizes(priors, pixel), halves(deltas)
    return corners(shifts * sizes + centers, ops.exp(growth) * sizes, pixel)


def cell_places(features: Tensor, dtype: DType) -> Tensor:
    """[height, width, 2]: the column and row of each cell of a feature map."""
    height, width = features.spec.shape[2:]
    flat = ops.numbering((height, width, 1), features.spec.device)
    stride = ops.size_of(width)
    return ops.cast(joined(ops.remainder(flat, stride), ops.floor_divide(flat, stride)), dtype)


def width_and_height(features: Tensor, dtype: DType) -> Tensor:
    sizes = [ops.stored(ops.size_of(size), dtype) for size in features.spec.shape[:1:-1]]
    return ops.concat([ops.reshape(size, (1,)) for size in sizes], 0)


def image_of_each(boxes: Tensor, counts: Any, name: str) -> Tensor:
    """For each box, its image's position in a batch whose images have `counts` boxes."""
    require_indices(with_rank(counts, 1, name).spec, name)
    total = ops.size_of(boxes.spec.shape[0])
    is_wrong = ops.logical_or(counts < 0, ops.not_equal(ops.reduce_sum(counts, (0,)), total))
    ops.refuse_any(is_wrong, f"`{name}` must hold counts that add up to the number of boxes")
    if counts.spec.size == 0 != boxes.spec.size:
        raise ValueError(blame(f"`{name}` must count the boxes, but is empty"))
    serial = ops.numbering(boxes.spec.shape[:1], boxes.spec.device)
    return ops.searchsorted(ops.cumsum(ops.cast(counts, serial.spec.dtype), 0), serial, True)
