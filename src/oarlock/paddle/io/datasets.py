"""Sources of samples."""

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.tensor import generators

__all__ = [
    "ChainDataset", "ComposeDataset", "ConcatDataset", "Dataset", "IterableDataset", "Subset",
    "TensorDataset", "random_split",
]  # fmt: skip

_Sample = TypeVar("_Sample")


class Unsized(TypeError, ValueError, RuntimeError):
    """A stream has no length. Paddle raises the last two classes; `list()` needs the first."""


@public("paddle.io")
class Dataset(Generic[_Sample]):
    """Samples by position. A subclass defines `__getitem__` and `__len__`."""

    def __init__(self) -> None:
        """There is nothing to set up, but subclasses call this."""

    def __getitem__(self, idx: int) -> _Sample:
        raise NotImplementedError(blame(f"{type(self).__name__} must define `__getitem__`"))

    def __len__(self) -> int:
        raise NotImplementedError(blame(f"{type(self).__name__} must define `__len__`"))


@public("paddle.io")
class IterableDataset(Dataset[_Sample]):
    """A stream of samples. A subclass defines `__iter__`, which each worker runs in full."""

    def __iter__(self) -> Iterator[_Sample]:
        raise NotImplementedError(blame(f"{type(self).__name__} must define `__iter__`"))

    def __getitem__(self, idx: int) -> _Sample:
        raise RuntimeError(blame(f"{type(self).__name__} is a stream, which has no positions"))

    def __len__(self) -> int:
        raise Unsized(blame(f"{type(self).__name__} is a stream, which has no length"))


@public("paddle.io")
class TensorDataset(Dataset[tuple[Any, ...]]):
    """Sample i is the tuple of each tensor's row i."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        lengths = [tensor.shape[0] for tensor in tensors]
        if len(set(lengths)) != 1:
            raise AssertionError(blame(f"`tensors` must have one length, but got {lengths}"))
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return int(self.tensors[0].shape[0])


@public("paddle.io")
class Subset(Dataset[_Sample]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Dataset[_Sample], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: int) -> _Sample:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


def _parts(datasets: Iterable[Any], are_streams: bool) -> list[Any]:
    listed = list(datasets)
    if not listed or any(isinstance(each, IterableDataset) != are_streams for each in listed):
        wanted = "IterableDatasets" if are_streams else "datasets with positions"
        got = [type(each).__name__ for each in listed]
        raise AssertionError(blame(f"`datasets` must be one or more {wanted}, but got {got}"))
    return listed


@public("paddle.io")
class ComposeDataset(Dataset[tuple[Any, ...]]):
    """Sample i holds the fields of sample i of each dataset."""

    def __init__(self, datasets: Iterable[Dataset[Any]]) -> None:
        self.datasets = _parts(datasets, are_streams=False)
        if len(set(lengths := list(map(len, self.datasets)))) > 1:
            raise AssertionError(blame(f"`datasets` must have one length, but got {lengths}"))

    def __getitem__(self, idx: int) -> tuple[Any, ...]:
        samples = [dataset[idx] for dataset in self.datasets]
        return tuple(x for s in samples for x in (s if isinstance(s, list | tuple) else [s]))

    def __len__(self) -> int:
        return len(self.datasets[0])


@public("paddle.io")
class ChainDataset(IterableDataset[Any]):
    """Several streams, one after the other."""

    def __init__(self, datasets: Iterable[IterableDataset[Any]]) -> None:
        self.datasets = _parts(datasets, are_streams=True)

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.datasets)


@public("paddle.io")
class ConcatDataset(Dataset[_Sample]):
    """The samples of several datasets, one after the other."""

    def __init__(self, datasets: Iterable[Dataset[_Sample]]) -> None:
        self.datasets: list[Dataset[_Sample]] = _parts(datasets, are_streams=False)
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        """The running total of lengths."""
        return list(itertools.accumulate(map(len, sequence)))

    def __getitem__(self, idx: int) -> _Sample:
        total = len(self)
        if not -total <= idx < total:
            error = ValueError if idx < 0 else IndexError
            raise error(blame(f"`idx` must lie in [{-total}, {total}), but got {idx}"))
        part = bisect.bisect_right(self.cumulative_sizes, idx % total)
        return self.datasets[part][idx % total - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


@public("paddle.io")
def random_split(
    dataset: Dataset[_Sample], lengths: Sequence[Any], generator: Any = None
) -> list[Subset[_Sample]]:
    """Disjoint random subsets of the given lengths, or of fractions that sum to 1."""
    if not isinstance(generator, generators.Generator | None):
        raise TypeError(blame(f"`generator` must be a paddle.Generator, but got {generator!r}"))
    total, counts = len(dataset), list(lengths)
    if math.isclose(sum(counts), 1) and min(counts) >= 0:
        counts = [math.floor(total * fraction) for fraction in counts]
        for spare in range(total - sum(counts)):
            counts[spare % len(counts)] += 1
    counts = [checks.at_least(count, "lengths", 0) for count in counts]
    if sum(counts) != total:
        raise ValueError(blame(f"`lengths` must sum to {total} or to 1, but got {list(lengths)}"))
    order = (generator or generators.Generator()).draws.permutation(total).tolist()
    bounds = itertools.pairwise([0, *itertools.accumulate(counts)])
    return [Subset(dataset, order[start:stop]) for start, stop in bounds]
