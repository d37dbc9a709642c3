"""Losses, which models that are exported for fine-tuning may hold."""

from typing import Any

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.paddle import tensor as T
from oarlock.paddle._translation.table import row, rows
from oarlock.paddle.nn import functional as F

rows(
    bce_loss=lambda x, label: F.binary_cross_entropy(x, label, reduction="none"),
    huber_loss=lambda x, label, *, delta: (F.smooth_l1_loss(x, label, "none", delta), label - x),
    identity_loss=lambda x, *, reduction: (T.sum, T.mean, ops.copy)[reduction](x),
    kldiv_loss=lambda x, label, *, reduction, log_target=False: F.kl_div(
        x, label, reduction, log_target
    ),
    label_smooth=lambda label, prior, *, epsilon: F.label_smooth(label, prior, epsilon),
    log_loss=lambda x, label, *, epsilon: F.log_loss(x, label, epsilon),
    nll_loss=lambda x, label, weight, *, ignore_index, reduction: F.nll_loss(
        x, label, weight, ignore_index, reduction
    ),
    hsigmoid_loss=lambda x, label, weight, bias, path, code, *, num_classes: F.hsigmoid_loss(
        x, label, num_classes, weight, bias, path, code
    ),
    warpctc=lambda logits, labels, steps, lengths, *, blank, norm_by_times: T.unsqueeze(
        F.ctc_loss(logits, labels, steps, lengths, blank, "none", norm_by_times), 1
    ),
    warprnnt=lambda x, labels, steps, lengths, *, blank, fastemit_lambda: F.rnnt_loss(
        x, labels, steps, lengths, blank, fastemit_lambda, "none"
    ),
)


@row("cross_entropy_with_softmax")
def _cross_entropy(
    x: Tensor, label: Tensor, *, soft_label: bool, use_softmax: bool, ignore_index: int, axis: int
) -> tuple[Tensor, Tensor]:
    loss = F.cross_entropy(x, label, None, ignore_index, "none", soft_label, axis, use_softmax)
    shape = list(x.spec.shape)
    shape[axis] = 1
    return F.softmax(x, axis) if use_softmax else x, ops.reshape(loss, tuple(shape))


@row("sigmoid_cross_entropy_with_logits")
def _binary_cross_entropy(
    x: Tensor, label: Tensor, weight: Any, *, normalize: bool, ignore_index: int
) -> Tensor:
    is_counted = T.not_equal(label, T.full_like(label, ignore_index))
    surprise = -F.log_sigmoid(x)
    losses = (1 - label) * x + (surprise if weight is None else weight * surprise)
    losses = ops.where(is_counted, losses, 0)
    return losses / T.clip(T.sum(is_counted, dtype=x.spec.dtype), 1e-5) if normalize else losses


@row("margin_cross_entropy")
def _margin_cross_entropy(
    x: Tensor, label: Tensor, *, margin1: float, margin2: float, margin3: float, scale: float
) -> Any:
    return F.margin_cross_entropy(x, label, margin1, margin2, margin3, scale, None, True, None)[
        ::-1
    ]
