"""The cross entropy of a softmax over classes."""

import math
from typing import Any

from oarlock import ops
from oarlock.core.dim import shapes_may_equal
from oarlock.core.dtype import bool_, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.ops.rules import replaced, require_indices, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import not_complex, through_float32
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.labels import require_one_process, smoothed
from oarlock.paddle.nn.functional.loss.reduction import reduced, weighted_mean

__all__ = ["cross_entropy", "margin_cross_entropy", "softmax_with_cross_entropy"]

_PACKAGE = "paddle.nn.functional"


@public(_PACKAGE, aliases={"target": "label"})
def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Minus the log-probability that `input` gives to `label`, with classes along `axis`.

    `input` holds logits, or probabilities without `use_softmax`. `label` holds class numbers, or
    distributions with `soft_label`. The mean divides by the sum of the labels' weights. Without
    `weight`, it counts ignored labels too unless `ignore_index` is 0 or more.
    """
    scores = checks.floats(input, "input").spec
    if not scores.rank:
        raise ValueError(blame("`input` must have an axis of classes, but got a 0-D tensor"))
    axis, ignore_index = args.axis(axis, scores.rank), args.integer(ignore_index, "ignore_index")
    smoothing = checks.fraction(label_smoothing, "label_smoothing")
    if soft_label and ignore_index > 0:
        raise ValueError(blame(f"soft labels take no `ignore_index`, but got {ignore_index}"))
    if weight is not None:
        require_shape(checks.floats(weight, "weight").spec, (scores.shape[axis],), "weight")
    given = not_complex(args.tensor(label, "label"), "label").spec.shape

    counted = None  # which labels are not ignored, where that matters
    is_soft = soft_label
    if smoothing:  # then the shape decides, and a symbolic one goes by the dtype
        is_float = label.spec.dtype.is_inexact
        is_soft = given == scores.shape or (is_float and shapes_may_equal(given, scores.shape))
    if is_soft:
        require_shape(label.spec, scores.shape, "label")
        target = ops.cast(detached(label), scores.dtype)
        losses, weights = _soft_losses(input, target, weight, axis, use_softmax, smoothing)
    else:
        label = class_numbers(ops.cast(label, int64), input, axis)
        if weight is None and use_softmax and not smoothing:
            losses, weights = ops.cross_entropy(input, label, axis, ignore_index), None
            counted = ops.not_equal(label, ignore_index) if ignore_index >= 0 else None
        else:
            counted = ops.not_equal(label, ignore_index)
            label = ops.where(counted, label, 0)
            losses, weights = _hard_losses(
                input, label, counted, weight, axis, use_softmax, smoothing
            )

    if weights is not None:
        if soft_label or smoothing:  # Paddle promotes only for hard labels
            losses = ops.cast(losses, weights.spec.dtype)
        losses = losses * weights
    elif ignore_index >= 0:
        weights = counted
    if reduction == "mean" and weights is not None and scores.size != 0:
        mean = weighted_mean(losses, weights)
        if scores.is_symbolic:  # the mean of an empty batch is NaN
            return ops.where(ops.stored(ops.size_of(scores.size), bool_), mean, math.nan)
        return mean
    if reduction == "none" and len(given) < scores.rank and not smoothing:
        return ops.reshape(losses, given)
    return reduced(losses, reduction)


def class_numbers(label: Tensor, scores: Tensor, axis: int) -> Tensor:
    """`label` as indices, of the shape of `scores` with size 1 on the axis of classes."""
    given, shape = label.spec.shape, scores.spec.shape
    require_indices(label.spec, "label")
    label = ops.cast(label, int64)
    if shapes_may_equal(given, shape[:axis] + shape[axis + 1 :]):
        return ops.reshape(label, replaced(shape, axis, 1))
    require_shape(label.spec, replaced(shape, axis, 1), "label")
    return label


def _hard_losses(
    scores: Tensor,
    label: Tensor,
    counted: Tensor,
    weight: Tensor | None,
    axis: int,
    use_softmax: bool,
    smoothing: float,
) -> tuple[Tensor, Tensor | None]:
    """Each label's loss and weight, which are 0 where it is not `counted`."""
    if smoothing:
        ones = ops.full(label.spec.shape, 1, scores.spec.dtype, scores.spec.device)
        target = ops.put_along(ops.zeros_like(scores), label, ones, axis)
        losses, weights = _soft_losses(scores, target, weight, axis, use_softmax, smoothing)
    else:
        if use_softmax:
            losses = ops.cross_entropy(scores, ops.where(counted, label, -1), axis, -1)
        else:
            losses = ops.negative(
                ops.log(ops.where(counted, ops.take_along(scores, label, axis), 1))
            )
        rows = ops.reshape(label, (*label.spec.shape, 1))
        weights = None if weight is None else ops.gather_nd(weight, rows, wraps=False)
    return ops.where(counted, losses, 0), None if weights is None else ops.where(
        counted, weights, 0
    )


def _soft_losses(
    scores: Tensor,
    target: Tensor,
    weight: Tensor | None,
    axis: int,
    use_softmax: bool,
    smoothing: float,
) -> tuple[Tensor, Tensor | None]:
    """Each distribution's loss, and its expected class weight."""
    classes = scores.spec.shape[axis]
    if smoothing:
        target = smoothed(target, smoothing, classes)
    absent = ops.equal(target, 0)  # such a class adds nothing, even at a probability of 0
    if use_softmax:
        logarithms = ops.where(absent, 0, ops.log_softmax(scores, axis))
    else:
        logarithms = ops.log(ops.where(absent, 1, scores))
    losses = ops.negative(ops.reduce_sum(target * logarithms, (axis,), True))
    if weight is None:
        return losses, None
    spread = ops.reshape(weight, replaced((1,) * scores.spec.rank, axis, classes))
    return losses, ops.reduce_sum(ops.cast(target, weight.spec.dtype) * spread, (axis,), True)


@public(_PACKAGE)
def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Any:
    """Each label's `cross_entropy`, with size 1 along `axis`, and on request the softmax.

    `numeric_stable_mode` is a hint that changes nothing: the computation is always stable.
    """
    axis = args.axis_of(logits, axis, "logits")
    ignored = -100 if soft_label else ignore_index
    losses = cross_entropy(logits, label, None, ignored, "none", soft_label, axis)
    losses = ops.reshape(losses, replaced(logits.spec.shape, axis, 1))
    return (losses, ops.softmax(logits, axis)) if return_softmax else losses


@public(_PACKAGE)
@through_float32
def margin_cross_entropy(
    logits: Tensor,
    label: Tensor,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
    group: Any = None,
    return_softmax: bool = False,
    reduction: str | None = "mean",
) -> Any:
    """The cross entropy of `scale * logits`, which are cosines, as in ArcFace.

    The label's own cosine first becomes cos(margin1 * angle + margin2) - margin3.
    """
    require_one_process(group)
    axis = args.axis_of(logits, -1, "logits")
    label = class_numbers(args.tensor(label, "label"), logits, axis)
    stretch, turn = checks.real(margin1, "margin1"), checks.real(margin2, "margin2")
    own = ops.take_along(logits, label, axis)
    moved = own if (stretch, turn) == (1, 0) else ops.cos(ops.acos(own) * stretch + turn)
    is_own = ops.equal(label, ops.numbering(logits.spec.shape[-1:], logits.spec.device))
    scores = ops.where(is_own, moved - checks.real(margin3, "margin3"), logits)
    scores = scores * checks.real(scale, "scale")
    losses = ops.cross_entropy(scores, label, axis, -100)
    loss = reduced(losses, "none" if reduction is None else reduction, AssertionError)
    return (loss, ops.softmax(scores, axis)) if return_softmax else loss
