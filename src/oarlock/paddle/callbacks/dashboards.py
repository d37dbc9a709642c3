"""Callbacks that send the loss and the metrics to a dashboard's own library."""

import importlib
import warnings
from typing import Any

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.callbacks.base import Callback, Logs, measured
from oarlock.ranks.environment import own_seat

__all__ = ["VisualDL", "WandbCallback"]


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(blame(f"this callback needs `pip install {name}`")) from error


class _Dashboard(Callback):
    """Writes "train/name" at each step and "eval/name" at each epoch."""

    def __init__(self) -> None:
        super().__init__()
        self.epoch = self.train_step = 0
        self._is_training = False
        self._is_writer = own_seat().rank == 0

    def _write(self, values: dict[str, Any], is_training: bool) -> None:
        raise NotImplementedError

    def _close(self) -> None:
        raise NotImplementedError

    def _tagged(self, phase: str, logs: Logs) -> dict[str, Any]:
        values = {f"{phase}/{name}": measured(logs, name) for name in self.params["metrics"]}
        return {tag: value for tag, value in values.items() if value is not None}

    def on_train_begin(self, logs: Logs = None) -> None:
        self._is_training, self.train_step = True, 0

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self.epoch = epoch

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        self.train_step += 1
        if self._is_writer:
            self._write(self._tagged("train", logs), True)

    def on_eval_end(self, logs: Logs = None) -> None:
        if self._is_writer:
            self._write(self._tagged("eval", logs), False)
        if self._is_writer and not self._is_training:
            self._close()

    def on_train_end(self, logs: Logs = None) -> None:
        self._is_training = False
        if self._is_writer:
            self._close()


@public("paddle.callbacks")
class VisualDL(_Dashboard):
    """Writes logs for VisualDL in `log_dir`."""

    def __init__(self, log_dir: str) -> None:
        super().__init__()
        self.log_dir = log_dir
        self.writer: Any = None

    def _write(self, values: dict[str, Any], is_training: bool) -> None:
        if self.writer is None:
            self.writer = _library("visualdl").LogWriter(self.log_dir)
        step = self.train_step if is_training else self.epoch
        for tag, value in values.items():
            self.writer.add_scalar(tag=tag, step=step, value=value)

    def _close(self) -> None:
        if self.writer is not None:
            self.writer.close()
            self.writer = None


@public("paddle.callbacks")
class WandbCallback(_Dashboard):
    """Logs to Weights & Biases. The arguments are those of `wandb.init`."""

    def __init__(
        self,
        project: str | None = None,
        entity: str | None = None,
        name: str | None = None,
        dir: str | None = None,
        mode: str | None = None,
        job_type: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        self.wandb = _library("wandb")
        self.wandb_args = {"project": project, "entity": entity, "name": name, "dir": dir}
        self.wandb_args |= {"mode": mode, "job_type": job_type, **kwargs}
        if self.wandb.run is not None:
            warnings.warn(blame("a wandb run is in progress, so this joins it"), stacklevel=2)
        self._run = self._is_writer and (self.wandb.run or self.wandb.init(**self.wandb_args))

    @property
    def run(self) -> Any:
        """The wandb run, which is started anew once it has finished."""
        self._run = self._run or self.wandb.init(**self.wandb_args)
        return self._run

    def on_train_begin(self, logs: Logs = None) -> None:
        super().on_train_begin(logs)
        axes = {"train/step": "train/*", "epoch": "eval/*"} if self._is_writer else {}
        for axis, values in axes.items():
            self.run.define_metric(axis)
            self.run.define_metric(values, step_metric=axis)

    def _write(self, values: dict[str, Any], is_training: bool) -> None:
        axis = {"train/step": self.train_step} if is_training else {"epoch": self.epoch}
        self.run.log(axis | values)

    def _close(self) -> None:
        self.run.finish()
        self._run = None
