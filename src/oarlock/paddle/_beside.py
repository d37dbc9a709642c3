"""Finds the device that a call is about, so that what it makes for itself can lie there too."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from oarlock.core import placement
from oarlock.core.placement import current_device, on_device
from oarlock.core.spec import CPU
from oarlock.core.tensor import Tensor

_Function = TypeVar("_Function", bound=Callable[..., Any])


def device_among(values: Iterable[Any]) -> str | None:
    """That of the first tensor off the CPU, or of the first in a list; None without tensors."""
    found = None
    for value in values:
        if isinstance(value, list | tuple) and value:
            value = value[0]
        if isinstance(value, Tensor) and not value.spec.is_number:
            found = value.spec.device
            if found != CPU:
                break
    return found


def _held_by(value: object) -> Iterable[Any]:
    """A layer's parameters, or the attributes of an object such as a distribution."""
    parameters = getattr(type(value), "parameters", None)
    return parameters(value) if callable(parameters) else getattr(value, "__dict__", {}).values()


def beside_its_tensors(function: _Function) -> _Function:
    """For what has no shortcut. Without tensor arguments, those that the first one holds decide."""

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        if not placement.uses_devices:
            return function(*args, **keywords)
        given = [*args, *keywords.values()]
        device = device_among(given) or device_among(_held_by(given[0]) if given else ())
        with on_device(device or current_device()):
            return function(*args, **keywords)

    return cast(_Function, call)
