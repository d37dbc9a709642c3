"""Lists of tensors that grow at run time. They are Python lists, so these ops run eagerly."""

from typing import Any

from oarlock.core.dtype import int32, int64
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import UntraceableError, tracer
from oarlock.paddle import tensor as T
from oarlock.paddle._translation.operands import constant, integer
from oarlock.paddle._translation.table import row, rows

_MOST_SKIPPED = 2**16

rows(
    array_length=lambda items: constant([len(items)], int64),
    array_pop=lambda items, *, index: (items, items.pop(index)),
    array_read=lambda items, index: items[integer(index)],
    assign_array=lambda items: list(items),
    create_array_like=lambda items, *, val=0.0: [T.full_like(x, val) for x in items],
    slice_array=lambda items, start, end: items[integer(start) : integer(end)],
    slice_array_dense=lambda items, index: items[integer(index)],
)


@row("create_array")
def _create() -> list[Tensor]:
    if tracer() is not None:
        raise UntraceableError("a graph has no lists")
    return []


@row("array_write")
def _write(items: list[Any], x: Tensor, index: Tensor) -> list[Tensor]:
    position = integer(index)
    if not 0 <= position <= len(items) + _MOST_SKIPPED:
        raise IndexError(f"a list of {len(items)} tensors cannot be written at {position}")
    items += [None] * (position + 1 - len(items))
    items[position] = x
    return items


@row("array_to_tensor")
def _joined(items: list[Tensor], *, axis: int, use_stack: bool) -> tuple[Tensor, Tensor]:
    joined = (T.stack if use_stack else T.concat)(items, axis)
    widths = [1 if use_stack else x.spec.shape[axis] for x in items]
    return joined, constant(widths, int32)
