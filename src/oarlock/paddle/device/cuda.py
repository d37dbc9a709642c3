"""What scripts ask about NVIDIA GPUs before they choose a device."""

from oarlock.core.errors import blame
from oarlock.paddle._missing import module_getattr
from oarlock.paddle._public import public


@public("paddle.device.cuda")
def device_count() -> int:
    """The number of usable NVIDIA GPUs."""
    return 0


@public("paddle.device.cuda")
def synchronize(device: object = None) -> None:
    """Raises RuntimeError, since there is no GPU to wait for."""
    raise RuntimeError(
        blame("there is no GPU to wait for; paddle.device.synchronize suits the CPU")
    )


__getattr__ = module_getattr(__name__, rest_from="paddle.device.accelerators")
