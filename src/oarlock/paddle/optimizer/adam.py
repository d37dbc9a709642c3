"""Adam, and its variant with decoupled weight decay."""

from collections.abc import Callable, Mapping
from functools import partial

from oarlock import ops
from oarlock.core.tensor import Tensor, number
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.clip import ClipGradBase
from oarlock.paddle.optimizer.groups import Decay, Group, Parameters
from oarlock.paddle.optimizer.optimizer import Optimizer, Rate
from oarlock.paddle.optimizer.passes import Update, alike
from oarlock.paddle.optimizer.state import Slot

__all__ = ["Adam", "AdamW"]

_NO_DECAY = number(0.0)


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

    def _update_for(self, group: Group) -> Update:
        return alike(
            _amsgrad if self._amsgrad else _adam, [*self._moment_settings(group), _NO_DECAY]
        )


def _step(step: Callable[..., None], *operands: Tensor, penalty: Tensor | None) -> None:
    *changed, power1, power2, grad, rate, beta1, beta2, epsilon, decay = operands
    step(*changed, grad, rate, beta1, beta2, epsilon, power1, power2, decay, penalty=penalty)
    ops.scale_state(power1, beta1)
    ops.scale_state(power2, beta2)


_adam, _amsgrad = partial(_step, ops.adam_step), partial(_step, ops.amsgrad_step)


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
        factor, ratio = super()._rate_factor(parameter), self._lr_ratio
        return factor if ratio is None else factor * checks.real(ratio(parameter), "lr_ratio")

    def _update_for(self, group: Group) -> Update:
        rule, applies = _amsgrad if self._amsgrad else _adam, self._apply_decay_param_fun
        settings = self._operands(group, "beta1", "beta2", "epsilon", "weight_decay")
        decayed, spared = (rule, settings), (rule, [*settings[:-1], _NO_DECAY])
        return lambda parameter: decayed if applies is None or applies(parameter.name) else spared
