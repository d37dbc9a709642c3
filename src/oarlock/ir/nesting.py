"""Finding and replacing the leaves of attributes and arguments."""

from collections.abc import Callable
from typing import Any, TypeVar

from oarlock.core.op import Op

_Leaf = TypeVar("_Leaf")


def mapped(change: Callable[[_Leaf], Any], kind: type[_Leaf], value: Any) -> Any:
    """`value` with `change` applied to each `kind` in its sequences, dicts, slices and ops."""

    def visit(part: Any) -> Any:
        if isinstance(part, kind):
            return change(part)
        if type(part) is tuple or isinstance(part, list):
            return type(part)(map(visit, part))
        if isinstance(part, tuple) and hasattr(part, "_make"):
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
    found: list[_Leaf] = []
    mapped(found.append, kind, value)
    return found
