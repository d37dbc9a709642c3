"""Reuse of large buffers, since fresh memory costs a page fault for every page touched."""

import functools
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from oarlock.backends.api import Stages
from oarlock.backends.cpu.native_loans import ALIGNMENT, Loan, lender
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.system import mapped_memory

SMALLEST_CACHED = 4096
_CLASSES_PER_DOUBLING = 8
_SPARE_BYTES = 32 << 20
_AMPLE_BYTES = 256 << 20
# Larger blocks bypass malloc, whose heap would keep them resident after their release.
_MAPPED_BYTES = 1 << 20


def is_cached(spec: Spec) -> bool:
    return spec.size * spec.dtype.itemsize >= SMALLEST_CACHED


class _Block(np.ndarray[Any, Any]):
    """Raw memory. NumPy points a view at the owner of its memory, but stops at a change of
    type: so views of a lent array keep that array alive, and it dies only with the last one.
    That holds only while no plain array lies behind the block.
    """


class BufferCache:
    """Lends blocks as arrays, and gets each back when its array dies.

    A block returns through `list.append` as the weak reference's callback. No Python code
    runs then, so it needs no lock and cannot swallow a Ctrl-C.
    """

    def __init__(self) -> None:
        self._idle: dict[int, list[Loan]] = {}
        self._loans: dict[int, Loan] = {}  # keeps the weak references alive
        # The classes, from the one that grew longest ago, which is the likeliest to be out of use.
        self._grown: dict[int, None] = {}
        self._held_bytes = 0
        self._peak_bytes = 0

    def allocator_for(self, spec: Spec) -> Callable[[], Array]:
        """A function that gives an uninitialised row-major array of this shape and dtype."""
        shape, dtype = cast(tuple[int, ...], spec.shape), spec.dtype.numpy
        needed = cast(int, spec.size) * dtype.itemsize
        if not is_cached(spec):
            return functools.partial(np.empty, shape, dtype)
        step = (1 << (needed.bit_length() - 1)) // _CLASSES_PER_DOUBLING
        capacity = -(-needed // step) * step
        grow = functools.partial(self._new_block, capacity, shape)
        return lender(shape, dtype, self._idle.setdefault(capacity, []), self._loans, grow)

    def idle_bytes(self) -> int:
        return sum(capacity * len(idle) for capacity, idle in list(self._idle.items()))

    def release(self, keep_bytes: int = 0) -> None:
        """Return idle blocks to the system, until no more than `keep_bytes` are held."""
        for capacity in list(self._grown):
            idle = self._idle[capacity]
            while self._held_bytes > keep_bytes:
                try:
                    block = idle.pop().block
                except IndexError:
                    break
                del self._loans[id(block)]
                self._held_bytes -= capacity

    def _new_block(self, capacity: int, shape: tuple[int, ...]) -> _Block:
        peak = max(self._peak_bytes, self._held_bytes - self.idle_bytes() + capacity)
        # Idle blocks of other classes add to the most that was ever in use. A small program can
        # afford that, and a large one pays in page faults to stay near what it needs.
        budget = max(min(peak + peak // 2 + _SPARE_BYTES, _AMPLE_BYTES), peak + peak // 32)
        if self._held_bytes + capacity > budget:
            self.release(budget - capacity)
        try:
            size = capacity + ALIGNMENT
            block = _Block(size, np.uint8, mapped_memory(size) if size > _MAPPED_BYTES else None)
        except (MemoryError, OSError):
            self.release()
            problem = f"cannot allocate {capacity} bytes for shape {list(shape)}"
            raise MemoryError(blame(problem)) from None
        self._grown[capacity] = self._grown.pop(capacity, None)
        self._peak_bytes = peak
        self._held_bytes += capacity
        return block


buffers = BufferCache()


def new_stages() -> Stages:
    return Stages(buffers.allocator_for)
