"""Showing how a run is going."""

import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.paddle._public import public
from oarlock.paddle.callbacks.base import Callback, Logs
from oarlock.paddle.framework import checks
from oarlock.ranks.environment import own_seat

__all__ = ["ProgBarLogger"]


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_shown, value))
    if isinstance(value, float | np.floating):
        return f"{value:.4f}" if abs(float(value)) > 0.001 else f"{value:.4e}"
    return str(value)


def _duration(seconds: float) -> str:
    factor, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * factor:.0f}{unit}"


class _Pass:
    """The display of one pass over the data."""

    def __init__(self, steps: int | None, names: Sequence[str], verbose: int, every: int) -> None:
        self._steps, self._names, self._verbose, self._every = steps, names, verbose, every
        self._step = self._shown_step = self.samples = self._shown_samples = 0
        self._start = self._last = time.perf_counter()
        self._waiting = self._working = 0.0
        self._bar: Any = None
        if verbose == 1:
            from tqdm import tqdm

            self._bar = tqdm(total=steps, unit="step", file=sys.stdout)

    def _lap(self) -> float:
        before, self._last = self._last, time.perf_counter()
        return self._last - before

    def begin_batch(self) -> None:
        self._waiting += self._lap()

    def end_batch(self, logs: Logs) -> None:
        self._working += self._lap()
        self._step += 1
        self.samples += (logs or {}).get("batch_size", 1)
        if self._step % self._every == 0:
            self._show(logs or {})

    def end(self, logs: Logs) -> None:
        if self._step > self._shown_step:
            self._show(logs or {})
        if self._bar is not None:
            self._bar.close()

    def _show(self, logs: dict[str, Any]) -> None:
        parts = [f"{name}: {_shown(logs[name])}" for name in self._names if name in logs]
        steps = self._step - self._shown_step
        if self._verbose == 3:
            speed = (self.samples - self._shown_samples) / (self._waiting + self._working or 1)
            parts += [
                f"avg_reader_cost: {self._waiting / steps:.5f} sec",
                f"avg_batch_cost: {self._working / steps:.5f} sec",
                f"ips: {speed:.5f} samples/sec",
            ]
        if self._bar is not None:
            self._bar.set_postfix_str(" - ".join(parts), refresh=False)
            self._bar.update(steps)
        elif self._verbose:
            total = self._steps
            count = f"{self._step:{len(str(total))}}/{total}" if total else f"{self._step:3}"
            pace = _duration((self._last - self._start) / self._step)
            print(f"step {count}", *parts, f"{pace}/step", sep=" - ", flush=True)
        self._shown_step, self._shown_samples = self._step, self.samples
        self._waiting = self._working = 0.0


@public("paddle.callbacks")
class ProgBarLogger(Callback):
    """Shows the loss and the metrics every `log_freq` steps.

    `verbose` is 0 for nothing, 1 for a bar, 2 for lines, and 3 for lines with timings.
    """

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        super().__init__()
        self.log_freq, self.verbose = checks.at_least(log_freq, "log_freq", 1), verbose

    def _say(self, text: str) -> None:
        if self.verbose and own_seat().rank == 0:
            print(text)

    def _begin(self, title: str, settings: Logs) -> None:
        self._say(title)
        steps, names = (settings or {}).get("steps"), (settings or {}).get("metrics", [])
        verbose = self.verbose if own_seat().rank == 0 else 0
        self._pass = _Pass(steps, names, verbose, self.log_freq)

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._begin(f"Epoch {epoch + 1}/{self.params['epochs']}", self.params)

    def on_eval_begin(self, logs: Logs = None) -> None:
        self._begin("Eval begin...", logs)

    def on_predict_begin(self, logs: Logs = None) -> None:
        self._begin("Predict begin...", logs)

    def on_train_batch_begin(self, step: int, logs: Logs = None) -> None:
        self._pass.begin_batch()

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self._pass.end_batch(logs)

    on_eval_batch_begin = on_predict_batch_begin = on_train_batch_begin
    on_eval_batch_end = on_predict_batch_end = on_train_batch_end

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._pass.end(logs)

    def on_eval_end(self, logs: Logs = None) -> None:
        self._pass.end(logs)
        self._say(f"Eval samples: {self._pass.samples}")

    def on_predict_end(self, logs: Logs = None) -> None:
        self._pass.end(logs)
        self._say(f"Predict samples: {self._pass.samples}")
