"""Values nested in lists, tuples, named tuples and dicts."""

from collections.abc import Callable
from typing import Any

from oarlock.core.errors import blame


def leaves(nest: Any) -> list[Any]:
    """The values in order. As in Paddle, those of a dict follow its sorted keys."""
    if isinstance(nest, dict):
        nest = [nest[key] for key in sorted(nest)]
    if isinstance(nest, list | tuple):
        return [leaf for part in nest for leaf in leaves(part)]
    return [nest]


def mapped(function: Callable[..., Any], *nests: Any) -> Any:
    """A nest like the first, of `function` applied to the values at each position of all."""
    first = nests[0]
    if any(_outline(other) != _outline(first) for other in nests[1:]):
        got = " and ".join(str(_outline(each)) for each in nests)
        raise ValueError(blame(f"the values must be nested alike, but got {got}"))
    if isinstance(first, dict):
        return {key: mapped(function, *[each[key] for each in nests]) for key in first}
    if isinstance(first, list | tuple):
        parts = [mapped(function, *each) for each in zip(*nests, strict=True)]
        return getattr(first, "_make", type(first))(parts)
    return function(*nests)


def _outline(nest: Any) -> object:
    if isinstance(nest, dict):
        return set(nest)
    return f"a sequence of {len(nest)}" if isinstance(nest, list | tuple) else "one value"
