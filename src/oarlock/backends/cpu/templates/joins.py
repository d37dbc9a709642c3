"""Concat as one launch, where each part gives each row of the result a contiguous run of bytes.

It is also quick to plan, which counts for a cache of keys that has a new size on every call.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from oarlock.backends.api import Launch
from oarlock.backends.cpu.launcher import MAX_BUFFERS, bind
from oarlock.backends.cpu.templates.blocks import address
from oarlock.backends.cpu.templates.rows import row_stride
from oarlock.codegen.lowered import KernelFunction
from oarlock.codegen.target import Target
from oarlock.core.dtype import int64, uint8
from oarlock.core.spec import Spec
from oarlock.ops.joins import Concat

_CHUNK_BYTES = 32 << 10
_LEAST_RUN_BYTES = 128  # on average, unless there are only a few runs
_FEW_RUNS = 64


def concat(op: Concat, parts: Sequence[Spec], result: Spec) -> Launch | None:
    shape: Any = result.shape
    rows, itemsize = math.prod(shape[: op.axis]), result.dtype.itemsize
    length = math.prod(shape[op.axis :]) * itemsize
    strides: Any = [row_stride(part, result.rank - op.axis) for part in parts]
    is_fine = length < _LEAST_RUN_BYTES * len(parts) and rows * len(parts) > _FEW_RUNS
    if None in strides or is_fine or len(parts) >= MAX_BUFFERS:
        return None
    runs: Any = [part.size // rows * itemsize for part in parts]
    table = zip(
        itertools.accumulate(runs), runs, [step * itemsize for step in strides], strict=True
    )
    chunks = -(-length // _CHUNK_BYTES)
    sizes = [len(parts), length, chunks, *itertools.chain(*table)]
    return bind(
        address(concat_kernel),
        [len(parts), *range(len(parts))],
        sizes,
        rows * chunks,
        rows * length / 4,
    )


def concat_kernel(target: Target) -> KernelFunction:
    f = KernelFunction()
    parts, length, chunks = map(f.size, range(3))
    for item in f.range(f.first, f.last):
        row, left = item // chunks, item % chunks * _CHUNK_BYTES
        for part in f.range(0, parts):
            end, run, stride = (f.size(3 + 3 * part + at) for at in range(3))
            start, stop = left.maximum(end - run), end.minimum(left + _CHUNK_BYTES)
            with f.when(start < stop):
                source = (f.pointer(f.parameters[0], int64) + (1 + part)).load_pointer(uint8)
                goal = f.buffer(0, uint8) + (row * length + start)
                f.call("memcpy", goal, source + (row * stride + start - (end - run)), stop - start)
    return f
