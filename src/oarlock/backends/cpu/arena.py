"""Mapped memory, cut into pieces that merge again when they are given back.

So pages that held a tensor of one size serve those of any other, and never fault twice.
"""

import bisect
import itertools
from mmap import mmap

from oarlock import system

# An address is a region's number, and then the bytes into it. So no two regions ever adjoin.
_REGION = 1 << 64
_LEAST_REGION_BYTES, _MOST_SPARE_BYTES = 32 << 20, 512 << 20


class Arena:
    """For one thread at a time. An interruption may lose a piece, but never gives one out twice."""

    def __init__(self) -> None:
        self._regions: dict[int, mmap] = {}
        self._tops: dict[int, int] = {}  # in each region, where the pages start that are untouched
        self._numbers = itertools.count()
        self._holes: list[tuple[int, int]] = []  # size and start, in order
        self._ends: dict[int, int] = {}  # of the holes, by their starts
        self._starts: dict[int, int] = {}

    def touched_bytes(self) -> int:
        return sum(top % _REGION for top in self._tops.values())

    def free_bytes(self) -> int:
        return sum(size for size, _ in self._holes)

    def memory_at(self, address: int) -> tuple[mmap, int]:
        return self._regions[address // _REGION], address % _REGION

    def take(self, size: int) -> int | None:
        """The address of a piece from the tightest hole, if any is large enough."""
        at = bisect.bisect_left(self._holes, (size, 0))
        if at == len(self._holes):
            return None
        start = self._holes[at][1]
        if (end := self._close(start)) > start + size:
            self._open(start + size, end)
        return start

    def extend(self, size: int) -> int:
        """The address of a piece that no hole has room for."""
        for number, top in self._tops.items():
            start = self._starts.get(top, top)
            if start % _REGION + size <= len(self._regions[number]):
                if start != top:
                    self._close(start)
                self._tops[number] = start + size
                return start
        ample = min(max(self.touched_bytes(), _LEAST_REGION_BYTES), _MOST_SPARE_BYTES)
        try:
            region = system.mapped_memory(max(size, ample))
        except OSError:  # near a limit on the address space
            region = system.mapped_memory(size)
        number = next(self._numbers)
        self._regions[number], self._tops[number] = region, number * _REGION + size
        return number * _REGION

    def give_back(self, start: int, size: int) -> None:
        end = start + size
        if end in self._ends:
            end = self._close(end)
        if start in self._starts:
            self._close(start := self._starts[start])
        self._open(start, end)

    def trim(self) -> None:
        """Return the holes' pages to the system."""
        for size, start in list(self._holes):
            number, offset = divmod(start, _REGION)
            system.discard_pages(self._regions[number], offset, size)
            if start + size == self._tops.get(number):
                self._close(start)
                self._tops[number] = start
                if offset == 0:
                    del self._tops[number], self._regions[number]

    def _open(self, start: int, end: int) -> None:
        self._ends[start] = end
        self._starts[end] = start
        bisect.insort(self._holes, (end - start, start))

    def _close(self, start: int) -> int:
        hole = self._ends[start] - start, start
        at = bisect.bisect_left(self._holes, hole)
        if self._holes[at : at + 1] == [hole]:
            del self._holes[at]
        self._starts.pop(self._ends[start], None)
        return self._ends.pop(start)
