"""Mock devices whose buffers offer nothing, so that code which takes one for an array fails."""

import weakref

import numpy as np

from oarlock.backends.api import Backend, MemoryUse, Properties, backend


class Memory:
    __slots__ = ("__weakref__", "_array", "_owner")

    def __init__(self, array, owner):
        self._array, self._owner = array, owner

    def __array__(self, *args, **keywords):
        raise AssertionError("a device's buffer was taken for an array")


class Bare(Backend):
    """Only memory: every op runs on the host."""

    def allocator(self, spec):
        assert spec.device == self.device
        return lambda: Memory(np.empty(spec.shape, spec.dtype.numpy), self)

    def view(self, buffer, spec, offset):
        return Memory(backend("cpu").view(self.opened(buffer), spec, offset), self)

    def read(self, buffer, spec):
        return self.opened(buffer).copy()

    def write(self, buffer, spec, values):
        assert values.dtype == spec.dtype.numpy
        self.opened(buffer)[...] = values

    def synchronize(self):
        pass

    def supports(self, specs):
        return False

    def compile(self, kernel):
        raise AssertionError("it said that it supports nothing")

    def opened(self, buffer):
        assert buffer._owner is self, "the buffer of another device"
        return buffer._array


class Sealed(Bare):
    """Two devices that count their memory, and borrow the CPU's kernels."""

    def __init__(self, device):
        super().__init__(device)
        self._bytes = self._peak = 0

    @classmethod
    def count(cls):
        return 2

    def allocator(self, spec):
        allocate = super().allocator(spec)

        def counted():
            buffer = allocate()
            self._count(buffer._array.nbytes)
            weakref.finalize(buffer._array, self._count, -buffer._array.nbytes)
            return buffer

        return counted

    def _count(self, change):
        self._bytes += change
        self._peak = max(self._peak, self._bytes)

    def memory(self):
        return MemoryUse(self._bytes, self._bytes, self._peak, self._peak)

    def reset_peaks(self):
        self._peak = self._bytes

    def properties(self):
        return Properties("Sealed Box", 1 << 30, (1, 2), 4)

    def supports(self, specs):
        return backend("cpu").supports(specs)

    def compile(self, kernel):
        return self._opening(backend("cpu").compile(kernel))

    def _opening(self, launch):
        def open_buffer(buffer):
            is_number = isinstance(buffer, np.ndarray) and not buffer.ndim
            return buffer if is_number else self.opened(buffer)

        return lambda *buffers: launch(*map(open_buffer, buffers))


class Unplugged(Bare):
    @classmethod
    def count(cls):
        return 0
