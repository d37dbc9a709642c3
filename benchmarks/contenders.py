"""The frameworks, and the settings at which each is tried."""

import os
import platform
import sys
from dataclasses import dataclass, field
from pathlib import Path

from oarlock import alias, system

OARLOCK, PADDLE, TORCH = "Oarlock", "Paddle", "torch"

# Inherited values would decide the comparison; OPENBLAS_CORETYPE, for one, slows NumPy.
_DROPPED = ("OPENBLAS_", "OMP_", "MKL_", "MALLOC_", "PYTHONDONTWRITEBYTECODE")
# By default glibc unmaps large blocks when freed, so each result pays for its page faults.
_KEEP_HEAP = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}


@dataclass(frozen=True)
class Contender:
    framework: str
    setting: str = "default"
    variables: dict[str, str] = field(default_factory=dict, compare=False)

    @property
    def name(self) -> str:
        return f"{self.framework} ({self.setting})"

    @property
    def api(self) -> str:
        return "torch" if self.framework == TORCH else "paddle"

    @property
    def module(self) -> str:
        """The `__name__` of what importing `api` must give."""
        return "oarlock.paddle" if self.framework == OARLOCK else self.api

    def python(self) -> list[str]:
        """The command that takes the place of `python`."""
        return [sys.executable, *(["-m", "oarlock", "run"] if self.framework == OARLOCK else [])]

    def environment(self) -> dict[str, str]:
        inherited = alias.without_shim(os.environ).items()
        return {k: v for k, v in inherited if not k.startswith(_DROPPED)} | self.variables


def all_contenders() -> list[Contender]:
    """Oarlock as it comes, and each peer at every setting known to help it on some row."""
    one, every = {"OMP_NUM_THREADS": "1"}, {"OMP_NUM_THREADS": str(system.usable_cores())}
    # Paddle's MKL uses AVX2 on an AMD processor only when told to.
    avx2 = {"MKL_DEBUG_CPU_TYPE": "5"} if "AMD" in processor() else {}
    return [
        Contender(OARLOCK),
        Contender(PADDLE),
        Contender(PADDLE, "threads", every | avx2),
        Contender(PADDLE, "threads, heap", every | avx2 | _KEEP_HEAP),
        Contender(PADDLE, "serial, heap", one | avx2 | _KEEP_HEAP),
        Contender(TORCH, "threads", every),
        Contender(TORCH, "threads, heap", every | _KEEP_HEAP),
        Contender(TORCH, "serial, heap", one | _KEEP_HEAP),
    ]


def processor() -> str:
    description = Path("/proc/cpuinfo")
    lines = description.read_text().splitlines() if description.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())
