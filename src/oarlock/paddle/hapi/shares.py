"""How `Model` divides batches among several ranks, and joins their results."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oarlock.core.tensor import Array
from oarlock.paddle import _nests
from oarlock.paddle.distributed import collective
from oarlock.paddle.io import DistributedBatchSampler


def is_divided(loader: Any) -> bool:
    """Whether the loader is known to give each rank its own samples."""
    sampler = getattr(loader, "batch_sampler", None)
    is_shard = isinstance(sampler, DistributedBatchSampler)
    return is_shard and getattr(sampler, "nranks", 1) == collective.get_world_size() > 1


def without_repeats(loader: Any) -> Iterator[Any]:
    """The batches, less the samples at the end that only make all ranks' shares equal."""
    if not is_divided(loader) or loader.batch_sampler.shuffle:
        yield from loader
        return
    left = len(loader.batch_sampler.dataset)
    for batch in loader:
        fields = _nests.leaves(batch)
        rows = len(fields[0])
        kept = max(left - rows * collective.get_rank(), 0)
        yield fields if kept >= rows else [each[:kept] for each in fields]
        left -= rows * collective.get_world_size()


def gathered(compute: Callable[[], Any], logs: dict[str, Any]) -> list[tuple[int, Any]]:
    """The count of rows and the results of each rank that had some, in order.

    The "batch_size" in `logs`, which is this rank's count, becomes that of all.
    """
    ranks, rows = collective.whole_job(), logs["batch_size"]
    assert ranks is not None
    every = ranks.gather_objects("a batch of Model", (rows, compute() if rows else None))
    logs["batch_size"] = sum(count for count, _ in every)
    return [each for each in every if each[0]]


def mean_losses(shares: list[tuple[int, Any]]) -> list[Array]:
    """Each loss over all ranks' rows."""
    rows = [count for count, _ in shares]
    losses = [[float(np.mean(each)) for each in results[0]] for _, results in shares]
    return list(np.average(losses, axis=0, weights=rows))


def joined_outputs(shares: list[tuple[int, Any]]) -> list[Array]:
    """Each output over all ranks' rows. One without axes is averaged."""
    rows = [count for count, _ in shares]
    return [
        np.concatenate(parts) if np.ndim(parts[0]) else np.average(parts, weights=rows)
        for parts in zip(*[results for _, results in shares], strict=True)
    ]
