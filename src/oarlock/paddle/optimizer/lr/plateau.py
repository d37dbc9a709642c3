"""A learning rate that follows a metric."""

from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.optimizer.lr.scheduler import PACKAGE, LRScheduler, amount, require

__all__ = ["ReduceOnPlateau"]


@public(PACKAGE)
class ReduceOnPlateau(LRScheduler):
    """Multiplies the rate by `factor` once a metric has not improved for over `patience` steps.

    An improvement must exceed `threshold`: a share of the best value ("rel") or an amount
    ("abs"). The `cooldown` steps after a cut are not judged, and a cut of `epsilon` or less is
    not made.
    """

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 0.0001,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-08,
        verbose: bool = False,
    ) -> None:
        self.mode = checks.one_of(mode.lower(), "mode", ["min", "max"])
        self.threshold_mode = checks.one_of(
            threshold_mode.lower(), "threshold_mode", ["rel", "abs"]
        )
        require(factor < 1, "factor", "below 1", factor)
        self.base_lr = self.last_lr = amount(learning_rate, "learning_rate")
        self.factor, self.patience, self.threshold = factor, patience, threshold
        self.cooldown, self.min_lr, self.epsilon, self.verbose = cooldown, min_lr, epsilon, verbose
        self.last_epoch = self.cooldown_counter = self.num_bad_epochs = 0
        self.best: float | None = None

    def state_keys(self) -> None:
        """Set `keys` to the attributes that `state_dict` holds."""
        self.keys = ["cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr"]

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """Judge the metric's newest value: a number, or a tensor or array of one."""
        if isinstance(metrics, Tensor | np.ndarray):
            require(metrics.size == 1, "metrics", "of one element", metrics.shape, AssertionError)
            metrics = metrics.item()
        value = checks.real(metrics, "metrics")
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            return
        if self.best is None or self._is_better(value, self.best):
            self.best, self.num_bad_epochs = value, 0
        else:
            self.num_bad_epochs += 1
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            lower = max(self.last_lr * self.factor, self.min_lr)
            if self.last_lr - lower > self.epsilon:
                self._announce(lower)

    def _is_better(self, current: float, best: float) -> bool:
        margin = self.threshold * (best if self.threshold_mode == "rel" else 1)
        return current < best - margin if self.mode == "min" else current > best + margin
