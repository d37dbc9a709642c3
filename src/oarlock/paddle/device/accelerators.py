"""What scripts ask about the accelerator in use."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from oarlock.backends.api import Backend, backend
from oarlock.backends.registry import GPU
from oarlock.core import placement
from oarlock.core.dtype import bfloat16
from oarlock.core.errors import blame
from oarlock.core.spec import CPU, Spec
from oarlock.paddle._public import public
from oarlock.paddle.device.places import XPU, device_named, kind_of, place_of
from oarlock.paddle.device.selection import device_count, get_available_device, set_device
from oarlock.paddle.tensor import generators

_PACKAGE = "paddle.device"


class DeviceProperties(NamedTuple):
    """What an accelerator is. `total_memory` counts bytes."""

    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int


def accelerator(device: Any) -> Backend:
    """The back end of `device`. While the CPU is in use, None or a number means an NVIDIA GPU."""
    if placement.chosen == CPU and (device is None or type(device) is int) and device_count():
        device = f"{GPU}:{device or 0}"
    if (name := device_named(device, "device")) == CPU:
        raise ValueError(blame("`device` must be an accelerator, but it is the CPU"))
    return backend(name)


@public(_PACKAGE)
def get_all_device_type() -> list[str]:
    """The kinds of accelerator. Paddle does not count the CPU."""
    return sorted(set(map(kind_of, get_available_device())))


@public(_PACKAGE)
def get_all_custom_device_type() -> list[str]:
    """The kinds of accelerator that plug-ins provide."""
    return sorted(set(map(kind_of, get_available_custom_device())))


@public(_PACKAGE)
def get_available_custom_device() -> list[str]:
    """The names of the accelerators that plug-ins provide."""
    return [name for name in get_available_device() if kind_of(name) not in (GPU, XPU)]


@public(_PACKAGE)
def is_available() -> bool:
    """Whether `device_count` finds an accelerator."""
    return device_count() > 0


@public(_PACKAGE)
def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether there is an accelerator that computes in bfloat16, or else lets the host do so."""
    if not is_available():
        return False
    found = accelerator(None)
    return including_emulation or found.supports([Spec((), bfloat16, found.device)])


@public(_PACKAGE)
def is_current_stream_capturing() -> bool:
    """Whether an accelerator is recording a graph. No Python of the caller's runs meanwhile."""
    return False


@public(_PACKAGE)
def current_device() -> int:
    """The number of the device in use."""
    return place_of(placement.chosen).get_device_id()


@public(_PACKAGE)
def empty_cache() -> None:
    """Give back the memory that the accelerator holds in reserve."""
    if is_available():
        accelerator(None).release_memory()


@contextlib.contextmanager
@public(_PACKAGE)
def device_guard(device: Any) -> Iterator[None]:
    """Put the new tensors of a `with` block on `device`."""
    outer = placement.chosen
    set_device(device)
    try:
        yield
    finally:
        set_device(outer)


@public(_PACKAGE)
def manual_seed(seed: int) -> None:
    """Restart the random draws of the device in use."""
    generators.seed(seed)


manual_seed_all = manual_seed


@public(_PACKAGE)
def get_rng_state(device: Any = None) -> generators.GeneratorState:
    """Where a device's random draws stand."""
    return generators.get_rng_state(device)[0]


@public(_PACKAGE)
def set_rng_state(new_state: generators.GeneratorState, device: Any = None) -> None:
    """Restore what `get_rng_state` gave."""
    generators.set_rng_state([new_state], device)


@public(_PACKAGE)
def get_device_properties(device: Any = None) -> DeviceProperties:
    """The name, generation, memory and processors of an accelerator."""
    found = accelerator(device).properties()
    return DeviceProperties(found.name, *found.capability, found.total_memory, found.processors)


@public(_PACKAGE)
def get_device_name(device: Any = None) -> str:
    """What its maker calls an accelerator."""
    return accelerator(device).properties().name


@public(_PACKAGE)
def get_device_capability(device: Any = None) -> tuple[int, int]:
    """An accelerator's generation, such as (9, 0)."""
    return accelerator(device).properties().capability


@public(_PACKAGE)
def memory_allocated(device: Any = None) -> int:
    """The bytes that tensors take on an accelerator."""
    return accelerator(device).memory().allocated


@public(_PACKAGE)
def memory_reserved(device: Any = None) -> int:
    """The bytes that have been taken from an accelerator, whether or not they are in use."""
    return accelerator(device).memory().reserved


@public(_PACKAGE)
def max_memory_allocated(device: Any = None) -> int:
    """The peak of `memory_allocated`."""
    return accelerator(device).memory().peak_allocated


@public(_PACKAGE)
def max_memory_reserved(device: Any = None) -> int:
    """The peak of `memory_reserved`."""
    return accelerator(device).memory().peak_reserved


@public(_PACKAGE, synonyms=("reset_max_memory_allocated", "reset_max_memory_reserved"))
def reset_peak_memory_stats(device: Any = None) -> None:
    """Start both peaks again from the present figures."""
    accelerator(device).reset_peaks()
