"""Accuracy, precision, recall and the area under a curve."""

import abc
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtype import convert, float32, float64, int32, int64
from oarlock.core.errors import blame
from oarlock.core.tensor import Array, Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.tensor.sorting import topk as top_k

__all__ = ["Accuracy", "Auc", "Metric", "Precision", "Recall", "accuracy"]


@public("paddle.metric")
class Metric(abc.ABC):
    """A measure that `update` feeds with batches and `accumulate` reads."""

    def __init__(self) -> None:  # noqa: B027
        """There is nothing to set up, but subclasses call this."""

    @abc.abstractmethod
    def reset(self) -> None:
        """Forget all batches."""

    @abc.abstractmethod
    def update(self, *args: Any, **kwargs: Any) -> Any:
        """Count one batch, from what `compute` gave for it."""

    @abc.abstractmethod
    def accumulate(self) -> Any:
        """The measure over all batches so far: a number, or a list with one for each name."""

    @abc.abstractmethod
    def name(self) -> Any:
        """A name, or a list of them."""

    def compute(self, *args: Any, **kwargs: Any) -> Any:
        """Turn a model's outputs and the labels into the arguments of `update`."""
        return args


def _array(value: Any, name: str) -> Array:
    if not isinstance(value, Tensor | np.ndarray | np.generic):
        raise ValueError(blame(f"`{name}` must be a Tensor or an array, but got {value!r}"))
    return convert(args.values_of(value) if isinstance(value, Tensor) else value, float64)


def _paired(scores: Array, labels: Any) -> tuple[Array, Array]:
    truths = _array(labels, "labels").ravel()
    if scores.size != truths.size:
        got = f"{scores.size} for {truths.size}"
        raise ValueError(blame(f"`preds` must have one score for each label, but got {got}"))
    return scores.ravel(), truths


def _hits(scores: Tensor, classes: Tensor, count: int) -> Tensor:
    """Whether each of the `count` highest scores is that of the class, best first."""
    _, best = top_k(detached(scores), count)
    return ops.equal(best, ops.reshape(ops.cast(classes, int64), (*best.spec.shape[:-1], 1)))


@public("paddle.metric")
class Accuracy(Metric):
    """The share of samples whose class is among the k highest scores, for each k in `topk`."""

    total: list[float]
    count: list[int]

    def __init__(self, topk: Sequence[int] = (1,), name: str | None = None) -> None:
        self.topk, self.maxk = topk, max(checks.at_least(k, "topk", 1) for k in topk)
        name = name or "acc"
        self._name = [name] if self.maxk == 1 else [f"{name}_top{k}" for k in topk]
        self.reset()

    def compute(self, pred: Tensor, label: Tensor, *args: Any) -> Tensor:
        """1 where a ranked guess is right. `label` holds class numbers or one-hot rows."""
        checks.require_tensors({"pred": pred, "label": label}, {})
        if label.spec.rank == pred.spec.rank and label.spec.shape[-1] != 1:
            label = label.argmax(-1)
        return ops.cast(_hits(pred, label, min(self.maxk, pred.shape[-1])), float32)

    def update(self, correct: Tensor | Array, *args: Any) -> float | list[float]:
        """Count what `compute` gave, and give this batch's accuracy."""
        marks = _array(correct, "correct")
        count, right = math.prod(marks.shape[:-1]), [marks[..., :k].sum() for k in self.topk]
        self.total = [float(old + new) for old, new in zip(self.total, right, strict=True)]
        self.count = [old + count for old in self.count]
        return self._shares(right, count)

    def _shares(self, right: list[float], count: int) -> float | list[float]:
        shares = [float(each / count) if count else 0.0 for each in right]
        return shares[0] if len(shares) == 1 else shares

    def accumulate(self) -> float | list[float]:
        return self._shares(self.total, self.count[0])

    def reset(self) -> None:
        self.total, self.count = [0.0] * len(self.topk), [0] * len(self.topk)

    def name(self) -> list[str]:
        return self._name


class _Binary(Metric):
    def __init__(self, name: str) -> None:
        self._name = name
        self.reset()

    def name(self) -> str:
        return self._name


@public("paddle.metric")
class Precision(_Binary):
    """The share of true positives among the scores of 0.5 or more."""

    def __init__(self, name: str = "precision") -> None:
        super().__init__(name)

    def update(self, preds: Tensor | Array, labels: Tensor | Array) -> None:
        scores, truths = _paired(_array(preds, "preds"), labels)
        chosen = truths[np.floor(scores + 0.5) == 1]
        self.tp += int(np.sum(chosen == 1))
        self.fp += int(np.sum(chosen != 1))

    def accumulate(self) -> float:
        return self.tp / max(self.tp + self.fp, 1)

    def reset(self) -> None:
        self.tp: int = 0
        self.fp: int = 0


@public("paddle.metric")
class Recall(_Binary):
    """The share of positives whose score is above 0.5."""

    def __init__(self, name: str = "recall") -> None:
        super().__init__(name)

    def update(self, preds: Tensor | Array, labels: Tensor | Array) -> None:
        scores, truths = _paired(_array(preds, "preds"), labels)
        found = np.rint(scores[truths == 1]) == 1
        self.tp += int(np.sum(found))
        self.fn += int(np.sum(~found))

    def accumulate(self) -> float:
        return self.tp / max(self.tp + self.fn, 1)

    def reset(self) -> None:
        self.tp: int = 0
        self.fn: int = 0


@public("paddle.metric")
class Auc(_Binary):
    """The area under the "ROC" or the "PR" curve, with scores in `num_thresholds` + 1 bins."""

    def __init__(self, curve: str = "ROC", num_thresholds: int = 4095, name: str = "auc") -> None:
        self._curve = checks.one_of(curve, "curve", ["ROC", "PR"])
        self._num_thresholds = checks.at_least(num_thresholds, "num_thresholds", 1)
        super().__init__(name)

    def update(self, preds: Tensor | Array, labels: Tensor | Array) -> None:
        """Count a batch. Column 1 of `preds` is the probability of a positive."""
        rows = _array(preds, "preds")
        if rows.ndim != 2 or rows.shape[1] < 2:
            raise IndexError(blame(f"`preds` must have shape [n, 2], but got {list(rows.shape)}"))
        scores, truths = _paired(rows[:, 1], labels)
        bins = np.trunc(scores * self._num_thresholds)
        if not np.all(fits := (bins >= 0) & (bins <= self._num_thresholds)):
            raise AssertionError(blame(f"`preds` must lie in [0, 1], but got {scores[~fits][0]}"))
        np.add.at(self._stat_pos, bins[truths != 0].astype(int), 1)
        np.add.at(self._stat_neg, bins[truths == 0].astype(int), 1)

    @staticmethod
    def trapezoid_area(x1: Any, x2: Any, y1: Any, y2: Any) -> Any:
        """The area under the line between two points."""
        return abs(x1 - x2) * (y1 + y2) / 2

    def accumulate(self) -> float:
        true, false = (np.cumsum([0, *each[::-1]]) for each in (self._stat_pos, self._stat_neg))
        if self._curve == "PR" and true[-1]:  # the average precision
            return float(np.diff(true) @ (true / np.maximum(true + false, 1))[1:] / true[-1])
        area = self.trapezoid_area(false[1:], false[:-1], true[1:], true[:-1]).sum()
        return float(area / max(true[-1] * false[-1], 1))

    def reset(self) -> None:
        self._stat_pos, self._stat_neg = np.zeros((2, self._num_thresholds + 1))


@public("paddle.metric")
def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The share of rows whose label is among their `k` highest scores.

    `correct` and `total` receive the two counts.
    """
    checks.require_tensors({"input": input, "label": label}, {"correct": correct, "total": total})
    if input.spec.rank != 2:
        raise ValueError(blame(f"`input` must have 2 axes, but got shape {input.shape}"))
    hits = ops.cast(_hits(input, label, k), int32)
    right = ops.cast(ops.reduce_sum(hits, (0, 1)), int32)
    rows = ops.stored(ops.size_of(input.spec.shape[0]), int32)
    for given, count in [(correct, right), (total, rows)]:
        if given is not None:
            ops.rebind(given, count)
    return ops.cast(right, float32) / ops.cast(ops.maximum(rows, 1), float32)
