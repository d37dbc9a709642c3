"""Choosing among attention kernels. There is only one, so the choice is a hint."""

import contextlib
import enum
from collections.abc import Sequence
from typing import Any

from oarlock.core.errors import blame
from oarlock.paddle._public import public

__all__ = ["SDPBackend", "sdpa_kernel"]


class SDPBackend(enum.IntEnum):
    """The kernels that Paddle has."""

    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2


@public("paddle.nn.attention")
def sdpa_kernel(
    backends: SDPBackend | Sequence[SDPBackend], set_priority: bool = False
) -> contextlib.AbstractContextManager[Any]:
    """A hint, for a `with` block, that changes nothing."""
    listed = backends if isinstance(backends, list | tuple) else [backends]
    if not all(isinstance(each, SDPBackend) for each in listed):
        raise TypeError(blame(f"`backends` must hold SDPBackends, but got {backends!r}"))
    if not listed:
        raise ValueError(blame("`backends` must name at least one kernel"))
    return contextlib.nullcontext({})
