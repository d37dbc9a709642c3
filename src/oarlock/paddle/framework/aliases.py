"""Second spellings of a method's keywords. `@public` does the same for functions."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from oarlock.paddle._public import _with_spellings

_Method = TypeVar("_Method", bound=Callable[..., Any])


def with_aliases(**aliases: str) -> Callable[[_Method], _Method]:
    """Let each keyword here stand for the parameter that it names."""
    return lambda method: cast(_Method, _with_spellings(method, "paddle.nn", aliases, False, None))
