"""Learning rates that fall and rise again."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.optimizer.lr.scheduler import PACKAGE, LRScheduler, amount, period, require

__all__ = ["CosineAnnealingDecay", "CosineAnnealingWarmRestarts", "CyclicLR", "OneCycleLR"]


def _cosine(start: float, end: float, share: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * share)) / 2


def _linear(start: float, end: float, share: float) -> float:
    return start + (end - start) * share


@public(PACKAGE)
class CosineAnnealingDecay(LRScheduler):
    """Follows a cosine down to `eta_min` at step `T_max`, and then up again."""

    def __init__(
        self,
        learning_rate: float,
        T_max: int,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_max = period(T_max, "T_max", AssertionError)
        self.eta_min = checks.real(eta_min, "eta_min")
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        # As in Paddle, each rate builds on the last, so that a change from outside carries on.
        step, half = self.last_epoch, self.T_max
        if step == 0:
            return self.base_lr
        if (step - 1) % (2 * half) == half:  # the last rate was the lowest
            return self.last_lr + _cosine(0, self.base_lr - self.eta_min, 1 / half)
        ratio = _cosine(1, 0, step / half) / _cosine(1, 0, (step - 1) / half)
        return ratio * (self.last_lr - self.eta_min) + self.eta_min

    def _get_closed_form_lr(self) -> float:
        return _cosine(self.base_lr, self.eta_min, self.last_epoch / self.T_max)

    def _resumed_rate(self) -> float:
        return self._get_closed_form_lr()


@public(PACKAGE)
class CosineAnnealingWarmRestarts(LRScheduler):
    """Falls along half a cosine in `T_0` steps, and restarts with `T_mult` times as many."""

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_0 = self.T_i = checks.at_least(T_0, "T_0", 1)
        self.T_mult, self.eta_min = checks.at_least(T_mult, "T_mult", 1), eta_min
        self.T_cur: float = last_epoch
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return _cosine(self.base_lr, self.eta_min, self.T_cur / self.T_i)

    def step(self, epoch: float | None = None) -> None:
        """Move on by one step, or to `epoch`, which may be a fraction."""
        if epoch is None:
            epoch = max(self.last_epoch + 1, 0) + self.T_cur % 1
        require(0 <= epoch < math.inf, "epoch", "finite and at least 0", epoch)
        self._locate(epoch)
        self._announce(self.get_lr())

    def _locate(self, epoch: float) -> None:
        self.last_epoch, self.T_i = math.floor(epoch), self.T_0
        self.T_cur = epoch % self.T_0 if self.T_mult == 1 else epoch
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`, at the same place in the cycle."""
        super().set_state_dict(state_dict)
        self._locate(self.last_epoch)


@public(PACKAGE)
class OneCycleLR(LRScheduler):
    """Rises from a `divide_factor`th of the maximum for `phase_pct` of the steps, then falls.

    With `three_phase` it first falls back to its start, as fast as it rose.
    """

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        peak = amount(max_learning_rate, "max_learning_rate")
        end = amount(end_learning_rate, "end_learning_rate")
        self.total_steps = period(total_steps, "total_steps")
        require(isinstance(phase_pct, float), "phase_pct", "a float", phase_pct, TypeError)
        fits = 0 <= phase_pct < 0.5 if three_phase else 0 <= phase_pct <= 1
        require(fits, "phase_pct", "in [0, 0.5)" if three_phase else "in [0, 1]", phase_pct)
        require(
            checks.real(divide_factor, "divide_factor") > 0,
            "divide_factor",
            "positive",
            divide_factor,
        )
        strategy = checks.one_of(anneal_strategy, "anneal_strategy", ["cos", "linear"])
        self.anneal_func = _cosine if strategy == "cos" else _linear
        start, rise = peak / divide_factor, phase_pct * total_steps - 1
        back = [(2 * rise, start)] if three_phase else []
        self._corners = [(0, start), (rise, peak), *back, (total_steps - 1, end)]
        super().__init__(start, last_epoch, verbose)

    def get_lr(self) -> float:
        step, corners = self.last_epoch, self._corners
        require(step <= self.total_steps, "the step", f"at most {self.total_steps}", step)
        reached = next((at for at in range(1, len(corners)) if step <= corners[at][0]), -1)
        (first, start), (last, end) = corners[reached - 1], corners[reached]
        return (
            self.anneal_func(start, end, (step - first) / (last - first)) if last != first else end
        )


@public(PACKAGE)
class CyclicLR(LRScheduler):
    """Triangles between two rates, whose height `mode` or `scale_fn` scales.

    "triangular2" halves it in each cycle, and "exp_range" multiplies it by `exp_gamma` at each
    step. `scale_fn` takes the number of the "cycle" or of the "iterations", by `scale_mode`.
    """

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.max_lr = amount(max_learning_rate, "max_learning_rate")
        up = period(step_size_up, "step_size_up")
        down = up if step_size_down is None else period(step_size_down, "step_size_down")
        require(isinstance(exp_gamma, float), "exp_gamma", "a float", exp_gamma, TypeError)
        self.cycle_size, self.step_up_pct = up + down, up / (up + down)
        self.amplitude = self.max_lr - amount(base_learning_rate, "base_learning_rate")
        self.scale_mode = checks.one_of(scale_mode, "scale_mode", ["cycle", "iterations"])
        if scale_fn is None:
            checks.one_of(mode, "mode", ["triangular", "triangular2", "exp_range"])
            self.scale_mode = "iterations" if mode == "exp_range" else "cycle"
        self.mode, self.gamma, self.scale_fn = mode, exp_gamma, scale_fn or self._scale_by_mode
        super().__init__(base_learning_rate, last_epoch, verbose)

    def _scale_by_mode(self, count: float) -> float:
        if self.mode == "exp_range":
            return math.pow(self.gamma, count)
        return math.pow(0.5, count - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> float:
        done, within = divmod(self.last_epoch, self.cycle_size)
        share = within / self.cycle_size
        height = min(share / self.step_up_pct, (1 - share) / (1 - self.step_up_pct))
        count = done + 1 if self.scale_mode == "cycle" else self.last_epoch
        return self.base_lr + self.amplitude * height * self.scale_fn(count)
