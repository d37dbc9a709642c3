"""Weight decay, as a term that an optimizer adds to each gradient."""

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks

__all__ = ["L1Decay", "L2Decay", "WeightDecayRegularizer"]


@public("paddle.regularizer")
class WeightDecayRegularizer:
    """The base of penalties that are `coeff` times a function of a parameter."""

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = checks.real(coeff, "coeff")

    def _gradient(self, parameter: Tensor) -> Tensor:
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{type(self).__name__}, coeff={self._coeff:f}"


@public("paddle.regularizer")
class L1Decay(WeightDecayRegularizer):
    """The penalty coeff * sum(|w|)."""

    def _gradient(self, parameter: Tensor) -> Tensor:
        return ops.sign(parameter) * self._coeff


@public("paddle.regularizer")
class L2Decay(WeightDecayRegularizer):
    """The penalty coeff * sum(w**2) / 2."""

    def _gradient(self, parameter: Tensor) -> Tensor:
        return parameter * self._coeff
