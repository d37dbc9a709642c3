"""Optimizer updates, each one pass that overwrites a parameter and its state.

Settings are number operands, so a changing learning rate plans and compiles nothing. As in
Paddle, an update does not count as an in-place change of a saved tensor.
"""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from oarlock import loops
from oarlock.core.dtype import FLOATS
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Axes, Operand
from oarlock.ops.rules import require_shape

__all__ = ["adam_step", "momentum_step", "sgd_step"]


class _Step(Op):
    """The operands are the parameter, its states, its gradient, and `settings` numbers.

    A subclass gives `step`, in operators that loop expressions and NumPy arrays both have.
    """

    settings: ClassVar[int] = 0
    dtypes = FLOATS
    differentiable = 0

    def step(self, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        raise NotImplementedError

    def infer(self, *specs: Spec) -> tuple[Spec, ...]:
        changed = len(self.updates)
        if len(specs) != changed + 1 + self.settings:
            raise TypeError(blame(f"{self} takes {changed + 1 + self.settings} operands"))
        for position, spec in enumerate(specs):
            require_shape(spec, specs[0].shape if position <= changed else (), "state or gradient")
        return specs[:changed]

    def reference(self, *arrays: Array) -> tuple[Array, ...]:
        return self.step(np.sqrt, *[array.astype(np.float64) for array in arrays])

    def loop(self, at: Axes, *operands: Operand) -> tuple[Any, ...]:
        values = [operand[at].cast(operands[0].dtype.widened) for operand in operands]
        return self.step(lambda value: loops.call("sqrt", value), *values)


class SgdStep(_Step):
    updates = {0: 0}
    settings = 1

    def step(self, sqrt: Any, parameter: Any, grad: Any, rate: Any) -> tuple[Any, ...]:
        return (parameter - rate * grad,)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), draw(3, 37), 0.1)


class MomentumStep(_Step):
    nesterov: bool

    outputs = ("parameter", "velocity")
    updates = {0: 0, 1: 1}
    settings = 2

    def step(self, sqrt: Any, *values: Any) -> tuple[Any, ...]:
        parameter, velocity, grad, rate, momentum = values
        velocity = momentum * velocity + grad
        direction = grad + momentum * velocity if self.nesterov else velocity
        return parameter - rate * direction, velocity

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        for nesterov in (False, True):
            yield Sample(draw(37), draw(37), draw(37), 0.1, 0.9, nesterov=nesterov)


class AdamStep(_Step):
    """`rate` and `epsilon` come with the bias corrections applied; `keep` is AdamW's decay."""

    outputs = ("parameter", "moment1", "moment2")
    updates = {0: 0, 1: 1, 2: 2}
    settings = 5

    def step(self, sqrt: Any, *values: Any) -> tuple[Any, ...]:
        parameter, first, second, grad, rate, beta1, beta2, epsilon, keep = values
        first = beta1 * first + (1 - beta1) * grad
        second = beta2 * second + (1 - beta2) * grad * grad
        return parameter * keep - rate * (first / (sqrt(second) + epsilon)), first, second

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(37), draw(37), draw.positive(37), draw(37), 0.1, 0.5, 0.75, 1e-8, 0.99)


def _entry(kind: type[_Step]) -> Callable[..., None]:
    def entry(*operands: Tensor, **attributes: Any) -> None:
        mode()[kind, *[operand.spec for operand in operands], *attributes.values()](*operands)

    return entry


sgd_step = _entry(SgdStep)
momentum_step = _entry(MomentumStep)
adam_step = _entry(AdamStep)
