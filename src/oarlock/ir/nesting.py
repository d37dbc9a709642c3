"""Finding and replacing the leaves of attributes and arguments."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from oarlock.core.op import Op

_Leaf = TypeVar("_Leaf")
_PLAIN = frozenset([bool, int, float, str, type(None)])


def mapped(change: Callable[[_Leaf], Any], kind: type[_Leaf], value: Any) -> Any:
    """`value` with `change` applied to each `kind` in its sequences, dicts, slices and ops."""
    if isinstance(value, kind):
        return change(value)
    if type(value) in _PLAIN:
        return value
    if type(value) is tuple or isinstance(value, list):
        return type(value)([mapped(change, kind, part) for part in value])
    if _is_named_tuple(value):
        return value._make([mapped(change, kind, part) for part in value])
    if type(value) is dict:
        return {key: mapped(change, kind, part) for key, part in value.items()}
    if isinstance(value, slice):
        return slice(*mapped(change, kind, (value.start, value.stop, value.step)))
    if isinstance(value, Op):
        return type(value)(*mapped(change, kind, vars(value)["attributes"]))
    return value


def leaves(kind: type[_Leaf], value: Any) -> list[_Leaf]:
    """What `mapped` would change, in its order."""
    found: list[_Leaf] = []
    _gather(kind, [value], found)
    return found


def _gather(kind: type[_Leaf], parts: Iterable[Any], found: list[_Leaf]) -> None:
    for part in parts:
        if isinstance(part, kind):
            found.append(part)
        elif type(part) in _PLAIN:
            continue
        elif isinstance(part, Op):
            _gather(kind, vars(part)["attributes"], found)
        elif type(part) is tuple or isinstance(part, list) or _is_named_tuple(part):
            _gather(kind, part, found)
        elif type(part) is dict:
            _gather(kind, part.values(), found)
        elif isinstance(part, slice):
            _gather(kind, (part.start, part.stop, part.step), found)


def _is_named_tuple(value: object) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_make")
