"""Reuse of large buffers, since fresh memory costs a page fault for every page touched."""

import functools
import operator
import sys
import threading
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from oarlock.backends.api import Stages
from oarlock.backends.cpu.arena import Arena
from oarlock.backends.cpu.native_loans import ALIGNMENT, Loan, lender
from oarlock.core.errors import blame
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array

SMALLEST_CACHED = 4096
_CLASSES_PER_DOUBLING = 16
_SMALLEST_MAPPED = 64 << 10  # smaller blocks come from malloc, and so never cut the arena up
_SPARE_BYTES = 32 << 20
_AMPLE_BYTES = 256 << 20


def is_cached(spec: Spec) -> bool:
    return spec.size * spec.dtype.itemsize >= SMALLEST_CACHED


class _Block(np.ndarray[Any, Any]):
    """Raw memory. NumPy points a view at the owner of its memory, but stops at a change of
    type: so views of a lent array keep that array alive, and it dies only with the last one.
    That holds only while no plain array lies behind the block.
    """

    address: int | None = None
    """In the arena, if it lies there."""


class BufferCache:
    """Lends blocks as arrays, and gets each back when its array dies.

    A block returns through `list.append` as the weak reference's callback. No Python code
    runs then, so it needs no lock and cannot swallow a Ctrl-C.
    """

    def __init__(self) -> None:
        self._idle: dict[int, list[Loan]] = {}
        self._loans: dict[int, Loan] = {}  # keeps the weak references alive
        self._arena, self._lock = Arena(), threading.Lock()
        self._peak_bytes = 0
        self._small_bytes, self._small_budget = 0, _SPARE_BYTES // 2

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
        """What is held, but not lent."""
        return self._waiting_bytes(range(sys.maxsize)) + self._arena.free_bytes()

    def release(self) -> None:
        """Return what is not lent to the system."""
        if self._lock.acquire(blocking=False):
            try:
                self._release()
            finally:
                self._lock.release()

    def _release(self) -> None:
        self._dissolve(range(sys.maxsize))
        self._arena.trim()

    def _waiting_bytes(self, classes: range) -> int:
        return sum([size * len(idle) for size, idle in [*self._idle.items()] if size in classes])

    def _dissolve(self, classes: range) -> None:
        """Give up the idle blocks of these classes."""
        for capacity, idle in filter(operator.itemgetter(1), [*self._idle.items()]):
            while idle and capacity in classes:
                try:
                    block: Any = idle.pop().block
                except IndexError:  # another thread took it
                    break
                self._loans.pop(id(block), None)
                if block.address is not None:
                    self._arena.give_back(block.address, capacity)
                elif capacity < _SMALLEST_MAPPED:
                    self._small_bytes -= capacity

    def _new_block(self, capacity: int, shape: tuple[int, ...]) -> _Block:
        try:
            # Waiting could be for ever: a finalizer may allocate while its thread holds the lock.
            if not self._lock.acquire(blocking=False):
                self._small_bytes += capacity if capacity < _SMALLEST_MAPPED else 0
                return _Block(capacity + ALIGNMENT, np.uint8)
            try:
                return (self._small_block if capacity < _SMALLEST_MAPPED else self._piece)(capacity)
            except (MemoryError, OSError):
                self._release()
                raise
            finally:
                self._lock.release()
        except (MemoryError, OSError):
            problem = f"cannot allocate {capacity} bytes for shape {list(shape)}"
            raise MemoryError(blame(problem)) from None

    def _small_block(self, size: int) -> _Block:
        if self._small_bytes > self._small_budget:
            self._dissolve(range(_SMALLEST_MAPPED))
            self._small_budget = 2 * self._small_bytes + _SPARE_BYTES // 2
        self._small_bytes += size
        return _Block(size + ALIGNMENT, np.uint8)

    def _piece(self, size: int) -> _Block:
        address = self._arena.take(size)
        if address is None:
            address = self._make_room(size)
        block = _Block(size, np.uint8, *self._arena.memory_at(address))
        block.address = address
        return block

    def _make_room(self, size: int) -> int:
        arena, mapped = self._arena, range(_SMALLEST_MAPPED, sys.maxsize)
        wanted = arena.touched_bytes() + size

        def peak() -> int:
            return max(self._peak_bytes, wanted - arena.free_bytes() - self._waiting_bytes(mapped))

        # Idle blocks of other classes add to the most that was ever in use. A small program can
        # afford that, and a large one spends some Python on cutting its memory anew.
        is_tight = wanted > _AMPLE_BYTES or wanted > 1.5 * peak() + _SPARE_BYTES
        if is_tight:
            self._dissolve(mapped)
            if (address := arena.take(size)) is not None:
                return address
        most = peak()
        if is_tight and arena.free_bytes() > most // 8 + _SPARE_BYTES:
            arena.trim()
        address, self._peak_bytes = arena.extend(size), most
        return address


buffers = BufferCache()


def new_stages() -> Stages:
    return Stages(buffers.allocator_for)
