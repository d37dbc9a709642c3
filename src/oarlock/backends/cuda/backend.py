"""An NVIDIA GPU through CuPy: its memory, one stream, and the libraries that work on that."""

import ctypes
import functools
import os
import struct
import threading
from collections.abc import Callable, Sequence
from typing import Any

from cupy import cuda

from oarlock.backends.api import Array, Launch, Op, Properties, Replay, Spec, Step
from oarlock.backends.cuda import cublas, cudnn, nvrtc
from oarlock.backends.cuda.convolution import Convolution
from oarlock.backends.cuda.graphs import GraphReplay, RepeatingPool
from oarlock.backends.cuda.overrides import library_launch
from oarlock.backends.gpu import CUDA, ENTRY, GROUP, DeviceBuffer, GpuBackend, Limits, Memory
from oarlock.core.dtype import bfloat16

ARGUMENT_BYTES = 4096
_OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation


class CudaBackend(GpuBackend):
    pool: RepeatingPool

    def __init__(self, device: str) -> None:
        self._facts = facts = cuda.runtime.getDeviceProperties(int(device.partition(":")[2]))
        threads = facts["multiProcessorCount"] * facts["maxThreadsPerMultiProcessor"]
        super().__init__(device, Limits(CUDA, threads, ARGUMENT_BYTES))
        self.pool, self._copies_and_waits = RepeatingPool(self.allocate), 0
        self._queueing = threading.RLock()  # or a graph would record another thread's work
        self._select()
        self._stream = cuda.Stream(non_blocking=True)

    @classmethod
    def count(cls) -> int:
        return _census()[0]

    @classmethod
    def why_absent(cls) -> str:
        return f"CUDA finds no GPU ({_census()[1]})"

    @staticmethod
    def cudnn_version() -> int | None:
        module = cudnn.frontend()
        return module and int(module.backend_version())

    def properties(self) -> Properties:
        facts = self._facts
        name, capability = facts["name"].decode(), (facts["major"], facts["minor"])
        return Properties(name, facts["totalGlobalMem"], capability, facts["multiProcessorCount"])

    def _select(self) -> None:
        """CUDA keeps a current device for each thread."""
        cuda.runtime.setDevice(self.index)

    def _queue(self, call: Callable[..., Any], *arguments: Any) -> Any:
        with self._queueing:
            self._select()
            return call(*arguments)

    def allocate(self, size: int) -> Memory:
        self._select()
        try:
            return cuda.Memory(size)
        except cuda.runtime.CUDARuntimeError as error:
            if error.status != _OUT_OF_MEMORY:
                raise
            raise MemoryError(f"{self.device} has no room for {size} more bytes") from None

    def address(self, buffer: DeviceBuffer) -> int:
        return buffer.memory.ptr + buffer.offset  # type: ignore[no-any-return]

    def upload(self, memory: Memory, offset: int, host: Array) -> None:
        """The driver has read memory that is not pinned by the time that it returns."""
        kind = cuda.runtime.memcpyHostToDevice
        self._copy(memory.ptr + offset, host.ctypes.data, host.nbytes, kind)

    def download(self, memory: Memory, offset: int, host: Array) -> None:
        kind = cuda.runtime.memcpyDeviceToHost
        self._copy(host.ctypes.data, memory.ptr + offset, host.nbytes, kind)
        self.synchronize()

    def _copy(self, goal: int, source: int, size: int, kind: int) -> None:
        self._copies_and_waits += 1
        self._queue(cuda.runtime.memcpyAsync, goal, source, size, kind, self._stream.ptr)

    def synchronize(self) -> None:
        self._copies_and_waits += 1
        self._queue(self._stream.synchronize)

    def mark(self) -> Any:
        event = self._queue(cuda.Event)
        self._queue(event.record, self._stream)
        return event

    def seconds_between(self, start: Any, end: Any) -> float:
        self.synchronize()
        return float(cuda.get_elapsed_time(start, end)) / 1000

    def build(self, source: str) -> Any:
        cubin = nvrtc.cubin_of(source, self.properties().capability)
        return cuda.driver.moduleGetFunction(self._queue(cuda.driver.moduleLoadData, cubin), ENTRY)

    def launch(self, function: Any, groups: int, memories: Sequence[Memory], words: bytes) -> None:
        count = len(memories)
        packed = struct.pack(f"{count}Q", *[memory.ptr for memory in memories]) + words
        values = ctypes.create_string_buffer(packed)
        first = ctypes.addressof(values)
        parameters = (ctypes.c_void_p * (count + 1))(*range(first, first + 8 * count + 1, 8))
        with self._queueing:
            self._select()
            cuda.driver.launchKernel(
                function, groups, 1, 1, GROUP, 1, 1, 0, self._stream.ptr,
                ctypes.addressof(parameters), 0,
            )  # fmt: skip

    def override(self, op: Op, specs: Sequence[Spec], results: Sequence[Spec]) -> Launch | None:
        if results[0].dtype is bfloat16 and self._facts["major"] < 8:  # the libraries need Ampere
            return super().override(op, specs, results)
        tuned = library_launch(self, self._multiplier, self._convolver, op, specs, results[0])
        return tuned or super().override(op, specs, results)

    @functools.cached_property
    def _cublas(self) -> cublas.Cublas:
        self._workspace = self.allocate(cublas.WORKSPACE_BYTES)
        made: cublas.Cublas = self._queue(cublas.Cublas, self._stream.ptr, self._workspace.ptr)
        return made

    @functools.cached_property
    def _cudnn(self) -> cudnn.Cudnn | None:
        module = cudnn.frontend()
        made: cudnn.Cudnn | None = module and self._queue(cudnn.Cudnn, module, self._stream.ptr)
        return made

    def _multiplier(self, gemm: cublas.Gemm) -> Launch:
        return self._by_addresses(self._cublas.multiplier(gemm))

    def _convolver(
        self, op: Convolution, operands: Sequence[Spec], result: Spec
    ) -> tuple[Launch, int] | None:
        planned = self._cudnn and self._queue(self._cudnn.plan, op, operands, result)
        return (self._by_addresses(planned.run), planned.workspace_bytes) if planned else None

    def _by_addresses(self, call: Callable[..., None]) -> Launch:
        return lambda *buffers: self._queue(call, *map(self.address, buffers))

    def replay(self, steps: Sequence[Step]) -> Replay:
        is_wanted = os.environ.get("OARLOCK_CUDA_GRAPHS") != "0"
        return GraphReplay(self, steps) if is_wanted else super().replay(steps)

    def host_visits(self) -> int:
        return self._copies_and_waits + self.pool.loans

    def recorded(self, work: Callable[[], object]) -> Callable[[], None]:
        with self._queueing:
            self._queue(self._stream.begin_capture, cuda.runtime.streamCaptureModeRelaxed)
            try:
                work()
            finally:
                graph = self._stream.end_capture()
        return functools.partial(self._queue, graph.launch, self._stream)


@functools.cache
def _census() -> tuple[int, str]:
    try:
        return cuda.runtime.getDeviceCount(), "none is visible"
    except cuda.runtime.CUDARuntimeError as error:
        return 0, str(error)
