"""Constants, ranges, sizes as tensors, and the ops that only hand a tensor on."""

import math
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.dtype import DType, bool_, int32, int64
from oarlock.core.tensor import Tensor
from oarlock.paddle import tensor as T
from oarlock.paddle._translation.operands import (
    constant,
    filled,
    integer,
    modest,
    scalar,
    size,
    sizes,
)
from oarlock.paddle._translation.table import row, rows

_MOST_KNOWN = 64  # elements of a constant that may serve as a shape

rows(
    assign_out=lambda x, destination: T.assign(x, destination),
    assign_value=lambda old, *, shape, dtype, values: constant(np.reshape(values, shape), dtype),
    empty=lambda shape, *, dtype: ops.full(tuple(sizes(shape)), 0, dtype),
    eye=lambda rows, columns, *, dtype: _eye(size(rows), size(columns), dtype),
    fill=lambda x, value: filled(x.spec.shape, value, x.spec.dtype),
    full_int_array=lambda *, value, dtype=int64: constant(value, dtype),
    full_like=lambda x, value, *, dtype=None: filled(x.spec.shape, value, dtype or x.spec.dtype),
    is_empty=lambda x: ops.logical_not(ops.stored(ops.size_of(x.spec.size), bool_)),
    linspace=lambda start, stop, count, *, dtype: T.linspace(
        scalar(start), scalar(stop), modest(integer(count)), dtype
    ),
    logspace=lambda start, stop, count, base, *, dtype: T.logspace(
        scalar(start), scalar(stop), modest(integer(count)), scalar(base), dtype
    ),
    numel=lambda x: ops.stored(ops.size_of(x.spec.size), int64),
    ones=lambda *, shape, dtype: ops.full(tuple(shape), 1, dtype),
    ones_like=lambda x, *, dtype=None: T.ones_like(x, dtype),
    range_v2=lambda start, end, step, *, dtype: T.range(
        scalar(start), scalar(end), scalar(step), dtype
    ),
    shape=lambda x: ops.cast(T.shape(x), int32),
    shape64=lambda x: T.shape(x),
    tril_indices=lambda *, rows, cols, offset, dtype: T.tril_indices(
        *_sides(rows, cols), offset, dtype
    ),
    triu_indices=lambda *, row, col, offset, dtype: T.triu_indices(
        *_sides(row, col), offset, dtype
    ),
    zeros=lambda *, shape, dtype: ops.full(tuple(shape), 0, dtype),
)
row("zeros_like", "empty_like")(lambda x, *, dtype=None: T.zeros_like(x, dtype))
row("assign")(lambda x: ops.copy(x))
row("memcpy", "memcpy_d2h", "memcpy_h2d", "npu_identity", "share_data")(lambda x: x)
row("depend")(lambda x, earlier: x)


def _sides(rows: int, columns: int) -> tuple[int, int]:
    modest(max(rows, 1) * max(columns, 1))
    return rows, columns


@row("full")
def _full(*, shape: list[int], value: Any, dtype: DType) -> Tensor:
    if isinstance(value, float) and not dtype.is_inexact and math.isfinite(value):
        value = min(max(int(value), -(2**63)), 2**63 - 1)  # a double rounds the largest int64 up
    if math.prod(shape) <= _MOST_KNOWN:
        return constant(np.full(shape, value), dtype)
    return ops.full(tuple(shape), value, dtype)


@row("full_with_tensor")
def _full_with_tensor(value: Tensor, shape: Any, *, dtype: DType) -> Tensor:
    return filled(sizes(shape), value, dtype)


@row("full_batch_size_like")
def _full_for_batch(
    x: Tensor, *, shape: Any, dtype: DType, value: Any, input_dim_idx: int, output_dim_idx: int
) -> Tensor:
    made = list(shape)
    made[output_dim_idx] = x.spec.shape[input_dim_idx]
    return ops.full(tuple(made), value, dtype)


@row("arange")
def _arange(start: Tensor, end: Tensor, step: Tensor, *, dtype: DType | None = None) -> Tensor:
    bounds: list[Any] = [*map(scalar, (start, end, step))]
    if any(isinstance(bound, Tensor) for bound in bounds):
        bounds = [int(n) if isinstance(n, float) and n.is_integer() else n for n in bounds]
    return T.arange(bounds[0], bounds[1], bounds[2], dtype or start.spec.dtype)


def _eye(height: Any, width: Any, dtype: DType) -> Tensor:
    across = ops.numbering((height if width == -1 else width,))
    return ops.cast(ops.equal(ops.reshape(ops.numbering((height,)), (height, 1)), across), dtype)


@row("assert")
def _assert(holds: Tensor, shown: Any) -> None:
    ops.refuse_any(ops.logical_not(ops.cast(holds, bool_)), "an assertion of the model failed")


@row("print")
def _print(x: Tensor, *, first_n: int, message: str, summarize: int) -> Tensor:
    from oarlock.paddle.static import Print

    return Print(x, first_n, message, summarize, print_phase="forward")
