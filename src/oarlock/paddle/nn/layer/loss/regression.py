"""Losses on predicted quantities."""

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer.loss.bases import Loss, PairedLoss

__all__ = ["GaussianNLLLoss", "L1Loss", "MSELoss", "PoissonNLLLoss", "SmoothL1Loss"]


@public("paddle.nn")
class MSELoss(PairedLoss):
    """`functional.mse_loss` as a layer."""

    _function = "mse_loss"

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)


@public("paddle.nn")
class L1Loss(PairedLoss):
    """`functional.l1_loss` as a layer."""

    _function = "l1_loss"

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(reduction=reduction, name=name)


@public("paddle.nn")
class SmoothL1Loss(PairedLoss):
    """`functional.smooth_l1_loss` as a layer."""

    _function = "smooth_l1_loss"

    def __init__(
        self,
        reduction: str = "mean",
        delta: float = 1.0,
        is_huber: bool = True,
        name: str | None = None,
    ) -> None:
        super().__init__(reduction=reduction, delta=delta, is_huber=is_huber, name=name)


@public("paddle.nn")
class PoissonNLLLoss(PairedLoss):
    """`functional.poisson_nll_loss` as a layer."""

    _function = "poisson_nll_loss"
    _prefix = "_"

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        epsilon: float = 1e-08,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        checks.positive(epsilon, "epsilon")
        super().__init__(
            log_input=log_input, full=full, epsilon=epsilon, reduction=reduction, name=name
        )


@public("paddle.nn")
class GaussianNLLLoss(Loss):
    """`functional.gaussian_nll_loss` as a layer."""

    def __init__(
        self,
        full: bool = False,
        epsilon: float = 1e-06,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(full=full, epsilon=epsilon, reduction=reduction, name=name)

    def forward(self, input: Tensor, label: Tensor, variance: Tensor) -> Tensor:
        return F.gaussian_nll_loss(input, label, variance, **self._settings())
