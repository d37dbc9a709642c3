"""Adam, and its variant with decoupled weight decay."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from oarlock import ops
from oarlock.core.dtype import DType
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, number
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.clip import ClipGradBase
from oarlock.paddle.optimizer.optimizer import Decay, Group, Optimizer, Parameters, Update, setting
from oarlock.paddle.optimizer.state import State

__all__ = ["Adam", "AdamW"]


class _AdamBase(Optimizer):
    """In Paddle, AdamW is no subclass of Adam."""

    def _configure(
        self, beta1: Any, beta2: Any, epsilon: Any, lazy_mode: bool, amsgrad: bool
    ) -> None:
        if lazy_mode:
            raise checks.unsupported("`lazy_mode`, which needs sparse gradients,")
        self._beta1, self._beta2, self._epsilon, self._amsgrad = beta1, beta2, epsilon, amsgrad
        for group in self._groups():
            self._settings_of(group)

    def _settings_of(self, group: Group) -> list[float]:
        """The betas and epsilon. They are read at each step, since they may be tensors."""
        settings = []
        for name, limit in {"beta1": 1, "beta2": 1, "epsilon": math.inf}.items():
            value = checks.real(group.get(name, getattr(self, f"_{name}")), name)
            if not 0 <= value < limit:
                raise ValueError(blame(f"`{name}` must lie in [0, {limit}), but got {value}"))
            settings.append(value)
        return settings

    def _slots_for(self, group: Group) -> Mapping[str, float | None]:
        beta1, beta2, _ = self._settings_of(group)
        moments = ["moment1", "moment2", *(["moment2_max"] if self._amsgrad else [])]
        return {**dict.fromkeys(moments), "beta1_pow_acc": beta1, "beta2_pow_acc": beta2}

    def _rate_and_decay(self, group: Group, parameter: Tensor, rate: float) -> tuple[float, float]:
        """The parameter's own learning rate, and its decoupled weight decay."""
        return rate, 0.0

    def _update_for(self, group: Group) -> Update:
        beta1, beta2, epsilon = self._settings_of(group)
        plans: dict[tuple[Any, ...], tuple[list[Tensor], float, float]] = {}

        def planned(
            dtype: DType, power1: float, power2: float, rate: float, decay: float
        ) -> tuple[list[Tensor], float, float]:
            """The op's settings, and the next powers of the betas."""
            # Rounded as a checkpoint stores them, so that a resumed run gives the same bits.
            rounded = dtype.widened.numpy.type
            power1, power2 = float(rounded(power1)), float(rounded(power2))
            correction = math.sqrt(1 - power2)
            step = rate * correction / (1 - power1)
            values = step, beta1, beta2, epsilon * correction, 1 - rate * decay
            return list(map(number, values)), power1 * beta1, power2 * beta2

        def update(trained: Tensor, grad: Tensor, state: State, rate: float) -> None:
            slots = state.slots
            powers = slots["beta1_pow_acc"], slots["beta2_pow_acc"]
            key = trained.spec.dtype, *powers, *self._rate_and_decay(group, state.parameter, rate)
            if key not in plans:
                plans[key] = planned(*key)
            settings, slots["beta1_pow_acc"], slots["beta2_pow_acc"] = plans[key]
            if self._amsgrad:
                _amsgrad_step(trained, slots, grad, *settings)
            else:
                ops.adam_step(trained, slots["moment1"], slots["moment2"], grad, *settings)

        return update


def _amsgrad_step(trained: Tensor, slots: dict[str, Any], grad: Tensor, *settings: Tensor) -> None:
    """Adam, dividing by the largest second moment so far."""
    rate, beta1, beta2, epsilon, keep = settings
    first, second, largest = slots["moment1"], slots["moment2"], slots["moment2_max"]
    # A step of rate 0 moves only the moments, and applies the weight decay.
    ops.adam_step(trained, first, second, grad, setting(0.0), beta1, beta2, setting(1.0), keep)
    ops.write(largest, ops.maximum(largest, second))
    ops.sgd_step(trained, first / (ops.sqrt(largest) + epsilon), rate)


@public("paddle.optimizer")
class Adam(_AdamBase):
    """Descent along the gradient's running mean, over the root of its running square.

    `weight_decay` is added to the gradient. `use_multi_tensor` is a hint that changes nothing.
    """

    def __init__(
        self,
        learning_rate: float = 0.001,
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
        self._configure(beta1, beta2, epsilon, lazy_mode, amsgrad)
        self._multi_precision = multi_precision


@public("paddle.optimizer")
class AdamW(_AdamBase):
    """Adam that first multiplies each parameter by 1 - rate * weight_decay.

    `apply_decay_param_fun(name)` says which parameters decay, and `lr_ratio(parameter)` scales
    a parameter's learning rate.
    """

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-08,
        parameters: Parameters = None,
        weight_decay: float = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        if use_lowprecision_moment:
            raise checks.unsupported("`use_lowprecision_moment`")
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self._configure(beta1, beta2, epsilon, lazy_mode, amsgrad)
        self._weight_decay = checks.real(weight_decay, "weight_decay")
        self._lr_ratio, self._apply_decay_param_fun = lr_ratio, apply_decay_param_fun
        self._multi_precision = multi_precision

    def _decay_of(self, group: Group) -> None:
        return None

    def _rate_and_decay(self, group: Group, parameter: Tensor, rate: float) -> tuple[float, float]:
        if self._lr_ratio is not None:
            rate *= checks.real(self._lr_ratio(parameter), "lr_ratio")
        if self._apply_decay_param_fun and not self._apply_decay_param_fun(parameter.name):
            return rate, 0.0
        return rate, checks.real(group.get("weight_decay", self._weight_decay), "weight_decay")
