"""What scripts ask about NVIDIA GPUs before they choose a device."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle._public import public

__all__ = ["device_count"]


@public("paddle.device.cuda")
def device_count() -> int:
    """The number of usable NVIDIA GPUs."""
    return 0


__getattr__ = module_getattr(__name__)
