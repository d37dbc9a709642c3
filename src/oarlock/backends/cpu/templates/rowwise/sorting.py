"""The positions of each row's first `count` elements in a stable order: argsort and top-k.

An element becomes an entry: an integer key that orders as it does, and its position.

    for row:
        for each element that beats the last one kept, found a vector at a time:
            if few are wanted: insert it in order
            else: append it, and whenever the list is full, radix-sort it and keep `count`
"""

import math
from typing import Any, NamedTuple

from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.pool import SCRATCH_BYTES
from oarlock.backends.cpu.templates.shared.staging import copied
from oarlock.codegen import jit, scalars
from oarlock.codegen.lowered import KernelFunction, Pointer, Value, Variable
from oarlock.codegen.target import Target, host_target
from oarlock.core.dtype import DType, bool_, float32, float64, int32, int64
from oarlock.core.spec import Spec
from oarlock.ops.searches import Argsort, ArgTop

_MOST_INSERTED = 64  # shifting more entries costs more than a radix sort's tables
_DIGIT_BITS = 8
_BUCKETS = 1 << _DIGIT_BITS
_WORK_TO_PASS, _WORK_TO_KEEP = 2, 100


class _Sizes(NamedTuple):
    length: Any
    step: Any
    """Between a row's elements, which is also how many rows lie side by side."""
    wanted: Any
    capacity: Any
    flip: Any
    """All ones for a falling order."""


def sorting(op: Argsort | ArgTop, x: Any, result: Any) -> Launch:
    length, wanted = x.shape[op.axis], result.shape[op.axis]
    capacity = wanted + 1 if wanted <= _MOST_INSERTED else min(2 * wanted + _BUCKETS, length)
    step = math.prod(x.shape[op.axis + 1 :])
    sizes = _Sizes(length, step, wanted, capacity, -op.descending)
    key = int32 if x.dtype.itemsize <= 4 and length < 2**31 else int64
    kernel = jit.load_built(sort_kernel, x.dtype, key, host_target())
    work = x.size * _WORK_TO_PASS + result.size * _WORK_TO_KEEP
    stages = new_stages()
    source = copied(stages, 0, x, x if x.is_dense else Spec(x.shape, x.dtype))
    stages.add(bind(kernel, [0, 1], sizes, x.size // length, work), source, 1)
    return stages.simplest()


def sort_kernel(dtype: DType, key: DType, target: Target) -> KernelFunction:
    f = KernelFunction()
    sizes = _Sizes(*map(f.size, range(len(_Sizes._fields))))
    counts = f.stack(key.itemsize * _BUCKETS)
    needed = (2 * sizes.capacity + 1) * 2 * key.itemsize
    memory = Variable(f.scratch.address())
    with f.when(needed > SCRATCH_BYTES):
        memory.value = f.call("malloc", needed)
    f.result = memory.value.equals(0).convert(int64)
    with f.when(memory.value.differs(0)):
        sentinel = f.pointer(memory.value, key)
        sentinel.store(_lowest(key))  # ends an insertion at the front
        for row in f.range(f.first, f.last):
            band, column = row // sizes.step * sizes.step, row % sizes.step
            source = f.buffer(0, dtype) + (band * sizes.length + column)
            goal = f.buffer(1, int64) + (band * sizes.wanted + column)
            entries = _Row(source, sizes, sentinel + 2, counts, target).best()
            for at in f.range(0, sizes.wanted):
                (goal + at * sizes.step).store((entries + (2 * at + 1)).load().convert(int64))
    with f.when(needed > SCRATCH_BYTES):
        f.call("free", memory.value)
    return f


def _lowest(key: DType) -> int:
    return -1 << (8 * key.itemsize - 1)


class _Row:
    def __init__(
        self, source: Pointer, sizes: _Sizes, room: Pointer, counts: Pointer, target: Target
    ) -> None:
        self.f = f = source.function
        self.source, self.sizes, self.counts, self.key = source, sizes, counts, room.dtype
        self.lanes = 2 * target.lanes(self.key)
        self.lists = Variable(room.address()), Variable((room + 2 * sizes.capacity).address())
        self.at, self.filled = Variable(f.constant(0)), Variable(f.constant(0))
        # Once `wanted` entries are in order, only keys below the last of them matter.
        self.bound, self.is_open = Variable(f.constant(0, self.key)), Variable(f.constant(1, bool_))

    def best(self) -> Pointer:
        f, sizes, at, filled = self.f, self.sizes, self.at, self.filled
        inserts = sizes.wanted <= _MOST_INSERTED
        with f.repeat_while(lambda: at.value < sizes.length):
            with f.repeat_while(
                lambda: (at.value < sizes.length) & (filled.value < sizes.capacity)
            ):
                key = self._keys((self.source + at.value * sizes.step).load())
                with f.when(self.is_open.value | (key < self.bound.value)):
                    self._admit(key, inserts)
                at.value += 1
                with f.when(~self.is_open.value & sizes.step.equals(1)):
                    self._skip()
            with f.when(~inserts):
                self._radix_sort()
                self._keep_best()
        return self._entry(f.constant(0))

    def _entry(self, number: Value, which: int = 0) -> Pointer:
        return self.f.pointer(self.lists[which].value, self.key) + 2 * number

    def _keys(self, x: Value) -> Value:
        if x.dtype.is_float:
            x = scalars.cast(x, float32 if self.key is int32 else float64) + 0  # -0 becomes 0
            bits, highest = x.bits_as(self.key), ~_lowest(self.key)
            x = x.is_nan().select(highest, (bits < 0).select(bits ^ highest, bits))
        flip: Value = self.sizes.flip
        return x.convert(self.key) ^ flip.convert(self.key)

    def _skip(self) -> None:
        """Go on to the next element that beats the bound, as far as whole vectors reach."""
        f, at, lanes = self.f, self.at, self.lanes
        last = Variable(self.sizes.length - lanes)
        with f.repeat_while(lambda: at.value <= last.value):
            beats = self._keys((self.source + at.value).load(lanes)) < self.bound.value
            with f.when(beats.any()):
                first = beats.select(f.lane_numbers(lanes, int32), lanes).fold(Value.minimum)
                at.value += first.convert(int64) - lanes
                last.value = f.constant(-1)
            at.value += lanes

    def _admit(self, key: Value, inserts: Value) -> None:
        f, slot = self.f, Variable(self.filled.value)
        with f.when(inserts), f.repeat_while(lambda: self._entry(slot.value - 1).load() > key):
            self._entry(slot.value).store(self._entry(slot.value - 1).load(2))
            slot.value -= 1
        self._entry(slot.value).store(f.vector([key, self.at.value.convert(self.key)]))
        self.filled.value += 1
        with f.when(inserts):
            self._keep_best()

    def _keep_best(self) -> None:
        self.filled.value = self.filled.value.minimum(self.sizes.wanted)
        self.is_open.value = self.filled.value < self.sizes.wanted
        self.bound.value = self._entry(self.filled.value - 1).load()

    def _radix_sort(self) -> None:
        """From the lowest digit up, passing over those that all keys share."""
        f, filled, digits = self.f, self.filled.value, self.key.itemsize

        def bucket(key: Value, digit: Value) -> Pointer:
            bits = (key ^ _lowest(self.key)) >> (digit * _DIGIT_BITS).convert(self.key)
            return self.counts + (digit * _BUCKETS + (bits & (_BUCKETS - 1)).convert(int64))

        for at in f.range(0, digits * _BUCKETS, self.lanes):
            (self.counts + at).store(f.constant(0, int64, self.lanes))
        for at in f.range(0, filled):
            key = self._entry(at).load()
            for count in (bucket(key, f.constant(each)) for each in range(digits)):
                count.store(count.load() + 1)
        for digit in f.range(0, digits):
            with f.when(bucket(self._entry(f.constant(0)).load(), digit).load() < filled):
                start = Variable(f.constant(0))
                for at in f.range(digit * _BUCKETS, (digit + 1) * _BUCKETS):
                    size = (self.counts + at).load()
                    (self.counts + at).store(start.value)
                    start.value += size
                for at in f.range(0, filled):
                    count = bucket(self._entry(at).load(), digit)
                    place = count.load()
                    self._entry(place, 1).store(self._entry(at).load(2))
                    count.store(place + 1)
                old, new = self.lists
                old.value, new.value = new.value, old.value
