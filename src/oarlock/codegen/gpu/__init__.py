"""Work-group schedules for the loop IR, printed as OpenCL C or as CUDA."""

from oarlock.codegen.gpu.dialects import CUDA, ENTRY, GROUP, OPENCL, Dialect, Limits
from oarlock.codegen.gpu.division import programs_of
from oarlock.codegen.gpu.source import Program

__all__ = ["CUDA", "ENTRY", "GROUP", "OPENCL", "Dialect", "Limits", "Program", "programs_of"]
