"""Finding and replacing the leaves of attributes and arguments."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from oarlock.core.op import Op

_Leaf = TypeVar("_Leaf")
_PLAIN = frozenset([bool, int, float, str, type(None)])


def mapped(change: Callable[[_Leaf], Any], kind: type[_Leaf], value: Any) -> Any:
    """`value` with `change` applied to each `kind` in its sequences, dicts, slices and ops."""

    def visit(part: Any) -> Any:
        if isinstance(part, kind):
            return change(part)
        if type(part) in _PLAIN:
            return part
        if type(part) is tuple or isinstance(part, list):
            return type(part)(map(visit, part))
        if _is_named_tuple(part):
            return part._make(map(visit, part))
        if type(part) is dict:
            return {key: visit(each) for key, each in part.items()}
        if isinstance(part, slice):
            return slice(*visit((part.start, part.stop, part.step)))
        if isinstance(part, Op):
            return type(part)(*visit(vars(part)["attributes"]))
        return part

    return visit(value)


def leaves(kind: type[_Leaf], value: Any) -> list[_Leaf]:
    """What `mapped` would change, in its order."""
    found: list[_Leaf] = []

    def visit(parts: Iterable[Any]) -> None:
        for part in parts:
            if isinstance(part, kind):
                found.append(part)
            elif type(part) in _PLAIN:
                continue
            elif type(part) is tuple or isinstance(part, list) or _is_named_tuple(part):
                visit(part)
            elif type(part) is dict:
                visit(part.values())
            elif isinstance(part, slice):
                visit((part.start, part.stop, part.step))
            elif isinstance(part, Op):
                visit(vars(part)["attributes"])

    visit([value])
    return found


def _is_named_tuple(value: object) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_make")
