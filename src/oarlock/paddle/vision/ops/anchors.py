"""Prior boxes, and the coding of boxes relative to them."""

import math
from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_shape
from oarlock.paddle._floats import uncast
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import with_rank
from oarlock.paddle.vision.ops import boxes
from oarlock.paddle.vision.ops.boxes import PACKAGE

__all__ = ["box_coder", "prior_box"]


def _prior_sizes(
    smallest: list[float],
    largest: list[float],
    wanted: list[float],
    flip: bool,
    square_second: bool,
) -> list[tuple[float, float]]:
    if not smallest or min(smallest + wanted) <= 0:
        got = f"{smallest} and {wanted}"
        raise ValueError(blame(f"`min_sizes` and `aspect_ratios` must be positive, but got {got}"))
    if largest and (len(largest) != len(smallest) or any(map(float.__le__, largest, smallest))):
        got = f"{largest} for {smallest}"
        raise ValueError(blame(f"`max_sizes` must each exceed one of `min_sizes`, but got {got}"))
    ratios = [1.0]
    for ratio in wanted:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    sizes = []
    for position, side in enumerate(smallest):
        shapes = [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios]
        if largest:
            between = math.sqrt(side * largest[position])
            shapes.insert(1 if square_second else len(shapes), (between, between))
        sizes += shapes
    return sizes


@public(PACKAGE)
@uncast
def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Any,
    max_sizes: Any = None,
    aspect_ratios: Any = (1.0,),
    variance: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = (0.0, 0.0),
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """SSD's boxes around each cell of `input`, as shares of `image`, and their variances.

    Both are [height, width, priors, 4]. A step of 0 spreads the cells over the image.
    """
    dtype = checks.floats(with_rank(input, 4, "input"), "input").spec.dtype
    wide, spacing, spreads = (
        dtype.widened,
        boxes.numbers(steps, "steps"),
        boxes.numbers(variance, "variance"),
    )
    if (len(spacing), len(spreads)) != (2, 4):
        got = f"{spacing} and {spreads}"
        raise ValueError(blame(f"`steps` and `variance` must have 2 and 4 entries, but got {got}"))
    sizes = _prior_sizes(
        boxes.numbers(min_sizes, "min_sizes"),
        boxes.numbers([] if max_sizes is None else max_sizes, "max_sizes"),
        boxes.numbers(aspect_ratios, "aspect_ratios"),
        flip,
        min_max_aspect_ratios_order,
    )
    extent = boxes.width_and_height(with_rank(image, 4, "image"), wide)
    step = (
        boxes.constant(spacing, wide)
        if all(spacing)
        else extent / boxes.width_and_height(input, wide)
    )
    centers = (boxes.cell_places(input, wide) + checks.real(offset, "offset")) * step
    centers = ops.reshape(centers, (*input.spec.shape[2:], 1, 2))
    priors = boxes.corners(centers, boxes.constant(sizes, wide)) / boxes.joined(extent, extent)
    variances = ops.broadcast_to(boxes.constant(spreads, dtype), priors.spec.shape)
    if 0 in image.spec.shape[2:]:  # there are no shares of nothing, and Paddle gives zeros
        return ops.zeros_like(variances), ops.zeros_like(variances)
    return ops.cast(ops.clip(priors, 0, 1) if clip else priors, dtype), ops.copy(variances)


def _variances(given: Any, priors: Tensor) -> Tensor:
    if isinstance(given, Tensor):
        require_shape(given.spec, priors.spec.shape, "prior_box_var")
        return ops.cast(boxes.box_rows(given, "prior_box_var"), priors.spec.dtype)
    if not isinstance(given, list | tuple):
        raise TypeError(blame(f"`prior_box_var` must be a Tensor or 4 numbers, but got {given!r}"))
    if len(given) != 4:
        raise AssertionError(blame(f"`prior_box_var` must have 4 numbers, but got {given!r}"))
    same = boxes.constant(boxes.numbers(given, "prior_box_var"), priors.spec.dtype)
    return ops.broadcast_to(same, priors.spec.shape)


@public(PACKAGE)
@uncast
def box_coder(
    prior_box: Tensor,
    prior_box_var: Any,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    name: str | None = None,
) -> Tensor:
    """Code each of N boxes relative to each of M priors, as [N, M, 4], or decode such offsets.

    In "decode_center_size", the priors are repeated along `axis` of `target_box`.
    """
    kinds = "encode_center_size", "decode_center_size"
    encodes, pixel = (
        checks.one_of(code_type, "code_type", kinds) == kinds[0],
        int(not box_normalized),
    )
    priors = boxes.box_rows(prior_box, "prior_box")
    variances, count = _variances(prior_box_var, priors), priors.spec.shape[0]
    targets = boxes.box_rows(target_box, "target_box", 2 if encodes else 3)
    if encodes:
        targets = ops.reshape(targets, (targets.spec.shape[0], 1, 4))
        (low, high), (centers, sizes) = (
            boxes.halves(targets),
            boxes.centers_and_sizes(priors, pixel),
        )
        growth = ops.log(ops.absolute((high - low + pixel) / sizes))
        result = boxes.joined(((low + high) / 2 - centers) / sizes, growth) / variances
        return ops.cast(result, target_box.spec.dtype)
    if axis not in (0, 1):
        raise ValueError(blame(f"`axis` must be 0 or 1, but got {axis!r}"))
    other = targets.spec.shape[axis]
    require_shape(targets.spec, (count, other, 4) if axis else (other, count, 4), "target_box")
    shape = (count, 1, 4) if axis else (1, count, 4)
    result = boxes.decoded(
        ops.reshape(priors, shape), targets * ops.reshape(variances, shape), pixel
    )
    return ops.cast(result, target_box.spec.dtype)
