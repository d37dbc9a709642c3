"""The tables of a layer's parameters, buffers and sublayers."""

from collections import OrderedDict
from typing import Any
from weakref import ref

__all__: list[str] = []


class Members(OrderedDict[str, Any]):
    """A table whose entries are also instance attributes of its owner.

    So `self.weight` needs no `__getattr__`, which would slow every read of every attribute, and
    programs that edit `layer._sub_layers` directly still see their change.
    """

    def __init__(self, owner: object, entries: Any = ()) -> None:
        self._owner = ref(owner)  # a cycle would keep a dropped model's memory until a collection
        super().__init__(entries)

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, value)
        owner = self._owner()
        # A sublayer called "apply" or "eval" must not hide the method.
        if owner is not None and not callable(getattr(type(owner), str(name), None)):
            vars(owner)[name] = value

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        if (owner := self._owner()) is not None:
            vars(owner).pop(name, None)

    def pop(self, name: str, *default: Any) -> Any:
        if name not in self and default:
            return default[0]
        value = self[name]
        del self[name]
        return value

    def popitem(self, last: bool = True) -> tuple[str, Any]:
        name = next(reversed(self) if last else iter(self), "")
        return name, self.pop(name)

    def clear(self) -> None:
        for name in list(self):
            del self[name]

    def copy(self) -> Any:
        return OrderedDict(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a plain table, which `Tree.__setstate__` ties to its new owner."""
        return OrderedDict, (), None, None, iter(self.items())
