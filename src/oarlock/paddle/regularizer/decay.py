"""Weight decay, as a term that an optimizer adds to each gradient."""

from typing import Any

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks

__all__ = ["L1Decay", "L2Decay", "WeightDecayRegularizer"]


@public("paddle.regularizer")
class WeightDecayRegularizer:
    """The base of penalties. A subclass defines `__call__`."""

    def __call__(self, param: Tensor, grad: Tensor, block: Any = None) -> Tensor:
        """The penalty's gradient for `param`, which the optimizer adds to `grad`."""
        raise NotImplementedError(blame(f"{type(self).__name__} must define `__call__`"))


class _Proportional(WeightDecayRegularizer):
    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = checks.real(coeff, "coeff")

    def __str__(self) -> str:
        return f"{type(self).__name__}, coeff={self._coeff:f}"


@public("paddle.regularizer")
class L1Decay(_Proportional):
    """The penalty coeff * sum(|w|)."""

    def __call__(self, param: Tensor, grad: Tensor, block: Any = None) -> Tensor:
        return ops.sign(param) * self._coeff


@public("paddle.regularizer")
class L2Decay(_Proportional):
    """The penalty coeff * sum(w**2) / 2."""

    def __call__(self, param: Tensor, grad: Tensor, block: Any = None) -> Tensor:
        return param * self._coeff
