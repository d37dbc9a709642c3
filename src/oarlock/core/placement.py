"""Which device new tensors go to, and which one a call runs on."""

from collections.abc import Iterable
from contextvars import ContextVar

from oarlock.core.errors import blame
from oarlock.core.spec import CPU, Spec

chosen = CPU
"""What `set_device` chose, for the whole process."""

uses_devices = False
"""Whether the program has named a device other than the CPU. Until then nothing is looked up."""

_scoped: ContextVar[str | None] = ContextVar("oarlock_device", default=None)


def current_device() -> str:
    """Where new tensors go: beside the operands of the public call under way, if there is one."""
    return _scoped.get() or chosen


class on_device:
    """Put the new tensors of a block on a device, in this thread."""

    __slots__ = ("_device", "_token")

    def __init__(self, device: str) -> None:
        self._device = device

    def __enter__(self) -> None:
        self._token = _scoped.set(self._device)

    def __exit__(self, *error: object) -> None:
        _scoped.reset(self._token)


def devices_of(specs: Iterable[Spec]) -> set[str]:
    """A Python number is on no device."""
    return {spec.device for spec in specs if not spec.is_number}


def common_device(specs: Iterable[Spec]) -> str:
    devices = devices_of(specs) or {CPU}
    if len(devices) > 1:
        problem = f"the tensors must be on one device, but got {sorted(devices)}"
        raise ValueError(blame(f"{problem}; move some of them with `.to(device)`"))
    return devices.pop()
