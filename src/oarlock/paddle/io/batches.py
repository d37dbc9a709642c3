"""Reading samples and joining them into a batch, in the main process or in a worker."""

import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import from_host
from oarlock.core.dtype import BY_NUMPY
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle._args import values_of
from oarlock.paddle._public import public
from oarlock.paddle.io.samplers import in_batches
from oarlock.paddle.tensor.conversion import to_tensor

__all__ = ["default_collate_fn", "default_convert_fn"]


@public("paddle.io")
def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stack arrays, tensors and numbers field by field. Text stays a list."""
    first = batch[0]
    if isinstance(first, str | bytes):
        return list(batch)
    if isinstance(first, Tensor | np.ndarray | np.generic | numbers.Number):
        parts = [values_of(each) if isinstance(each, Tensor) else each for each in batch]
        try:
            stacked = np.array(parts)
        except ValueError:
            shapes = sorted({np.shape(part) for part in parts})
            problem = f"a field must have one shape in a batch, but got {shapes[:4]}"
            raise ValueError(blame(problem)) from None
        return from_host(stacked, first.spec.device) if isinstance(first, Tensor) else stacked
    if isinstance(first, Mapping):
        return {key: default_collate_fn([sample[key] for sample in batch]) for key in first}
    if isinstance(first, Sequence):
        if len(lengths := set(map(len, batch))) > 1:
            problem = f"samples must have equally many fields, but got {sorted(lengths)}"
            raise RuntimeError(blame(problem))
        return [default_collate_fn(field) for field in zip(*batch, strict=True)]
    wanted = "hold arrays, tensors, numbers, text, dicts or lists"
    raise TypeError(blame(f"without `collate_fn` a sample must {wanted}, but got {first!r}"))


@public("paddle.io")
def default_convert_fn(batch: Any) -> Any:
    """A single sample, with dicts for its mappings and lists for its sequences."""
    if isinstance(batch, Mapping):
        return {key: default_convert_fn(value) for key, value in batch.items()}
    if isinstance(batch, Sequence) and not isinstance(batch, str | bytes):
        return [default_convert_fn(field) for field in batch]
    return batch


def with_tensors(batch: Any, is_own: bool, device: str) -> Any:
    """`batch` with tensors for arrays, which are copied unless nothing else can reach them."""
    if isinstance(batch, np.ndarray):
        if batch.dtype in BY_NUMPY and is_own:
            return from_host(batch, device)
        return batch if batch.dtype.kind in "OSU" else to_tensor(batch, place=device)
    if isinstance(batch, Tensor):
        return ops.transfer(batch, device)
    if isinstance(batch, Mapping):
        return {key: with_tensors(value, is_own, device) for key, value in batch.items()}
    if isinstance(batch, list | tuple):
        return [with_tensors(field, is_own, device) for field in batch]
    return batch


@dataclass
class Fetcher:
    """How a loader makes batches. A `batch_size` of None passes single samples on."""

    dataset: Any
    collate_fn: Callable[[Any], Any] | None
    batch_size: int | None
    drop_last: bool

    @property
    def makes_new_arrays(self) -> bool:
        return self.collate_fn is None and self.batch_size is not None

    def at(self, positions: Any) -> Any:
        if self.batch_size is None:
            return self._joined(self.dataset[positions])
        return self._joined([self.dataset[position] for position in positions])

    def stream(self) -> Iterator[Any]:
        size = self.batch_size
        for samples in (
            self.dataset if size is None else in_batches(self.dataset, size, self.drop_last)
        ):
            yield self._joined(samples)

    def _joined(self, samples: Any) -> Any:
        if self.collate_fn is not None:
            return self.collate_fn(samples)
        return samples if self.batch_size is None else default_collate_fn(samples)
