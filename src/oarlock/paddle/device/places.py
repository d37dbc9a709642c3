"""Where a tensor lives."""

from typing import Any, NoReturn

from oarlock.core.errors import blame
from oarlock.core.spec import CPU
from oarlock.paddle._public import public

__all__ = ["CPUPlace", "CUDAPinnedPlace", "CUDAPlace", "CustomPlace", "XPUPinnedPlace", "XPUPlace"]


@public()
class CPUPlace:
    """The host's memory."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CPUPlace)

    def __hash__(self) -> int:
        return hash(CPU)

    def __repr__(self) -> str:
        return f"Place({CPU})"

    def is_cpu_place(self) -> bool:
        return True

    def is_gpu_place(self) -> bool:
        return False

    is_cuda_pinned_place = is_custom_place = is_ipu_place = is_xpu_place = is_gpu_place


@public()
class CUDAPlace:
    """An NVIDIA GPU. As in a CPU build of Paddle, making one is an error."""

    def __init__(self, device_id: int) -> None:
        refuse_device(f"gpu:{device_id}", "device_id")


@public()
class XPUPlace:
    """A Kunlun XPU. Without one, making this is an error."""

    def __init__(self, device_id: int) -> None:
        refuse_device(f"xpu:{device_id}", "device_id")


@public()
class CustomPlace:
    """A device that a plug-in provides. Without one, making this is an error."""

    def __init__(self, device_type: str, device_id: int = 0) -> None:
        refuse_device(f"{device_type}:{device_id}", "device_type")


@public()
class CUDAPinnedPlace:
    """Host memory that an NVIDIA GPU reads directly. Without one, making this is an error."""

    def __init__(self) -> None:
        refuse_pinning()


@public()
class XPUPinnedPlace:
    """Host memory that a Kunlun XPU reads directly. Without one, making this is an error."""

    def __init__(self) -> None:
        refuse_pinning()


def refuse_pinning() -> NoReturn:
    raise RuntimeError(blame("`pin_memory` needs a GPU, but the device is the CPU"))


def refuse_device(device: object, name: str) -> NoReturn:
    raise ValueError(blame(f"`{name}` must name an available device, 'cpu', but got {device!r}"))


def require_available(device: Any, name: str) -> None:
    """Check a place or a device's name. None means the current device."""
    is_named = isinstance(device, str) and device.lower() == CPU
    if not (device is None or is_named or isinstance(device, CPUPlace)):
        refuse_device(device, name)
