"""Losses that reach one of very many classes in several small choices."""

from collections.abc import Sequence
from itertools import pairwise

from oarlock import ops
from oarlock.core.dtype import int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.ops.rules import require_shape
from oarlock.paddle import _args as args
from oarlock.paddle._floats import through_float32
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.common import linear
from oarlock.paddle.nn.functional.loss.reduction import below, reduced
from oarlock.paddle.nn.functional.loss.softmaxes import class_numbers, cross_entropy

__all__ = ["adaptive_log_softmax_with_loss", "hsigmoid_loss"]

_PACKAGE = "paddle.nn.functional"
_LARGEST_SCORE = 40


def _paths_in_heap(label: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """The nodes above each class, which is leaf `class + classes`, and the turns taken there."""
    leaves = below(label, classes, "label") + classes
    ancestors = ops.shift_right(leaves, ops.numbering(((classes - 1).bit_length(),)))
    return ops.shift_right(ancestors, 1) - 1, ops.bitwise_and(ancestors, 1)


@public(_PACKAGE)
@through_float32
def hsigmoid_loss(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    weight: Tensor,
    bias: Tensor | None = None,
    path_table: Tensor | None = None,
    path_code: Tensor | None = None,
    is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The logistic losses at the nodes on each sample's way through a binary tree, as [batch, 1].

    The tree is balanced, unless `path_table` lists each sample's nodes, up to a -1, and
    `path_code` its turns. `is_sparse` is a hint that changes nothing: gradients are dense.
    """
    classes = checks.at_least(num_classes, "num_classes", 2)
    batch, features = checks.ranked(input, "input", 2).spec.shape
    count = checks.ranked(weight, "weight", 2).spec.shape[0]
    require_shape(weight.spec, (count, features), "weight")
    label = class_numbers(args.tensor(label, "label"), input, 1)
    if path_table is None and path_code is None:
        nodes, turns = _paths_in_heap(label, classes)
    else:
        nodes, turns = (
            checks.ranked(path_table, "path_table", 2),
            args.tensor(path_code, "path_code"),
        )
        require_shape(nodes.spec, (batch, nodes.spec.shape[1]), "path_table")
        require_shape(turns.spec, nodes.spec.shape, "path_code")
    on_path = ops.equal(ops.cumsum(ops.cast(nodes < 0, int64), 1), 0)
    rows = ops.where(on_path, nodes, 0)[..., None]
    scores = ops.reduce_sum(ops.gather_nd(weight, rows) * input[:, None], (2,))
    if bias is not None:
        scores = scores + ops.gather_nd(ops.reshape(args.tensor(bias, "bias"), (count,)), rows)
    # As in Paddle, scores of 0 fill out a short path, and each of them adds log 2.
    scores = ops.where(on_path, ops.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE), 0)
    return ops.reduce_sum(ops.softplus(ops.where(ops.equal(turns, 0), scores, -scores)), (1,), True)


@public(_PACKAGE)
def adaptive_log_softmax_with_loss(
    input: Tensor,
    label: Tensor,
    head_weight: Tensor,
    tail_weights: Sequence[Sequence[Tensor]],
    cutoffs: Sequence[int],
    head_bias: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Each label's log-probability, and the mean loss.

    The head scores the classes below `cutoffs[0]`, and then one cluster for each further cutoff.
    A cluster's pair of `tail_weights` scores its classes, for the samples that fall in it.
    """
    bounds, shape = (
        args.integers(cutoffs, "cutoffs"),
        checks.ranked(label, "label", 0, 1).spec.shape,
    )
    if not bounds or len(tail_weights) < len(bounds) - 1 or list(bounds) != sorted(bounds):
        got = f"{list(bounds)} and {len(tail_weights)} pairs"
        raise ValueError(blame(f"`cutoffs` must rise, with `tail_weights` between, but got {got}"))
    features = checks.ranked(input, "input", len(shape) + 1).spec.shape[-1]
    require_shape(input.spec, (*shape, features), "input")
    label = ops.reshape(below(label, bounds[-1], "label"), (label.spec.size,))
    input = ops.reshape(input, (label.spec.size, features))
    in_head, losses = label, ops.full(label.spec.shape, 0, input.spec.dtype, input.spec.device)
    for cluster, (low, high) in enumerate(pairwise(bounds)):
        is_inside = ops.logical_and(label >= low, label < high)
        in_head, rows = ops.where(is_inside, bounds[0] + cluster, in_head), ops.nonzero(is_inside)
        if rows.spec.size != 0:
            narrowing, scoring = tail_weights[cluster]
            scores = linear(linear(ops.gather_nd(input, rows), narrowing), scoring)
            inside = cross_entropy(scores, ops.gather_nd(label, rows) - low, reduction="none")
            losses = ops.scatter_nd(losses, rows, inside, adds=True)
    losses = losses + cross_entropy(
        linear(input, head_weight, head_bias), in_head, reduction="none"
    )
    return ops.reshape(-losses, shape), reduced(losses, "mean")
