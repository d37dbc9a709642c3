"""The rules by which a run turns tensors into indices and shapes, as arithmetic on tensors."""

import functools
from typing import Any

from oarlock import ops
from oarlock.capture import growing
from oarlock.core.dim import Dim, Shape, product
from oarlock.core.dtype import int64
from oarlock.core.tensor import Tensor
from oarlock.formats.spelling.calls import spells
from oarlock.paddle._spelling.tensors import value_of
from oarlock.paddle.tensor import cuts, repeats, shapes


def _integers(given: Any) -> list[Tensor]:
    if isinstance(given, Tensor):
        flat = ops.reshape(given, (given.spec.size,))
        given = [ops.select(flat, (at,)) for at in range(flat.spec.size)]
    return [value_of(each, int64) for each in given]


@spells(growing.integers_at_run)
def _row(row: Tensor) -> list[Tensor]:
    return _integers(row)


@spells(cuts._position_at_run)
def _position(index: Any, size: Dim, axis: int = 0) -> list[Tensor]:
    at = value_of(index, int64)
    return [ops.where(at < 0, at + ops.size_of(size), at)]


@spells(cuts._span_at_run)
def _span(start: Any, stop: Any, step: int, size: Dim) -> list[Tensor]:
    low, high = _integers((0, size) if step > 0 else (-1, size - 1))
    first, last = (
        usual if bound is None else ops.clip(_position(bound, size)[0], low, high)
        for bound, usual in zip((start, stop), (low, high)[:: 1 if step > 0 else -1], strict=True)
    )
    reach = ops.maximum(last - first if step > 0 else first - last, 0)
    count = ops.floor_divide(reach + (abs(step) - 1), abs(step))
    return [ops.where(count > 0, first, 0), count]


@spells(shapes._resolved_at_run)
def _resolved(old: Shape, shape: Any) -> list[Tensor]:
    total = value_of(product(old), int64)
    sizes = [
        ops.where(ops.logical_and(ops.equal(size, 0), total > 0), ops.size_of(old[at]), size)
        if at < len(old)
        else size
        for at, size in enumerate(_integers(shape))
    ]
    known = functools.reduce(ops.multiply, map(ops.absolute, sizes))
    rest = ops.floor_divide(total, ops.maximum(known, 1))
    return [ops.where(size < 0, rest, size) for size in sizes]


@spells(repeats._expanded)
def _expanded(own: Shape, shape: Any) -> list[Tensor]:
    sizes = _integers(shape)
    kept = (1,) * (len(sizes) - len(own)) + own
    return [ops.where(new < 0, ops.size_of(old), new) for new, old in zip(sizes, kept, strict=True)]
