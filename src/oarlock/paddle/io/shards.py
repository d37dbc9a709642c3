"""Dividing a dataset among the processes of a job."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.distributed.collective import get_rank, get_world_size
from oarlock.paddle.framework import checks
from oarlock.paddle.io.samplers import BatchSampler, in_batches

__all__ = ["DistributedBatchSampler"]


@public("paddle.io")
class DistributedBatchSampler(BatchSampler):
    """The batches of process `rank` among `num_replicas`, by default as the launcher set them.

    The first samples are repeated so that all get equally many. With `shuffle`, the order
    depends on `epoch` alone, which counts the passes.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None:
            num_replicas = get_world_size()
        if rank is None:
            rank = get_rank()
        self.batch_size = checks.at_least(batch_size, "batch_size", 1, AssertionError)
        self.nranks = checks.at_least(num_replicas, "num_replicas", 1, AssertionError)
        self.local_rank = checks.at_least(rank, "rank", 0, AssertionError)
        if rank >= num_replicas:
            raise AssertionError(blame(f"`rank` must be below {num_replicas}, but got {rank}"))
        self.dataset, self.shuffle, self.drop_last, self.epoch = dataset, shuffle, drop_last, 0
        self.num_samples = -(-len(dataset) // self.nranks)
        self.total_size = self.num_samples * self.nranks

    def __iter__(self) -> Iterator[list[int]]:
        order = np.resize(np.arange(len(self.dataset)), self.total_size)
        if self.shuffle:
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        # The processes take whole batches in turn, and then equal parts of what is left.
        whole = self.total_size - self.total_size % (self.batch_size * self.nranks)
        batches = order[:whole].reshape(-1, self.nranks, self.batch_size)[:, self.local_rank]
        rest = np.split(order[whole:], self.nranks)[self.local_rank]
        yield from in_batches(np.append(batches, rest).tolist(), self.batch_size, self.drop_last)

    def __len__(self) -> int:
        spare = 0 if self.drop_last else self.batch_size - 1
        return (self.num_samples + spare) // self.batch_size

    def set_epoch(self, epoch: int) -> None:
        """Shuffle the next pass as for this epoch."""
        self.epoch = epoch
