"""The events that a callback can take part in."""

import numbers
from typing import Any, TypeAlias

from oarlock.paddle._public import public

__all__ = ["Callback"]

Logs: TypeAlias = dict[str, Any] | None


def measured(logs: Logs, name: str) -> Any:
    """The number in `logs` under `name`, which for several losses is the first; or None."""
    value = (logs or {}).get(name)
    value = value[0] if isinstance(value, list | tuple) else value
    return value if isinstance(value, numbers.Number) else None


@public("paddle.callbacks")
class Callback:
    """The base of callbacks. A subclass overrides the events that it cares about.

    `logs` holds the last batch's "loss", "step" and "batch_size", and each metric so far.
    """

    def __init__(self) -> None:
        self.model: Any = None
        self.params: dict[str, Any] = {}

    def set_params(self, params: dict[str, Any]) -> None:
        """Take the run's "batch_size", "epochs", "steps", "verbose" and "metrics"."""
        self.params = params

    def set_model(self, model: Any) -> None:
        """Take the `Model` that runs."""
        self.model = model

    def on_train_begin(self, logs: Logs = None) -> None:
        """Before training."""

    def on_train_end(self, logs: Logs = None) -> None:
        """After training."""

    def on_eval_begin(self, logs: Logs = None) -> None:
        """Before evaluation. `logs` holds its "steps"."""

    def on_eval_end(self, logs: Logs = None) -> None:
        """After evaluation."""

    def on_predict_begin(self, logs: Logs = None) -> None:
        """Before prediction. `logs` holds its "steps"."""

    def on_predict_end(self, logs: Logs = None) -> None:
        """After prediction."""

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        """Before each epoch of training."""

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        """After each epoch of training."""

    def on_train_batch_begin(self, step: int, logs: Logs = None) -> None:
        """Before each batch of training."""

    def on_train_batch_end(self, step: int, logs: Logs = None) -> None:
        """After each batch of training."""

    def on_eval_batch_begin(self, step: int, logs: Logs = None) -> None:
        """Before each batch of evaluation."""

    def on_eval_batch_end(self, step: int, logs: Logs = None) -> None:
        """After each batch of evaluation."""

    def on_predict_batch_begin(self, step: int, logs: Logs = None) -> None:
        """Before each batch of prediction."""

    def on_predict_batch_end(self, step: int, logs: Logs = None) -> None:
        """After each batch of prediction."""
