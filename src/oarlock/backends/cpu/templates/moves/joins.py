"""Concat, where each part gives each row of the result a contiguous run of bytes.

It is also quick to plan, which counts for a cache of keys that has a new size on every call.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, cast

from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.kernels import overflows_caches
from oarlock.backends.cpu.launcher import MAX_BUFFERS, bind
from oarlock.backends.cpu.templates.shared.launching import compiled
from oarlock.backends.cpu.templates.shared.rows import move_bytes, row_stride
from oarlock.codegen.lowered import KernelFunction
from oarlock.codegen.target import Target
from oarlock.core.dtype import int64, uint8
from oarlock.core.spec import Spec
from oarlock.ops.joins import Concat

_CHUNK_BYTES = 32 << 10
_LEAST_RUN_BYTES = 128  # on average, unless there are only a few runs
_FEW_RUNS = 64
_PARTS_PER_LAUNCH = MAX_BUFFERS - 1


def concat(op: Concat, parts: Sequence[Spec], result: Spec) -> Launch | None:
    shape: Any = result.shape
    rows, itemsize = math.prod(shape[: op.axis]), result.dtype.itemsize
    length = math.prod(shape[op.axis :]) * itemsize
    found = {part: row_stride(part, result.rank - op.axis) for part in set(parts)}
    is_fine = length < _LEAST_RUN_BYTES * len(parts) and rows > 1 and rows * len(parts) > _FEW_RUNS
    if None in found.values() or is_fine:
        return None
    stages, left, streams = new_stages(), 0, overflows_caches(rows * length, rows * length)
    for first in range(0, len(parts), _PARTS_PER_LAUNCH):
        group: Any = parts[first : first + _PARTS_PER_LAUNCH]
        runs = [part.size // rows * itemsize for part in group]
        strides = [cast(int, found[part]) * itemsize for part in group]
        table, width = zip(itertools.accumulate(runs), runs, strides, strict=True), sum(runs)
        chunks = -(-width // _CHUNK_BYTES)
        sizes = [len(group), length, left, chunks, streams, *itertools.chain(*table)]
        buffers = [len(group), *range(len(group))]
        launch = bind(compiled(concat_kernel), buffers, sizes, rows * chunks, rows * width / 4)
        stages.add(launch, *range(first, first + len(group)), len(parts))
        left += width
    return stages.simplest()


def concat_kernel(target: Target) -> KernelFunction:
    f = KernelFunction()
    parts, length, offset, chunks, streams = map(f.size, range(5))
    for item in f.range(f.first, f.last):
        row, left = item // chunks, item % chunks * _CHUNK_BYTES
        for part in f.range(0, parts):
            end, run, stride = (f.size(5 + 3 * part + at) for at in range(3))
            start, stop = left.maximum(end - run), end.minimum(left + _CHUNK_BYTES)
            with f.when(start < stop):
                source = (f.pointer(f.parameters[0], int64) + (1 + part)).load_pointer(uint8)
                goal = f.buffer(0, uint8) + (row * length + offset + start)
                move_bytes(
                    goal,
                    source + (row * stride + start - (end - run)),
                    stop - start,
                    streams,
                    target,
                )
    f.effect("end_streams")
    return f
