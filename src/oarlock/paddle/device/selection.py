"""Which devices there are, and which one is in use."""

import os
from typing import Any

from oarlock.backends.registry import GPU, backend, count_of, installed_kinds
from oarlock.core import placement
from oarlock.core.spec import CPU
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import public
from oarlock.paddle.device.places import XPU, Place, device_named, kind_of, place_of

__all__ = [
    "get_cudnn_version", "get_device", "is_compiled_with_cinn", "is_compiled_with_cuda",
    "is_compiled_with_custom_device", "is_compiled_with_distribute", "is_compiled_with_ipu",
    "is_compiled_with_rocm", "is_compiled_with_xpu", "set_device",
]  # fmt: skip


@public("paddle.device")
def set_device(device: str | int | Place) -> Place:
    """Choose the device of new tensors, and give its place."""
    placement.chosen = device_named(device, "device")
    return place_of(placement.chosen)


def choose_from_environment() -> None:
    if wanted := os.environ.get("OARLOCK_DEVICE"):
        placement.chosen = device_named(wanted, "OARLOCK_DEVICE")


@public("paddle.device")
def get_device(input: Tensor | None = None) -> Any:
    """The name of the device that new tensors go to, or the number of a tensor's: -1 on the CPU."""
    return input.get_device() if isinstance(input, Tensor) else placement.current_device()


@public("paddle.device")
def synchronize(device: str | int | Place | None = None) -> None:
    """Wait until a device has finished its work."""
    backend(device_named(device, "device")).synchronize()


@public("paddle.device")
def get_available_device() -> list[str]:
    """The names of the accelerators. Paddle does not count the CPU."""
    return [f"{kind}:{index}" for kind in installed_kinds() for index in range(count_of(kind))]


@public("paddle.device")
def device_count() -> int:
    """The number of accelerators of the kind in use, or of NVIDIA GPUs while that is the CPU."""
    return count_of(GPU if placement.chosen == CPU else kind_of(placement.chosen))


@public("paddle.device")
def get_cudnn_version() -> int | None:
    """The version of cuDNN, or None without it."""
    found: Any = backend(f"{GPU}:0") if count_of(GPU) else None
    return found and found.cudnn_version()  # type: ignore[no-any-return]


@public("paddle.device")
def is_compiled_with_cuda() -> bool:
    """Whether NVIDIA GPUs can be used."""
    return count_of(GPU) > 0


@public("paddle.device")
def is_compiled_with_rocm() -> bool:
    """Whether AMD GPUs can be used as "gpu"."""
    return False


@public("paddle.device")
def is_compiled_with_xpu() -> bool:
    """Whether Kunlun XPUs can be used."""
    return count_of(XPU) > 0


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
    from oarlock.paddle.distributed import is_available

    return is_available()


@public("paddle.device")
def is_compiled_with_custom_device(device_type: str) -> bool:
    """Whether a plug-in provides devices of this type."""
    return device_type not in (GPU, XPU) and count_of(device_type) > 0
