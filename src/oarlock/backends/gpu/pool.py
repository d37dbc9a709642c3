"""A device's memory, kept for reuse, since asking a driver for some is slow and may synchronise.

Launches run in order, so memory can serve a new tensor while earlier launches still read it.
"""

import collections
import gc
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

from oarlock import system
from oarlock.backends.api import MemoryUse

Memory: TypeAlias = Any
"""What a vendor's `allocate` gives."""

_LEAST_BYTES = 512
_SIZES_PER_DOUBLING = 8


class Loan:
    """Memory that returns to its pool when the last buffer over it is dropped."""

    __slots__ = ("memory", "pool", "size")

    def __init__(self, pool: "Pool", memory: Memory, size: int) -> None:
        self.pool, self.memory, self.size = pool, memory, size

    def __del__(self) -> None:
        self.pool.take_back(self.memory, self.size)


class DeviceBuffer:
    """A tensor's buffer: its first element lies `offset` bytes into `memory`."""

    __slots__ = ("__weakref__", "loan", "memory", "offset")

    def __init__(self, loan: Loan, offset: int = 0) -> None:
        self.loan, self.memory, self.offset = loan, loan.memory, offset


class Pool:
    def __init__(self, allocate: Callable[[int], Memory]) -> None:
        self._allocate = allocate
        self._idle: dict[int, list[Memory]] = collections.defaultdict(list)
        self._lock = threading.RLock()  # the collector may return a loan while one is made
        system.hold_across_fork(self._lock)
        self._lent = self._held = self._peak_lent = self._peak_held = 0

    def lend(self, size: int) -> DeviceBuffer:
        """`size` comes from `rounded`."""
        with self._lock:
            idle = self._idle[size]
            memory = idle.pop() if idle else self._new(size)
            self._lent += size
            self._peak_lent = max(self._peak_lent, self._lent)
        return DeviceBuffer(Loan(self, memory, size))

    def _new(self, size: int) -> Memory:
        try:
            memory = self._allocate(size)
        except MemoryError:
            gc.collect()
            self.release()
            memory = self._allocate(size)
        self._held += size
        self._peak_held = max(self._peak_held, self._held)
        return memory

    def take_back(self, memory: Memory, size: int) -> None:
        with self._lock:
            self._idle[size].append(memory)
            self._lent -= size

    def release(self) -> None:
        with self._lock:
            for size, idle in list(self._idle.items()):
                while idle:
                    idle.pop()
                    self._held -= size

    def use(self) -> MemoryUse:
        return MemoryUse(self._lent, self._held, self._peak_lent, self._peak_held)

    def reset_peaks(self) -> None:
        self._peak_lent, self._peak_held = self._lent, self._held


def rounded(size: int) -> int:
    """One of a few sizes, so that tensors of about the same size can follow one another."""
    unit = max((1 << size.bit_length()) // (2 * _SIZES_PER_DOUBLING), _LEAST_BYTES)
    return max(-(-size // unit), 1) * unit
