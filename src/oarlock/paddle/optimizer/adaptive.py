"""Optimizers that give each element a step size of its own, without Adam's moments."""

from collections.abc import Mapping, Sequence

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, number
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.clip import ClipGradBase
from oarlock.paddle.optimizer.groups import Decay, Group, Parameters
from oarlock.paddle.optimizer.optimizer import Optimizer, Rate, require_given
from oarlock.paddle.optimizer.passes import Update, alike
from oarlock.paddle.optimizer.state import Slot

__all__ = ["Adadelta", "Adagrad", "RMSProp", "Rprop"]


@public("paddle.optimizer")
class Adagrad(Optimizer):
    """Divides each step by the root of the sum of all squared gradients."""

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-06,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        require_given(learning_rate=learning_rate, epsilon=epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._require_below(epsilon=epsilon)
        self.initial_accumulator_value = initial_accumulator_value

    def _slots_for(self, parameter: Tensor, group: Group) -> Mapping[str, Slot]:
        name = "initial_accumulator_value"
        return {"moment": Slot(checks.real(group.get(name, getattr(self, name)), name))}

    def _update_for(self, group: Group) -> Update:
        return alike(ops.adagrad_step, self._operands(group, "epsilon"))


@public("paddle.optimizer")
class Adadelta(Optimizer):
    """Scales each step by the running size of earlier steps over that of the gradient."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        epsilon: float = 1e-06,
        rho: float = 0.95,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._require_below(epsilon=epsilon, rho=rho)

    def _slots_for(self, parameter: Tensor, group: Group) -> Mapping[str, Slot]:
        return {"_avg_squared_grad": Slot(), "_avg_squared_update": Slot()}

    def _update_for(self, group: Group) -> Update:
        return alike(ops.adadelta_step, self._operands(group, "rho", "epsilon"))


@public("paddle.optimizer")
class RMSProp(Optimizer):
    """Divides each step by the gradient's running size, or if `centered` by its deviation."""

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-06,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._require_below(rho=rho, epsilon=epsilon, momentum=momentum)
        self._centered = centered

    def _slots_for(self, parameter: Tensor, group: Group) -> Mapping[str, Slot]:
        return dict.fromkeys(["momentum", "mean_square", "mean_grad"], Slot())

    def _update_for(self, group: Group) -> Update:
        settings = self._operands(group, "rho", "epsilon", "momentum")
        centered = bool(self._setting(group, "centered"))
        return alike(ops.rmsprop_step, settings, centered=centered)


@public("paddle.optimizer")
class Rprop(Optimizer):
    """Steps against the gradient's sign, for full batches.

    An element's step starts at `learning_rate`. It is multiplied by `etas[0]` when the sign
    flips and by `etas[1]` when it holds, and stays within `learning_rate_range`.
    """

    def __init__(
        self,
        learning_rate: float = 0.001,
        learning_rate_range: Sequence[float] = (1e-05, 50),
        parameters: Parameters = None,
        etas: Sequence[float] = (0.5, 1.2),
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self._initial_learning_rate = checks.real(learning_rate, "learning_rate")
        (least, most), (shrinkage, growth) = learning_rate_range, etas
        if not 0 < least <= learning_rate <= most:
            wanted = f"be positive and hold {learning_rate}"
            raise ValueError(blame(f"`learning_rate_range` must {wanted}, but got {least, most}"))
        if not 0 < shrinkage < 1 < growth:
            raise ValueError(blame(f"`etas` must lie in (0, 1) and above 1, but got {etas}"))
        self._bounds = [float(each) for each in (most, least, growth, shrinkage)]
        self._multi_precision = multi_precision

    def _slots_for(self, parameter: Tensor, group: Group) -> Mapping[str, Slot]:
        return {"prevs": Slot(), "learning_rates": Slot(self._initial_learning_rate)}

    def _update_for(self, group: Group) -> Update:
        return alike(_rprop, [*map(number, self._bounds)])


def _rprop(*operands: Tensor, penalty: Tensor | None) -> None:
    trained, previous, rates, grad, _, *bounds = operands
    ops.rprop_step(trained, previous, rates, grad, *bounds, penalty=penalty)
