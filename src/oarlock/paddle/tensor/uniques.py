"""Dropping repeated elements or slices. Each NaN differs from every other."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock import ops
from oarlock.core.dim import is_equal
from oarlock.core.dtype import bool_, int64
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle._args import DTypeLike
from oarlock.paddle._public import INPUT_DIM, public
from oarlock.paddle.tensor.indexing import gathered
from oarlock.paddle.tensor.shapes import moveaxis, with_rank

__all__ = ["unique", "unique_consecutive"]


class _Runs(NamedTuple):
    """The stretches of equal rows in a matrix."""

    starts: Tensor
    lengths: Tensor
    of_each_row: Tensor


def _runs(rows: Tensor) -> _Runs:
    count, device = rows.spec.shape[0], rows.spec.device
    earlier, later = (ops.narrow(rows, 0, start, count - 1) for start in (0, 1))
    changes = ops.reduce_max(ops.not_equal(earlier, later), (1,))
    is_first = ops.concat([ops.full((1,), True, bool_, device), changes], 0)
    starts = ops.select(ops.nonzero(is_first), (None, 0))
    numbers = ops.cumsum(ops.cast(is_first, int64), 0) - 1
    lengths = ops.searchsorted(numbers, ops.numbering(starts.spec.shape, device), True) - starts
    return _Runs(starts, lengths, numbers)


def _deduplicated(x: Tensor, axis: Any, sorts: bool) -> list[Tensor]:
    """The distinct slices, where each is first found, the number of each slice, and the counts."""
    source = detached(args.tensor(x, "x"))
    source = ops.reshape(source, (x.spec.size,)) if axis is None else with_rank(source, 1)
    along = args.axis(0 if axis is None else axis, source.spec.rank)
    if is_equal(x.spec.size, 0):
        nothing = ops.full((0,), 0, int64, x.spec.device)
        return [ops.copy(detached(x) if sorts else source), nothing, nothing, nothing]
    count = source.spec.shape[along]
    rows = ops.reshape(moveaxis(source, along, 0), (count, x.spec.size // count))
    order = ops.order_of_rows(rows) if sorts else ops.numbering((count,), x.spec.device)
    runs = _runs(gathered(rows, {0: order}))
    firsts = ops.take_along(order, runs.starts, 0)
    inverse = ops.scatter_flat(order, order, runs.of_each_row, adds=False)
    return [gathered(source, {along: firsts}), firsts, inverse, runs.lengths]


def _as_asked(results: list[Tensor], asked: Sequence[bool], dtype: DTypeLike) -> Any:
    values, *indices = results
    chosen = args.index_dtype(dtype, indices[1].spec.size)
    extras = [ops.copy(each, chosen) for each in itertools.compress(indices, asked)]
    return (values, *extras) if extras else values


@public(method=True)
def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Any:
    """The distinct elements, or slices along `axis`, always sorted, and the indices asked for."""
    asked = return_index, return_inverse, return_counts
    return _as_asked(_deduplicated(x, axis, sorts=True), asked, dtype)


@public(method=True, aliases=INPUT_DIM)
def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Any:
    """The first of each run of equal elements, or slices along `axis`, and indices as asked."""
    asked = False, return_inverse, return_counts
    return _as_asked(_deduplicated(x, axis, sorts=False), asked, dtype)
