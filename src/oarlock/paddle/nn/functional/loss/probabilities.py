"""Losses on predicted probabilities, their logarithms, or the logits of yes-or-no answers."""

from oarlock import ops
from oarlock.core.dim import product, shapes_may_equal
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.ops.rules import require_rank, require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import not_complex, promoting, through_float32
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.loss.reduction import (
    alike,
    below,
    class_weights,
    reduced,
    total,
    weighted,
    weighted_mean,
)
from oarlock.paddle.nn.functional.loss.softmaxes import class_numbers

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "dice_loss", "kl_div", "log_loss",
    "multi_label_soft_margin_loss", "nll_loss", "sigmoid_focal_loss", "soft_margin_loss",
]  # fmt: skip

_PACKAGE = "paddle.nn.functional"


@public(_PACKAGE)
@promoting
def binary_cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """-label * log(input) - (1 - label) * log(1 - input), with logarithms of at least -100."""
    is_probability = ops.logical_and(input >= 0, input <= 1)
    ops.refuse_any(ops.logical_not(is_probability), "the values of `input` must lie in [0, 1]")
    losses = ops.binary_cross_entropy(input, alike(label, input))
    return reduced(weighted(losses, weight), reduction)


@public(_PACKAGE)
@promoting
def log_loss(
    input: Tensor, label: Tensor, epsilon: float = 0.0001, name: str | None = None
) -> Tensor:
    """The binary cross entropy of [batch, 1] probabilities, with `epsilon` inside each log."""
    require_shape(input.spec, (*input.spec.shape[:1], 1), "input")
    label, epsilon = detached(alike(label, input)), checks.real(epsilon, "epsilon")
    return (label - 1) * ops.log(1 - input + epsilon) - label * ops.log(input + epsilon)


def _logistic(logit: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """The losses of answering yes and no, weighted. Neither cancels the other."""
    return positive * ops.softplus(-logit) + negative * ops.softplus(logit)


def _labelled_logistic(logit: Tensor, label: Tensor, pos_weight: Tensor | None) -> Tensor:
    return ops.logistic_loss(logit, label, label if pos_weight is None else label * pos_weight)


@public(_PACKAGE)
@promoting
def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`binary_cross_entropy` of sigmoid(logit). `pos_weight` scales the term of a yes.

    A label of -100 has no loss, but still counts in the mean.
    """
    checks.require_tensors({}, optional={"pos_weight": pos_weight})
    losses = _labelled_logistic(logit, alike(label, logit), pos_weight)
    return reduced(weighted(losses, weight), reduction)


@public(_PACKAGE)
@promoting
def sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
    name: str | None = None,
) -> Tensor:
    """The logistic loss, times the chance of a mistake to the power `gamma`, over `normalizer`.

    A yes weighs `alpha`, and a no 1 - alpha.
    """
    label, alpha = alike(label, logit), checks.real(alpha, "alpha")
    mistaken = label * ops.sigmoid(-logit) + (1 - label) * ops.sigmoid(logit)
    balance = label * alpha + (1 - label) * (1 - alpha)
    focus = ops.power(mistaken, checks.real(gamma, "gamma"))
    losses = _labelled_logistic(logit, label, None) * balance * focus
    if normalizer is not None:
        losses = losses / checks.ranked(normalizer, "normalizer", 0, 1)
    return reduced(losses, reduction)


@public(_PACKAGE)
@promoting
def multi_label_soft_margin_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Each sample's mean logistic loss over the classes, which lie along the last axis."""
    label = alike(label, input)
    losses = weighted(_logistic(input, label, 1 - label), weight)
    return reduced(ops.reduce_mean(losses, args.axes(-1, losses.spec.rank)), reduction)


@public(_PACKAGE)
@through_float32
def soft_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """log(1 + exp(-label * input)), for labels of 1 and -1."""
    return reduced(ops.softplus(-alike(label, input) * input), reduction)


@public(_PACKAGE)
@promoting
def kl_div(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    log_target: bool = False,
    name: str | None = None,
) -> Tensor:
    """label * (log(label) - input). With `log_target`, `label` holds logarithms as `input` does.

    The reduction "batchmean" divides the sum by the size of the first axis.
    """
    checks.one_of(reduction, "reduction", ("mean", "batchmean", "sum", "none"))
    label = detached(alike(label, input))
    chances, logs = (ops.exp(label), label) if log_target else (label, ops.log(label))
    losses = ops.maximum(chances, 0) * ops.where(chances <= 0, 0, logs - input)
    if reduction != "batchmean":
        return reduced(losses, reduction)
    return total(losses) / ops.size_of(input.spec.shape[0]) if input.spec.rank else losses


@public(_PACKAGE)
@promoting
def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Minus the log-probability that `input` gives to `label`, with classes along axis 1.

    The mean divides by the sum of the weights of the labels that are not ignored.
    """
    require_rank(input.spec, 2, "input")
    batch, classes, *rest = input.spec.shape
    if classes == 0:
        raise ValueError(
            blame(f"`input` must have a class, but got shape {list(input.spec.shape)}")
        )
    label = class_numbers(args.tensor(label, "label"), input, 1)
    counted = ops.not_equal(label, args.integer(ignore_index, "ignore_index"))
    label = below(ops.where(counted, label, 0), classes, "label")
    weights = ops.cast(counted, input.spec.dtype)
    if weight is not None:
        weights = ops.where(counted, detached(class_weights(weight, label, classes)), 0)
    losses = ops.where(counted, -ops.take_along(input, label, 1), 0) * weights
    if reduction == "mean":
        return weighted_mean(losses, weights)
    return reduced(ops.reshape(losses, (batch, *rest)), reduction)


@public(_PACKAGE)
@promoting
def dice_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> Tensor:
    """One minus each sample's overlap with its labels, averaged. The last axis holds classes."""
    shape, given = not_complex(input, "input").spec.shape, args.tensor(label, "label").spec
    if (
        len(shape) < 2
        or not shapes_may_equal(given.shape, (*shape[:-1], 1))
        or given.dtype.is_inexact
    ):
        wanted = (
            f"hold integers, shaped like {list(shape)} but with 1 as the last of 2 or more sizes"
        )
        raise AssertionError(blame(f"`label` must {wanted}, but got {given}"))
    within = tuple(range(1, len(shape)))
    hits = ops.take_along(input, below(label, shape[-1], "label"), len(shape) - 1)
    sizes = ops.reduce_sum(input, within) + ops.size_of(product(shape[1:-1]))
    overlaps = 2 * ops.reduce_sum(hits, within) / (sizes + checks.real(epsilon, "epsilon"))
    return reduced(1 - overlaps, "mean")
