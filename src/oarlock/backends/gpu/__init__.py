"""The base of a back end for a GPU. This package is public: `docs/backends.md` describes it."""

from oarlock.backends.gpu.backend import GpuBackend
from oarlock.backends.gpu.pool import DeviceBuffer, Memory
from oarlock.codegen.gpu import CUDA, ENTRY, GROUP, OPENCL, Dialect, Limits

__all__ = [
    "CUDA", "ENTRY", "GROUP", "OPENCL", "DeviceBuffer", "Dialect", "GpuBackend", "Limits", "Memory",
]  # fmt: skip
