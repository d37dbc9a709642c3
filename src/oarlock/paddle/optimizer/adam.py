"""Adam, and its variant with decoupled weight decay."""

from collections.abc import Callable, Mapping

from oarlock import ops
from oarlock.core.tensor import Tensor, number
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.clip import ClipGradBase
from oarlock.paddle.optimizer.groups import Decay, Group, Parameters
from oarlock.paddle.optimizer.optimizer import Optimizer, Rate, Update
from oarlock.paddle.optimizer.state import Slot, State

__all__ = ["Adam", "AdamW"]


class WithMoments(Optimizer):
    """An optimizer with running means of the gradient and of its size."""

    def _set_moments(self, beta1: object, beta2: object, epsilon: object) -> None:
        self._require_below(1, beta1=beta1, beta2=beta2)
        self._require_below(epsilon=epsilon)

    def _moment_settings(self, group: Group) -> list[Tensor]:
        return self._operands(group, "beta1", "beta2", "epsilon")

    def _power_slots(self, group: Group, *betas: str) -> dict[str, Slot]:
        """Each holds its beta to the number of the coming step."""
        starts = {name: checks.real(self._setting(group, name), name) for name in betas}
        return {f"{name}_pow_acc": Slot(start, (1,)) for name, start in starts.items()}


class _AdamBase(WithMoments):
    """In Paddle, AdamW is no subclass of Adam."""

    _amsgrad = False
    _use_lowprecision_moment = False

    def _slots_for(self, parameter: Tensor, group: Group) -> Mapping[str, Slot]:
        is_narrow = self._use_lowprecision_moment and not self._multi_precision
        moment = Slot(dtype=parameter.spec.dtype if is_narrow else None)
        moments = ["moment1", "moment2", *(["moment2_max"] if self._amsgrad else [])]
        return dict.fromkeys(moments, moment) | self._power_slots(group, "beta1", "beta2")

    def _decoupled_decay(self, group: Group) -> Callable[[Tensor], Tensor]:
        """Gives a parameter's decay, as an operand."""
        none = number(0.0)
        return lambda parameter: none

    def _update_for(self, group: Group) -> Update:
        beta1, beta2, epsilon = self._moment_settings(group)
        step = ops.amsgrad_step if self._amsgrad else ops.adam_step
        decay_of = self._decoupled_decay(group)

        def update(trained: Tensor, grad: Tensor, state: State, rate: Tensor) -> None:
            *moments, power1, power2 = state.slots.values()
            decay = decay_of(state.parameter)
            step(trained, *moments, grad, rate, beta1, beta2, epsilon, power1, power2, decay)
            ops.scale_state(power1, beta1)
            ops.scale_state(power2, beta2)

        return update


@public("paddle.optimizer")
class Adam(_AdamBase):
    """Descent along the gradient's running mean, over the root of its running square.

    `weight_decay` is added to the gradient. `use_multi_tensor` is a hint that changes nothing,
    and so is `lazy_mode`, since gradients are always dense.
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-08,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._set_moments(beta1, beta2, epsilon)
        self._multi_precision, self._amsgrad = multi_precision, amsgrad


@public("paddle.optimizer")
class AdamW(_AdamBase):
    """Adam that first multiplies each parameter by 1 - rate * weight_decay.

    `apply_decay_param_fun(name)` says which parameters decay, and `lr_ratio(parameter)` scales
    a parameter's learning rate. `lazy_mode` changes nothing, since gradients are always dense.
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-08,
        parameters: Parameters = None,
        weight_decay: float | Tensor = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self._set_moments(beta1, beta2, epsilon)
        checks.real(weight_decay, "weight_decay")
        self._weight_decay, self._use_lowprecision_moment = weight_decay, use_lowprecision_moment
        self._lr_ratio, self._apply_decay_param_fun = lr_ratio, apply_decay_param_fun
        self._multi_precision, self._amsgrad = multi_precision, amsgrad

    def _adopt_decay(self, parameter: Tensor, group: Group) -> None:
        """A group's weight decay is decoupled too, so it is no regularizer."""

    def _rate_factor(self, parameter: Tensor) -> float:
        ratio = 1.0 if self._lr_ratio is None else self._lr_ratio(parameter)
        return super()._rate_factor(parameter) * checks.real(ratio, "lr_ratio")

    def _decoupled_decay(self, group: Group) -> Callable[[Tensor], Tensor]:
        (decay,), none = self._operands(group, "weight_decay"), number(0.0)
        applies = self._apply_decay_param_fun
        return lambda parameter: decay if applies is None or applies(parameter.name) else none
