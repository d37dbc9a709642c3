"""Losses that compare scores with targets element by element or pair by pair."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .entries import Family
from .products import vector_norm
from .values import affine, promoted

functional = Family("nn.functional.", in_float32=True)


def reduced(losses: Tensor, reduction: str | None) -> Tensor:
    if reduction in (None, "none"):
        return losses
    return {"mean": torch.mean, "sum": torch.sum}[reduction](losses)


def logistic(logit: Tensor, label: Tensor, pos_weight: Tensor | None = None) -> Tensor:
    return -affine(label * F.logsigmoid(logit), pos_weight) - (1 - label) * F.logsigmoid(-logit)


@functional
def smooth_l1_loss(x: Tensor, label: Tensor, reduction: str, delta: float, is_huber: bool) -> Any:
    x, label = promoted(x, label)
    if is_huber:
        return F.huber_loss(x, label, reduction, delta)
    return F.smooth_l1_loss(x, label, reduction=reduction, beta=delta)


@functional
def kl_div(x: Tensor, label: Tensor, reduction: str, log_target: bool) -> Tensor:
    if log_target:
        losses = label.exp() * torch.where(label.exp() == 0, 0, label - x)
    else:
        chances = torch.where(label <= 0, 1, label)
        losses = torch.where(label <= 0, 0, chances * (chances.log() - x))
    if reduction == "batchmean":
        return losses.sum() / (len(x) if x.ndim else 1)
    return reduced(losses, reduction)


@functional
def gaussian_nll_loss(
    x: Tensor, label: Tensor, variance: Tensor, full: bool, epsilon: float, reduction: str
) -> Tensor:
    return F.gaussian_nll_loss(x, label, variance, full, epsilon, reduction)


@functional
def sigmoid_focal_loss(
    logit: Tensor, label: Tensor, normalizer: Any, alpha: float, gamma: float, reduction: str
) -> Tensor:
    chance = logit.sigmoid()
    miss = 1 - (chance * label + (1 - chance) * (1 - label))
    losses = (alpha * label + (1 - alpha) * (1 - label)) * miss**gamma * logistic(logit, label)
    return reduced(losses if normalizer is None else losses / normalizer, reduction)


@functional
def dice_loss(x: Tensor, label: Tensor, epsilon: float) -> Tensor:
    truth = F.one_hot(label.squeeze(-1).long(), x.shape[-1])
    overlap, total = (x * truth).flatten(1).sum(1), (x + truth).flatten(1).sum(1)
    return (1 - 2 * overlap / (total + epsilon)).mean()


@functional
def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float) -> Tensor:
    alike = (labels.reshape(-1, 1) == labels.reshape(1, -1)).to(anchor.dtype)
    targets = alike / alike.sum(1, keepdim=True)
    penalty = (anchor.square().sum(1) + positive.square().sum(1)).mean() * l2_reg / 4
    return F.cross_entropy(anchor @ positive.T, targets) + penalty


@functional
def triplet_margin_with_distance_loss(
    x: Tensor, positive: Tensor, negative: Tensor, margin: float, swap: bool, reduction: str
) -> Tensor:
    def between(one: Tensor, other: Tensor) -> Tensor:
        return vector_norm(one - other + 1e-6, 2, -1, False)

    far = between(x, negative)
    far = torch.minimum(far, between(positive, negative)) if swap else far
    return reduced(F.relu(between(x, positive) - far + margin), reduction)


@functional
def hinge_embedding_loss(x: Tensor, label: Tensor, margin: float, reduction: str) -> Tensor:
    losses = torch.where(label == 1, x, 0) + torch.where(label == -1, F.relu(margin - x), 0)
    return reduced(losses, reduction)


@functional
def cosine_embedding_loss(
    x: Tensor, input2: Tensor, label: Tensor, margin: float, reduction: str
) -> Tensor:
    rows = [torch.atleast_2d(each) for each in (x, input2)]
    # Paddle adds ten times what torch adds to each squared length.
    left, right = ((each.square().sum(-1) + 1e-11).sqrt() for each in rows)
    cosine = (rows[0] * rows[1]).sum(-1) / (left * right)
    apart = torch.where(label == -1, F.relu(cosine - margin), 0)
    return reduced(torch.where(label == 1, 1 - cosine, apart), reduction)


Family("nn.functional.", in_float32=True, follows_input=True).define(
    soft_margin_loss=lambda x, label, reduction: reduced(
        -F.logsigmoid(x * label.to(x.dtype)), reduction
    ),
)
functional.define(
    square_error_cost=lambda x, label: (x - label).square(),
    mse_loss=lambda x, label, reduction: reduced((x - label).square(), reduction),
    l1_loss=lambda x, label, reduction: reduced((x - label).abs(), reduction),
    log_loss=lambda x, label, epsilon: (
        -label * (x + epsilon).log() - (1 - label) * (1 - x + epsilon).log()
    ),
    binary_cross_entropy=lambda x, label, weight, reduction: reduced(
        affine(F.binary_cross_entropy(x, label, reduction="none"), weight), reduction
    ),
    binary_cross_entropy_with_logits=lambda logit, label, weight, reduction, pos_weight: reduced(
        affine(logistic(logit, label, pos_weight), weight), reduction
    ),
    multi_label_soft_margin_loss=lambda x, label, weight, reduction: reduced(
        affine(logistic(x, label), weight).mean(-1), reduction
    ),
    margin_ranking_loss=lambda x, other, label, margin, reduction: reduced(
        F.relu(margin - label * (x - other)), reduction
    ),
    poisson_nll_loss=lambda x, label, log_input, full, epsilon, reduction: F.poisson_nll_loss(
        x, label, log_input, full, eps=epsilon, reduction=reduction
    ),
    triplet_margin_loss=lambda x, positive, negative, margin, p, epsilon, swap, reduction: (
        F.triplet_margin_loss(x, positive, negative, margin, p, epsilon, swap, reduction=reduction)
    ),
)
