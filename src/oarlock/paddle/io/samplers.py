"""Orders in which to visit a dataset. As in Paddle, random ones follow `numpy.random.seed`."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.io.datasets import IterableDataset
from oarlock.paddle.tensor import generators

__all__ = [
    "BatchSampler", "RandomSampler", "Sampler", "SequenceSampler", "SubsetRandomSampler",
    "WeightedRandomSampler",
]  # fmt: skip

_Item = TypeVar("_Item")


def in_batches(items: Iterable[_Item], size: int, drop_last: bool) -> Iterator[list[_Item]]:
    rest = iter(items)
    while len(batch := list(itertools.islice(rest, size))) == size:
        yield batch
    if batch and not drop_last:
        yield batch


@public("paddle.io")
class Sampler(Generic[_Item]):
    """The base of samplers. A subclass defines `__iter__`, and usually `__len__`."""

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[_Item]:
        raise NotImplementedError(blame(f"{type(self).__name__} must define `__iter__`"))


@public("paddle.io")
class SequenceSampler(Sampler[int]):
    """Every position, in order."""

    def __init__(self, data_source: Any) -> None:
        super().__init__(data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


@public("paddle.io")
class RandomSampler(Sampler[int]):
    """`num_samples` random positions, by default all. An iterator `generator` replaces chance."""

    def __init__(
        self,
        data_source: Any,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Iterator[int] | None = None,
    ) -> None:
        super().__init__(data_source)
        if not isinstance(replacement, bool):
            raise TypeError(blame(f"`replacement` must be a bool, but got {replacement!r}"))
        self.replacement, self._num_samples, self.generator = replacement, num_samples, generator
        if num_samples is not None:
            checks.at_least(num_samples, "num_samples", 1)
        if not replacement and self.num_samples > len(data_source):
            wanted = f"be at most {len(data_source)} without replacement"
            raise ValueError(blame(f"`num_samples` must {wanted}, but got {num_samples}"))

    @property
    def num_samples(self) -> int:
        """How many positions one pass gives."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        total, count = len(self.data_source), self.num_samples
        if self.generator is not None:
            yield from itertools.islice(self.generator, count)
        elif self.replacement:
            yield from np.random.randint(0, total, count).tolist()
        else:
            yield from np.random.permutation(total)[:count].tolist()

    def __len__(self) -> int:
        return self.num_samples


@public("paddle.io")
class WeightedRandomSampler(Sampler[int]):
    """`num_samples` positions, drawn in proportion to `weights`, or to each of its rows in turn."""

    def __init__(self, weights: Any, num_samples: int, replacement: bool = True) -> None:
        if not isinstance(replacement, bool):
            raise ValueError(blame(f"`replacement` must be a bool, but got {replacement!r}"))
        self.weights, self.replacement = weights, replacement
        self.num_samples = checks.at_least(num_samples, "num_samples", 1)

    def _rows(self) -> Any:
        rows = np.atleast_2d(np.asarray(self.weights, np.float64))
        least = 1 if self.replacement else self.num_samples
        is_valid = rows.ndim == 2 and np.all(np.isfinite(rows) & (rows >= 0))
        if not is_valid or np.any(np.count_nonzero(rows, 1) < least):
            wanted = f"be finite and not negative, with {least} or more above 0 in each row"
            raise AssertionError(blame(f"`weights` must {wanted}, but got {rows}"))
        return rows

    def __iter__(self) -> Iterator[int]:
        for row in self._rows():
            chances = row / row.sum()
            yield from np.random.choice(
                len(row), self.num_samples, self.replacement, chances
            ).tolist()

    def __len__(self) -> int:
        return self.num_samples * len(self._rows())


@public("paddle.io")
class SubsetRandomSampler(Sampler[int]):
    """`indices` in a random order, which follows `paddle.seed`."""

    def __init__(self, indices: Sequence[int]) -> None:
        if not len(indices):
            raise ValueError(blame("`indices` must hold one or more positions, but is empty"))
        self.indices = indices

    def __iter__(self) -> Iterator[int]:
        return (
            self.indices[at] for at in generators.host_generator().permutation(len(self)).tolist()
        )

    def __len__(self) -> int:
        return len(self.indices)


@public("paddle.io")
class BatchSampler(Sampler[list[int]]):
    """Lists of `batch_size` positions, from `sampler` or over all of `dataset`."""

    def __init__(
        self,
        dataset: Any = None,
        sampler: Any = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        if (dataset is None) == (sampler is None):
            raise AssertionError(blame("exactly one of `dataset` and `sampler` must be given"))
        if isinstance(dataset, IterableDataset):
            raise AssertionError(blame("`dataset` must have positions, but got an IterableDataset"))
        if sampler is None:
            sampler = RandomSampler(dataset) if shuffle else SequenceSampler(dataset)
        elif shuffle:
            raise AssertionError(blame("`shuffle` must be False with a `sampler`, but got True"))
        self.sampler, self.shuffle, self.drop_last = sampler, shuffle, drop_last
        self.batch_size = checks.at_least(batch_size, "batch_size", 1, AssertionError)

    def __iter__(self) -> Iterator[list[int]]:
        return in_batches(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        spare = 0 if self.drop_last else self.batch_size - 1
        return (len(self.sampler) + spare) // self.batch_size
