"""Sources of samples."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.tensor import generators

__all__ = ["Dataset", "IterableDataset", "Subset", "TensorDataset", "random_split"]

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


@public("paddle.io")
def random_split(
    dataset: Dataset[_Sample], lengths: Sequence[Any], generator: Any = None
) -> list[Subset[_Sample]]:
    """Disjoint random subsets of the given lengths, or of fractions that sum to 1."""
    if generator is not None:
        raise checks.unsupported("`generator`")
    total, counts = len(dataset), list(lengths)
    if math.isclose(sum(counts), 1) and min(counts) >= 0:
        counts = [math.floor(total * fraction) for fraction in counts]
        for spare in range(total - sum(counts)):
            counts[spare % len(counts)] += 1
    counts = [checks.at_least(count, "lengths", 0) for count in counts]
    if sum(counts) != total:
        raise ValueError(blame(f"`lengths` must sum to {total} or to 1, but got {list(lengths)}"))
    order = generators.generator().permutation(total).tolist()
    bounds = itertools.pairwise([0, *itertools.accumulate(counts)])
    return [Subset(dataset, order[start:stop]) for start, stop in bounds]
