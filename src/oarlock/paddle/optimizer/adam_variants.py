"""Adamax, NAdam, RAdam and Lamb."""

from collections.abc import Callable, Mapping
from functools import partial

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, number
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.clip import ClipGradBase
from oarlock.paddle.optimizer.adam import WithMoments
from oarlock.paddle.optimizer.groups import Decay, Group, Parameters
from oarlock.paddle.optimizer.optimizer import Rate, require_given
from oarlock.paddle.optimizer.passes import Rule, Update, alike
from oarlock.paddle.optimizer.state import Slot

__all__ = ["Adamax", "Lamb", "NAdam", "RAdam"]

_MOMENTS = {"moment1": Slot(), "moment2": Slot()}


@public("paddle.optimizer")
class Adamax(WithMoments):
    """Adam that divides by a fading maximum of the gradient's size."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-08,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        require_given(learning_rate=learning_rate, beta1=beta1, beta2=beta2, epsilon=epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._set_moments(beta1, beta2, epsilon)

    def _slots_for(self, parameter: Tensor, group: Group) -> Mapping[str, Slot]:
        return {"moment": Slot(), "inf_norm": Slot(), **self._power_slots(group, "beta1")}

    def _update_for(self, group: Group) -> Update:
        return alike(_adamax, self._moment_settings(group))


def _adamax(*operands: Tensor, penalty: Tensor | None) -> None:
    *changed, power, grad, rate, beta1, beta2, epsilon = operands
    ops.adamax_step(*changed, grad, rate, beta1, beta2, epsilon, power, penalty=penalty)
    ops.scale_state(power, beta1)


@public("paddle.optimizer")
class NAdam(WithMoments):
    """Adam with Nesterov's momentum, which rises to `beta1` at a pace of `momentum_decay`."""

    def __init__(
        self,
        learning_rate: Rate = 0.002,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float = 1e-08,
        momentum_decay: float = 0.004,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._set_moments(beta1, beta2, epsilon)
        self._require_below(momentum_decay=momentum_decay)
        _require_rate(self.get_lr())

    def _slots_for(self, parameter: Tensor, group: Group) -> Mapping[str, Slot]:
        products = "momentum_decay_pow", "beta2_pow", "mu_product"
        return dict.fromkeys(products, Slot(1.0)) | _MOMENTS

    def _update_for(self, group: Group) -> Update:
        settings = self._operands(group, "beta1", "beta2", "epsilon", "momentum_decay")
        return alike(ops.nadam_step, settings)


@public("paddle.optimizer")
class RAdam(WithMoments):
    """Adam that adapts its steps only as far as the second moment can be trusted."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float = 1e-08,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._set_moments(beta1, beta2, epsilon)
        _require_rate(self.get_lr())

    def _slots_for(self, parameter: Tensor, group: Group) -> Mapping[str, Slot]:
        return dict.fromkeys(["beta1_pow", "beta2_pow", "rho"], Slot(1.0)) | _MOMENTS

    def _update_for(self, group: Group) -> Update:
        return alike(ops.radam_step, self._moment_settings(group))


def _require_rate(rate: float) -> None:
    if not rate >= 0:
        raise ValueError(blame(f"`learning_rate` must be at least 0, but got {rate}"))


@public("paddle.optimizer")
class Lamb(WithMoments):
    """AdamW whose step is scaled to the norm of its parameter.

    A parameter without decay, such as one for which `exclude_from_weight_decay_fn` holds, is
    scaled only with `always_adapt`.
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-06,
        parameters: Parameters = None,
        grad_clip: ClipGradBase | None = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        require_given(learning_rate=learning_rate, beta1=beta1, beta2=beta2, epsilon=epsilon)
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        self._set_moments(beta1, beta2, epsilon)
        self._lamb_weight_decay = checks.real(lamb_weight_decay, "lamb_weight_decay")
        self._exclude_from_weight_decay_fn = exclude_from_weight_decay_fn
        self._multi_precision, self.always_adapt = multi_precision, always_adapt

    def _slots_for(self, parameter: Tensor, group: Group) -> Mapping[str, Slot]:
        return _MOMENTS | self._power_slots(group, "beta1", "beta2")

    def _update_for(self, group: Group) -> Update:
        settings = self._moment_settings(group)
        shared = checks.real(self._setting(group, "lamb_weight_decay"), "lamb_weight_decay")
        is_excluded = self._setting(group, "exclude_from_weight_decay_fn")

        def update(parameter: Tensor) -> tuple[Rule, list[Tensor]]:
            decay = 0.0 if is_excluded is not None and is_excluded(parameter) else shared
            rule = _adapted_lamb if decay > 0 or self.always_adapt else _lamb
            return rule, [*settings, number(decay)]

        return update


def _lamb(*operands: Tensor, penalty: Tensor | None, adapts: bool = False) -> None:
    trained, first, second, power1, power2, grad, rate, beta1, beta2, epsilon, decay = operands
    direction = ops.copy(trained, first.spec.dtype)
    own = _norm(direction) if adapts else None
    settings = beta1, beta2, epsilon, power1, power2, decay
    ops.lamb_direction(direction, first, second, grad, *settings, penalty=penalty)
    if own is not None:
        length = _norm(direction)
        rate = rate * ops.where(ops.minimum(own, length) > 0, own / length, 1)
    ops.sgd_step(trained, direction, rate)
    ops.scale_state(power1, beta1)
    ops.scale_state(power2, beta2)


_adapted_lamb = partial(_lamb, adapts=True)


def _norm(x: Tensor) -> Tensor:
    return ops.euclidean_norm(x, tuple(range(x.spec.rank)))
