"""Dynamic mode, as programs entered it before it became the default."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from oarlock.paddle._execution import dynamically
from oarlock.paddle._missing import module_getattr
from oarlock.paddle.autograd.gradients import grad
from oarlock.paddle.autograd.modes import no_grad
from oarlock.paddle.device.accelerators import device_guard
from oarlock.paddle.framework.modes import in_dygraph_mode as enabled

__all__ = ["enabled", "grad", "guard", "no_grad"]


@contextmanager
def guard(place: Any = None) -> Iterator[None]:
    """Run a `with` block in dynamic mode, on `place`."""
    with device_guard(place), dynamically():
        yield


__getattr__ = module_getattr(__name__)
__path__: list[str] = []  # Paddle's is a package, with inner modules
