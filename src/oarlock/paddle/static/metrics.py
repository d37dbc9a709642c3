"""Metrics as operations of a program."""

from oarlock import ops
from oarlock.core.dtype import float32, float64, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle import metric, tensor
from oarlock.paddle._execution import lasting
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks, names

__all__ = ["accuracy", "auc", "ctr_metric_bundle"]

_PACKAGE = "paddle.static"


@public(_PACKAGE)
def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
) -> Tensor:
    """The share of rows whose label is among their `k` highest scores."""
    return metric.accuracy(input, label, k, correct, total)


def _counts(ins_tag_weight: Tensor | None) -> Tensor:
    """A batch whose first weight is 0 is padding."""
    if ins_tag_weight is None:
        return ops.full((), 1, int64)
    first = tensor.flatten(args.tensor(ins_tag_weight, "ins_tag_weight"))[0]
    return ops.cast(ops.not_equal(first, 0), int64)


@public(_PACKAGE)
def auc(
    input: Tensor,
    label: Tensor,
    curve: str = "ROC",
    num_thresholds: int = 4095,
    topk: int = 1,
    slide_steps: int = 1,
    ins_tag_weight: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """One batch's area under the ROC curve, and its positives and negatives in each bin.

    The last column of `input` is the probability of a positive.
    """
    if (curve, topk, slide_steps) != ("ROC", 1, 1):
        raise checks.unsupported("a `curve`, `topk` or `slide_steps` other than the default")
    count = checks.at_least(num_thresholds, "num_thresholds", 1)
    scores, truths = detached(checks.ranked(input, "input", 2))[:, -1], args.tensor(label, "label")
    ops.refuse_any(~((scores >= 0) & (scores <= 1)), "`input` must lie in [0, 1]")
    bins, truths = tensor.unsqueeze(ops.cast(scores * count, int64), 1), tensor.flatten(truths)
    positive, negative = (
        ops.scatter_nd(ops.full((count + 1,), 0, int64), bins, ops.cast(chosen, int64), adds=True)
        * _counts(ins_tag_weight)
        for chosen in (truths > 0, ops.equal(truths, 0))
    )
    true, false = ops.cast(positive, float64), ops.cast(negative, float64)
    outranked = tensor.cumsum(false) - false / 2  # a tie counts half
    area = tensor.sum(true * outranked) / ops.maximum(tensor.sum(true) * tensor.sum(false), 1)
    return area, tensor.unsqueeze(positive, 0), tensor.unsqueeze(negative, 0)


@public(_PACKAGE)
def ctr_metric_bundle(
    input: Tensor, label: Tensor, ins_tag_weight: Tensor | None = None
) -> tuple[Tensor, ...]:
    """Totals over all runs: squared and absolute error, `input`, its sigmoid, `label`, and rows."""
    if args.tensor(input, "input").shape != args.tensor(label, "label").shape:
        raise AssertionError(blame(f"`label` must have shape {input.shape}, but got {label.shape}"))
    scores, truths = (ops.cast(detached(each), float32) for each in (input, label))
    error, counts = scores - truths, ops.cast(_counts(ins_tag_weight), float32)
    parts = [tensor.sum(each) for each in (error * error, abs(error), scores, ops.sigmoid(scores))]
    parts[3] = parts[3] * counts
    parts += tensor.sum(truths), ops.stored(ops.size_of(truths.spec.shape[0]), float32) * counts
    totals = [
        lasting(names.generate("ctr_metric"), lambda: ops.full((1,), 0, float32)) for _ in parts
    ]
    return tuple(
        [ops.write(total, total + part) for total, part in zip(totals, parts, strict=True)]
    )
