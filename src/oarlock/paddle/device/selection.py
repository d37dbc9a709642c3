"""Which devices there are, and which one is in use."""

from typing import Any

from oarlock.backends.api import backend
from oarlock.core.spec import CPU
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.device.places import CPUPlace, require_available

__all__ = [
    "get_cudnn_version", "get_device", "is_compiled_with_cinn", "is_compiled_with_cuda",
    "is_compiled_with_custom_device", "is_compiled_with_distribute", "is_compiled_with_ipu",
    "is_compiled_with_rocm", "is_compiled_with_xpu", "set_device",
]  # fmt: skip


@public("paddle.device")
def set_device(device: str | CPUPlace) -> CPUPlace:
    """Choose the device of new tensors, and give its place."""
    require_available(device, "device")
    return CPUPlace()


@public("paddle.device")
def get_device(input: Tensor | None = None) -> Any:
    """The name of the device that new tensors go to, or the number of a tensor's: -1 on the CPU."""
    return input.get_device() if isinstance(input, Tensor) else CPU


@public("paddle.device")
def synchronize(device: str | CPUPlace | None = None) -> None:
    """Wait until a device has finished its work."""
    require_available(device, "device")
    backend(CPU).synchronize()


@public("paddle.device")
def get_available_device() -> list[str]:
    """The names of the accelerators. Paddle does not count the CPU."""
    return []


@public("paddle.device")
def device_count() -> int:
    """The number of accelerators."""
    return len(get_available_device())


@public("paddle.device")
def get_cudnn_version() -> int | None:
    """The version of cuDNN, or None without it."""
    return None


@public("paddle.device")
def is_compiled_with_cuda() -> bool:
    """Whether NVIDIA GPUs can be used."""
    return False


@public("paddle.device")
def is_compiled_with_rocm() -> bool:
    """Whether AMD GPUs can be used."""
    return False


@public("paddle.device")
def is_compiled_with_xpu() -> bool:
    """Whether Kunlun XPUs can be used."""
    return False


@public("paddle.device")
def is_compiled_with_ipu() -> bool:
    """Whether Graphcore IPUs can be used."""
    return False


@public("paddle.device")
def is_compiled_with_cinn() -> bool:
    """Whether Paddle's CINN compiler is present."""
    return False


@public("paddle.device")
def is_compiled_with_distribute() -> bool:
    """Whether training can span several processes."""
    return False


@public("paddle.device")
def is_compiled_with_custom_device(device_type: str) -> bool:
    """Whether a plug-in provides devices of this type."""
    return any(name.startswith(f"{device_type}:") for name in get_available_device())
