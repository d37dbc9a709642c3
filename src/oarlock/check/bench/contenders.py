"""What is timed: builds of the frameworks, and the settings at which each is tried."""

import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from oarlock import system
from oarlock.check.settings import UsageError
from oarlock.check.workers import Target

BASELINE = "baseline"
AS_IT_COMES = "default"

# Inherited values would decide the comparison; OPENBLAS_CORETYPE, for one, slows NumPy.
_TUNING_PREFIXES = ("OPENBLAS_", "OMP_", "MKL_", "MALLOC_")
# By default glibc unmaps large blocks when freed, so each result pays for its page faults.
_KEEP_HEAP = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}


@dataclass(frozen=True)
class Build:
    """A framework, in the environment of `python`, or imported from `folder`."""

    label: str
    framework: str
    python: str | None = None
    folder: str | None = None

    @classmethod
    def at(cls, label: str, framework: str, where: str | None) -> "Build":
        """`where` is an interpreter, a virtual environment, or a folder to import from."""
        if where is None or not os.path.isdir(where):
            return cls(label, framework, where)
        where = os.path.abspath(where)
        for inside in ("bin/python", "Scripts/python.exe"):
            if os.path.isfile(python := os.path.join(where, inside)):
                return cls(label, framework, python)
        # Otherwise the import would quietly find this build, and compare it with itself.
        if not os.path.isdir(os.path.join(where, framework)):
            raise UsageError(f"{where} holds neither an interpreter nor the package {framework}")
        return cls(label, framework, folder=where)


@dataclass(frozen=True)
class Contender:
    build: Build
    setting: str = AS_IT_COMES
    threads: int | None = None
    variables: Mapping[str, str | None] = field(default_factory=dict, compare=False)

    @property
    def keeps_heap(self) -> bool:
        return _KEEP_HEAP.items() <= self.variables.items()

    def target(self) -> Target:
        build, variables = self.build, dict(self.variables)
        if build.folder:
            inherited = os.environ.get("PYTHONPATH")
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, [build.folder, inherited]))
        changes = tuple(variables.items())
        return Target(build.framework, build.python, threads=self.threads, variables=changes)


def contenders_of(build: Build, tune: bool) -> list[Contender]:
    """Oarlock as it comes, and another framework at each setting known to help it somewhere."""
    if not tune:
        return [Contender(build)]
    clean = dict.fromkeys(name for name in os.environ if name.startswith(_TUNING_PREFIXES))
    untuned = Contender(build, variables=clean)
    if build.framework == "oarlock":
        return [untuned]
    is_paddle, cores = build.framework == "paddle", system.usable_cores()
    # Paddle's MKL uses AVX2 on an AMD processor only when told to.
    base = clean | ({"MKL_DEBUG_CPU_TYPE": "5"} if is_paddle and "AMD" in processor() else {})
    return [
        *([untuned] if is_paddle else []),  # torch comes with all its threads
        Contender(build, "threads", cores, base),
        Contender(build, "threads, heap", cores, base | _KEEP_HEAP),
        Contender(build, "serial, heap", 1, base | _KEEP_HEAP),
    ]


def processor() -> str:
    description = Path("/proc/cpuinfo")
    lines = description.read_text().splitlines() if description.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


def machine() -> str:
    return f"{processor()}, {system.usable_cores()} cores"
