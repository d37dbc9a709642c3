"""What scripts ask about NVIDIA GPUs."""

from typing import Any

from oarlock.backends.registry import GPU, backend, count_of
from oarlock.core.errors import blame
from oarlock.paddle._missing import module_getattr
from oarlock.paddle._public import public
from oarlock.paddle.device.places import one_of_kind


@public("paddle.device.cuda")
def device_count() -> int:
    """The number of usable NVIDIA GPUs."""
    return count_of(GPU)


@public("paddle.device.cuda")
def synchronize(device: Any = None) -> None:
    """Wait until a GPU has finished its work."""
    if not device_count():
        problem = "there is no GPU to wait for; paddle.device.synchronize suits any device"
        raise RuntimeError(blame(problem))
    backend(one_of_kind(GPU, device, "device")).synchronize()


__getattr__ = module_getattr(__name__, rest_from="paddle.device.queries")
