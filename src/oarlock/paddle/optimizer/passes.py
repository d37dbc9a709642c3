"""The updates of all of a group's parameters, as one routine."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from oarlock.core.routines import Routines
from oarlock.core.tensor import Tensor

__all__: list[str] = []

Rule: TypeAlias = Callable[..., None]
"""`rule(trained, *slots, grad, rate, *settings, penalty=None)` changes the tensor and its slots.

It reaches no other tensor, and is the same object on every step. A `penalty` times the tensor
counts as part of the gradient.
"""
Update: TypeAlias = Callable[[Tensor], tuple[Rule, Sequence[Tensor]]]
"""Gives a parameter's rule and settings for one step."""
Row: TypeAlias = tuple[Rule, int, bool]
"""A rule, the number of its operands, and whether a penalty follows them."""


def alike(rule: Rule, settings: Sequence[Tensor] = (), **attributes: Any) -> Update:
    """The update that gives every parameter the same rule and settings."""
    pair = _with_attributes(rule, **attributes) if attributes else rule, settings
    return lambda parameter: pair


@functools.cache
def _with_attributes(rule: Rule, **attributes: Any) -> Rule:
    return functools.partial(rule, **attributes)


@functools.lru_cache(32)
def one_pass(rows: tuple[Row, ...]) -> Routines:
    """A function of the operands of all `rows`, which applies their rules."""

    def apply(*operands: Tensor) -> None:
        left = iter(operands)
        for rule, count, is_penalised in rows:
            given = [*itertools.islice(left, count)]
            rule(*given, penalty=next(left) if is_penalised else None)

    return Routines(apply)
