"""Finds back ends through entry points, and makes one for each device that is used."""

import functools
import threading
from typing import TYPE_CHECKING, Any

from oarlock import system
from oarlock.core.errors import blame
from oarlock.core.spec import CPU

if TYPE_CHECKING:
    from oarlock.backends.api import Backend

ENTRY_POINTS = "oarlock.backends"
GPU = "gpu"

_loading = threading.RLock()
system.hold_across_fork(_loading)  # a child would wait for ever on a half-imported module
_made: dict[str, "Backend"] = {}


@functools.cache
def backend(device: str) -> "Backend":
    """The back end of a device such as "cpu" or "gpu:0", loaded on first use."""
    with _loading:
        if device not in _made:
            _made[device] = _backend_of(device)
        return _made[device]


def _backend_of(device: str) -> "Backend":
    if device == CPU:
        from oarlock.backends.cpu.backend import CpuBackend

        return CpuBackend(CPU)
    if problem := absence_of(device):
        raise ValueError(blame(f"the device {device!r} is not available: {problem}"))
    return class_of(device.partition(":")[0])(device)


def absence_of(device: str) -> str | None:
    """Why there is no device of this name, such as "opencl:1", or None if there is."""
    if device in _made:
        return None
    kind, _, index = device.partition(":")
    if kind != GPU and kind not in _entries():
        return f"no back end is installed for {kind!r}"
    try:
        found = class_of(kind)
    except ImportError as error:
        advice = "; `pip install 'oarlock[cuda]'` gives what it needs" if kind == GPU else ""
        return f"its back end cannot be imported ({error}){advice}"
    if not (count := found.count()):
        return found.why_absent()
    if not (index.isdecimal() and int(index) < count):
        return f"the last one is '{kind}:{count - 1}'"
    return None


def count_of(kind: str) -> int:
    """How many usable devices there are of a kind, such as "gpu"."""
    return 0 if absence_of(f"{kind}:0") else class_of(kind).count()


def installed_kinds() -> list[str]:
    """The kinds that have a back end, whether or not this machine has such a device."""
    return sorted({GPU, *_entries()})


def class_of(kind: str) -> "type[Backend]":
    if kind == GPU:
        from oarlock.backends.cuda.backend import CudaBackend

        return CudaBackend
    found: type[Backend] = _entries()[kind].load()
    return found


@functools.cache
def _entries() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}
