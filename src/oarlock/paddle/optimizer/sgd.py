"""Gradient descent, with and without momentum."""

from collections.abc import Mapping

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.clip import ClipGradBase
from oarlock.paddle.optimizer.optimizer import Decay, Group, Optimizer, Parameters, Update, setting
from oarlock.paddle.optimizer.state import State

__all__ = ["SGD", "Momentum"]


@public("paddle.optimizer")
class SGD(Optimizer):
    """w -= rate * gradient. `multi_precision` trains float32 copies of narrower parameters."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._multi_precision = multi_precision

    def _update_for(self, group: Group) -> Update:
        return lambda trained, grad, state, rate: ops.sgd_step(trained, grad, setting(rate))


@public("paddle.optimizer")
class Momentum(Optimizer):
    """Descent along a velocity, v = momentum * v + rescale_grad * gradient.

    `use_multi_tensor` is a hint that changes nothing.
    """

    def __init__(
        self,
        learning_rate: float = 0.001,
        momentum: float = 0.9,
        parameters: Parameters = None,
        use_nesterov: bool = False,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        if momentum is None:
            raise ValueError(blame("`momentum` must be a number, but got None"))
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._momentum = checks.real(momentum, "momentum")
        self._rescale_grad = checks.real(rescale_grad, "rescale_grad")
        self._use_nesterov, self._multi_precision = use_nesterov, multi_precision

    def _rescale_of(self, group: Group) -> float:
        return checks.real(group.get("rescale_grad", self._rescale_grad), "rescale_grad")

    def _slots_for(self, group: Group) -> Mapping[str, float | None]:
        return {"velocity": None}

    def _update_for(self, group: Group) -> Update:
        momentum = setting(checks.real(group.get("momentum", self._momentum), "momentum"))
        nesterov = bool(group.get("use_nesterov", self._use_nesterov))

        def update(trained: Tensor, grad: Tensor, state: State, rate: float) -> None:
            velocity = state.slots["velocity"]
            ops.momentum_step(trained, velocity, grad, setting(rate), momentum, nesterov=nesterov)

        return update
