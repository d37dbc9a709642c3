"""Edge cases derived from an ordinary one. Each is a case line in its own right."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from oarlock.check.cases import Case
from oarlock.check.sweeps import bad_arguments, contents, shapes
from oarlock.check.sweeps.editing import Original, Variant

__all__ = ["KINDS", "MAX_PER_KIND", "Derived", "derive"]

MAX_PER_KIND = 128

_SWEEPS: dict[str, Callable[[Original], Iterator[Variant]]] = {
    "zero-size": shapes.zero_size,
    "zero-dim": shapes.zero_dim,
    "dtypes": contents.dtypes,
    "strides": shapes.strides,
    "values": contents.values,
    "bad-args": bad_arguments.bad_arguments,
    "big": shapes.big,
}
KINDS = tuple(_SWEEPS)


class Derived(NamedTuple):
    """If `invalid`, the call may raise but must not crash. If `must_raise`, it may not return."""

    case: Case
    kind: str
    note: str
    invalid: bool
    must_raise: bool


def derive(case: Case, kinds: Iterable[str]) -> Iterator[Derived]:
    """Variants of `case`, made on demand, none twice and at most MAX_PER_KIND of a kind."""
    kinds = list(dict.fromkeys(kinds))
    if unknown := [kind for kind in kinds if kind not in _SWEEPS]:
        raise ValueError(f"unknown sweep `{unknown[0]}`: choose from {', '.join(KINDS)}")
    original = Original(case)
    seen = {case}

    def fresh(kind: str) -> Iterator[Derived]:
        for variant in _SWEEPS[kind](original):
            if variant.case not in seen:
                seen.add(variant.case)
                invalid = variant.invalid or kind == "bad-args"
                yield Derived(variant.case, kind, variant.note, invalid, variant.must_raise)

    return itertools.chain.from_iterable(
        itertools.islice(fresh(kind), MAX_PER_KIND) for kind in kinds
    )
