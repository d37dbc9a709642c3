"""What scripts ask about accelerators, answered as a CPU build of Paddle answers."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.device.places import require_available
from oarlock.paddle.device.selection import device_count, get_available_device
from oarlock.paddle.tensor import generators


@public("paddle.device")
def get_all_device_type() -> list[str]:
    """The kinds of accelerator. Paddle does not count the CPU."""
    return sorted({name.partition(":")[0] for name in get_available_device()})


get_all_custom_device_type = get_all_device_type
get_available_custom_device = get_available_device


@public("paddle.device")
def is_available() -> bool:
    """Whether there is an accelerator."""
    return device_count() > 0


@public("paddle.device")
def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether an accelerator computes in bfloat16."""
    return False


@public("paddle.device")
def is_current_stream_capturing() -> bool:
    """Whether an accelerator is recording a graph."""
    return False


@public("paddle.device")
def current_device() -> int:
    """The number of the device in use."""
    return 0


@public("paddle.device")
def empty_cache() -> None:
    """Give back the memory that accelerators hold in reserve, of which there is none."""


@contextlib.contextmanager
@public("paddle.device")
def device_guard(device: Any) -> Iterator[None]:
    """Put the new tensors of a `with` block on `device`."""
    require_available(device, "device")
    yield


@public("paddle.device")
def manual_seed(seed: int) -> None:
    """Restart the random draws of the device in use."""
    generators.seed(seed)


manual_seed_all = manual_seed


@public("paddle.device")
def get_rng_state(device: Any = None) -> generators.GeneratorState:
    """Where a device's random draws stand."""
    return generators.get_rng_state(device)[0]


@public("paddle.device")
def set_rng_state(new_state: generators.GeneratorState, device: Any = None) -> None:
    """Restore what `get_rng_state` gave."""
    generators.set_rng_state([new_state], device)


def _about_accelerator(name: str) -> Callable[..., NoReturn]:
    def query(device: Any = None) -> NoReturn:
        """Raises ValueError, since it is about an accelerator and there is none."""
        raise ValueError(blame(f"`{name}` is about an accelerator, but the device is the CPU"))

    query.__name__ = query.__qualname__ = name
    return query


_ABOUT_ACCELERATORS = (
    "get_device_capability", "get_device_name", "get_device_properties", "max_memory_allocated",
    "max_memory_reserved", "memory_allocated", "memory_reserved", "reset_max_memory_allocated",
    "reset_max_memory_reserved", "reset_peak_memory_stats",
)  # fmt: skip
globals().update({name: _about_accelerator(name) for name in _ABOUT_ACCELERATORS})
