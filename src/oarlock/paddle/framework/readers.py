"""Readers: functions that give an iterator of samples."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from oarlock.paddle._public import public
from oarlock.paddle.framework import checks

__all__ = ["batch"]


@public()
def batch(
    reader: Callable[[], Iterable[Any]], batch_size: int, drop_last: bool = False
) -> Callable[[], Iterator[list[Any]]]:
    """A reader of lists of `batch_size` samples. Unless it is dropped, the last may be shorter."""
    size = checks.at_least(int(batch_size), "batch_size", 1)

    def batches() -> Iterator[list[Any]]:
        samples = iter(reader())
        while chunk := list(itertools.islice(samples, size)):
            if len(chunk) == size or not drop_last:
                yield chunk

    return batches
