"""Losses that push scores or embeddings apart by a margin."""

from collections.abc import Callable

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.loss.bases import Loss, PairedLoss

__all__ = [
    "CosineEmbeddingLoss", "HingeEmbeddingLoss", "MarginRankingLoss", "MultiLabelMarginLoss",
    "MultiMarginLoss", "TripletMarginLoss", "TripletMarginWithDistanceLoss",
]  # fmt: skip


@public("paddle.nn")
class MarginRankingLoss(Loss):
    """`functional.margin_ranking_loss` as a layer."""

    def __init__(
        self, margin: float = 0.0, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(margin=margin, reduction=reduction, name=name)

    def forward(self, input: Tensor, other: Tensor, label: Tensor) -> Tensor:
        return F.margin_ranking_loss(input, other, label, **self._settings())


@public("paddle.nn")
class HingeEmbeddingLoss(PairedLoss):
    """`functional.hinge_embedding_loss` as a layer."""

    _function = "hinge_embedding_loss"

    def __init__(
        self, margin: float = 1.0, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(margin=margin, reduction=reduction, name=name)


@public("paddle.nn")
class CosineEmbeddingLoss(Loss):
    """`functional.cosine_embedding_loss` as a layer."""

    def __init__(self, margin: float = 0, reduction: str = "mean", name: str | None = None) -> None:
        if not -1 <= checks.real(margin, "margin") <= 1:
            raise ValueError(blame(f"`margin` must lie in [-1, 1], but got {margin}"))
        super().__init__(margin=margin, reduction=reduction, name=name)

    def forward(self, input1: Tensor, input2: Tensor, label: Tensor) -> Tensor:
        return F.cosine_embedding_loss(input1, input2, label, **self._settings())


@public("paddle.nn")
class TripletMarginLoss(Loss):
    """`functional.triplet_margin_loss` as a layer."""

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        epsilon: float = 1e-06,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(
            margin=margin, p=p, epsilon=epsilon, swap=swap, reduction=reduction, name=name
        )

    def forward(self, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_loss(input, positive, negative, **self._settings())


@public("paddle.nn")
class TripletMarginWithDistanceLoss(Loss):
    """`functional.triplet_margin_with_distance_loss` as a layer."""

    def __init__(
        self,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(
            distance_function=distance_function,
            margin=margin,
            swap=swap,
            reduction=reduction,
            name=name,
        )

    def forward(self, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_with_distance_loss(input, positive, negative, **self._settings())


@public("paddle.nn")
class MultiMarginLoss(PairedLoss):
    """`functional.multi_margin_loss` as a layer."""

    _function = "multi_margin_loss"

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(p=p, margin=margin, weight=weight, reduction=reduction, name=name)


@public("paddle.nn")
class MultiLabelMarginLoss(PairedLoss):
    """`functional.multi_label_margin_loss` as a layer."""

    _function = "multi_label_margin_loss"

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(reduction=reduction, name=name)
