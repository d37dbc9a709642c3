"""The head of YOLOv3: its boxes and its loss."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .boxes import cell_corners, corners, overlaps
from .entries import Family, require, require_finite
from .losses import logistic
from .values import like

vision = Family("vision.ops.", in_float32=True)


def _predicted(x: Tensor, fields: Tensor, priors: Tensor, scale_x_y: float) -> Tensor:
    """Each anchor's box at each cell, as shares of the image. `priors` are sizes in cells."""
    cells = like(x.shape[:1:-1], x)
    centres = cell_corners(x) + (fields[..., :2].sigmoid() - 0.5) * scale_x_y + 0.5
    return corners(centres / cells, fields[..., 2:4].exp() * priors[:, None, None] / cells)


@vision
def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: list[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool,
    scale_x_y: float,
    iou_aware: bool,
    iou_aware_factor: float,
) -> tuple[Tensor, Tensor]:
    count = len(anchors) // 2
    fields = x[:, count * iou_aware :].unflatten(1, (count, 5 + class_num)).movedim(2, -1)
    confidence = fields[..., 4:5].sigmoid()
    if iou_aware:
        overlap = x[:, :count, :, :, None].sigmoid()
        confidence = confidence ** (1 - iou_aware_factor) * overlap**iou_aware_factor
    extent = img_size.flip(1).reshape(-1, 1, 1, 1, 2)
    priors = like(anchors, x).reshape(-1, 2) / downsample_ratio
    low, high = (half * extent for half in _predicted(x, fields, priors, scale_x_y).chunk(2, -1))
    if clip_bbox:
        low, high = low.clamp(min=0), torch.minimum(high, extent - 1)
    parts = torch.cat([low, high], -1), fields[..., 5:].sigmoid() * confidence
    boxes, scores = (torch.where(confidence < conf_thresh, 0, p).flatten(1, 3) for p in parts)
    return boxes, scores


@vision
def yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    anchors: list[int],
    anchor_mask: list[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Tensor | None,
    use_label_smooth: bool,
    scale_x_y: float,
) -> Tensor:
    """Each true box trains the anchor of the nearest shape, at the cell that holds its centre."""
    require_finite(gt_box=gt_box)  # it would lie in no cell
    require(min(anchors, default=1) > 0, "an anchor without an area")
    fields = x.unflatten(1, (len(anchor_mask), 5 + class_num)).movedim(2, -1)
    cells, priors = like(x.shape[:1:-1], x), like(anchors, x).reshape(-1, 2) / downsample_ratio
    smoothing = min(1 / class_num, 1 / 40) if use_label_smooth else 0
    centres, sizes = gt_box.detach().chunk(2, -1)
    real = (sizes >= 1e-6).all(-1)
    predicted = _predicted(x, fields, priors[anchor_mask], scale_x_y)
    shared = overlaps(predicted, 0, corners(centres, sizes)[:, None, None, None])
    # 0 marks background, -1 a near miss that costs nothing, and a positive weight an object.
    presence = -((shared > ignore_thresh) & real[:, None, None, None]).any(-1).to(x.dtype)
    nearest = overlaps(F.pad(sizes * cells, (2, 0)), 0, F.pad(priors, (2, 0))).argmax(-1)
    losses = x.new_zeros(len(x))
    for image, box in (real & torch.isin(nearest, torch.tensor(anchor_mask))).nonzero().tolist():
        anchor, centre, size = nearest[image, box], centres[image, box] * cells, sizes[image, box]
        place = image, anchor_mask.index(anchor), int(centre[1]), int(centre[0])
        presence[place] = weight = 1 if gt_score is None else gt_score[image, box].item()
        shift, growth, _, classes = fields[place].split([2, 2, 1, class_num])
        position = (
            logistic(shift, centre.frac()) + (growth - (size * cells / priors[anchor]).log()).abs()
        )
        truth = F.one_hot(gt_label[image, box].long(), class_num).to(x.dtype)
        naming = logistic(classes, truth * (1 - 2 * smoothing) + smoothing)
        losses[image] += weight * ((2 - size.prod()) * position.sum() + naming.sum())
    is_object = presence > 1e-5
    weights = torch.where(is_object, presence, presence > -0.5)
    return losses + (weights * logistic(fields[..., 4], is_object.to(x.dtype))).sum((1, 2, 3))
