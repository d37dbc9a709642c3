"""Region proposals, and their levels in a feature pyramid. Their number depends on the values."""

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dim import may_equal, product
from oarlock.core.dtype import int32
from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor, detached
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import uncast, widened
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import in_format, with_rank
from oarlock.paddle.vision.ops import boxes
from oarlock.paddle.vision.ops.boxes import PACKAGE, constant, on_host
from oarlock.paddle.vision.ops.suppression import best_first, survivors

__all__ = ["distribute_fpn_proposals", "generate_proposals"]

_LARGEST_GROWTH = math.log(1000 / 16)
_MOST_LEVELS = 99


@uncast
def _candidates(
    scores: Tensor, deltas: Tensor, anchors: Tensor, variances: Tensor, pixel: int
) -> Array:
    """[batch, anchors, 5]: each anchor's decoded box and its score, cell by cell."""
    batch, depth, *cells = checks.floats(with_rank(scores, 4, "scores"), "scores").spec.shape
    require_shape(
        args.tensor(deltas, "bbox_deltas").spec, (batch, 4 * depth, *cells), "bbox_deltas"
    )
    count, dtype = product((depth, *cells)), scores.spec.dtype.widened

    def rows(x: Tensor, name: str) -> Tensor:
        if not may_equal(args.tensor(x, name).spec.size, 4 * count):
            got = f"shape {list(x.spec.shape)}"
            raise ValueError(blame(f"`{name}` must hold {count} rows of 4, but got {got}"))
        return ops.reshape(ops.cast(detached(x), dtype), (count, 4))

    moves = ops.reshape(in_format(widened(detached(deltas)), "NHWC"), (batch, count, 4))
    shifts, growth = boxes.halves(moves * rows(variances, "variances"))
    limited = boxes.joined(shifts, ops.minimum(growth, ops.as_operand(_LARGEST_GROWTH)))
    chances = ops.reshape(in_format(detached(scores), "NHWC"), (batch, count, 1))
    decoded = boxes.decoded(rows(anchors, "anchors"), limited, pixel)
    return np.concatenate([on_host(decoded), on_host(chances)], 2)


@public(PACKAGE)
def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Faster R-CNN's proposals: boxes, their scores and, if asked for, each image's count.

    The best anchors are decoded, clipped to the (height, width) of `img_size`, sifted by size and
    suppressed. An image left without a box is given one of zeros.
    """
    pixel, threshold = int(bool(pixel_offset)), checks.real(nms_thresh, "nms_thresh")
    before = args.integer(pre_nms_top_n, "pre_nms_top_n") or -1
    after = args.integer(post_nms_top_n, "post_nms_top_n") or -1
    least, eta = max(checks.real(min_size, "min_size"), 1), checks.real(eta, "eta")
    candidates = _candidates(scores, bbox_deltas, anchors, variances, pixel)
    extents = on_host(with_rank(img_size, 2, "img_size"))
    require_shape(img_size.spec, (len(candidates), max(extents.shape[1], 2)), "img_size")
    found = []
    for rows, (height, width, *_) in zip(candidates, extents, strict=True):
        rows = rows[best_first(rows[:, 4], before)]
        rows[:, :4] = np.minimum(rows[:, :4], np.array([width, height] * 2) - pixel).clip(0)
        rows = rows[(rows[:, 2:4] - rows[:, :2] + pixel >= least).all(1)]
        if threshold > 0:
            rows = rows[survivors(rows[:, :4], threshold, pixel, eta, after)]
        found.append(rows if len(rows) else np.zeros((1, 5)))
    rows, dtype = np.concatenate([np.zeros((0, 5)), *found]), scores.spec.dtype
    counts = constant([len(each) for each in found], int32) if return_rois_num else None
    return constant(rows[:, :4], dtype), constant(rows[:, 4:], dtype), counts


@public(PACKAGE)
def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Tensor | None = None,
    name: str | None = None,
) -> Any:
    """Deal boxes out to the levels floor(refer_level + log2(sqrt(area) / refer_scale)).

    Gives each level's boxes, the position of each box in their concatenation, and with `rois_num`
    each level's counts by image.
    """
    low, high = args.integer(min_level, "min_level"), args.integer(max_level, "max_level")
    if not 0 < low < high < low + _MOST_LEVELS:
        wanted = f"be positive and span 2 to {_MOST_LEVELS} levels"
        raise AssertionError(
            blame(f"`min_level` and `max_level` must {wanted}, but got {low} and {high}")
        )
    rows = on_host(boxes.box_rows(fpn_rois, "fpn_rois"))
    sizes = rows[:, 2:] - rows[:, :2]
    with np.errstate(all="ignore"):
        areas = np.where((sizes >= 0).all(1), (sizes + int(bool(pixel_offset))).prod(1), 0)
        scales = np.sqrt(areas) / checks.at_least(refer_scale, "refer_scale", 1)
        levels = np.floor(np.log2(scales + 1e-6) + args.integer(refer_level, "refer_level"))
    levels = np.nan_to_num(levels).clip(low, high)
    members = [levels == level for level in range(low, high + 1)]
    restore = constant(np.argsort(np.argsort(levels, kind="stable"))[:, None], int32)
    by_level = [constant(rows[each], fpn_rois.spec.dtype) for each in members]
    if rois_num is None:
        return by_level, restore, None
    images, batch = (
        on_host(boxes.image_of_each(fpn_rois, rois_num, "rois_num")),
        args.sizes_of(rois_num)[0],
    )
    return (
        by_level,
        restore,
        [constant(np.bincount(images[each], minlength=batch), int32) for each in members],
    )
