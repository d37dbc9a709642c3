"""The other ways in which libraries ask about the mode and the device."""

import functools
from collections.abc import Callable
from typing import Any

from oarlock.core.placement import current_device
from oarlock.paddle._execution import in_dynamic_mode
from oarlock.paddle.device.places import Place, place_of

in_dygraph_mode = in_dynamic_mode


def in_pir_mode() -> bool:
    """Whether calls build a static program."""
    return not in_dynamic_mode()


def use_pir_api() -> bool:
    """Whether static programs are of Paddle 3's kind. They always are."""
    return True


in_dynamic_or_pir_mode = use_pir_api


def dygraph_only(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function refuse to run in static mode."""

    @functools.wraps(function)
    def checked(*args: Any, **keywords: Any) -> Any:
        if not in_dynamic_mode():
            raise AssertionError(f"`{function.__name__}` needs paddle.disable_static() first")
        return function(*args, **keywords)

    return checked


def _current_expected_place() -> Place:
    return place_of(current_device())
