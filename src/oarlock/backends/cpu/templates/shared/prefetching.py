"""Prefetching a strided block a few lines at a time, while a kernel computes.

Lines that are asked for all at once fill the processor's queue and stall it. Asked for in order
and at an even pace, they arrive behind the arithmetic.
"""

from oarlock.codegen.lowered import Integer, Pointer, Value, Variable
from oarlock.core.dtype import uint8

LINE_BYTES = 64


class Prefetcher:
    """It must be stopped or aimed before its first turn. A block may lie beyond its buffer.

    Its state is `WORDS` words of memory, since the loops around it have no register to spare.
    """

    WORDS = 6

    def __init__(self, state: Pointer) -> None:
        self._f, self._state = state.function, [state + at for at in range(self.WORDS)]

    def stop(self) -> None:
        self._state[0].store(0)
        self._state[1].store(0)

    def aim(self, first: Pointer, stride: Integer, rows: Integer, run: Value, turns: Value) -> None:
        """At `rows` runs of `run` elements, to be fetched over so many `turns`."""
        start, run_bytes = first.address(), run * first.dtype.itemsize
        lines = (run_bytes + (LINE_BYTES - 1)) // LINE_BYTES * rows
        pace, stride_bytes = (lines + turns - 1) // turns, stride * first.dtype.itemsize
        words = lines, pace, start, start + run_bytes, run_bytes, stride_bytes
        for place, word in zip(self._state, words, strict=True):
            place.store(word)

    def turn(self) -> None:
        lines, pace, place, end, run, stride = self._state
        count = pace.load().minimum(lines.load())
        lines.store(lines.load() - count)
        here, run_end = Variable(place.load()), Variable(end.load())
        for _ in self._f.range(0, count):
            self._f.pointer(here.value, uint8).prefetch()
            here.value += LINE_BYTES
            with self._f.when(here.value >= run_end.value):
                run_end.value += stride.load()
                here.value = run_end.value - run.load()
        place.store(here.value)
        end.store(run_end.value)
