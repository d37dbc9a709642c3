"""An Oarlock back end for OpenCL devices: memory, copies, compiling and launching."""

import functools
import threading
from collections.abc import Sequence

import pyopencl as cl

from oarlock.backends.api import Array, Properties
from oarlock.backends.gpu import ENTRY, GROUP, OPENCL, GpuBackend, Limits
from oarlock_opencl import pocl

__all__ = ["OpenClBackend"]

_THREADS_PER_UNIT = 2048
_EXTENSIONS = frozenset({"cl_khr_fp64", "cl_khr_int64_base_atomics"})


@functools.cache
def _devices() -> list[cl.Device]:
    """Those that can run Oarlock's kernels, with the GPUs first."""
    try:
        found = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.Error:  # there is no driver
        return []
    usable = [
        device
        for device in found
        if _EXTENSIONS.issubset(device.extensions.split()) and device.max_work_group_size >= GROUP
    ]
    return sorted(usable, key=lambda device: not device.type & cl.device_type.GPU)


class OpenClBackend(GpuBackend):
    def __init__(self, device: str) -> None:
        self._device = _devices()[int(device.partition(":")[2] or 0)]
        self._context = cl.Context([self._device])
        self._queue = cl.CommandQueue(self._context)
        self._launching = threading.Lock()  # a kernel holds its arguments until it is queued
        threads = self._device.max_compute_units * _THREADS_PER_UNIT
        super().__init__(device, Limits(OPENCL, threads, self._device.max_parameter_size))

    @classmethod
    def count(cls) -> int:
        return len(_devices())

    @classmethod
    def why_absent(cls) -> str:
        return (
            f"no OpenCL device has float64, 64-bit atomics and work-groups of {GROUP}; "
            "`pip install pocl-binary-distribution` gives one that runs on the CPU"
        )

    def properties(self) -> Properties:
        device = self._device
        return Properties(device.name, device.global_mem_size, processors=device.max_compute_units)

    def allocate(self, size: int) -> cl.Buffer:
        if size > (most := self._device.max_mem_alloc_size):
            raise MemoryError(f"{self.device} allocates at most {most} bytes at once, not {size}")
        try:
            memory = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size)
            # A driver may put the allocation off, and then fail in some later launch.
            cl.enqueue_migrate_mem_objects(
                self._queue, [memory], cl.mem_migration_flags.CONTENT_UNDEFINED
            )
        except cl.MemoryError as error:
            raise MemoryError(f"{self.device} has no room for {size} more bytes") from error
        return memory

    def upload(self, memory: cl.Buffer, offset: int, host: Array) -> None:
        cl.enqueue_copy(self._queue, memory, host, dst_offset=offset)

    def download(self, memory: cl.Buffer, offset: int, host: Array) -> None:
        cl.enqueue_copy(self._queue, host, memory, src_offset=offset)

    def synchronize(self) -> None:
        self._queue.finish()

    def build(self, source: str) -> cl.Kernel:
        options = [*OPENCL.options, "-w"]
        if self._device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        if pocl.VERSION in self._device.platform.version:
            source, options = pocl.DECLARATIONS + source, [*options, pocl.OPTION]
        return cl.Kernel(cl.Program(self._context, source).build(options), ENTRY)

    def launch(
        self, function: cl.Kernel, groups: int, memories: Sequence[cl.Buffer], words: bytes
    ) -> None:
        with self._launching:
            arguments: list[cl.Buffer | bytes] = [*memories, words]
            for position, argument in enumerate(arguments):
                function.set_arg(position, argument)
            cl.enqueue_nd_range_kernel(self._queue, function, (groups * GROUP,), (GROUP,))
