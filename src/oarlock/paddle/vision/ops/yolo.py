"""The head of YOLOv3. For each anchor, `x` has the channels x, y, w, h, confidence and classes."""

from collections.abc import Sequence

from oarlock import ops
from oarlock.core.dim import Dim, product
from oarlock.core.dtype import int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.ops.rules import require_indices, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import uncast, widened
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import along_axis, counting, with_rank
from oarlock.paddle.vision.ops import boxes
from oarlock.paddle.vision.ops.boxes import PACKAGE

__all__ = ["yolo_box", "yolo_loss"]


def _anchor_sizes(anchors: Sequence[int], downsample_ratio: int, x: Tensor) -> Tensor:
    """[anchors, 2]: widths and heights, as shares of the image."""
    sizes, dtype = boxes.numbers(anchors, "anchors"), x.spec.dtype.widened
    if not sizes or len(sizes) % 2:
        raise ValueError(blame(f"`anchors` must hold pairs of sizes, but got {sizes}"))
    image = boxes.width_and_height(x, dtype) * checks.at_least(
        downsample_ratio, "downsample_ratio", 1
    )
    return ops.reshape(boxes.constant(sizes, dtype), (len(sizes) // 2, 2)) / image


def _fields(x: Tensor, count: Dim, class_num: int, skipped: Dim = 0) -> Tensor:
    """[batch, anchors, height, width, 5 + classes], from the channels after the first `skipped`."""
    (batch, _, *cells), depth = x.spec.shape, 5 + checks.at_least(class_num, "class_num", 1)
    require_shape(x.spec, (batch, skipped + count * depth, *cells), "x")
    channels = ops.narrow(widened(x), 1, args.integer(skipped, "anchors"), count * depth)
    return ops.transpose(ops.reshape(channels, (batch, count, depth, *cells)), (0, 1, 3, 4, 2))


def _predicted(x: Tensor, fields: Tensor, sizes: Tensor, scale_x_y: float) -> Tensor:
    """Each anchor's box at each cell, as shares of the image."""
    (shifts, growth), dtype = boxes.halves(fields), fields.spec.dtype
    inside = (ops.sigmoid(shifts) - 0.5) * checks.real(scale_x_y, "scale_x_y") + 0.5
    centers = (boxes.cell_places(x, dtype) + inside) / boxes.width_and_height(x, dtype)
    return boxes.corners(
        centers, ops.exp(growth) * ops.reshape(sizes, (sizes.spec.shape[0], 1, 1, 2))
    )


@public(PACKAGE)
@uncast
def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """Boxes in the pixels of `img_size` (height, width), and their scores by class.

    Both are zeros below a confidence of `conf_thresh`. With `iou_aware`, `x` starts with one more
    channel for each anchor, which shares in the confidence by `iou_aware_factor`.
    """
    x = detached(checks.floats(with_rank(x, 4)))
    sizes, (batch, _, *cells) = _anchor_sizes(anchors, downsample_ratio, x), x.spec.shape
    count = sizes.spec.shape[0]
    fields = _fields(x, count, class_num, count if iou_aware else 0)
    confidence = ops.sigmoid(ops.narrow(fields, 4, 4, 1))
    if iou_aware:
        share = checks.real(iou_aware_factor, "iou_aware_factor")
        overlap = ops.sigmoid(
            ops.reshape(ops.narrow(widened(x), 1, 0, count), confidence.spec.shape)
        )
        confidence = ops.power(confidence, 1 - share) * ops.power(overlap, share)
    require_shape(args.tensor(img_size, "img_size").spec, (batch, 2), "img_size")
    extent = ops.cast(ops.narrow(detached(img_size), 1, 1, 2, -1), fields.spec.dtype)
    extent = ops.reshape(extent, (batch, 1, 1, 1, 2))
    low, high = (half * extent for half in boxes.halves(_predicted(x, fields, sizes, scale_x_y)))
    if clip_bbox:
        low, high = ops.relu(low), ops.minimum(high, extent - 1)
    is_faint = confidence < checks.real(conf_thresh, "conf_thresh")

    def listed(values: Tensor) -> Tensor:
        shape = batch, product((count, *cells)), values.spec.shape[-1]
        return ops.cast(ops.reshape(ops.where(is_faint, 0, values), shape), x.spec.dtype)

    scores = ops.sigmoid(ops.narrow(fields, 4, 5, class_num)) * confidence
    return listed(boxes.joined(low, high)), listed(scores)


def _area(sizes: Tensor) -> Tensor:
    return ops.reduce_prod(sizes, (sizes.spec.rank - 1,))


def _overlaps(first: Tensor, second: Tensor) -> Tensor:
    """The intersection over union of boxes that broadcast together."""
    (low, high), (other_low, other_high) = boxes.halves(first), boxes.halves(second)
    shared = _area(ops.relu(ops.minimum(high, other_high) - ops.maximum(low, other_low)))
    return shared / (_area(high - low) + _area(other_high - other_low) - shared)


def _logistic(logits: Tensor, truth: Tensor) -> Tensor:
    return ops.logaddexp(logits, ops.as_operand(0.0)) - logits * truth


def _matches(
    x: Tensor, truth: Tensor, sizes: Tensor, mask: Sequence[int]
) -> tuple[Tensor, Tensor, Tensor]:
    """For true boxes [batch, boxes, 4]: whether each has an anchor of this head as its nearest in
    shape, the number of that prediction, and the x, y, w and h that it should give."""
    (centers, extents), (batch, count, _) = boxes.halves(truth), truth.spec.shape
    shapes = ops.reshape(extents, (batch, count, 1, 2))
    shared = _area(ops.minimum(shapes, sizes))
    nearest = ops.argmax(shared / (_area(shapes) + _area(sizes) - shared), (2,), True)
    owners = [mask.index(at) if at in mask else -1 for at in range(args.sizes_of(sizes)[0])]
    owner = ops.gather_nd(boxes.constant(owners, int64), nearest)
    grid = boxes.width_and_height(x, truth.spec.dtype)
    cell = ops.minimum(ops.relu(ops.floor(centers * grid)), grid - 1)
    column, row = (ops.cast(ops.select(cell, (None, None, at)), int64) for at in (0, 1))
    height, width = map(ops.size_of, x.spec.shape[2:])
    goals = boxes.joined(centers * grid - cell, ops.log(extents / ops.gather_nd(sizes, nearest)))
    return owner >= 0, (owner * height + row) * width + column, goals


def _object_losses(
    chosen: Tensor, goals: Tensor, truth: Tensor, labels: Tensor, smoothing: float
) -> Tensor:
    """[batch, boxes]: the cost of the place, size and class of each true box's prediction."""
    (shifts, growth), (wanted_shifts, wanted_growth) = boxes.halves(chosen), boxes.halves(goals)
    misses = _logistic(shifts, wanted_shifts) + ops.absolute(growth - wanted_growth)
    classes = chosen.spec.shape[2] - 5
    is_named = ops.equal(
        ops.reshape(labels, (*labels.spec.shape, 1)), counting(classes, labels.spec.dtype, labels)
    )
    wanted = ops.cast(is_named, chosen.spec.dtype) * (1 - 2 * smoothing) + smoothing
    naming = ops.reduce_sum(_logistic(ops.narrow(chosen, 2, 5, classes), wanted), (2,))
    return (2 - _area(boxes.halves(truth)[1])) * ops.reduce_sum(misses, (2,)) + naming


@public(PACKAGE)
@uncast
def yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    anchors: Sequence[int],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Tensor | None = None,
    use_label_smooth: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
) -> Tensor:
    """Each image's loss, for true boxes (x, y, w, h) in shares of it. Empty boxes are padding.

    A true box trains the anchor of the nearest shape, if `anchor_mask` lists it, at the cell of its
    centre. Other predictions are background, unless they overlap one beyond `ignore_thresh`.
    """
    sizes = _anchor_sizes(anchors, downsample_ratio, checks.floats(with_rank(x, 4)))
    mask, dtype, batch = (
        args.integers(anchor_mask, "anchor_mask"),
        sizes.spec.dtype,
        x.spec.shape[0],
    )
    own = ops.gather_nd(sizes, ops.reshape(boxes.constant(mask, int64), (len(mask), 1)), False)
    fields, places = _fields(x, len(mask), class_num), product((len(mask), *x.spec.shape[2:]))
    truth = ops.cast(boxes.box_rows(gt_box, "gt_box", 3), dtype)
    count = truth.spec.shape[1]
    for each, label in {
        "gt_label": gt_label,
        "gt_score": gt_label if gt_score is None else gt_score,
    }.items():
        require_shape(args.tensor(label, each).spec, (batch, count), each)
    require_shape(truth.spec, (batch, count, 4), "gt_box")
    require_indices(gt_label.spec, "gt_label")

    is_real = ops.reduce_all(boxes.halves(truth)[1] >= 1e-6, (2,))
    truth = ops.where(ops.reshape(is_real, (batch, count, 1)), truth, 0.5)
    is_own, place, goals = _matches(x, truth, sizes, mask)
    is_trained = ops.logical_and(is_real, is_own)
    place = ops.where(is_trained, place, -1)
    weights = ops.cast(is_trained, dtype)
    if gt_score is not None:
        weights = ops.where(is_trained, ops.cast(detached(gt_score), dtype), 0)
    rows = ops.reshape(fields, (batch, places, 5 + class_num))
    index = ops.broadcast_to(ops.reshape(place, (batch, count, 1)), (batch, count, 5 + class_num))
    smoothing = min(1 / class_num, 1 / 40) if use_label_smooth else 0
    objects = _object_losses(
        ops.take_along(rows, index, 1, True), goals, truth, gt_label, smoothing
    )

    predicted = ops.reshape(_predicted(x, detached(fields), own, scale_x_y), (batch, 1, places, 4))
    shared = _overlaps(
        predicted, ops.reshape(boxes.corners(*boxes.halves(truth)), (batch, count, 1, 4))
    )
    is_near = shared > checks.real(ignore_thresh, "ignore_thresh")
    is_spared = ops.reduce_any(
        ops.logical_and(is_near, ops.reshape(is_real, (batch, count, 1))), (1,)
    )
    presence = _presence(is_spared, place, weights)
    is_object = presence > 1e-5
    costs = _logistic(ops.select(rows, (None, None, 4)), ops.cast(is_object, dtype))
    costs = ops.where(presence > -0.5, costs * ops.where(is_object, presence, 1), 0)
    total = ops.reduce_sum(ops.where(is_trained, objects, 0) * weights, (1,))
    total = total + ops.reduce_sum(costs, (1,))
    return ops.cast(total, x.spec.dtype)


def _presence(is_spared: Tensor, place: Tensor, weights: Tensor) -> Tensor:
    """For each prediction: the weight of the last true box that it owns, -1 if spared, or 0."""
    batch, places = is_spared.spec.shape
    # A spare column at the end takes the boxes that train nothing.
    table = ops.pad(-ops.cast(is_spared, weights.spec.dtype), ((0, 0), (0, 1)), ops.size_of(0))
    starts = along_axis(counting(batch, int64, place), 0, 2) * ops.size_of(places + 1)
    positions = starts + ops.where(place < 0, ops.size_of(places), place)
    return ops.narrow(ops.scatter_flat(table, positions, weights, adds=False), 1, 0, places)
