"""Boxes for detection: priors, their coding, their suppression and their pyramid levels."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .entries import Family, require, require_finite
from .values import like

vision = Family("vision.ops.", in_float32=True)

# A proposal grows to at most this many times its anchor's size.
_LARGEST_GROWTH = 1000 / 16


def _centres_and_sizes(boxes: Tensor, pixel: float) -> tuple[Tensor, Tensor]:
    """`pixel` is 1 where a box includes its last row and column, and otherwise 0."""
    sizes = boxes[..., 2:] - boxes[..., :2] + pixel
    return boxes[..., :2] + sizes / 2, sizes


def corners(centres: Tensor, sizes: Tensor, pixel: float = 0) -> Tensor:
    return torch.cat([centres - sizes / 2, centres + sizes / 2 - pixel], -1)


def _decoded(priors: Tensor, deltas: Tensor, pixel: float, limit: float = math.inf) -> Tensor:
    centres, sizes = _centres_and_sizes(priors, pixel)
    growth = deltas[..., 2:].exp().clamp(max=limit)
    return corners(centres + deltas[..., :2] * sizes, growth * sizes, pixel)


def overlaps(boxes: Tensor, pixel: float = 0, others: Tensor | None = None) -> Tensor:
    """The intersection over union of each box with each of `others`, or of the same boxes."""
    pair = boxes[..., None, :], boxes if others is None else others
    low = torch.maximum(*(each[..., :2] for each in pair))
    high = torch.minimum(*(each[..., 2:] for each in pair))
    shared = torch.where((high >= low).all(-1), (high - low + pixel).prod(-1), 0)
    return shared / (sum(_centres_and_sizes(each, pixel)[1].prod(-1) for each in pair) - shared)


def _survivors(rivals: Tensor) -> Tensor:
    """The positions that no earlier survivor suppresses."""
    alive = torch.ones(len(rivals), dtype=torch.bool)
    for position, suppressed in enumerate(rivals.triu(1)):
        if alive[position]:
            alive &= ~suppressed
    return alive.nonzero()[:, 0]


def _best_first(scores: Tensor, count: int | None = None) -> Tensor:
    order = scores.argsort(descending=True, stable=True)
    return order if count is None or count < 0 else order[:count]


def _counts(groups: list[Tensor]) -> Tensor:
    return torch.tensor([len(rows) for rows in groups], dtype=torch.int32)


@vision
def nms(
    boxes: Tensor,
    iou_threshold: float,
    scores: Tensor | None,
    category_idxs: Tensor | None,
    categories: list[int] | None,
    top_k: int | None,
) -> Tensor:
    order = torch.arange(len(boxes)) if scores is None else _best_first(scores)
    if category_idxs is None:
        return order[_survivors(overlaps(boxes[order]) > iou_threshold)][:top_k]
    order = order[torch.isin(category_idxs[order], torch.tensor(categories))]
    alike = category_idxs[order, None] == category_idxs[order]
    return order[_survivors(alike & (overlaps(boxes[order]) > iou_threshold))][:top_k]


@vision
def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool,
    gaussian_sigma: float,
    background_label: int,
    normalized: bool,
    return_index: bool,
    return_rois_num: bool,
) -> Any:
    """Each score decays by its overlap with better boxes, relative to their own overlaps."""
    require_finite(bboxes=bboxes, scores=scores)

    def detections(image: int, label: int) -> Tensor:
        """Rows of label, score, box and the box's index."""
        best = _best_first(scores[image, label], nms_top_k)
        best = best[scores[image, label, best] > score_threshold]
        # A row of zeros stands for having no better box.
        shared = overlaps(bboxes[image, best], int(not normalized)).nan_to_num()  # of no area
        shared = F.pad(shared.triu(1), (0, 0, 0, 1))
        own = F.pad(shared.amax(0), (0, 1))[:, None]
        gaussian = ((own**2 - shared**2) * gaussian_sigma).exp()
        decay = (gaussian if use_gaussian else (1 - shared) / (1 - own)).nan_to_num(1).amin(0)
        decayed = (scores[image, label, best] * decay)[:, None]
        index = best[:, None] + image * bboxes.shape[1]
        rows = torch.cat([torch.full_like(decayed, label), decayed, bboxes[image, best], index], 1)
        return rows[rows[:, 1] > post_threshold]

    labels = [label for label in range(scores.shape[1]) if label != background_label]
    found = [torch.cat([detections(n, label) for label in labels]) for n in range(len(scores))]
    kept = [rows[_best_first(rows[:, 1], keep_top_k)] for rows in found]
    rows, index = torch.cat(kept).split(6, 1)
    return rows, _counts(kept) if return_rois_num else None, index.int() if return_index else None


@vision
def box_coder(
    prior_box: Tensor,
    prior_box_var: Any,
    target_box: Tensor,
    code_type: str,
    box_normalized: bool,
    axis: int,
) -> Tensor:
    pixel = 0 if box_normalized else 1
    variances = like(1 if prior_box_var is None else prior_box_var, prior_box).expand_as(prior_box)
    if code_type == "decode_center_size":
        return _decoded(prior_box.unsqueeze(axis), target_box * variances.unsqueeze(axis), pixel)
    centres, sizes = _centres_and_sizes(prior_box, pixel)
    targets = target_box[:, None]
    shifts = ((targets[..., :2] + targets[..., 2:]) / 2 - centres) / sizes
    growth = (_centres_and_sizes(targets, pixel)[1] / sizes).abs().log()
    return torch.cat([shifts, growth], -1) / variances


def cell_corners(features: Tensor) -> Tensor:
    """The column and row of each cell of a feature map."""
    rows, columns = (torch.arange(size, dtype=features.dtype) for size in features.shape[2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)


@vision
def prior_box(
    x: Tensor,
    image: Tensor,
    min_sizes: list[float],
    max_sizes: list[float] | None,
    aspect_ratios: list[float],
    variance: list[float],
    flip: bool,
    clip: bool,
    steps: list[float],
    offset: float,
    min_max_aspect_ratios_order: bool,
) -> tuple[Tensor, Tensor]:
    require(all(image.shape[2:]), "an image of no pixels")
    ratios = [1.0]
    for ratio in aspect_ratios:
        if not any(math.isclose(ratio, known, abs_tol=1e-6) for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    sizes = []
    for position, side in enumerate(min_sizes):
        shapes = [(side * ratio**0.5, side / ratio**0.5) for ratio in ratios]
        if max_sizes:
            large = math.sqrt(side * max_sizes[position])
            shapes.insert(1 if min_max_aspect_ratios_order else len(shapes), (large, large))
        sizes += shapes
    extent = like(image.shape[:1:-1], x)
    step = like(steps, x) if all(steps) else extent / like(x.shape[:1:-1], x)
    centres = ((cell_corners(x) + offset) * step)[:, :, None]
    boxes = corners(centres / extent, like(sizes, x) / extent)
    return boxes.clamp(0, 1) if clip else boxes, like(variance, x).expand_as(boxes)


@vision
def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool,
    return_rois_num: bool,
) -> Any:
    require(eta >= 1 and nms_thresh > 0, "a threshold that adapts or is not positive")
    pixel, proposals = int(pixel_offset), []
    for chances, deltas, size in zip(scores, bbox_deltas, img_size, strict=True):
        chances, deltas = chances.movedim(0, -1).flatten(), deltas.movedim(0, -1).reshape(-1, 4)
        best = _best_first(chances, pre_nms_top_n or None)
        scaled = deltas[best] * variances.reshape(-1, 4)[best]
        boxes = _decoded(anchors.reshape(-1, 4)[best], scaled, pixel, _LARGEST_GROWTH)
        boxes = torch.minimum(boxes, size[[1, 0, 1, 0]] - pixel).clamp(min=0)
        large = (_centres_and_sizes(boxes, pixel)[1] >= max(min_size, 1)).all(-1)
        rows = torch.cat([boxes, chances[best, None]], 1)[large]
        kept = _survivors(overlaps(boxes[large], pixel) > nms_thresh)
        kept = kept[:post_nms_top_n] if post_nms_top_n > 0 else kept
        # An image without proposals is given one box of zeros.
        proposals.append(rows[kept] if len(kept) else rows.new_zeros(1, 5))
    return *torch.cat(proposals).split(4, 1), _counts(proposals) if return_rois_num else None


@vision
def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool,
    rois_num: Tensor,
) -> Any:
    require(rois_num is not None, "boxes without `rois_num`")
    require_finite(fpn_rois=fpn_rois)
    sides = _centres_and_sizes(fpn_rois, int(pixel_offset))[1].clamp(min=0).prod(-1).sqrt()
    levels = (torch.log2(sides / refer_scale + 1e-6) + refer_level).floor()
    levels = levels.clamp(min_level, max_level)
    members = [levels == level for level in range(min_level, max_level + 1)]
    images = torch.repeat_interleave(rois_num.long())
    return (
        [fpn_rois[member] for member in members],
        levels.argsort(stable=True).argsort()[:, None].int(),
        [images[member].bincount(minlength=len(rois_num)).int() for member in members],
    )
