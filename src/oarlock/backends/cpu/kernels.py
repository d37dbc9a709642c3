"""Compiles a Kernel of the loop IR, and cuts its work into items for the threads."""

import functools
import math
from typing import NamedTuple, cast

from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.templates.moves.turning import lower_turning, tile_side
from oarlock.codegen import jit
from oarlock.codegen.cpu_schedule import Partition, lower
from oarlock.codegen.cpu_traits import can_stream, scatters_rows, splittable, vector_widths
from oarlock.codegen.evaluation import CACHE_LINE
from oarlock.codegen.nest import Nest, analyse
from oarlock.codegen.target import host_caches, host_target
from oarlock.core.dtype import int64
from oarlock.core.spec import Spec
from oarlock.loops import Kernel

_BLOCK_ELEMENTS = 4096
_CHUNK_ELEMENTS = 16384
_LEAST_CHUNK_ROWS = 16
_ENOUGH_ROWS = 64
_LINES_STREAMED = 60  # in a row whose ends share their lines with its neighbours
_SCATTERED_ELEMENTS = 384  # of a row, so that threads can share even a single table
_COSTS = {
    **dict.fromkeys(["load", "reduce"], 0.5),
    **dict.fromkeys(["div", "sqrt", "scan"], 1.5),
    **dict.fromkeys(["exp", "expm1", "log", "log1p", "tanh", "erf"], 4),
    **dict.fromkeys(["sin", "cos", "pow"], 50),
}


class _Compiled(NamedTuple):
    address: int
    cost: float
    """Of one element, in the launcher's units of work."""
    widest: int
    split_loop: int | None
    reductions: int
    scatters_rows: bool


@functools.cache
def _compiled(nest: Nest) -> _Compiled:
    target, split = host_target(), splittable(nest)
    repeated = [node for node in nest.nodes if node.free or not nest.loops]
    cost = 0.5 + sum(_COSTS.get(node.operation, 0.1) for node in repeated)
    return _Compiled(
        jit.load_built(lower_turning if nest.turned else lower, nest, target),
        cost * (6 if nest.vector is None or nest.gathers() else 1),
        max(vector_widths(nest, target)),
        nest.in_order(nest.nodes[split[0]].detail[1])[0] if split else None,
        len(split),
        scatters_rows(nest),
    )


def compile_kernel(kernel: Kernel) -> Launch:
    nest, sizes, positions = analyse(kernel)
    rows, extents = math.prod(sizes[: nest.outer]), sizes[nest.outer : nest.outer + nest.loops]
    across = extents[nest.vector] if nest.vector_is_outer and nest.vector is not None else 1
    depth = math.prod(extents) // across
    if rows * across * depth >= host_caches().second // 4 and _streams(kernel, nest, across):
        nest = nest._replace(streams=True)
    address, cost, widest, split_loop, reductions, scatters = _compiled(nest)
    length = 1 if split_loop is None else extents[split_loop]
    chunk = _chunk_length(length, depth // length, rows, across)
    chunks, work = -(-length // chunk), rows * across * depth * cost
    block = -(-_BLOCK_ELEMENTS * chunks // (depth * widest)) * widest
    if scatters:
        block = max(block, _even_parts(across, _SCATTERED_ELEMENTS, widest))
    whole = Partition(block, -(-across // block), chunk, 1, saves=0, merges=0)
    if nest.turned:
        block, chunk = (_even_parts(each, tile_side(nest), widest) for each in (across, depth))
        whole = Partition(block, -(-across // block), chunk, -(-depth // chunk), 0, 0)

    def launch(buffers: list[int], partition: Partition[int], work: float) -> Launch:
        items = partition.chunks * rows * partition.blocks
        return bind(address, buffers, [*sizes, *partition], items, work)

    if chunks == 1:
        return launch([*positions, 0], whole, work)  # any buffer stands in for the unused one
    own, stages = range(len(positions) + 1), new_stages()
    totals = stages.temporary(Spec((reductions, chunks, rows, across), int64))
    save = launch([*own], whole._replace(chunks=chunks, saves=1), work)
    merge = launch([*own], whole._replace(chunk=0, merges=chunks), 2 * chunks * rows * across)
    stages.add(save, *positions, totals)
    stages.add(merge, *positions, totals)
    return stages


def overflows_caches(read: int, written: int) -> bool:
    """Whether a result would leave the last cache before its reader has made another like it."""
    return 8 * (read + 2 * written) > 7 * host_caches().last  # other data takes the rest


def _streams(kernel: Kernel, nest: Nest, across: int) -> bool:
    loads = [(e.operands[0], e.dtype) for e in kernel.expressions() if e.operation == "load"]
    stores = [(store.address, store.value.dtype) for store in kernel.stores]
    read, written = (
        sum(math.prod(cast(int, a.extent) for a in at.free) * dtype.itemsize for at, dtype in each)
        for each in (loads, stores)
    )
    if read <= CACHE_LINE:  # a fill, which the next kernel tends to update in place
        written //= 2
    row = across * stores[0][1].itemsize
    is_long = row >= _LINES_STREAMED * CACHE_LINE and not nest.turned
    is_even = row % (2 * CACHE_LINE) == 0
    return (is_long or is_even) and overflows_caches(read, written) and can_stream(nest)


def _even_parts(extent: int, most: int, unit: int) -> int:
    """A length, in whole units, that cuts `extent` into about equal parts of at most `most`."""
    parts = -(-extent // most)
    return min(-(-extent // (parts * unit)) * unit, most)


def _chunk_length(length: int, inner: int, rows: int, across: int) -> int:
    """How many steps of a reduction's outermost loop one item takes. Only sizes decide it."""
    if rows >= _ENOUGH_ROWS or length * inner * across * rows < 4 * _CHUNK_ELEMENTS:
        return length
    # Columns are summed a few rows at a time, which keeps the reads close together.
    least = -(-_LEAST_CHUNK_ROWS // inner) if across > 1 else 1
    return max(_CHUNK_ELEMENTS // (inner * across), least)
