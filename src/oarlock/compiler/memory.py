"""Lays out a run's intermediate buffers in one block, reusing the room of those that are dead."""

import bisect
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

_Buffer = TypeVar("_Buffer", bound=Hashable)
_ALIGNMENT = 64


def lay_out(
    steps: Sequence[Sequence[_Buffer]], sizes: Mapping[_Buffer, int]
) -> tuple[dict[_Buffer, int], int]:
    """The offset of each buffer in `sizes`, given those that each step uses, and the total."""
    last = {buffer: at for at, used in enumerate(steps) for buffer in used if buffer in sizes}
    dying = defaultdict(list)
    for buffer, at in last.items():
        dying[at].append(buffer)
    offsets: dict[_Buffer, int] = {}
    spans: dict[_Buffer, tuple[int, int]] = {}
    taken: list[tuple[int, int]] = []
    total = 0
    for at, used in enumerate(steps):
        for buffer in used:
            if buffer in sizes and buffer not in offsets:
                size = -(-sizes[buffer] // _ALIGNMENT) * _ALIGNMENT
                start = offsets[buffer] = _tightest_gap(taken, size)
                spans[buffer] = start, start + size
                bisect.insort(taken, spans[buffer])
                total = max(total, start + size)
        for buffer in dying[at]:
            taken.remove(spans[buffer])
    return offsets, total


def _tightest_gap(taken: list[tuple[int, int]], size: int) -> int:
    gaps, end = [], 0
    for start, stop in taken:
        if start - end >= size:
            gaps.append((start - end, end))
        end = max(end, stop)
    return min(gaps)[1] if gaps else end
