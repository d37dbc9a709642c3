"""Callbacks that save a run, change its learning rate or end it."""

import math
import os
import warnings

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.callbacks.base import Callback, Logs, measured
from oarlock.paddle.framework import checks
from oarlock.paddle.optimizer import lr
from oarlock.ranks.environment import own_seat

__all__ = ["EarlyStopping", "LRScheduler", "ModelCheckpoint", "ReduceLROnPlateau"]


@public("paddle.callbacks")
class ModelCheckpoint(Callback):
    """Saves to `save_dir` every `save_freq` epochs under the epoch's number, and as "final"."""

    def __init__(self, save_freq: int = 1, save_dir: str | None = None) -> None:
        super().__init__()
        self.save_freq, self.save_dir = checks.at_least(save_freq, "save_freq", 1), save_dir

    def _save(self, name: str) -> None:
        if self.save_dir and own_seat().rank == 0:
            path = os.path.join(self.save_dir, name)
            print(f"save checkpoint at {os.path.abspath(path)}")
            self.model.save(path)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if epoch % self.save_freq == 0:
            self._save(str(epoch))

    def on_train_end(self, logs: Logs = None) -> None:
        self._save("final")


@public("paddle.callbacks")
class LRScheduler(Callback):
    """Steps the optimizer's scheduler after each batch, or after each epoch."""

    def __init__(self, by_step: bool = True, by_epoch: bool = False) -> None:
        super().__init__()
        if by_step and by_epoch:
            raise ValueError(blame("at most one of `by_step` and `by_epoch` may be True"))
        self.by_step, self.by_epoch = by_step, by_epoch

    def _step(self) -> None:
        rate = getattr(self.model._optimizer, "_learning_rate", None)
        if isinstance(rate, lr.LRScheduler):
            rate.step()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self.by_epoch:
            self._step()

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        if self.by_step:
            self._step()


class _Monitoring(Callback):
    """Follows one value of the evaluations. In mode "auto", only an accuracy should rise."""

    def __init__(self, monitor: str, mode: str, patience: int, verbose: int) -> None:
        super().__init__()
        if mode not in ("auto", "min", "max"):
            warnings.warn(blame(f'`mode` {mode!r} is unknown, so it is "auto"'), stacklevel=3)
        self.monitor, self.patience, self.verbose = monitor, patience, verbose
        self._sign = 1 if mode == "max" or (mode != "min" and "acc" in monitor) else -1
        self._worst = -self._sign * math.inf

    def _watched(self, logs: Logs) -> float | None:
        value: float | None = measured(logs, self.monitor)
        if value is None:
            problem = f"`monitor` must name the loss or a metric, but got {self.monitor!r}"
            warnings.warn(f"paddle.callbacks.{type(self).__name__}: {problem}", stacklevel=2)
        return value

    def _improves(self, value: float, best: float, margin: float) -> bool:
        return self._sign * value > self._sign * best + margin


@public("paddle.callbacks")
class EarlyStopping(_Monitoring):
    """Ends training after `patience` evaluations that beat neither the best nor `baseline`.

    With `save_best_model`, the best is saved as "best_model" in the `save_dir` of `fit`.
    """

    def __init__(
        self,
        monitor: str = "loss",
        mode: str = "auto",
        patience: int = 0,
        verbose: int = 1,
        min_delta: float = 0,
        baseline: float | None = None,
        save_best_model: bool = True,
    ) -> None:
        super().__init__(monitor, mode, patience, verbose)
        self.min_delta, self.baseline = abs(min_delta), baseline
        self.save_best_model, self.stopped_epoch = save_best_model, 0
        self.save_dir: str | None = None
        self.on_train_begin()

    def on_train_begin(self, logs: Logs = None) -> None:
        self.wait_epoch = 0
        self.best_value = self._worst if self.baseline is None else self.baseline

    def on_eval_end(self, logs: Logs = None) -> None:
        if (value := self._watched(logs)) is None:
            return
        self.stopped_epoch += 1
        self.wait_epoch += 1
        if self._improves(value, self.best_value, self.min_delta):
            self.best_value, self.wait_epoch = value, 0
            if self.save_best_model and self.save_dir is not None:
                self.model.save(os.path.join(self.save_dir, "best_model"))
        if self.wait_epoch >= self.patience:
            self.model.stop_training = True
            if self.verbose:
                print(f"Epoch {self.stopped_epoch}: Early stopping.")


@public("paddle.callbacks")
class ReduceLROnPlateau(_Monitoring):
    """Multiplies the learning rate by `factor` after `patience` evaluations without a new best."""

    def __init__(
        self,
        monitor: str = "loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 1,
        mode: str = "auto",
        min_delta: float = 0.0001,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor, mode, patience, verbose)
        if not factor < 1:
            raise ValueError(blame(f"`factor` must be below 1, but got {factor}"))
        self.factor, self.min_delta, self.cooldown = factor, min_delta, cooldown
        self.min_lr, self.epoch = min_lr, 0
        self.on_train_begin()

    def on_train_begin(self, logs: Logs = None) -> None:
        self.best, self.wait, self.cooldown_counter = self._worst, 0, 0

    def in_cooldown(self) -> bool:
        """Whether the last cut is too recent for another."""
        return self.cooldown_counter > 0

    def on_eval_end(self, logs: Logs = None) -> None:
        if (value := self._watched(logs)) is None:
            return
        rate = getattr(self.model._optimizer, "_learning_rate", None)
        if not isinstance(rate, float):
            warnings.warn(blame(f"the learning rate must be a float, not {rate!r}"), stacklevel=2)
            return
        self.epoch += 1
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        if self._improves(value, self.best, self.min_delta):
            self.best, self.wait = value, 0
        elif not self.in_cooldown():
            self.wait += 1
            if self.wait >= self.patience and rate > self.min_lr:
                self.model._optimizer.set_lr(rate := max(rate * self.factor, self.min_lr))
                self.wait, self.cooldown_counter = 0, self.cooldown
                if self.verbose:
                    print(
                        f"Epoch {self.epoch}: ReduceLROnPlateau reducing learning rate to {rate}."
                    )
