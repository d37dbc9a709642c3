"""Optimizer updates, each one pass that overwrites a parameter and its state.

Settings and powers of the betas are operands, so a new step plans and compiles nothing. As in
Paddle, an update does not count as an in-place change of a saved tensor.
"""

import functools
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from oarlock import loops
from oarlock.core.dtype import FLOATS
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor, spec_of
from oarlock.loops import Axes, Expr, Operand
from oarlock.ops.rules import require_shape

__all__ = [
    "accumulate", "adadelta_step", "adagrad_step", "adam_step", "adamax_step", "amsgrad_step",
    "lamb_direction", "momentum_step", "nadam_step", "radam_step", "rmsprop_step", "rprop_step",
    "scale_state", "sgd_step",
]  # fmt: skip

_Values = tuple[Any, ...]

_IN_LOOPS = SimpleNamespace(
    sqrt=functools.partial(loops.call, "sqrt"),
    power=functools.partial(loops.call, "pow"),
    maximum=Expr.maximum,
    minimum=Expr.minimum,
    where=loops.where,
)


class _Step(Op):
    """The operands are the `changed` tensors, a gradient, and `settings` single numbers.

    One more number is a penalty: that multiple of the parameter is added to the gradient.
    A subclass gives `step`, in operators and in `xp`: NumPy, or its twin for loop expressions.
    """

    changed: ClassVar[tuple[str, ...]] = ("parameter",)
    gradients: ClassVar[int] = 1
    settings: ClassVar[int] = 0
    dtypes = FLOATS
    differentiable = 0

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.outputs, cls.updates = cls.changed, {at: at for at in range(len(cls.changed))}

    def step(self, *args: Any, **kwargs: Any) -> _Values:
        raise NotImplementedError

    def infer(self, *specs: Spec) -> tuple[Spec, ...]:
        tensors = len(self.changed) + self.gradients
        if not 0 <= len(specs) - tensors - self.settings <= self.gradients:
            raise TypeError(blame(f"{self} takes {tensors + self.settings} operands"))
        for spec in specs[:tensors]:
            require_shape(spec, specs[0].shape, "state or gradient")
        for spec in specs[tensors:]:
            require_shape(spec, (1,) * spec.rank, "a setting")
        return specs[: len(self.changed)]

    def reference(self, *arrays: Array) -> _Values:
        split = len(self.changed) + self.gradients
        arrays = *arrays[:split], *[array.reshape(()) for array in arrays[split:]]
        wide = [array.astype(np.float64) for array in arrays]
        return self._stepped(np, wide, arrays[0].dtype)

    def loop(self, at: Axes, *operands: Operand) -> _Values:
        split = len(self.changed) + self.gradients
        values = [x[at] for x in operands[:split]] + [x[(0,) * x.rank] for x in operands[split:]]
        wide = operands[0].dtype.widened
        return self._stepped(_IN_LOOPS, [value.cast(wide) for value in values], wide.numpy)

    def _stepped(self, xp: Any, values: list[Any], dtype: np.dtype[Any]) -> _Values:
        grad, faint = len(self.changed), float(np.finfo(dtype).smallest_normal)
        # Under a zero gradient a state fades to the least subnormal and stays there, and some
        # processors multiply those a hundred times slower.
        for at in range(1, grad):
            values[at] = xp.where(abs(values[at]) < faint, 0, values[at])
        if len(values) > grad + self.gradients + self.settings:
            values[grad] = values[grad] + values.pop() * values[0]
        return self.step(xp, *values)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        states = [draw(37, low=0.25, high=0.5) for _ in cls.changed[1:]]
        tensors = draw(37), *states, *[draw(37) for _ in range(cls.gradients)]
        settings = [0.5 - at / 32 for at in range(cls.settings)]
        for flag in (False, True)[: 1 + len(cls.fields)]:
            yield Sample(*tensors, *settings, **dict.fromkeys(cls.fields, flag))
        if cls.gradients:
            yield Sample(*tensors, *settings, 0.25, **dict.fromkeys(cls.fields, False))


def _averaged(mean: Any, value: Any, kept: Any) -> Any:
    return kept * mean + (1 - kept) * value


class ScaleState(_Step):
    """Moves a power of a beta on by one step, or shrinks a gradient."""

    gradients, settings = 0, 1

    def step(self, xp: Any, state: Any, factor: Any) -> _Values:
        return (state * factor,)


class Accumulate(_Step):
    def step(self, xp: Any, total: Any, grad: Any) -> _Values:
        return (total + grad,)


class SgdStep(_Step):
    settings = 1

    def step(self, xp: Any, parameter: Any, grad: Any, rate: Any) -> _Values:
        return (parameter - rate * grad,)


class MomentumStep(_Step):
    nesterov: bool

    changed, settings = ("parameter", "velocity"), 2

    def step(self, xp: Any, *values: Any) -> _Values:
        parameter, velocity, grad, rate, momentum = values
        velocity = momentum * velocity + grad
        direction = grad + momentum * velocity if self.nesterov else velocity
        return parameter - rate * direction, velocity


class AdagradStep(_Step):
    changed, settings = ("parameter", "squares"), 2

    def step(self, xp: Any, *values: Any) -> _Values:
        parameter, squares, grad, rate, epsilon = values
        squares = squares + grad * grad
        return parameter - rate * grad / (xp.sqrt(squares) + epsilon), squares


class AdadeltaStep(_Step):
    changed, settings = ("parameter", "squares", "moves"), 3

    def step(self, xp: Any, *values: Any) -> _Values:
        parameter, squares, moves, grad, rate, rho, epsilon = values
        squares = _averaged(squares, grad * grad, rho)
        move = xp.sqrt(moves + epsilon) / xp.sqrt(squares + epsilon) * grad
        return parameter - rate * move, squares, _averaged(moves, move * move, rho)


class RmspropStep(_Step):
    centered: bool

    changed, settings = ("parameter", "velocity", "squares", "mean"), 4

    def step(self, xp: Any, *values: Any) -> _Values:
        parameter, velocity, squares, mean, grad, rate, rho, epsilon, momentum = values
        spread = squares = _averaged(squares, grad * grad, rho)
        if self.centered:
            mean = _averaged(mean, grad, rho)
            spread = squares - mean * mean
        velocity = momentum * velocity + rate * grad / xp.sqrt(spread + epsilon)
        return parameter - velocity, velocity, squares, mean


class RpropStep(_Step):
    changed, settings = ("parameter", "previous", "rates"), 4

    def step(self, xp: Any, *values: Any) -> _Values:
        parameter, previous, rates, grad, most, least, growth, shrinkage = values
        agreement = grad * previous
        rates = xp.where(agreement < 0, rates * shrinkage, rates)
        rates = xp.minimum(xp.maximum(xp.where(agreement > 0, rates * growth, rates), least), most)
        grad = xp.where(agreement < 0, 0, grad)
        move = xp.where(grad > 0, rates, xp.where(grad < 0, -rates, grad))
        return parameter - move, grad, rates


class AdamStep(_Step):
    """`decay` is AdamW's. `power1` and `power2` are the betas to the number of this step."""

    changed: ClassVar[tuple[str, ...]] = ("parameter", "first", "second")
    settings = 7

    def step(self, xp: Any, parameter: Any, first: Any, second: Any, *values: Any) -> _Values:
        *largest, grad, rate, beta1, beta2, epsilon, power1, power2, decay = values
        first, second = _averaged(first, grad, beta1), _averaged(second, grad * grad, beta2)
        largest = [xp.maximum(each, second) for each in largest]
        correction = xp.sqrt(1 - power2)
        direction = first / (xp.sqrt(largest[0] if largest else second) + epsilon * correction)
        parameter = parameter * (1 - rate * decay) - rate * correction / (1 - power1) * direction
        return parameter, first, second, *largest


class AmsgradStep(AdamStep):
    """Adam, dividing by the largest second moment so far."""

    changed = (*AdamStep.changed, "largest")


class LambDirection(_Step):
    """Replaces a copy of the parameter with Adam's direction plus `decay` times the parameter."""

    changed, settings = ("parameter", "first", "second"), 6

    def step(self, xp: Any, *values: Any) -> _Values:
        parameter, first, second, grad, beta1, beta2, epsilon, power1, power2, decay = values
        first, second = _averaged(first, grad, beta1), _averaged(second, grad * grad, beta2)
        direction = first / (1 - power1) / (xp.sqrt(second / (1 - power2)) + epsilon)
        return direction + decay * parameter, first, second


class AdamaxStep(_Step):
    changed, settings = ("parameter", "first", "peak"), 5

    def step(self, xp: Any, *values: Any) -> _Values:
        parameter, first, peak, grad, rate, beta1, beta2, epsilon, power1 = values
        first, peak = _averaged(first, grad, beta1), xp.maximum(abs(grad), beta2 * peak + epsilon)
        return parameter - rate / (1 - power1) * (first / peak), first, peak


class NadamStep(_Step):
    """`fading` is 0.96 to the number of steps, and `product` that of all momentums so far."""

    changed, settings = ("parameter", "fading", "power2", "product", "first", "second"), 5

    def step(self, xp: Any, parameter: Any, *values: Any) -> _Values:
        fading, power2, product, first, second, grad, rate, beta1, beta2, epsilon, decay = values
        fading, power2 = fading * 0.96, power2 * beta2
        now, then = (beta1 * (1 - 0.5 * xp.power(each, decay)) for each in (fading, fading * 0.96))
        product = product * now
        first, second = _averaged(first, grad, beta1), _averaged(second, grad * grad, beta2)
        ahead = then * first / (1 - product * then) + (1 - now) * grad / (1 - product)
        parameter = parameter - rate * ahead / (xp.sqrt(second / (1 - power2)) + epsilon)
        return parameter, fading, power2, product, first, second


class RadamStep(_Step):
    """After t steps, `deficit` is t * beta2**t / (1 - beta2**t)."""

    changed, settings = ("parameter", "power1", "power2", "deficit", "first", "second"), 4

    def step(self, xp: Any, parameter: Any, *values: Any) -> _Values:
        power1, power2, deficit, first, second, grad, rate, beta1, beta2, epsilon = values
        power1, power2 = power1 * beta1, power2 * beta2
        deficit = (deficit * (beta2 - power2) + power2) / (1 - power2)
        first, second = _averaged(first, grad, beta1), _averaged(second, grad * grad, beta2)
        longest = 2 / (1 - beta2) - 1
        length = longest - 2 * deficit
        ratio = (length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length)
        adapted = xp.sqrt(ratio * (1 - power2)) / (xp.sqrt(second) + epsilon)
        parameter = parameter - rate * first / (1 - power1) * xp.where(length > 5, adapted, 1)
        return parameter, power1, power2, deficit, first, second


def _entry(kind: type[_Step]) -> Callable[..., None]:
    def entry(*operands: Tensor, penalty: Tensor | None = None, **attributes: Any) -> None:
        operands += () if penalty is None else (penalty,)
        mode()[kind, *map(spec_of, operands), *attributes.values()](*operands)

    return entry


def scale_state(state: Tensor, factor: Tensor) -> None:
    mode()[ScaleState, state.spec, factor.spec](state, factor)


accumulate = _entry(Accumulate)
sgd_step = _entry(SgdStep)
momentum_step = _entry(MomentumStep)
adagrad_step = _entry(AdagradStep)
adadelta_step = _entry(AdadeltaStep)
rmsprop_step = _entry(RmspropStep)
rprop_step = _entry(RpropStep)
adam_step = _entry(AdamStep)
amsgrad_step = _entry(AmsgradStep)
lamb_direction = _entry(LambDirection)
adamax_step = _entry(AdamaxStep)
nadam_step = _entry(NadamStep)
radam_step = _entry(RadamStep)
