"""Boxes, their counts and their scores, for `paddle.vision.ops`."""

import numpy as np

from oarlock.check.inputs.recipes import below, between, distinct, integers, partition, probability
from oarlock.check.inputs.slots import Recipe, Rules, Slot, constant
from oarlock.check.inputs.storage import Array


def _corners(slot: Slot, width: float, height: float) -> Array:
    """Rows of (left, top, right, bottom) inside an image."""
    count = slot.size // 4
    near = slot.rng.uniform(0, 0.5, (count, 2))
    far = near + slot.rng.uniform(0.15, 0.5, (count, 2))
    return np.hstack([near, far]) * [width, height, width, height]


def _boxes(side: float) -> Recipe:
    return constant(lambda slot: _corners(slot, side, side))


def _regions(slot: Slot) -> Array:
    height, width = (np.array(slot.shape_of("x")[2:]) - 1) / slot.number("spatial_scale")
    return _corners(slot, width, height)


def _counts_of(boxes: str) -> Recipe:
    return lambda slot: partition(slot, slot.shape_of(boxes)[0], slot.size)


def _scores(slot: Slot) -> Array:
    """Distinct, so that the order of suppression is defined."""
    return (slot.rng.permutation(slot.count) + 0.5) / slot.count


RULES: Rules = {
    "roi_align roi_pool psroi_pool": {
        "boxes": constant(_regions),
        "boxes_num": _counts_of("boxes"),
    },
    "roi_pool": {"x": distinct},
    "nms": {
        "boxes": _boxes(64),
        "scores": constant(_scores),
        "category_idxs": lambda slot: slot.rng.choice(slot.numbers("categories"), slot.size),
    },
    "matrix_nms": {"bboxes": _boxes(1), "scores": constant(_scores)},
    "box_coder": {"prior_box target_box": _boxes(1), "prior_box_var": constant(between(0.1, 0.3))},
    "distribute_fpn_proposals": {"fpn_rois": _boxes(800), "rois_num": _counts_of("fpn_rois")},
    "generate_proposals": {
        "scores": constant(_scores),
        "bbox_deltas": constant(between(-0.5, 0.5)),
        "img_size": constant(integers(64, 64)),
        "anchors": _boxes(64),
        "variances": constant(between(0.5, 1)),
    },
    "yolo_box": {"img_size": integers(32, 96)},
    "yolo_loss": {
        "gt_box": constant(between(0.1, 0.6)),
        "gt_label": lambda slot: below(slot, slot.number("class_num")),
        "gt_score": constant(probability),
    },
    # Bilinear sampling has a kink wherever an offset is whole.
    "deform_conv2d": {"offset": between(0.1, 0.9), "mask": probability},
}
