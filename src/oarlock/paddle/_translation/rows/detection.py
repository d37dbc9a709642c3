"""The ops of object detection."""

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtype import int32
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_shape
from oarlock.paddle._translation.operands import modest
from oarlock.paddle._translation.table import row, rows
from oarlock.paddle.vision import ops as V
from oarlock.paddle.vision.ops.boxes import box_rows, constant, image_of_each, on_host
from oarlock.paddle.vision.ops.suppression import Sifting

rows(
    nms=lambda boxes, *, threshold: V.nms(boxes, threshold),
    psroi_pool=lambda x, boxes, counts, *, pooled_height, pooled_width, spatial_scale: V.psroi_pool(
        x, boxes, _counts(boxes, counts), _cells(pooled_height, pooled_width), spatial_scale
    ),
    roi_pool=lambda x, boxes, counts, *, pooled_height, pooled_width, spatial_scale: V.roi_pool(
        x, boxes, _counts(boxes, counts), _cells(pooled_height, pooled_width), spatial_scale
    ),
)


def _counts(boxes: Tensor, given: Tensor | None) -> Tensor:
    """Each image's number of boxes. Without sequence offsets, older models take one image."""
    if given is not None:
        return given
    return ops.reshape(ops.stored(ops.size_of(boxes.spec.shape[0]), int32), (1,))


def _cells(height: int, width: int) -> tuple[int, int]:
    return modest(height), modest(width)


@row("roi_align")
def _roi_align(
    x: Tensor,
    boxes: Tensor,
    counts: Tensor | None,
    *,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> Tensor:
    counts, size = _counts(boxes, counts), _cells(pooled_height, pooled_width)
    return V.roi_align(x, boxes, counts, size, spatial_scale, sampling_ratio, aligned)


@row("deformable_conv")
def _deformable_conv(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    mask: Tensor | None,
    *,
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
    deformable_groups: int,
    groups: int,
) -> Tensor:
    window = strides, paddings, dilations
    return V.deform_conv2d(x, offset, weight, None, *window, deformable_groups, groups, mask)


@row("yolo_box")
def _yolo_box(
    x: Tensor,
    sizes: Tensor,
    *,
    anchors: list[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool,
    scale_x_y: float,
    iou_aware: bool,
    iou_aware_factor: float,
) -> tuple[Tensor, Tensor]:
    head = anchors, class_num, conf_thresh, downsample_ratio, clip_bbox
    return V.yolo_box(x, sizes, *head, None, scale_x_y, iou_aware, iou_aware_factor)


@row("yolo_loss")
def _yolo_loss(
    x: Tensor,
    boxes: Tensor,
    labels: Tensor,
    scores: Tensor | None,
    *,
    anchors: list[int],
    anchor_mask: list[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    use_label_smooth: bool,
    scale_x_y: float,
) -> Tensor:
    head = anchors, anchor_mask, class_num, ignore_thresh, downsample_ratio
    return V.yolo_loss(x, boxes, labels, *head, scores, use_label_smooth, None, scale_x_y)


@row("prior_box")
def _prior_box(
    x: Tensor,
    image: Tensor,
    *,
    min_sizes: list[float],
    max_sizes: list[float],
    aspect_ratios: list[float],
    variances: list[float],
    flip: bool,
    clip: bool,
    step_w: float,
    step_h: float,
    offset: float,
    min_max_aspect_ratios_order: bool,
) -> tuple[Tensor, Tensor]:
    shapes = min_sizes, max_sizes, aspect_ratios, variances, flip, clip
    return V.prior_box(x, image, *shapes, (step_w, step_h), offset, min_max_aspect_ratios_order)


@row("box_coder")
def _box_coder(
    priors: Tensor,
    variances: Tensor | None,
    targets: Tensor,
    *,
    code_type: str,
    box_normalized: bool,
    axis: int,
    variance: list[float],
) -> Tensor:
    spread = (variance or [1.0] * 4) if variances is None else variances
    return V.box_coder(priors, spread, targets, code_type, box_normalized, axis)


@row("generate_proposals")
def _generate_proposals(
    scores: Tensor,
    deltas: Tensor,
    sizes: Tensor,
    anchors: Tensor,
    variances: Tensor,
    *,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool,
) -> Any:
    sifting = pre_nms_top_n, post_nms_top_n, nms_thresh, min_size, eta, pixel_offset
    return V.generate_proposals(scores, deltas, sizes, anchors, variances, *sifting, True)


@row("distribute_fpn_proposals")
def _distribute_fpn_proposals(
    boxes: Tensor,
    counts: Tensor | None,
    *,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool,
) -> Any:
    levels = min_level, max_level, refer_level, refer_scale
    counts = _counts(boxes, counts)
    parts, order, part_counts = V.distribute_fpn_proposals(boxes, *levels, pixel_offset, counts)
    return parts, part_counts, order


@row("matrix_nms")
def _matrix_nms(
    boxes: Tensor,
    scores: Tensor,
    *,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool,
    gaussian_sigma: float,
    background_label: int,
    normalized: bool,
) -> Any:
    limits = score_threshold, post_threshold, nms_top_k, keep_top_k
    decay = use_gaussian, gaussian_sigma, background_label, normalized
    found, counts, positions = V.matrix_nms(boxes, scores, *limits, *decay, True, True)
    return found, positions, counts


@row("multiclass_nms3")
def _multiclass_nms(
    boxes: Tensor,
    scores: Tensor,
    counts: Tensor | None,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    normalized: bool,
    nms_eta: float,
    background_label: int,
    marks_nothing: bool = False,
) -> tuple[Tensor, ...]:
    """Rows of label, score and box, by image and label; their positions; each image's count.

    The first version of the op `marks_nothing`: where it finds no box, it gives [[-1]].
    """
    limits = score_threshold, nms_top_k, keep_top_k, nms_threshold
    sifting = Sifting(*limits, int(not normalized), nms_eta, background_label)
    parts = []
    for corners, chances, positions in _by_image(boxes, scores, counts):
        labels, at = sifting.detections(corners, chances).T
        # Within a label, shared boxes stay best first, and a class's own go in their order.
        order = np.lexsort((labels,) if scores.spec.rank == 3 else (at, labels))
        found = labels[order], at[order]
        parts.append(np.column_stack([found[0], chances[found], corners[found], positions[found]]))
    table = np.concatenate([np.zeros((0, 7)), *parts])
    return (
        constant([[-1]] if marks_nothing and not len(table) else table[:, :6], boxes.spec.dtype),
        constant(table[:, 6:], int32),
        constant([len(part) for part in parts], int32),
    )


def _by_image(boxes: Tensor, scores: Tensor, counts: Tensor | None) -> Any:
    """Each image's boxes, scores and their positions in the whole batch, by class and then box."""
    corners, chances = on_host(box_rows(boxes, "bboxes", 3)), on_host(scores)
    if chances.ndim == 3:  # the classes share the boxes [batch, count, 4]
        (batch, count, _), classes = corners.shape, chances.shape[1]
        require_shape(scores.spec, (batch, classes, count), "scores")
        positions = np.broadcast_to(
            np.arange(batch * count).reshape(batch, 1, count), chances.shape
        )
        shared = np.broadcast_to(corners[:, None], (*chances.shape, 4))
        return zip(shared, chances, positions, strict=True)
    require_shape(scores.spec, corners.shape[:2], "scores")  # [count, classes], for all images
    counts = _counts(boxes, counts)
    images = on_host(image_of_each(boxes, counts, "rois_num"))
    columns = corners, chances, np.arange(chances.size).reshape(chances.shape)
    return (
        [each[images == image].swapaxes(0, 1) for each in columns]
        for image in range(int(counts.spec.size))
    )
