"""`DataLoader`."""

from collections.abc import Callable, Iterator
from time import perf_counter_ns
from typing import Any

from oarlock.core.errors import blame
from oarlock.core.placement import current_device
from oarlock.core.timeline import note, watch
from oarlock.paddle._execution import building, dynamically
from oarlock.paddle._public import public
from oarlock.paddle.device.places import device_named
from oarlock.paddle.framework import checks
from oarlock.paddle.io.batches import Fetcher, with_tensors
from oarlock.paddle.io.datasets import IterableDataset, Unsized
from oarlock.paddle.io.samplers import BatchSampler, RandomSampler, SequenceSampler
from oarlock.paddle.io.workers import Workers

__all__ = ["DataLoader"]


@public("paddle.io")
class DataLoader:
    """Batches of a dataset, with arrays turned into tensors and tuples into lists.

    With `num_workers`, that many processes each make up to `prefetch_factor` batches ahead.
    In static mode and without `return_list`, a batch is a feed: a list of one dict, by the names
    in `feed_list`. `use_buffer_reader`, `reader_buffer_size` and `use_shared_memory` do nothing.
    """

    def __init__(
        self,
        dataset: Any,
        feed_list: Any = None,
        places: Any = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[Any], Any] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        self.feed_list, self._feeds = feed_list, not return_list and building() is not None
        if self._feeds and not feed_list:
            raise AssertionError(blame("without `return_list`, `feed_list` must name the inputs"))
        listed = places if isinstance(places, list | tuple) else [places]
        devices = {device_named(place, "places") for place in listed if place is not None}
        if len(devices) > 1:
            raise checks.unsupported("more than one device in `places`")
        self._device = devices.pop() if devices else None
        self.dataset, self.collate_fn, self.worker_init_fn = dataset, collate_fn, worker_init_fn
        self.num_workers = checks.at_least(num_workers, "num_workers", 0, AssertionError)
        self.prefetch_factor = checks.at_least(
            prefetch_factor, "prefetch_factor", 1, AssertionError
        )
        self.timeout = checks.real(timeout, "timeout")
        if not self.timeout >= 0:
            raise AssertionError(blame(f"`timeout` must be 0 or more, but got {timeout}"))
        self.return_list, self.use_shared_memory = return_list, use_shared_memory
        self._persistent_workers = persistent_workers
        self._idle_workers: Workers | None = None
        self._is_stream = isinstance(dataset, IterableDataset)
        if self._is_stream and (shuffle or batch_sampler is not None):
            raise ValueError(blame("an IterableDataset takes no `shuffle` and no `batch_sampler`"))
        if batch_sampler is not None:
            if batch_size != 1 or shuffle or drop_last:
                others = "`batch_size`, `shuffle` and `drop_last`"
                raise AssertionError(blame(f"{others} must be left out with a `batch_sampler`"))
        elif batch_size is not None:
            batch_size = checks.at_least(batch_size, "batch_size", 1, AssertionError)
            if not self._is_stream:
                batch_sampler = BatchSampler(dataset, None, shuffle, batch_size, drop_last)
        self.batch_sampler, self.batch_size, self.drop_last = batch_sampler, batch_size, drop_last
        self._shuffles_samples = shuffle and batch_sampler is None

    def __len__(self) -> int:
        if self._is_stream:
            raise Unsized(blame("a loader of an IterableDataset has no length"))
        return len(self.dataset if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        return _Epoch(self, map(self._as_feed, self._batches()) if self._feeds else self._batches())

    def _as_feed(self, batch: Any) -> list[dict[str, Any]]:
        parts = batch if isinstance(batch, list) else [batch]
        return [{each.name: part for each, part in zip(self.feed_list, parts, strict=True)}]

    def __call__(self) -> Iterator[Any]:
        """The same as `iter(loader)`."""
        return iter(self)

    def _requests(self) -> Iterator[Any]:
        if self.batch_sampler is not None:
            yield from self.batch_sampler
        else:
            yield from (RandomSampler if self._shuffles_samples else SequenceSampler)(self.dataset)

    def _batches(self) -> Iterator[Any]:
        fetcher = Fetcher(self.dataset, self.collate_fn, self.batch_size, self.drop_last)
        is_own, device = fetcher.makes_new_arrays, self._device or current_device()
        if self.num_workers:
            for batch in self._from_workers(fetcher):
                yield with_tensors(batch, is_own, device)
        elif self._is_stream:
            for batch in fetcher.stream():
                yield with_tensors(batch, is_own, device)
        else:
            # Not `map`: a StopIteration from the dataset would end the epoch in silence.
            for positions in self._requests():
                yield with_tensors(fetcher.at(positions), is_own, device)

    def _from_workers(self, fetcher: Fetcher) -> Iterator[Any]:
        workers, self._idle_workers = self._idle_workers, None
        workers = workers or Workers(self.num_workers, fetcher, self.worker_init_fn, self.timeout)
        try:
            requests = None if self._is_stream else self._requests()
            yield from workers.batches(requests, self.prefetch_factor)
            if self._persistent_workers:
                self._idle_workers = workers
        finally:
            if self._idle_workers is not workers:
                workers.close()


class _Epoch(Iterator[Any]):
    """One pass over a loader, which has a length as Paddle's does."""

    def __init__(self, loader: DataLoader, batches: Iterator[Any]) -> None:
        self._loader, self._batches = loader, batches
        self._has_failed = False

    def __next__(self) -> Any:
        if self._has_failed:  # a plain end would hide that the other batches are lost
            raise RuntimeError("paddle.io.DataLoader: this pass ended in an error; start a new one")
        start = perf_counter_ns()
        try:
            with dynamically():
                batch = next(self._batches)
        except BaseException as error:
            self._has_failed = not isinstance(error, StopIteration)
            raise
        note(start, "Dataloader", "Dataloader")
        for tell in watch.readers:
            tell(perf_counter_ns() - start)
        return batch

    def __len__(self) -> int:
        return len(self._loader)
