"""Learning rates that fall."""

import itertools
import math
from collections.abc import Callable, Sequence

from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.optimizer.lr.scheduler import PACKAGE, LRScheduler, period, require

__all__ = [
    "ExponentialDecay", "InverseTimeDecay", "LambdaDecay", "MultiStepDecay", "MultiplicativeDecay",
    "NaturalExpDecay", "PiecewiseDecay", "PolynomialDecay", "StepDecay",
]  # fmt: skip


@public(PACKAGE)
class PiecewiseDecay(LRScheduler):
    """`values[i]` before step `boundaries[i]`, and the last value after them all."""

    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(len(boundaries), "boundaries", "one or more steps", boundaries)
        require(len(values) > len(boundaries), "values", "longer than `boundaries`", values)
        self.boundaries, self.values = boundaries, values
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        pieces = zip(self.boundaries, self.values, strict=False)
        return next((value for end, value in pieces if self.last_epoch < end), self.values[-1])


@public(PACKAGE)
class NaturalExpDecay(LRScheduler):
    """learning_rate * exp(-gamma * step)."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        require(gamma > 0, "gamma", "positive", gamma, AssertionError)
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


@public(PACKAGE)
class InverseTimeDecay(LRScheduler):
    """learning_rate / (1 + gamma * step)."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


@public(PACKAGE)
class ExponentialDecay(LRScheduler):
    """learning_rate * gamma ** step."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        require(0 < gamma < 1, "gamma", "in (0, 1)", gamma, AssertionError)
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma**self.last_epoch


@public(PACKAGE)
class PolynomialDecay(LRScheduler):
    """Falls to `end_lr` as the share of `decay_steps` that is left, raised to `power`.

    With `cycle`, the span grows by `decay_steps` whenever it is used up.
    """

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.decay_steps = checks.at_least(decay_steps, "decay_steps", 1, AssertionError)
        require(power > 0, "power", "positive", power, AssertionError)
        self.end_lr, self.power, self.cycle = end_lr, power, cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        spans = max(math.ceil(self.last_epoch / self.decay_steps), 1) if self.cycle else 1
        left = 1 - min(self.last_epoch / (spans * self.decay_steps), 1)
        return (self.base_lr - self.end_lr) * math.pow(left, self.power) + self.end_lr


@public(PACKAGE)
class MultiStepDecay(LRScheduler):
    """Multiplies the rate by `gamma` at each of `milestones`."""

    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(isinstance(milestones, list | tuple), "milestones", "a list", milestones, TypeError)
        rises = all(a < b for a, b in itertools.pairwise(milestones))
        require(rises, "milestones", "increasing", milestones)
        require(gamma < 1, "gamma", "below 1", gamma)
        self.milestones, self.gamma = milestones, gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        passed: int = sum(self.last_epoch >= each for each in self.milestones)
        return self.base_lr * self.gamma**passed


@public(PACKAGE)
class StepDecay(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` steps."""

    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(gamma < 1, "gamma", "below 1", gamma)
        self.step_size, self.gamma = period(step_size, "step_size", AssertionError), gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** (self.last_epoch // self.step_size)


class _ByFunction(LRScheduler):
    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(callable(lr_lambda), "lr_lambda", "a function", lr_lambda, TypeError)
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)


@public(PACKAGE)
class LambdaDecay(_ByFunction):
    """learning_rate * lr_lambda(step)."""

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


@public(PACKAGE)
class MultiplicativeDecay(_ByFunction):
    """Multiplies the rate by `lr_lambda(step)` at each step."""

    def get_lr(self) -> float:
        return math.prod(map(self.lr_lambda, range(1, self.last_epoch + 1)), start=self.base_lr)
