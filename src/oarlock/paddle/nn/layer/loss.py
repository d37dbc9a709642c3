"""Losses as layers."""

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.framework import checks
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.loss import REDUCTIONS
from oarlock.paddle.nn.layer.layers import Layer

__all__ = ["CrossEntropyLoss", "MSELoss"]


@public("paddle.nn")
class CrossEntropyLoss(Layer):
    """`functional.cross_entropy` as a layer."""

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
        super().__init__()
        self.weight, self.ignore_index, self.reduction = weight, ignore_index, reduction
        self.soft_label, self.axis, self.use_softmax = soft_label, axis, use_softmax
        self.label_smoothing, self.name = label_smoothing, name

    @with_aliases(target="label")
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.cross_entropy(
            input,
            label,
            self.weight,
            self.ignore_index,
            self.reduction,
            self.soft_label,
            self.axis,
            self.use_softmax,
            self.label_smoothing,
        )


@public("paddle.nn")
class MSELoss(Layer):
    """`functional.mse_loss` as a layer."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = checks.one_of(reduction, "reduction", REDUCTIONS)

    @with_aliases(target="label")
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.mse_loss(input, label, self.reduction)
