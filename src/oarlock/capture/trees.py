"""Nested arguments and results, as a hashable outline and a list of leaves."""

import dataclasses
import types
from collections.abc import Callable, Iterator
from typing import Any

_LEAF = "leaf"
_PLAIN = (type(None), bool, int, str, bytes)


class _Held:
    """Any other object. It compares by identity, and stays alive so that its id stays its own."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Held) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def flatten(value: Any, is_leaf: Callable[[Any], bool], leaves: list[Any]) -> Any:
    """Add the leaves of `value` to `leaves`, and give all else about it."""
    kind = type(value)
    if is_leaf(value):
        leaves.append(value)
        return _LEAF
    if kind in _PLAIN:
        return kind, value
    if kind in (float, complex):
        return kind, repr(value)  # so that NaN equals itself, and the zeros differ
    if kind in (tuple, list) or (isinstance(value, tuple) and hasattr(value, "_make")):
        return kind, None, *[flatten(each, is_leaf, leaves) for each in value]
    if kind is slice:
        return (
            kind,
            None,
            *[flatten(x, is_leaf, leaves) for x in (value.start, value.stop, value.step)],
        )
    if kind is dict:
        return kind, tuple(value), *[flatten(each, is_leaf, leaves) for each in value.values()]
    if isinstance(value, dict) or _is_record(value):
        parts = [dict(value) if isinstance(value, dict) else {}, getattr(value, "__dict__", {})]
        return _Blank(value), None, flatten(parts, is_leaf, leaves)
    return _Held(value)


def unflatten(outline: Any, leaves: Iterator[Any]) -> Any:
    if outline is _LEAF:
        return next(leaves)
    if isinstance(outline, _Held):
        return outline.value
    kind, detail, *others = outline
    if kind in _PLAIN or kind in (float, complex):
        return detail if kind in _PLAIN else kind(detail)
    parts = [unflatten(each, leaves) for each in others]
    if isinstance(kind, _Blank):
        return kind.filled(*parts[0])
    if kind is dict:
        return dict(zip(detail, parts, strict=True))
    return kind(parts) if kind in (tuple, list) else kind(*parts)


def held_objects(outline: Any) -> Iterator[object]:
    if isinstance(outline, _Held):
        yield outline.value
    elif isinstance(outline, tuple):
        for part in outline[2:]:
            yield from held_objects(part)


def _is_record(value: object) -> bool:
    is_instance = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return hasattr(value, "__dict__") and (is_instance or isinstance(value, types.SimpleNamespace))


class _Blank:
    """Makes objects of one class of dict or record, without calling its constructor."""

    def __init__(self, model: object) -> None:
        self._kind, self._factory = type(model), getattr(model, "default_factory", None)

    def filled(self, items: dict[Any, Any], attributes: dict[str, Any]) -> object:
        made: Any = self._kind.__new__(self._kind)
        if self._factory is not None:
            made.default_factory = self._factory
        for key, value in items.items():
            made[key] = value
        if attributes:
            vars(made).update(attributes)
        return made

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Blank) and other._kind is self._kind

    def __hash__(self) -> int:
        return hash(self._kind)
