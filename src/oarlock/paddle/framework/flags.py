"""Paddle's global flags. They tune parts that Oarlock lacks, so most are only remembered."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oarlock.backends.cuda.precision import allows_tf32
from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks

__all__ = ["get_flags", "set_flags"]

_FIXED = ("FLAGS_check_nan_inf", "FLAGS_use_stride_kernel")
"""Flags that change what a program computes or raises, so that ignoring one would mislead."""


@functools.cache
def _flags() -> dict[str, Any]:
    return dict(
        json.loads(Path(__file__).with_name("paddle_flags.json").read_bytes()), **allows_tf32
    )


def _value_of(name: str) -> Any:
    if name not in _flags():
        raise ValueError(blame(f"`flags` must name flags of Paddle, but got {name!r}"))
    return _flags()[name]


@public()
def get_flags(flags: str | Sequence[str]) -> dict[str, Any]:
    """The value of one flag, or of each in a list, by name."""
    if not isinstance(flags, str | list | tuple):
        raise TypeError(blame(f"`flags` must be a name or a list, but got {type(flags).__name__}"))
    return {name: _value_of(name) for name in ([flags] if isinstance(flags, str) else flags)}


@public()
def set_flags(flags: dict[str, Any]) -> None:
    """Set flags by name. But for those about TF32, they are hints that `get_flags` gives back."""
    if not isinstance(flags, dict):
        raise TypeError(blame(f"`flags` must be a dict, but got {type(flags).__name__}"))
    for name, value in flags.items():
        kind = type(_value_of(name))
        if not isinstance(value, str if kind is str else int | float):
            raise RuntimeError(blame(f"{name} must be a {kind.__name__}, but got {value!r}"))
        if name in _FIXED and kind(value) != _value_of(name):
            raise checks.unsupported(f"{name}={value}")
    _flags().update({name: type(_value_of(name))(value) for name, value in flags.items()})
    allows_tf32.update(get_flags([*allows_tf32]))
