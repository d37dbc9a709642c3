"""The options that the spellings share."""

import math
from typing import Any

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.functional.attention import (
    masked,
)

Pair = tuple[Tensor, Tensor | None]


def refuse(**options: Any) -> None:
    for name, value in options.items():
        if isinstance(value, Tensor) or value:
            raise checks.unsupported(f"`{name}`")


def log_totals(scores: Tensor, seen: Tensor) -> Tensor:
    return ops.logsumexp(masked(scores, seen), (3,))


def unpacked(qkv: Tensor, rank: int) -> tuple[Tensor, Tensor, Tensor]:
    """The parts of [..., groups + 2, heads, features]: the key and the value come last."""
    *leading, parts, heads, features = checks.ranked(qkv, "qkv", rank).spec.shape
    if parts < 3:
        raise ValueError(blame(f"`qkv` must hold 3 parts or more, but got {parts}"))
    query = ops.reshape(qkv[..., :-2, :, :], (*leading, (parts - 2) * heads, features))
    return query, qkv[..., -2, :, :], qkv[..., -1, :, :]


def in_window(after: Tensor, left: int, right: int) -> Tensor:
    """Whether a key is at most `left` before its query and `right` after it. -1 is no limit."""
    return ops.logical_and(
        after >= (-math.inf if left < 0 else -left), after <= (math.inf if right < 0 else right)
    )
