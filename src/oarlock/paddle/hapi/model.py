"""The loops that train, evaluate and predict."""

import contextlib
import inspect
import itertools
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from oarlock.core.errors import blame, register_api
from oarlock.paddle import _nests
from oarlock.paddle._public import public
from oarlock.paddle.callbacks import (
    Callback,
    EarlyStopping,
    LRScheduler,
    ModelCheckpoint,
    ProgBarLogger,
)
from oarlock.paddle.framework import checks
from oarlock.paddle.hapi import shares
from oarlock.paddle.hapi.batches import Batches, listed
from oarlock.paddle.hapi.model_summary import summary
from oarlock.paddle.io import DataLoader, Dataset, DistributedBatchSampler, IterableDataset

__all__ = ["Model"]

_Callbacks = Callback | Sequence[Callback] | None


@public()
class Model(Batches):
    """A network with the loops that train, evaluate and run it. Call `prepare` first.

    A batch's first fields go to the network: one for each of `inputs`, by default one for each
    parameter of its `forward`. The others are labels. Several ranks divide a dataset among them,
    and each gets the results of evaluating or predicting all of it.
    """

    def fit(
        self,
        train_data: Any = None,
        eval_data: Any = None,
        batch_size: int | Sequence[int] = 1,
        epochs: int = 1,
        eval_freq: int = 1,
        log_freq: int = 10,
        save_dir: str | None = None,
        save_freq: int = 1,
        verbose: int = 2,
        drop_last: bool = False,
        shuffle: bool = True,
        num_workers: int = 0,
        callbacks: _Callbacks = None,
        accumulate_grad_batches: int = 1,
        num_iters: int | None = None,
    ) -> None:
        """Train on a dataset or a loader for `epochs`, or else for `num_iters` batches.

        `batch_size` may be a pair, for training and for evaluation.
        """
        sizes = listed(batch_size)
        if train_data is None or len(sizes) not in (1, 2):
            raise AssertionError(blame("`train_data` and one or two batch sizes must be given"))
        self._accumulate = checks.at_least(accumulate_grad_batches, "accumulate_grad_batches", 1)
        checks.at_least(eval_freq, "eval_freq", 1)
        loader = _loader(train_data, sizes[0], num_workers, shuffle, drop_last)
        eval_loader = _loader(eval_data, sizes[-1], num_workers)
        steps, left = _length(loader), num_iters
        if num_iters is not None:
            checks.at_least(num_iters, "num_iters", 1, AssertionError)
            if steps:
                epochs, steps = -(-num_iters // steps), min(steps, num_iters)
        defaults = [ModelCheckpoint(save_freq, save_dir), LRScheduler()]
        listeners = self._listeners(callbacks, log_freq, verbose, defaults, epochs, steps)
        for each in listeners:
            if isinstance(each, EarlyStopping):
                each.save_dir = save_dir
                if eval_loader is None:
                    warnings.warn(blame("EarlyStopping needs `eval_data`"), stacklevel=2)
        self.stop_training = False
        logs: dict[str, Any] = {}
        _tell(listeners, "train_begin", None)
        for epoch in range(epochs):
            _tell(listeners, "epoch_begin", epoch, None)
            logs = self._measure("train", loader, listeners, left)
            _tell(listeners, "epoch_end", epoch, logs)
            left = left and left - logs.get("step", -1) - 1
            if eval_loader is not None and epoch % eval_freq == 0:
                logs = self._evaluate(eval_loader, listeners, None)
            if self.stop_training or left == 0:
                break
        _tell(listeners, "train_end", logs)

    def evaluate(
        self,
        eval_data: Any,
        batch_size: int = 1,
        log_freq: int = 10,
        verbose: int = 2,
        num_workers: int = 0,
        callbacks: _Callbacks = None,
        num_iters: int | None = None,
    ) -> dict[str, Any]:
        """Each metric over a dataset or a loader. As in Paddle, "loss" is the last batch's."""
        if num_iters is not None:
            checks.at_least(num_iters, "num_iters", 1, AssertionError)
        listeners = self._listeners(callbacks, log_freq, verbose)
        logs = self._evaluate(_loader(eval_data, batch_size, num_workers), listeners, num_iters)
        if not logs:
            raise ValueError(blame("`eval_data` must hold a batch, but is empty"))
        return {name: logs[name] for name in self._names()}

    def predict(
        self,
        test_data: Any,
        batch_size: int = 1,
        num_workers: int = 0,
        stack_outputs: bool = False,
        verbose: int = 1,
        callbacks: _Callbacks = None,
    ) -> list[Any]:
        """For each output of the network, a tuple of its batches, or those stacked by rows."""
        loader = _loader(test_data, batch_size, num_workers)
        listeners = self._listeners(callbacks, 2, verbose)
        logs: dict[str, Any] = {}
        _tell(listeners, "predict_begin", {"steps": _length(loader)})
        batches = self._announced("predict", shares.without_repeats(loader), listeners, logs)
        is_divided = shares.is_divided(loader)
        results = [
            self._predict_shares(inputs, logs) if is_divided else self.predict_batch(inputs)
            for inputs, _ in batches
        ]
        outputs = list(zip(*results, strict=True))
        _tell(listeners, "predict_end", logs)
        return [np.vstack(each) for each in outputs] if stack_outputs else outputs

    def summary(self, input_size: Any = None, dtype: Any = None) -> dict[str, int]:
        """`paddle.summary` of the network, by default for the shapes of `inputs`."""
        if input_size is None and not self._inputs:
            raise AssertionError(blame("`input_size` must be given to a Model without `inputs`"))
        return summary(self.network, self._inputs if input_size is None else input_size, dtype)

    def _predict_shares(self, inputs: list[Any], logs: dict[str, Any]) -> list[Any]:
        return shares.joined_outputs(shares.gathered(lambda: self.predict_batch(inputs), logs))

    def _evaluate_shares(self, inputs: list[Any], labels: list[Any], logs: dict[str, Any]) -> Any:
        """`eval_batch` of all ranks' batches, so that all take the same decisions from it."""
        found = shares.gathered(lambda: self._run("eval", inputs, labels), logs)
        losses = shares.mean_losses(found)
        return [self._results(losses, *results[1:]) for _, results in found][-1]

    def _names(self) -> list[str]:
        metrics = [name for metric in self._metrics for name in listed(metric.name())]
        return metrics if self._loss is None else ["loss", *metrics]

    def _listeners(
        self,
        callbacks: _Callbacks,
        log_freq: int,
        verbose: int,
        defaults: Sequence[Callback] = (),
        epochs: int | None = None,
        steps: int | None = None,
    ) -> list[Callback]:
        """The user's callbacks, among the default ones whose kind they do not include."""
        given = listed(callbacks)

        def lacking(offered: Sequence[Callback]) -> list[Callback]:
            return [each for each in offered if not any(isinstance(x, type(each)) for x in given)]

        progress = [ProgBarLogger(log_freq, verbose)] if verbose else []
        listeners = [*lacking(progress), *given, *lacking(defaults)]
        params = {"batch_size": None, "epochs": epochs, "steps": steps, "verbose": verbose}
        for each in listeners:
            each.set_model(self)
            each.set_params({**params, "metrics": self._names()})
        return listeners

    def _evaluate(self, loader: Any, listeners: list[Callback], most: int | None) -> dict[str, Any]:
        steps = _length(loader)
        steps = min(steps, most) if steps and most else steps
        _tell(listeners, "eval_begin", {"steps": steps, "metrics": self._names()})
        logs = self._measure("eval", loader, listeners, most)
        _tell(listeners, "eval_end", logs)
        return logs

    def _measure(
        self, phase: str, loader: Any, listeners: list[Callback], most: int | None
    ) -> dict[str, Any]:
        """One pass of training or evaluation over at most `most` batches."""
        logs: dict[str, Any] = {}
        for metric in self._metrics:
            metric.reset()
        steps, is_due = _length(loader), False
        given = loader if phase == "train" else shares.without_repeats(loader)
        batches = self._announced(phase, itertools.islice(given, most), listeners, logs)
        for count, (inputs, labels) in enumerate(batches, 1):
            if phase == "train":
                is_due = count % self._accumulate != 0 and count != steps
                results = self.train_batch(inputs, labels, not is_due)
            elif self._replica is not None:
                results = self._evaluate_shares(inputs, labels, logs)
            else:
                results = self.eval_batch(inputs, labels)
            values = [each for metric in self._metrics for each in listed(metric.accumulate())]
            if self._loss is not None:
                losses = results[0] if self._metrics else results
                values.insert(0, [float(np.mean(each)) for each in losses])
            logs.update(zip(self._names(), values, strict=True))
        if is_due:  # a stream's end, or `most`, came before the next update
            self._update()
        for metric in self._metrics:
            metric.reset()
        return logs

    def _announced(
        self, phase: str, loader: Iterable[Any], listeners: list[Callback], logs: dict[str, Any]
    ) -> Iterator[tuple[list[Any], list[Any]]]:
        """Each batch as inputs and labels, between the callbacks for its beginning and end."""
        count = len(self._inputs) or len(inspect.getfullargspec(self.network.forward).args[1:]) or 1
        self._join_ranks()
        for step, batch in enumerate(loader):
            fields = _nests.leaves(batch)
            _tell(listeners, f"{phase}_batch_begin", step, logs)
            logs.update(step=step, batch_size=len(fields[0]))
            yield fields[:count], fields[count:]
            _tell(listeners, f"{phase}_batch_end", step, logs)


for _, _method in inspect.getmembers(Batches, inspect.isfunction):
    register_api(_method.__code__, "paddle.Model")


def _tell(listeners: list[Callback], event: str, *details: Any) -> None:
    for each in listeners:
        getattr(each, f"on_{event}")(*details)


def _loader(
    data: Any, batch_size: int, workers: int, shuffle: bool = False, drop_last: bool = False
) -> Any:
    if isinstance(data, IterableDataset):
        return DataLoader(data, batch_size=batch_size, drop_last=drop_last, num_workers=workers)
    if not isinstance(data, Dataset):
        return data
    # This sampler gives Paddle's order, which depends on the epoch alone.
    sampler = DistributedBatchSampler(data, batch_size, None, None, shuffle, drop_last)
    return DataLoader(data, batch_sampler=sampler, num_workers=workers)


def _length(loader: Any) -> int | None:
    with contextlib.suppress(TypeError):
        return len(loader)
    return None
