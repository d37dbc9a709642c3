"""Losses on the probabilities of classes."""

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.loss.reduction import REDUCTIONS
from oarlock.paddle.nn.layer.loss.bases import Loss, PairedLoss

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CTCLoss", "CrossEntropyLoss", "KLDivLoss",
    "MultiLabelSoftMarginLoss", "NLLLoss", "RNNTLoss", "SoftMarginLoss",
]  # fmt: skip


@public("paddle.nn")
class CrossEntropyLoss(PairedLoss):
    """`functional.cross_entropy` as a layer."""

    _function = "cross_entropy"

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        soft_label: bool = False,
        axis: int = -1,
        use_softmax: bool = True,
        label_smoothing: float = 0.0,
        name: str | None = None,
    ) -> None:
        super().__init__(
            weight=weight,
            ignore_index=ignore_index,
            reduction=reduction,
            soft_label=soft_label,
            axis=axis,
            use_softmax=use_softmax,
            label_smoothing=label_smoothing,
            name=name,
        )


@public("paddle.nn")
class NLLLoss(PairedLoss):
    """`functional.nll_loss` as a layer."""

    _function = "nll_loss"
    _prefix = "_"

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(weight=weight, ignore_index=ignore_index, reduction=reduction, name=name)


@public("paddle.nn")
class BCELoss(PairedLoss):
    """`functional.binary_cross_entropy` as a layer."""

    _function = "binary_cross_entropy"

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(weight=weight, reduction=reduction, name=name)


@public("paddle.nn")
class BCEWithLogitsLoss(Loss):
    """`functional.binary_cross_entropy_with_logits` as a layer."""

    def __init__(
        self,
        weight: Tensor | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(weight=weight, reduction=reduction, pos_weight=pos_weight, name=name)

    def forward(self, logit: Tensor, label: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(logit, label, **self._settings())


@public("paddle.nn")
class KLDivLoss(PairedLoss):
    """`functional.kl_div` as a layer."""

    _function = "kl_div"
    _reductions = (*REDUCTIONS, "batchmean")

    def __init__(self, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__(reduction=reduction, log_target=log_target)


@public("paddle.nn")
class MultiLabelSoftMarginLoss(PairedLoss):
    """`functional.multi_label_soft_margin_loss` as a layer."""

    _function = "multi_label_soft_margin_loss"

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(weight=weight, reduction=reduction, name=name)


@public("paddle.nn")
class SoftMarginLoss(PairedLoss):
    """`functional.soft_margin_loss` as a layer."""

    _function = "soft_margin_loss"

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(reduction=reduction, name=name)


@public("paddle.nn")
class CTCLoss(Loss):
    """`functional.ctc_loss` as a layer."""

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__(blank=blank, reduction=reduction, zero_infinity=zero_infinity)

    def forward(
        self,
        log_probs: Tensor,
        labels: Tensor,
        input_lengths: Tensor,
        label_lengths: Tensor,
        norm_by_times: bool = False,
    ) -> Tensor:
        return F.ctc_loss(
            log_probs,
            labels,
            input_lengths,
            label_lengths,
            norm_by_times=norm_by_times,
            **self._settings(),
        )


@public("paddle.nn")
class RNNTLoss(Loss):
    """`functional.rnnt_loss` as a layer."""

    def __init__(
        self,
        blank: int = 0,
        fastemit_lambda: float = 0.001,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(
            blank=blank, fastemit_lambda=fastemit_lambda, reduction=reduction, name=name
        )

    def forward(
        self, input: Tensor, label: Tensor, input_lengths: Tensor, label_lengths: Tensor
    ) -> Tensor:
        return F.rnnt_loss(input, label, input_lengths, label_lengths, **self._settings())
