"""Learning rates that start by rising."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.optimizer.lr.scheduler import PACKAGE, LRScheduler, require

__all__ = ["LinearLR", "LinearWarmup", "NoamDecay"]

_INNER = "LinearWarmup_LR"


@public(PACKAGE)
class NoamDecay(LRScheduler):
    """Rises linearly for `warmup_steps`, then falls as learning_rate / sqrt(d_model * step)."""

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(d_model > 0, "d_model", "positive", d_model)
        require(warmup_steps > 0, "warmup_steps", "positive", warmup_steps)
        self.d_model, self.warmup_steps = d_model, warmup_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        rising = math.pow(self.warmup_steps, -1.5) * self.last_epoch
        falling = math.pow(self.last_epoch or 1, -0.5)
        return self.base_lr * math.pow(self.d_model, -0.5) * min(rising, falling)


@public(PACKAGE)
class LinearWarmup(LRScheduler):
    """Goes from `start_lr` to `end_lr`, then follows `learning_rate`: a number or a scheduler."""

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        is_rate = isinstance(learning_rate, numbers.Real | LRScheduler)
        require(is_rate, "learning_rate", "a number or an LRScheduler", learning_rate, TypeError)
        self.warmup_steps = checks.at_least(warmup_steps, "warmup_steps", 1, AssertionError)
        require(end_lr > start_lr, "end_lr", "above `start_lr`", end_lr, AssertionError)
        self.learning_rate, self.start_lr, self.end_lr = learning_rate, start_lr, end_lr
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            rise = self.end_lr - self.start_lr
            return rise * self.last_epoch / self.warmup_steps + self.start_lr
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        """What resuming needs, with the state of the scheduler that follows."""
        state = super().state_dict()
        if isinstance(self.learning_rate, LRScheduler):
            state[_INNER] = self.learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`."""
        own = dict(state_dict)
        if isinstance(self.learning_rate, LRScheduler):
            if _INNER not in own:
                raise KeyError(blame(f"`state_dict` must hold `{_INNER}`, but does not"))
            self.learning_rate.set_state_dict(own.pop(_INNER))
        super().set_state_dict(own)


@public(PACKAGE)
class LinearLR(LRScheduler):
    """`learning_rate` times a factor that moves linearly for `total_steps`, and then stays."""

    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1.0 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(0 < start_factor <= 1, "start_factor", "in (0, 1]", start_factor)
        require(0 <= end_factor <= 1, "end_factor", "in [0, 1]", end_factor)
        require(total_steps > 0, "total_steps", "positive", total_steps)
        self.start_factor, self.end_factor, self.total_steps = start_factor, end_factor, total_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        # As in Paddle, each rate builds on the last, so that a change from outside carries on.
        if self.last_epoch == 0:
            return self.base_lr * self.start_factor
        if self.last_epoch > self.total_steps:
            return self.last_lr
        change = self.end_factor - self.start_factor
        before = self.total_steps * self.start_factor + (self.last_epoch - 1) * change
        return self.last_lr * (1 + change / before)

    def _resumed_rate(self) -> float:
        done = min(self.last_epoch / self.total_steps, 1)
        return self.base_lr * (self.start_factor + (self.end_factor - self.start_factor) * done)
