"""Class labels: their encodings, their embeddings and the losses over them."""

from typing import Any, NoReturn

import torch
import torch.nn.functional as F
from torch import Tensor

from .entries import Family, Random, require, require_finite
from .losses import reduced
from .products import linear
from .values import affine, single

functional = Family("nn.functional.", in_float32=True)


@functional
def one_hot(x: Tensor, num_classes: Any) -> Tensor:
    return F.one_hot(x.long(), single(num_classes)).to(torch.get_default_dtype())


@functional
def label_smooth(label: Tensor, prior_dist: Tensor | None, epsilon: float) -> Tensor:
    prior = 1 / label.shape[-1] if prior_dist is None else prior_dist.flatten().squeeze(0)
    return (1 - epsilon) * label + epsilon * prior


@functional
def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None,
    max_norm: float | None,
    norm_type: float,
    sparse: bool,
    scale_grad_by_freq: bool,
) -> Tensor:
    """The padding row reads as zeros. `sparse` changes only how the gradient is stored."""
    # With `max_norm`, torch rescales the rows of the table that it is given.
    table = weight if max_norm is None else weight.clone()
    if max_norm is None and not scale_grad_by_freq:
        rows = table[x.long()]
    else:
        rows = F.embedding(x.long(), table, None, max_norm, norm_type, scale_grad_by_freq)
    if padding_idx is None:
        return rows
    return rows.masked_fill((x == padding_idx % len(weight))[..., None], 0)


def _weighted(losses: Tensor, weights: Tensor, reduction: str) -> Tensor:
    """The mean is over the weights, and is 0 when every sample is ignored."""
    if reduction != "mean":
        return reduced(losses * weights, reduction)
    total = weights.sum()
    return (losses * weights).sum() / (total + (total == 0))


@functional
def cross_entropy(
    x: Tensor,
    label: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    soft_label: bool,
    axis: int,
    use_softmax: bool,
    label_smoothing: float,
) -> Tensor:
    """Unreduced losses keep the class axis, with length 1, if the labels have it."""
    log_chances = (x.log_softmax(axis) if use_softmax else x.log()).movedim(axis, -1)
    keeps_axis = label.ndim == x.ndim
    label = label.movedim(axis, -1) if keeps_axis else label[..., None]
    counted = torch.ones(label.shape[:-1], dtype=torch.bool)
    if label_smoothing:
        if label.shape != log_chances.shape:
            counted = label[..., 0] != ignore_index
            label = F.one_hot(label[..., 0].long() * counted, log_chances.shape[-1])
        label = label_smooth(label.to(x.dtype), None, label_smoothing) * counted[..., None]
    if soft_label or label_smoothing:
        losses = -(label * log_chances).sum(-1)
        weights = counted.to(losses.dtype) if weight is None else (label * weight).sum(-1)
    else:
        counted = label[..., 0] != ignore_index
        classes = torch.where(counted, label[..., 0], 0).long()
        losses = torch.where(counted, -log_chances.gather(-1, classes[..., None])[..., 0], 0)
        weights = affine(counted.to(x.dtype), None if weight is None else weight[classes])
    # Paddle's mean leaves ignored samples out of its count only for an index from 0 up.
    is_plain = weight is None and (soft_label or ignore_index < 0 or not x.numel())
    result = reduced(losses, reduction) if is_plain else _weighted(losses, weights, reduction)
    restores = reduction == "none" and (keeps_axis or label_smoothing)
    return result.unsqueeze(axis) if restores else result


@functional
def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool,
    ignore_index: int,
    numeric_stable_mode: bool,
    return_softmax: bool,
    axis: int,
) -> Any:
    """`numeric_stable_mode` chooses between ways to one result."""
    label = label if label.ndim == logits.ndim else label.unsqueeze(axis)
    losses = cross_entropy(logits, label, None, ignore_index, "none", soft_label, axis, True, 0)
    return (losses, logits.softmax(axis)) if return_softmax else losses


@functional
def margin_cross_entropy(
    logits: Tensor,
    label: Tensor,
    margin1: float,
    margin2: float,
    margin3: float,
    scale: float,
    return_softmax: bool,
    reduction: str | None,
) -> Any:
    classes = label.reshape(-1, 1).long()
    own = logits.gather(1, classes)
    if (margin1, margin2) != (1, 0):  # without an angular margin, any score will do
        own = torch.cos(margin1 * own.acos() + margin2)
    scores = scale * logits.scatter(1, classes, own - margin3)
    loss = reduced(-scores.log_softmax(1).gather(1, classes), reduction)
    return (loss, scores.softmax(1)) if return_softmax else loss


@functional
def class_center_sample(label: Tensor, num_classes: int, num_samples: int) -> NoReturn:
    """Every class that occurs is kept, and others are drawn to make up `num_samples`."""
    raise Random((label, label.new_empty(max(num_samples, len(label.unique())))))


@functional
def hsigmoid_loss(
    x: Tensor,
    label: Tensor,
    num_classes: int,
    weight: Tensor,
    bias: Tensor | None,
    path_table: Tensor | None,
    path_code: Tensor | None,
    is_sparse: bool,
) -> Tensor:
    """A logistic loss at each node on the way to a class. `is_sparse` only stores gradients."""
    if path_table is None or path_code is None:
        # The default tree is a heap, in which class c is leaf c + num_classes.
        leaves = label.reshape(-1, 1) + num_classes
        heights = torch.arange((num_classes - 1).bit_length())
        path_table, path_code = (leaves >> (heights + 1)) - 1, (leaves >> heights) & 1
    on_path = (path_table >= 0).cumprod(1).bool()
    nodes = path_table.clamp(min=0)
    scores = torch.einsum("nd,npd->np", x, weight[nodes])
    scores = affine(scores, bias=None if bias is None else bias.flatten()[nodes])
    # A short path is filled out with scores of 0, each of which adds log 2, as in Paddle.
    scores = torch.where(on_path, scores.clamp(-40, 40), 0)
    return (-F.logsigmoid(-scores) - (path_code != 0) * scores).sum(1, keepdim=True)


@functional
def adaptive_log_softmax_with_loss(
    x: Tensor,
    label: Tensor,
    head_weight: Tensor,
    tail_weights: list[list[Tensor]],
    cutoffs: list[int],
    head_bias: Tensor | None,
) -> tuple[Tensor, Tensor]:
    for down, up in tail_weights:  # every sample goes through every tail here
        require_finite(tail_weights=torch.cat([down.flatten(), up.flatten()]))
    clusters = zip(tail_weights, cutoffs, cutoffs[1:], strict=False)
    fit = all(up.shape[-1] <= high - low for (_, up), low, high in clusters)
    require(fit, "a tail that scores more classes than its cluster has")
    head = linear(x, head_weight, head_bias).log_softmax(-1)
    tails = [
        head[..., cutoffs[0] + cluster, None] + (x @ down @ up).log_softmax(-1)
        for cluster, (down, up) in enumerate(tail_weights)
    ]
    every_class = torch.cat([head[..., : cutoffs[0]], *tails], -1)
    chosen = every_class.gather(-1, label[..., None].long())[..., 0]
    return chosen, -chosen.mean()


@functional
def multi_margin_loss(
    x: Tensor, label: Tensor, p: int, margin: float, weight: Tensor | None, reduction: str
) -> Tensor:
    """Written out, since torch takes only the powers 1 and 2 and does not differentiate weights."""
    classes = label.reshape(-1, 1).long()
    gaps = F.relu(margin - x.gather(1, classes) + x).pow(p).scatter(1, classes, 0)
    return reduced(affine(gaps, None if weight is None else weight[classes]).mean(1), reduction)


@functional
def nll_loss(
    x: Tensor, label: Tensor, weight: Tensor | None, ignore_index: int, reduction: str
) -> Tensor:
    """Paddle's mean is 0 where no label counts."""
    reduction = "sum" if reduction == "mean" and (label == ignore_index).all() else reduction
    weight = None if weight is None else weight.detach()
    return F.nll_loss(x, label, weight, None, ignore_index, None, reduction)


@functional
def multi_label_margin_loss(x: Tensor, label: Tensor, reduction: str) -> Tensor:
    require_finite(input=x)  # torch passes over a margin that is NaN
    return F.multilabel_margin_loss(x, label.long(), reduction=reduction)
