"""Matrices of any strides, with batches that broadcast, as one strided call of cuBLAS."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from oarlock.backends.api import Launch
from oarlock.backends.cuda.cublas import Gemm, Matrices
from oarlock.backends.cuda.staging import Held, Staging
from oarlock.core.spec import Spec
from oarlock.ops.products import oriented

Multiplier: TypeAlias = Callable[[Gemm], Launch]
"""Gives the launch that takes the two factors and the result."""

LARGEST = 2**31 - 1
"""cuBLAS counts in 32 bits."""


def flipped(x: Held, transposed: bool = True) -> Held:
    shape, strides = (oriented(each, transposed) for each in (x.spec.shape, x.spec.strides))
    return x.seen_as(x.spec.strided(shape, strides))


def multiply(staging: Staging, multiplier: Multiplier, x: Held, y: Held, result: Held) -> None:
    """`result`, which is row-major, becomes `x @ y`. What cuBLAS cannot step through is copied."""
    shape: Any = result.spec.shape
    *batch, rows, columns = shape
    (x, left), (y, right) = (_as_matrices(staging, each, batch) for each in (x, y))
    batches, depth = math.prod(batch), _sizes(x.spec)[-1]
    rows_go_on = not left.is_column_major and left.batch_stride == rows * left.leading_stride
    if rows_go_on and not right.batch_stride:  # one tall product is quicker than many
        batches, rows = 1, batches * rows
    gemm = Gemm(result.spec.dtype, batches, rows, depth, columns, left, right)
    staging.call(multiplier(gemm), x, y, result)


def _as_matrices(staging: Staging, x: Held, batch: list[int]) -> tuple[Held, Matrices]:
    found = _matrices(x.spec, batch)
    if found is None:
        is_shared = math.prod(x.spec.shape[:-2]) == 1
        x = staging.copy(x, x.spec.dense(None if is_shared else (*batch, *x.spec.shape[-2:])))
        found = _matrices(x.spec, batch)
    assert found is not None
    return x, found


def _matrices(spec: Spec, batch: list[int]) -> Matrices | None:
    strides: Any = spec.strides
    (*own, rows, columns), (*steps, down, across) = _sizes(spec), strides
    moves = [0 if size == 1 else step for size, step in zip(own, steps, strict=True)]
    batch_stride = _even_stride(batch, [0] * (len(batch) - len(own)) + moves)
    if batch_stride is None:
        return None
    choices = (False, columns, across, rows, down), (True, rows, down, columns, across)
    for is_column_major, length, step, lines, leading in choices:
        leading = length if lines == 1 else leading
        if (step == 1 or length == 1) and length <= leading <= LARGEST:
            return Matrices(is_column_major, leading, batch_stride)
    return None


def _even_stride(sizes: list[int], strides: list[int]) -> int | None:
    """The one forward step that visits these axes' elements in row-major order, if there is one."""
    moving = [(size, stride) for size, stride in zip(sizes, strides, strict=True) if size != 1]
    unit = expected = moving[-1][1] if moving else 0
    for size, stride in reversed(moving):
        if stride != expected:
            return None
        expected *= size
    return unit if unit >= 0 else None


def _sizes(spec: Spec) -> list[int]:
    sizes: Any = spec.shape
    return list(sizes)
