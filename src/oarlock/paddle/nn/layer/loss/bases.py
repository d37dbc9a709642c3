"""What the loss layers share."""

from collections.abc import Collection
from typing import Any, ClassVar

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import with_aliases
from oarlock.paddle.framework import checks
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.loss.reduction import REDUCTIONS
from oarlock.paddle.nn.layer.settings import Configured


class Loss(Configured):
    _reductions: ClassVar[Collection[str]] = REDUCTIONS

    def __init__(self, **settings: Any) -> None:
        checks.one_of(settings["reduction"], "reduction", self._reductions)
        super().__init__(**settings)

    def extra_repr(self) -> str:
        return ""


class PairedLoss(Loss):
    """Calls the function that it names on an input and a label, with the settings as keywords."""

    _function: ClassVar[str]

    @with_aliases(target="label")
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        loss: Tensor = getattr(F, self._function)(input, label, **self._settings())
        return loss
