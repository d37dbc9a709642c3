"""Makes what a public call creates for itself, such as a table or a mask, lie beside its operands.

It starts when a program first names a device, so one that stays on the CPU pays nothing.
"""

import functools
from collections.abc import Callable
from typing import Any

from oarlock.core import placement
from oarlock.core.placement import current_device, on_device
from oarlock.eager import shortcuts
from oarlock.paddle._beside import device_among
from oarlock.paddle.device.places import Place, device_named


def follow_operands() -> None:
    placement.uses_devices = True
    shortcuts.adapt(_beside_operands)


def _beside_operands(
    function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]
) -> Callable[..., Any]:
    wanted = keywords.get("device")
    if isinstance(wanted, str | Place):
        return _on(function, device_named(wanted, "device"), placement.chosen)
    device = device_among((*args, *keywords.values()) if keywords else args)
    return _on(function, device or current_device(), placement.chosen)


@functools.lru_cache(8192)
def _on(function: Callable[..., Any], device: str, chosen: str) -> Callable[..., Any]:
    """A shortcut is found by its function, so each device and each choice of one has its own."""

    def call(*args: Any, **keywords: Any) -> Any:
        with on_device(device):
            return function(*args, **keywords)

    return call
