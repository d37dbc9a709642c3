"""Losses."""

from oarlock import ops
from oarlock.core.dtype import int32, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.ops.rules import replaced, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks

__all__ = ["cross_entropy", "mse_loss"]

REDUCTIONS = ("mean", "sum", "none")


def _total(values: Tensor) -> Tensor:
    return ops.reduce_sum(values, tuple(range(values.spec.rank)))


def _reduced(losses: Tensor, reduction: str) -> Tensor:
    if reduction == "mean":
        return ops.reduce_mean(losses, tuple(range(losses.spec.rank)))
    return _total(losses) if checks.one_of(reduction, "reduction", REDUCTIONS) == "sum" else losses


@public("paddle.nn.functional")
def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """The squared difference of two tensors, which broadcast."""
    difference = args.tensor(input, "input") - args.tensor(label, "label")
    return _reduced(ops.square(difference), reduction)


@public("paddle.nn.functional", aliases={"target": "label"})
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
    smoothing = checks.real(label_smoothing, "label_smoothing")
    if not 0 <= smoothing <= 1:
        raise ValueError(blame(f"`label_smoothing` must lie in [0, 1], but got {smoothing}"))
    if soft_label and ignore_index > 0:
        raise ValueError(blame(f"soft labels take no `ignore_index`, but got {ignore_index}"))
    if weight is not None:
        require_shape(args.tensor(weight, "weight").spec, (scores.shape[axis],), "weight")
    given = args.tensor(label, "label").spec.shape

    counted = None  # which labels are not ignored, where that matters
    if given == scores.shape if smoothing else soft_label:
        require_shape(label.spec, scores.shape, "label")
        target = ops.cast(detached(label), scores.dtype)
        losses, weights = _soft_losses(input, target, weight, axis, use_softmax, smoothing)
    else:
        label = _class_numbers(label, input, axis)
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
        losses = ops.cast(losses, weights.spec.dtype) * weights
    elif ignore_index >= 0:
        weights = counted
    if reduction == "mean" and weights is not None and scores.size != 0:
        dtype = losses.spec.dtype  # a float16 sum or count would soon overflow
        total, count = (_total(ops.cast(each, dtype.widened)) for each in (losses, weights))
        return ops.cast(total / ops.where(ops.equal(count, 0), 1, count), dtype)
    if reduction == "none" and len(given) < scores.rank and not smoothing:
        return ops.reshape(losses, given)
    return _reduced(losses, reduction)


def _class_numbers(label: Tensor, scores: Tensor, axis: int) -> Tensor:
    """`label` as indices, of the shape of `scores` with size 1 on the axis of classes."""
    given, shape = label.spec.shape, scores.spec.shape
    if label.spec.dtype is not int64 and label.spec.dtype is not int32:
        label = ops.cast(label, int64)
    if given == shape[:axis] + shape[axis + 1 :]:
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
        target = target * (1 - smoothing) + smoothing / max(scores.shape[axis], 1)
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
