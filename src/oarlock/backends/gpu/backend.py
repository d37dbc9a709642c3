"""All of a GPU's back end that does not depend on its maker."""

import abc
import functools
import os
import struct
import threading
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, cast

import numpy as np

from oarlock import loops, system
from oarlock.backends.api import Backend, Buffer, Launch, MemoryUse, Stages
from oarlock.backends.gpu.pool import DeviceBuffer, Memory, Pool, rounded
from oarlock.codegen.gpu import Limits, Program, programs_of
from oarlock.core.dim import Dim
from oarlock.core.dtype import COMPLEXES, FLOAT8S, int32
from oarlock.core.errors import blame
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.loops import Kernel, Operand, Put
from oarlock.ops.joins import Concat
from oarlock.ops.rules import replaced

_LACKING = frozenset({*COMPLEXES, *FLOAT8S})
_FLAG = Spec((), int32)


class GpuBackend(Backend):
    """A vendor writes the five abstract methods below and `synchronize`, all on one queue."""

    def __init__(self, device: str, limits: Limits) -> None:
        super().__init__(device)
        if os.environ.get("OARLOCK_DETERMINISTIC") == "1":
            limits = limits._replace(is_deterministic=True)
        self.limits, self.pool = limits, Pool(self.allocate)
        self._built = functools.cache(self.build)
        self._checking = threading.RLock()  # a failure must reach the thread that caused it
        system.after_fork(self._abandon)

    def _abandon(self) -> None:
        """A driver's threads do not survive a fork, so a child that used it could wait for ever."""

        def refuse(*arguments: object) -> NoReturn:
            advice = "keep a loader's dataset on the CPU, or give it no workers"
            raise RuntimeError(blame(f"a forked process cannot use {self.device!r}; {advice}"))

        vars(self).update(dict.fromkeys(["upload", "download", "launch", "synchronize"], refuse))

    @abc.abstractmethod
    def allocate(self, size: int) -> Memory:
        """`size` bytes on the device, freed when the result is dropped, or else a MemoryError."""

    @abc.abstractmethod
    def upload(self, memory: Memory, offset: int, host: Array) -> None:
        """Copy a vector of bytes to `offset` bytes into `memory`. `host` may change afterwards."""

    @abc.abstractmethod
    def download(self, memory: Memory, offset: int, host: Array) -> None:
        """Fill a vector of bytes from `offset` bytes into `memory`, and wait for that."""

    @abc.abstractmethod
    def build(self, source: str) -> Any:
        """Compile a text with the dialect's options, and give its kernel `ENTRY`."""

    @abc.abstractmethod
    def launch(self, function: Any, groups: int, memories: Sequence[Memory], words: bytes) -> None:
        """Queue `groups` groups of `GROUP` threads, in one dimension.

        The kernel takes a pointer for each of `memories`, and then `words` as one struct.
        """

    def allocator(self, spec: Spec) -> Callable[[], DeviceBuffer]:
        size = cast(int, spec.size) * spec.dtype.itemsize
        return functools.partial(self.pool.lend, rounded(size))

    def view(self, buffer: DeviceBuffer, spec: Spec, offset: int) -> DeviceBuffer:
        return DeviceBuffer(buffer.loan, buffer.offset + offset)

    def read(self, buffer: DeviceBuffer, spec: Spec) -> Array:
        start, span, values = _mirror(spec)
        if span.size:
            self.download(buffer.memory, buffer.offset + start, span)
        return values

    def write(self, buffer: DeviceBuffer, spec: Spec, values: Array) -> None:
        if spec.size == 0:
            return
        if spec.is_dense:
            whole = np.ascontiguousarray(np.broadcast_to(values, cast(Any, spec.shape)))
            self.upload(buffer.memory, buffer.offset, whole.reshape(-1).view(np.uint8))
            return
        start, span, mirrored = _mirror(spec)  # what lies between the elements must stay
        self.download(buffer.memory, buffer.offset + start, span)
        mirrored[...] = values
        self.upload(buffer.memory, buffer.offset + start, span)

    def memory(self) -> MemoryUse:
        return self.pool.use()

    def reset_peaks(self) -> None:
        self.pool.reset_peaks()

    def release_memory(self) -> None:
        self.pool.release()

    def supports(self, specs: Sequence[Spec]) -> bool:
        return _LACKING.isdisjoint(spec.dtype for spec in specs)

    def compile(self, kernel: Kernel) -> Launch:
        programs, temporaries = programs_of(kernel, self.limits)
        stages = Stages(self.allocator)
        for spec in temporaries:
            stages.temporary(Spec(spec.shape, spec.dtype, self.device))
        if len(programs) == 1:
            return self._bound(programs[0], programs[0].buffers, programs[0].numbers)
        for program in programs:
            positions = program.buffers + program.numbers
            own, count = range(len(positions)), len(program.buffers)
            stages.add(self._bound(program, own[:count], own[count:]), *positions)
        return stages

    def override(self, op: Op, specs: Sequence[Spec], results: Sequence[Spec]) -> Launch | None:
        if isinstance(op, Concat) and self.supports(specs):
            return self._joined(op.axis, specs, results[0])
        return None

    @functools.cached_property
    def flag(self) -> DeviceBuffer:
        """An int32 that a kernel sets when it meets an index that is out of range."""
        flag = self.allocator(_FLAG)()
        self.write(flag, _FLAG, np.zeros((), np.int32))
        return flag

    def failed(self) -> bool:
        """Wait for the launches so far, and take their `flag`."""
        if not self.read(self.flag, _FLAG):
            return False
        self.write(self.flag, _FLAG, np.zeros((), np.int32))
        return True

    def _bound(self, program: Program, places: Sequence[int], numbers: Sequence[int]) -> Launch:
        """A launch that finds the program's buffers and numbers at those of its arguments."""
        function, groups, constants = self._built(program.source), program.groups, program.constants
        offsets_of = struct.Struct(f"{len(places)}q").pack
        flags = [self.flag.memory] if program.checks else []

        def run(*buffers: Buffer) -> None:
            own = [buffers[at] for at in places]
            values = [buffers[at].tobytes().ljust(8, b"\0") for at in numbers]
            words = b"".join([offsets_of(*[each.offset for each in own]), *values, constants])
            memories = [each.memory for each in own] + flags
            if program.spills:
                spilled = self.pool.lend(rounded(len(words)))
                self.upload(spilled.memory, 0, np.frombuffer(words, np.uint8))
                memories, words = [*memories, spilled.memory], bytes(8)
            self.launch(function, groups, memories, words)

        def run_and_check(*buffers: Buffer) -> bool:
            with self._checking:
                run(*buffers)
                return self.failed()

        return run_and_check if program.checks else run

    def _joined(self, axis: int, parts: Sequence[Spec], result: Spec) -> Launch:
        """A copy for each part. The op's own loop declines when there are many."""
        stages, goal = Stages(self.allocator), Operand(1, result)
        start: Dim = 0
        for position, part in enumerate(parts):
            at = loops.axes(part.shape)
            put = Put(replaced(at, axis, at[axis] + start), Operand(0, part)[at])
            stages.add(self.compile(loops.kernel_of(put, at, [goal])), position, len(parts))
            start += part.shape[axis]
        return stages


def _mirror(spec: Spec) -> tuple[int, Array, Array]:
    """Where a layout's memory starts, as many bytes on the host, and the layout over those."""
    shape, itemsize = cast(tuple[int, ...], spec.shape), spec.dtype.itemsize
    if spec.size == 0:
        return 0, np.empty(0, np.uint8), np.empty(shape, spec.dtype.numpy)
    strides = [cast(int, stride) * itemsize for stride in spec.strides]
    reaches = [stride * (size - 1) for size, stride in zip(shape, strides, strict=True)]
    start = sum(min(reach, 0) for reach in reaches)
    span = np.empty(sum(map(abs, reaches)) + itemsize, np.uint8)
    return start, span, np.ndarray(shape, spec.dtype.numpy, span, -start, strides)
