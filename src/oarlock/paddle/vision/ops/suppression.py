"""Non-maximum suppression. The results' sizes depend on the values, so it runs on the host."""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.core.dtype import int32, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.geometry import with_rank
from oarlock.paddle.vision.ops.boxes import PACKAGE, box_rows, constant, on_host

__all__ = ["matrix_nms", "nms"]


def _overlaps(first: Array, second: Array, pixel: int) -> Array:
    """The intersection over union of boxes that broadcast together: 0 where there is none."""

    def area(low: Array, high: Array) -> Array:
        width, height = np.moveaxis(high - low, -1, 0)
        return np.where((width >= 0) & (height >= 0), (width + pixel) * (height + pixel), 0)

    with np.errstate(all="ignore"):
        low, high = (
            np.maximum(first[..., :2], second[..., :2]),
            np.minimum(first[..., 2:], second[..., 2:]),
        )
        shared = area(low, high)
        both = sum(area(each[..., :2], each[..., 2:]) for each in (first, second))
        return np.asarray(np.fmax(shared / (both - shared), 0))


def best_first(scores: Array, count: int = -1) -> Array:
    """The positions of the `count` highest scores, or of all if that is negative."""
    lowness = np.where(np.isnan(scores), -np.inf, -scores)  # NaN sorts as the highest
    return np.argsort(lowness, kind="stable")[: None if count < 0 else count]


def survivors(
    boxes: Array, threshold: float, pixel: int = 0, eta: float = 1.0, limit: int = -1
) -> Array:
    """The positions of up to `limit` boxes that overlap no earlier survivor beyond `threshold`.

    While it is above 0.5, the threshold shrinks by `eta` with each survivor.
    """
    return np.array(_first(_surviving(boxes, threshold, pixel, eta), limit), np.int64)


def _first(items: Iterator[Any], count: int) -> list[Any]:
    return list(itertools.islice(items, None if count < 0 else count))


def _surviving(boxes: Array, threshold: float, pixel: int, eta: float) -> Iterator[int]:
    kept: list[int] = []
    waiting = np.arange(len(boxes))
    while waiting.size:
        kept.append(waiting[0])
        yield kept[-1]
        if eta < 1 and threshold > 0.5:
            threshold *= eta
            rivals = boxes[kept]  # the earlier ones count again, under the stricter threshold
        else:
            rivals = boxes[kept[-1:]]
        waiting = waiting[1:]
        waiting = waiting[(_overlaps(boxes[waiting], rivals[:, None], pixel) <= threshold).all(0)]


class Sifting(NamedTuple):
    """The settings of suppression by class. A negative count is no limit."""

    score_threshold: float
    per_class: int
    per_image: int
    overlap_threshold: float
    pixel: int
    eta: float
    background: int

    def detections(self, boxes: Array, scores: Array) -> Array:
        """Rows of label and position, best first. `boxes` is [classes, count, 4], like `scores`."""
        labels = np.flatnonzero((scores > self.score_threshold).any(1)).tolist()
        streams = [self._of(at, boxes[at], scores[at]) for at in labels if at != self.background]
        # Each class is sifted only as far as it has a share in the image's best.
        best = _first(iter(heapq.merge(*streams, key=lambda at: -scores[at])), self.per_image)
        return np.array(best, np.int64).reshape(-1, 2)

    def _of(self, label: int, boxes: Array, scores: Array) -> Iterator[tuple[int, int]]:
        likely = np.flatnonzero(scores > self.score_threshold)
        best = likely[best_first(scores[likely], self.per_class)]
        for at in _surviving(boxes[best], self.overlap_threshold, self.pixel, self.eta):
            yield label, best[at]


@public(PACKAGE)
def nms(
    boxes: Tensor,
    iou_threshold: float = 0.3,
    scores: Tensor | None = None,
    category_idxs: Tensor | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Tensor:
    """The positions of the boxes that no better one of their category overlaps, best first.

    Without `scores`, an earlier box is better. As in Paddle, the categories count only with
    `scores`, and `top_k` only with both.
    """
    rows, threshold = on_host(box_rows(boxes, "boxes")), checks.real(iou_threshold, "iou_threshold")
    if scores is None:
        return constant(survivors(rows, threshold), int64)
    require_shape(checks.floats(scores, "scores").spec, (len(rows),), "scores")
    order = best_first(on_host(scores))
    if category_idxs is None:
        return constant(order[survivors(rows[order], threshold)], int64)
    require_shape(args.tensor(category_idxs, "category_idxs").spec, (len(rows),), "category_idxs")
    if categories is None:
        raise AssertionError(blame("`categories` must come with `category_idxs`, but got None"))
    count = len(rows) if top_k is None else args.integer(top_k, "top_k")
    if not 0 <= count <= len(rows):
        raise AssertionError(blame(f"`top_k` must lie in [0, {len(rows)}], but got {count}"))
    labels, is_kept = on_host(category_idxs)[order], np.zeros(len(rows), bool)
    for category in args.integers(categories, "categories"):
        members = np.flatnonzero(labels == category)
        is_kept[members[survivors(rows[order[members]], threshold)]] = True
    return constant(order[is_kept][:count], int64)


def _decays(boxes: Array, pixel: int, sigma: float | None) -> Array:
    """What remains of each score, given better boxes that are themselves overlapped in part."""
    shared = np.triu(_overlaps(boxes[:, None], boxes, pixel), 1)
    own = shared.max(0, initial=0)[:, None]
    with np.errstate(all="ignore"):
        factors = (
            (1 - shared) / (1 - own) if sigma is None else np.exp((own**2 - shared**2) * sigma)
        )
    return np.asarray(np.fmin.reduce(factors, 0, initial=1))


@public(PACKAGE)
def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    return_rois_num: bool = True,
    name: str | None = None,
) -> Any:
    """SOLOv2's soft suppression of boxes [batch, count, 4] with scores [batch, classes, count].

    Gives rows of label, decayed score and box; each image's number of rows; and each row's position
    among all boxes. The last two are None unless asked for.
    """
    images, chances = (
        on_host(box_rows(bboxes, "bboxes", 3)),
        on_host(with_rank(scores, 3, "scores")),
    )
    require_shape(scores.spec, (len(images), chances.shape[1], images.shape[1]), "scores")
    before, after = (
        checks.real(score_threshold, "score_threshold"),
        checks.real(post_threshold, "post_threshold"),
    )
    per_class, per_image = (
        args.integer(nms_top_k, "nms_top_k"),
        args.integer(keep_top_k, "keep_top_k"),
    )
    sigma = checks.real(gaussian_sigma, "gaussian_sigma") if use_gaussian else None
    nothing, found = np.zeros((0, 7)), []
    for image, (boxes, by_label) in enumerate(zip(images, chances, strict=True)):
        parts = [nothing]
        for label in np.setdiff1d(np.arange(len(by_label)), background_label):
            likely = np.flatnonzero(by_label[label] > before)
            best = likely[best_first(by_label[label, likely], per_class)]
            decayed = by_label[label, best] * _decays(boxes[best], int(not normalized), sigma)
            columns = np.full(len(best), label), decayed, boxes[best], best + image * len(boxes)
            parts.append(np.column_stack(columns)[decayed > after])
        rows = np.concatenate(parts)
        found.append(rows[best_first(rows[:, 1], per_image)])
    rows = np.concatenate([nothing, *found])
    return (
        constant(rows[:, :6], bboxes.spec.dtype),
        constant([len(each) for each in found], int32) if return_rois_num else None,
        constant(rows[:, 6:], int32) if return_index else None,
    )
