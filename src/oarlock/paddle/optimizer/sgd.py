"""Gradient descent: plain, with momentum, and averaged over batches."""

from collections.abc import Mapping

from oarlock import ops
from oarlock.core.dtype import int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.clip import ClipGradBase
from oarlock.paddle.optimizer.groups import Decay, Group, Parameters
from oarlock.paddle.optimizer.optimizer import Optimizer, Rate
from oarlock.paddle.optimizer.passes import Update, alike
from oarlock.paddle.optimizer.state import Slot

__all__ = ["ASGD", "SGD", "Momentum"]


@public("paddle.optimizer")
class SGD(Optimizer):
    """w -= rate * gradient. `multi_precision` trains float32 copies of narrower parameters."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._multi_precision = multi_precision

    def _update_for(self, group: Group) -> Update:
        return alike(ops.sgd_step)


@public("paddle.optimizer")
class Momentum(Optimizer):
    """Descent along a velocity, v = momentum * v + rescale_grad * gradient.

    `use_multi_tensor` is a hint that changes nothing.
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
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
        self._configure(
            momentum=checks.real(momentum, "momentum"),
            rescale_grad=checks.real(rescale_grad, "rescale_grad"),
            use_nesterov=use_nesterov,
            multi_precision=multi_precision,
        )

    def _rescale_of(self, group: Group) -> float:
        return checks.real(self._setting(group, "rescale_grad"), "rescale_grad")

    def _slots_for(self, parameter: Tensor, group: Group) -> Mapping[str, Slot]:
        return {"velocity": Slot()}

    def _update_for(self, group: Group) -> Update:
        nesterov = bool(self._setting(group, "use_nesterov"))
        return alike(ops.momentum_step, self._operands(group, "momentum"), nesterov=nesterov)


@public("paddle.optimizer")
class ASGD(Optimizer):
    """Descent along the mean of the last `batch_num` gradients, all of which it keeps."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        batch_num: int = 1,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._n = checks.at_least(batch_num, "batch_num", 1)
        self._multi_precision = multi_precision

    def _slots_for(self, parameter: Tensor, group: Group) -> Mapping[str, Slot]:
        history = Slot(shape=(self._n, *parameter.spec.shape))
        return {"d": Slot(), "y": history, "m": Slot(0, (1,), int64)}

    def _update_for(self, group: Group) -> Update:
        return alike(_asgd)


def _asgd(*operands: Tensor, penalty: Tensor | None) -> None:
    trained, total, history, steps, grad, rate = operands
    grad = grad if penalty is None else ops.add(grad, trained * penalty)
    batches = ops.size_of(history.spec.shape[0])
    row, grad = ops.remainder(steps, batches), ops.cast(grad, total.spec.dtype)
    ops.write(total, total - ops.gather_nd(history, row) + grad)
    ops.write(history, ops.scatter_nd(history, row, grad, adds=False))
    ops.write(steps, steps + 1)
    ops.sgd_step(trained, total, rate / ops.cast(ops.minimum(steps, batches), total.spec.dtype))
