"""Values nested in lists, tuples and dicts. Those of a dict are taken by its sorted keys."""

from collections.abc import Callable, Iterator
from typing import Any

from oarlock.core.errors import blame
from oarlock.paddle._nests import leaves
from oarlock.paddle._public import public

__all__ = [
    "assert_same_structure", "flatten", "is_sequence", "map_structure", "pack_sequence_as",
    "to_sequence",
]  # fmt: skip


@public("paddle.utils")
def is_sequence(seq: object) -> bool:
    """Whether a value holds others."""
    return isinstance(seq, list | tuple | dict)


@public("paddle.utils")
def to_sequence(nest: Any) -> Any:
    """A nest as it is, and any other value in a list."""
    return nest if is_sequence(nest) else [nest]


@public("paddle.utils")
def flatten(nest: Any) -> list[Any]:
    """The values of a nest, in order."""
    return leaves(nest)


@public("paddle.utils")
def pack_sequence_as(structure: Any, flat_sequence: Any) -> Any:
    """A nest like `structure`, of the values in `flat_sequence`."""
    if not is_sequence(flat_sequence):
        got = type(flat_sequence).__name__
        raise TypeError(blame(f"`flat_sequence` must be a list or a tuple, but got {got}"))
    if (wanted := len(leaves(structure))) != len(flat_sequence):
        raise ValueError(
            blame(f"the structure takes {wanted} values, but got {len(flat_sequence)}")
        )
    values = flat_sequence.values() if isinstance(flat_sequence, dict) else flat_sequence
    return _filled(structure, iter(values))


@public("paddle.utils")
def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    """A nest like the first, of `func` applied to the values at each position of all."""
    flat = list(map(leaves, structure))
    if len(counts := {len(each) for each in flat}) != 1:
        raise ValueError(
            blame(f"the nests must hold equally many values, but got {sorted(counts)}")
        )
    return _filled(structure[0], iter([func(*values) for values in zip(*flat, strict=True)]))


@public("paddle.utils")
def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, skip_if: Callable[[Any], bool] | None = None
) -> None:
    """Raise unless two values are nested alike, leaving out the parts that `skip_if` picks."""
    if skip_if is not None and (skip_if(nest1) or skip_if(nest2)):
        return
    both = is_sequence(nest1) and is_sequence(nest2)
    if both and check_types and type(nest1) is not type(nest2):
        got = f"{type(nest1).__name__} and {type(nest2).__name__}"
        raise TypeError(blame(f"the values must be nested in the same types, but got {got}"))
    outlines = [_outline(each, check_types) for each in (nest1, nest2)]
    if outlines[0] != outlines[1]:
        raise ValueError(blame(f"the values must be nested alike, but got {outlines}"))
    for one, other in zip(_parts(nest1), _parts(nest2), strict=True) if both else ():
        assert_same_structure(one, other, check_types, skip_if)


def _parts(nest: Any) -> list[Any]:
    return [nest[key] for key in sorted(nest)] if isinstance(nest, dict) else list(nest)


def _outline(nest: Any, with_keys: bool) -> str:
    if with_keys and isinstance(nest, dict):
        return f"the keys {sorted(nest)}"
    return f"{len(nest)} parts" if is_sequence(nest) else "one value"


def _filled(nest: Any, values: Iterator[Any]) -> Any:
    if not is_sequence(nest):
        return next(values)
    parts = [_filled(part, values) for part in _parts(nest)]
    if isinstance(nest, dict):
        by_key = dict(zip(sorted(nest), parts, strict=True))
        return type(nest)((key, by_key[key]) for key in nest)
    return getattr(nest, "_make", type(nest))(parts)
