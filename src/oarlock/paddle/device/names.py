"""Devices as torch names them: `paddle.device("cuda:0")`."""

from typing import Any

from oarlock.backends.registry import installed_kinds
from oarlock.core.errors import blame
from oarlock.core.spec import CPU
from oarlock.paddle._public import public
from oarlock.paddle.device.places import Place, place_of
from oarlock.paddle.device.selection import get_device, set_device

__all__ = ["get_default_device", "set_default_device"]

_TYPES = (CPU, "cuda", "gpu", "xpu")


@public("paddle.device")
class Device(str):
    """The name of a device, which need not be available. In a `with` block it is the default."""

    type: str
    index: int | None  # type: ignore[assignment]
    _outer: list[str]

    def __new__(cls, type: Any = None, index: int | None = None) -> "Device":
        if isinstance(type, Place):
            kind = "cuda" if type.is_gpu_place() else type.get_device_type()
            type = f"{kind}:{type.get_device_id()}"
        elif isinstance(type, int):
            type = f"cuda:{type}"
        if not isinstance(type, str):
            raise TypeError(blame(f"`type` must be a name, a number or a place, but got {type!r}"))
        kind, _, number = type.lower().partition(":")
        if kind not in _TYPES and kind not in installed_kinds():
            raise ValueError(blame(f"`type` must be one of {', '.join(_TYPES)}, but got {type!r}"))
        index = None if kind == CPU else int(number or 0) if index is None else index
        made = super().__new__(cls, kind if index is None else f"{kind}:{index}")
        made.type, made.index, made._outer = kind, index, []
        return made

    def __enter__(self) -> "Device":
        outer = get_device()
        set_device(self)
        self._outer.append(outer)
        return self

    def __exit__(self, *exception: object) -> None:
        set_device(self._outer.pop())


@public("paddle.device")
def get_default_device() -> Device:
    """The device that new tensors go to."""
    return Device(place_of(get_device()))


@public("paddle.device")
def set_default_device(device: str | int | Place) -> None:
    """Choose the device of new tensors."""
    set_device(device)
