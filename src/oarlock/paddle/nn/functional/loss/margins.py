"""Losses that push scores or embeddings apart by a margin."""

from collections.abc import Callable
from functools import partial

from oarlock import ops
from oarlock.core.dtype import int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import doubled, promoting, through_float32
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.distance import pairwise_distance
from oarlock.paddle.nn.functional.loss.reduction import alike, below, class_weights, reduced
from oarlock.paddle.nn.functional.loss.softmaxes import class_numbers, cross_entropy

__all__ = [
    "cosine_embedding_loss", "hinge_embedding_loss", "margin_ranking_loss",
    "multi_label_margin_loss", "multi_margin_loss", "npair_loss", "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]  # fmt: skip

_PACKAGE = "paddle.nn.functional"
_LEAST_SQUARED_NORM = 1e-11

Distance = Callable[[Tensor, Tensor], Tensor]


def _excess(x: Tensor) -> Tensor:
    """max(x, 0), which unlike `relu` has a slope of 1 at 0."""
    return ops.where(x < 0, 0, x)


def _by_sign(label: Tensor, if_one: Tensor, if_minus_one: Tensor) -> Tensor:
    label = args.tensor(label, "label")
    return ops.where(ops.equal(label, 1), if_one, ops.where(ops.equal(label, -1), if_minus_one, 0))


@public(_PACKAGE)
@promoting
def margin_ranking_loss(
    input: Tensor,
    other: Tensor,
    label: Tensor,
    margin: float = 0.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """max(0, margin - label * (input - other)): a label of 1 wants `input` to be the larger."""
    lag = (args.tensor(other, "other") - input) * args.tensor(label, "label")
    margin = checks.real(margin, "margin")
    if margin and not lag.spec.rank:
        lag = lag[None]  # Paddle's margin is a vector
    return reduced(ops.relu(lag + margin), reduction)


@public(_PACKAGE)
@through_float32
def hinge_embedding_loss(
    input: Tensor,
    label: Tensor,
    margin: float = 1.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`input` where the label is 1, and max(0, margin - input) where it is -1."""
    losses = _by_sign(label, input, ops.relu(checks.real(margin, "margin") - input))
    return reduced(losses if losses.spec.rank else losses[None], reduction)


@public(_PACKAGE)
@promoting
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    label: Tensor,
    margin: float = 0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """1 - cosine for the pairs labelled 1, and max(0, cosine - margin) for those labelled -1."""
    last = args.axes(-1, checks.ranked(input1, "input1", 0, 1, 2).spec.rank)
    input2, label = alike(input2, input1, "input2"), checks.ranked(label, "label", 1)
    # In float32 a square can overflow, and 1 - cosine can come out below 0.
    dtype, input1, input2 = input1.spec.dtype, doubled(input1), doubled(input2)
    left, right = (
        ops.sqrt(ops.reduce_sum(ops.square(x), last) + _LEAST_SQUARED_NORM)
        for x in (input1, input2)
    )
    cosine = ops.reduce_sum(input1 * input2, last) / (left * right)
    apart = _excess(cosine - checks.real(margin, "margin"))
    return reduced(ops.cast(_by_sign(label, 1 - cosine, apart), dtype), reduction)


def _triplet_losses(
    anchor: Tensor, positive: Tensor, negative: Tensor, between: Distance, margin: float, swap: bool
) -> Tensor:
    if (margin := checks.real(margin, "margin")) < 0:
        raise ValueError(blame(f"`margin` must be 0 or more, but got {margin}"))
    anchor = checks.floats(anchor, "input")
    positive, negative = alike(positive, anchor, "positive"), alike(negative, anchor, "negative")
    near, far = between(anchor, positive), between(anchor, negative)
    if swap:
        far = ops.minimum(far, between(positive, negative))
    return _excess(near - far + margin)


@public(_PACKAGE)
@promoting
def triplet_margin_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    epsilon: float = 1e-06,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """How much `negative` lacks of being `margin` farther from `input` than `positive` is.

    With `swap`, its distance from `positive` counts if that is the smaller.
    """
    between = partial(pairwise_distance, p=p, epsilon=epsilon)
    return reduced(_triplet_losses(input, positive, negative, between, margin, swap), reduction)


@public(_PACKAGE)
def triplet_margin_with_distance_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance_function: Distance | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """`triplet_margin_loss` by any distance, which is Euclidean by default."""

    def between(x: Tensor, y: Tensor) -> Tensor:
        distances = (pairwise_distance if distance_function is None else distance_function)(x, y)
        ops.refuse_any(distances < 0, "`distance_function` must give distances of 0 or more")
        return distances

    return reduced(_triplet_losses(input, positive, negative, between, margin, swap), reduction)


@public(_PACKAGE)
@promoting
def multi_margin_loss(
    input: Tensor,
    label: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The sum of max(0, margin - right score + score) ** p over wrong classes, over all classes."""
    classes = checks.ranked(input, "input", 2).spec.shape[1]
    label = below(class_numbers(args.tensor(label, "label"), input, 1), classes, "label")
    lags = _excess(checks.real(margin, "margin") - ops.take_along(input, label, 1) + input)
    is_right = ops.equal(label, ops.numbering((classes,), input.spec.device))
    terms = ops.where(is_right, 0, ops.power(lags, checks.real(p, "p")))
    if weight is not None:
        terms = terms * class_weights(weight, label, classes)
    return reduced(ops.reduce_mean(terms, (1,)), reduction)


@public(_PACKAGE)
@promoting
def multi_label_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """The sum of max(0, 1 - right score + wrong score) over all such pairs, over the classes.

    Each row of `label` lists the right classes, up to its first -1.
    """
    batch, classes = checks.ranked(input, "input", 2).spec.shape
    require_shape(checks.ranked(label, "label", 2).spec, (batch, label.spec.shape[1]), "label")
    ends = ops.cast(below(label, classes, "label", -1) < 0, int64)
    is_listed = ops.equal(ops.cumsum(ends, 1), 0)
    right = ops.where(is_listed, label, 0)
    nothing = ops.full((batch, classes), 0, int64, input.spec.device)
    is_wrong = ops.equal(ops.put_along(nothing, right, ops.cast(is_listed, int64), 1), 0)
    lags = ops.maximum(1 - ops.take_along(input, right, 1)[:, :, None] + input[:, None], 0)
    terms = ops.where(ops.logical_and(is_listed[:, :, None], is_wrong[:, None]), lags, 0)
    return reduced(ops.reduce_sum(terms, (1, 2)) / ops.size_of(classes), reduction)


@public(_PACKAGE)
@promoting
def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """The cross entropy of matching each anchor to the positives of its label, by dot products.

    `l2_reg` weighs a penalty on the squared norms of both.
    """
    batch = checks.ranked(anchor, "anchor", 2).spec.shape[0]
    positive = alike(positive, anchor, "positive")
    labels = ops.reshape(args.tensor(labels, "labels"), (batch, 1))
    matches = ops.cast(ops.equal(labels, ops.swap_last(labels)), anchor.spec.dtype)
    targets = matches / ops.reduce_sum(matches, (1,), True)
    matching = cross_entropy(ops.matmul(anchor, positive, False, True), targets, soft_label=True)
    norms = ops.reduce_sum(ops.square(anchor) + ops.square(positive), (1,))
    return matching + reduced(norms, "mean") * (checks.real(l2_reg, "l2_reg") / 4)
