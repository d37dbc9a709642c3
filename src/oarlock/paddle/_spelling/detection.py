"""Functions of `paddle.vision.ops`. Most read values on the host, and so have no other route."""

import functools
from typing import Any

from oarlock import ops
from oarlock.core.dim import symbol
from oarlock.core.dtype import int32, int64
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.spelling.calls import pir, pir_results, speller, spells, wanted
from oarlock.formats.spelling.shapes import selected
from oarlock.paddle import _args as args
from oarlock.paddle.nn.functional.geometry import per_axis

_OPS = "paddle.vision.ops"


def _picked(given: dict[str, Any], names: str) -> dict[str, Any]:
    return {name: given[name] for name in names.split()}


def _rows(dtype: Any, *others: int) -> Spec:
    return Spec((symbol(), *others), dtype)


def _survivors(boxes: Tensor, order: Tensor | None, threshold: float) -> Tensor:
    ordered = boxes if order is None else selected(boxes, order, 0)
    kept = pir("nms", ordered, like=_rows(int64), threshold=threshold)
    speller().hold_sizes([kept])
    return kept if order is None else selected(order, kept, 0)


@spells(f"{_OPS}.nms")
def _nms(
    boxes: Tensor, iou_threshold: float, scores: Any, category_idxs: Any, **given: Any
) -> Tensor:
    threshold = args.real(iou_threshold, "iou_threshold")
    order = None if scores is None else ops.argsort(scores, 0, True)
    if order is None or category_idxs is None:
        return _survivors(boxes, order, threshold)
    labels, ordered, ranks = selected(category_idxs, order, 0), selected(boxes, order, 0), []
    for category in dict.fromkeys(args.integers(given["categories"], "categories")):
        members = ops.select(ops.nonzero(ops.equal(labels, category)), (None, 0))
        ranks.append(_survivors(ordered, members, threshold))
    joined = ops.concat(ranks, 0)
    kept = selected(order, selected(joined, ops.argsort(joined, 0, False), 0), 0)
    return kept if given["top_k"] is None else kept[: given["top_k"]]


def _regions(op: str, x: Tensor, boxes: Tensor, boxes_num: Tensor, **given: Any) -> Any:
    height, width = per_axis(given["output_size"], "output_size")
    operands = x, ops.cast(boxes, x.spec.dtype), ops.cast(boxes_num, int32)
    settings = _picked(given, "spatial_scale")
    settings.update(pooled_height=height, pooled_width=width)
    if op == "roi_align":
        return pir(op, *operands, **settings, **_picked(given, "sampling_ratio aligned"))
    if op == "psroi_pool":
        return pir(op, *operands, output_channels=x.spec.shape[1] // (height * width), **settings)
    return pir_results(op, operands, [wanted(), wanted().dense(dtype=int64)], **settings)[0]


for _op in ("roi_align", "roi_pool", "psroi_pool"):
    spells(f"{_OPS}.{_op}")(functools.partial(_regions, _op))


@spells(f"{_OPS}.yolo_box")
def _yolo_box(x: Tensor, img_size: Tensor, **given: Any) -> Any:
    del given["name"]
    given["anchors"] = args.integers(given["anchors"], "anchors")
    return pir_results("yolo_box", [x, ops.cast(img_size, int32)], speller().wanted, **given)


@spells(f"{_OPS}.matrix_nms")
def _matrix_nms(bboxes: Tensor, scores: Tensor, **given: Any) -> Any:
    names = (
        "score_threshold post_threshold nms_top_k keep_top_k use_gaussian gaussian_sigma "
        "background_label normalized"
    )
    results = wanted(), _rows(int32, 1), _rows(int32)
    out, index, counts = pir_results(
        "matrix_nms", [bboxes, scores], results, **_picked(given, names)
    )
    return (
        out,
        counts if given["return_rois_num"] else None,
        index if given["return_index"] else None,
    )


@spells(f"{_OPS}.generate_proposals")
def _generate_proposals(**given: Any) -> Any:
    operands = [*_picked(given, "scores bbox_deltas img_size anchors variances").values()]
    settings = _picked(given, "pre_nms_top_n post_nms_top_n nms_thresh min_size eta pixel_offset")
    results = pir_results(
        "generate_proposals", operands, [wanted(), wanted(1), _rows(int32)], **settings
    )
    return results[: len(speller().wanted)]


@spells(f"{_OPS}.distribute_fpn_proposals")
def _distribute_fpn_proposals(fpn_rois: Tensor, rois_num: Tensor | None, **given: Any) -> Any:
    settings = _picked(given, "min_level max_level refer_level refer_scale pixel_offset")
    levels, specs = given["max_level"] - given["min_level"] + 1, speller().wanted
    counts = rois_num
    if counts is None:
        counts = ops.reshape(ops.copy(ops.size_of(fpn_rois.spec.shape[0]), int32), (1,))
    results = [*specs[:levels]], [counts.spec.dense(dtype=int32)] * levels, specs[levels]
    operands = fpn_rois, ops.cast(counts, int32)
    boxes, numbers, order = pir_results("distribute_fpn_proposals", operands, results, **settings)
    return boxes, order, None if rois_num is None else numbers


@spells(f"{_OPS}.deform_conv2d")
def _deform_conv2d(x: Tensor, weight: Tensor, bias: Tensor | None, **given: Any) -> Tensor:
    result = pir(
        "deformable_conv",
        *(x, given["offset"], weight, given["mask"]),
        strides=per_axis(given["stride"], "stride"),
        paddings=per_axis(given["padding"], "padding"),
        dilations=per_axis(given["dilation"], "dilation"),
        im2col_step=1,
        **_picked(given, "deformable_groups groups"),
    )
    return result if bias is None else result + ops.reshape(bias, (1, *bias.spec.shape, 1, 1))
