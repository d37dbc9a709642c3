"""Where a tensor lives, and the ways of naming that."""

import os
from typing import Any, NoReturn

from oarlock.backends.registry import GPU, absence_of
from oarlock.core import placement
from oarlock.core.errors import blame
from oarlock.core.spec import CPU
from oarlock.paddle._public import public

__all__ = ["CPUPlace", "CUDAPinnedPlace", "CUDAPlace", "CustomPlace", "XPUPinnedPlace", "XPUPlace"]

XPU = "xpu"


class Place:
    """A device that exists."""

    _device = CPU

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and other._device == self._device

    def __hash__(self) -> int:
        return hash(self._device)

    def __repr__(self) -> str:
        return f"Place({self._device})"

    _equals = __eq__

    def get_device_type(self) -> str:
        """The device's name, without its number."""
        return kind_of(self._device)

    def get_device_id(self) -> int:
        """The device's number among those of its type."""
        return int(self._device.partition(":")[2] or 0)

    def is_cpu_place(self) -> bool:
        return self._device == CPU

    def is_gpu_place(self) -> bool:
        return self.get_device_type() == GPU

    def is_xpu_place(self) -> bool:
        return self.get_device_type() == XPU

    def is_custom_place(self) -> bool:
        return self.get_device_type() not in (CPU, GPU, XPU)

    def is_cuda_pinned_place(self) -> bool:
        return False

    is_ipu_place = is_cuda_pinned_place
    custom_device_id = gpu_device_id = xpu_device_id = get_device_id
    custom_device_type = get_device_type


@public()
class CPUPlace(Place):
    """The host's memory."""


@public()
class CUDAPlace(Place):
    """An NVIDIA GPU. Without it, making this is an error."""

    def __init__(self, device_id: int) -> None:
        self._device = device_named(f"{GPU}:{device_id}", "device_id")


@public()
class XPUPlace(Place):
    """A Kunlun XPU. Without a plug-in for it, making this is an error."""

    def __init__(self, device_id: int) -> None:
        self._device = device_named(f"{XPU}:{device_id}", "device_id")


@public()
class CustomPlace(Place):
    """A device that a plug-in provides. Without it, making this is an error."""

    def __init__(self, device_type: str, device_id: int = 0) -> None:
        self._device = device_named(f"{device_type}:{device_id}", "device_type")


@public()
class CUDAPinnedPlace:
    """Host memory that an NVIDIA GPU reads directly. Making this is an error."""

    def __init__(self) -> None:
        refuse_pinning()


@public()
class XPUPinnedPlace:
    """Host memory that a Kunlun XPU reads directly. Making this is an error."""

    def __init__(self) -> None:
        refuse_pinning()


def refuse_pinning() -> NoReturn:
    raise RuntimeError(blame("`pin_memory` is not supported: Oarlock has no pinned tensors"))


def kind_of(device: str) -> str:
    return device.partition(":")[0]


def place_of(device: str) -> Place:
    kinds: dict[str, type[Place]] = {CPU: CPUPlace, GPU: CUDAPlace, XPU: XPUPlace}
    place = object.__new__(kinds.get(kind_of(device), CustomPlace))
    place._device = device
    return place


def device_named(given: Any, name: str) -> str:
    """The full name of a place, of a name, or of a number among the current kind of device.

    None means the current device.
    """
    if given is None:
        return placement.current_device()
    device = given._device if isinstance(given, Place) else _spelled_out(given)
    if device == CPU:
        return CPU
    problem = "that is no name, number or place" if device is None else absence_of(device)
    if device is None or problem:
        wanted = "name an available device, such as 'cpu'"
        raise ValueError(blame(f"`{name}` must {wanted}, but got {given!r}: {problem}"))
    if not placement.uses_devices:
        from oarlock.paddle.device.following import follow_operands

        follow_operands()
    return device


def _spelled_out(given: object) -> str | None:
    if type(given) is int:
        given = f"{kind_of(placement.chosen)}:{given}"
    if not isinstance(given, str):
        return None
    kind, colon, index = given.strip().lower().partition(":")
    if kind == CPU and index in ("", "0"):
        return CPU
    kind = GPU if kind == "cuda" else kind
    if not colon:  # a launcher gives each rank its device by this variable
        index = os.environ.get(f"FLAGS_selected_{kind}s", "0").partition(",")[0]
    return f"{kind}:{int(index) if index.isdecimal() else index}"


def one_of_kind(kind: str, given: Any, name: str) -> str:
    """The device that a number or a place means. None is the current one, if it is of `kind`."""
    if given is None:
        given = placement.chosen if kind_of(placement.chosen) == kind else kind
    return device_named(f"{kind}:{given}" if type(given) is int else given, name)
