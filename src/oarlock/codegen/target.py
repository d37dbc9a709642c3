"""The processor that code is generated for."""

import functools
import os
from typing import NamedTuple

from oarlock import system
from oarlock.core.dtype import DType


class Target(NamedTuple):
    """LLVM's names for a processor, and what the schedules need to know about it."""

    triple: str
    cpu: str
    features: str = ""

    def has(self, feature: str) -> bool:
        return f",+{feature}," in f",{self.features},"

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512f") else 32 if self.has("avx") else 16

    @property
    def vector_registers(self) -> int:
        return 32 if self.has("avx512f") or self.is_arm else 16

    @property
    def converts_float16(self) -> bool:
        """Elsewhere LLVM would call a compiler's run-time library, which may not be loaded."""
        return self.is_arm or self.has("f16c")

    def lanes(self, dtype: DType) -> int:
        return self.vector_bytes // dtype.itemsize


_X86_LEVELS = {
    "sse2": ("x86-64", "+sse2"),
    "avx2": ("x86-64-v3", "+avx,+avx2,+fma,+f16c"),
}


@functools.cache
def host_target() -> Target:
    """This machine. On x86, `OARLOCK_VECTOR_UNIT` can hold it to an older unit that it has."""
    import llvmlite.binding as llvm

    features = llvm.get_host_cpu_features().flatten()
    host = Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)
    unit = os.environ.get("OARLOCK_VECTOR_UNIT")
    if not unit:
        return host
    available = [name for name in _X86_LEVELS if host.has(name)]
    if unit not in available:
        raise ValueError(f"OARLOCK_VECTOR_UNIT must be one of {available}, but got {unit!r}")
    return Target(host.triple, *_X86_LEVELS[unit])


class Caches(NamedTuple):
    """The bytes of a core's own data caches, and of the last, which it may share."""

    first: int
    second: int
    last: int = 32 << 20


@functools.cache
def host_caches() -> Caches:
    """Common sizes stand in where the system is silent, or claims less than any processor has."""
    sizes = system.data_cache_bytes()
    own = Caches(max(sizes.get(1, 0), 32 << 10), max(sizes.get(2) or 512 << 10, 256 << 10))
    return own._replace(last=max(sizes[3], own.second)) if 3 in sizes else own
