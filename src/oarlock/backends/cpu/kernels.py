"""Compiles a Kernel of the loop IR, and cuts its work into items for the threads."""

import functools
import math
from typing import NamedTuple

from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import buffers
from oarlock.backends.cpu.launcher import bind
from oarlock.codegen import jit
from oarlock.codegen.cpu_schedule import Partition, lower, splittable
from oarlock.codegen.nest import STRIDED, Nest, analyse
from oarlock.codegen.target import host_target
from oarlock.core.dtype import int64
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.loops import Kernel

_WIDEST = 64  # blocks and chunks are multiples of the widest vector, so only the last is ragged
_BLOCK_ELEMENTS = 4096
_CHUNK_ELEMENTS = 16384
_LEAST_CHUNK_ROWS = 32
_ENOUGH_ITEMS = 64
_COSTS = {"exp": 3, "expm1": 4, "log": 4, "log1p": 5, "tanh": 5, "erf": 4, "sqrt": 2, "div": 1}
_COSTS |= {"sin": 50, "cos": 50, "pow": 80, "rem": 50, "load": 0.5, "reduce": 0.5, "scan": 1}


class _Compiled(NamedTuple):
    address: int
    cost: float
    """Of one step of the innermost loop, in the launcher's units of work."""
    split_loops: tuple[int, ...]
    reductions: int


@functools.cache
def _compiled(nest: Nest) -> _Compiled:
    cost = 0.5 + sum(_COSTS.get(node.operation, 0.1) for node in nest.nodes if node.free or not nest.loops)
    gathers = any(node.operation == "index" and node.detail.vector_step == STRIDED for node in nest.nodes)
    split = splittable(nest)
    loops = nest.nodes[split[0]].detail[1] if split else ()
    return _Compiled(
        jit.load(lower(nest, host_target())),
        cost * (6 if nest.vector is None or gathers else 1),
        tuple(sorted(loops, key=lambda loop: loop == nest.vector)),
        len(split),
    )


def compile_kernel(kernel: Kernel) -> Launch:
    nest, sizes, positions = analyse(kernel)
    compiled = _compiled(nest)
    rows, extents = math.prod(sizes[: nest.outer]), sizes[nest.outer : nest.outer + nest.loops]
    elements = rows * math.prod(extents)
    across = extents[nest.vector] if nest.vector_is_outer and nest.vector is not None else 1
    depth = elements // (rows * across)
    block = _rounded_up(_BLOCK_ELEMENTS // depth + 1, _WIDEST) if depth > 1 else _BLOCK_ELEMENTS
    blocks = -(-across // block)

    def launch(extra: int, work: float, chunk: int, chunks: int = 1, saves: int = 0, merges: int = 0) -> Launch:
        partition = [block, blocks, chunk, chunks, saves, merges]
        assert len(partition) == len(Partition._fields)
        return bind(compiled.address, [*positions, extra], sizes + partition, chunks * rows * blocks, work)

    length = extents[compiled.split_loops[0]] if compiled.split_loops else 1
    chunk = _chunk_length(length, depth // length, rows, across)
    chunks = -(-length // chunk)
    if chunks == 1:
        return launch(0, elements * compiled.cost, length)

    # The buffer of partial totals goes first, since a launch may be given others after its own.
    positions = [position + 1 for position in positions]
    save = launch(0, elements * compiled.cost, chunk, chunks, saves=1)
    merge = launch(0, chunks * rows * across * 2, 0, merges=chunks)
    allocate = buffers.allocator_for(Spec((chunks, compiled.reductions, rows, across), int64))

    def in_two_steps(*arrays: Array) -> bool:
        totals = allocate()
        return bool(save(totals, *arrays) or merge(totals, *arrays))

    return in_two_steps


def _chunk_length(length: int, inner: int, rows: int, across: int) -> int:
    """How many steps of a reduction's outermost loop one item takes. Only sizes decide it."""
    if rows >= _ENOUGH_ITEMS or length * inner * across * rows < 4 * _CHUNK_ELEMENTS:
        return length
    steps = _CHUNK_ELEMENTS // (inner * across)
    if across > 1:  # columns: a few rows at a time keeps the reads close together
        return max(steps, -(-_LEAST_CHUNK_ROWS // inner))
    return max(steps, 1)


def _rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
