"""Paddle's counted names, such as `linear_0.w_0`. Optimizer checkpoints are keyed by them."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterator

from oarlock.core.errors import blame
from oarlock.paddle._public import public


class Names:
    """A counter for each key, and the names that parameters have taken."""

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix
        self.counters: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
        self.taken: set[str] = set()


_current = Names()


@public("paddle.utils.unique_name")
def generate(key: str) -> str:
    """`key_0` at the first call with this key, then `key_1`, and so on."""
    return f"{_current.prefix}{key}_{next(_current.counters[key])}"


@contextlib.contextmanager
@public("paddle.utils.unique_name")
def guard(new_generator: str | bytes | None = None) -> Iterator[None]:
    """Count names from 0 again inside a `with` block, with an optional prefix."""
    global _current
    prefix = new_generator.decode() if isinstance(new_generator, bytes) else new_generator or ""
    if not isinstance(prefix, str):
        raise TypeError(blame(f"`new_generator` must be a prefix or None, but got {prefix!r}"))
    outer, _current = _current, Names(prefix)
    try:
        yield
    finally:
        _current = outer


@public("paddle.utils.unique_name")
def switch(
    new_generator: Names | None = None, new_para_name_checker: set[str] | None = None
) -> tuple[Names, set[str]]:
    """Count names from 0 again, or go on from what an earlier call gave. Gives the old state."""
    global _current
    if not isinstance(new_generator, Names | None):
        wanted = "be None, or what `switch` gave"
        raise TypeError(blame(f"`new_generator` must {wanted}, but got {new_generator!r}"))
    old = _current, _current.taken
    _current = new_generator or Names()
    _current.taken = set() if new_para_name_checker is None else new_para_name_checker
    return old


def claim(name: str) -> str:
    """Reserve a name that the user chose for a parameter."""
    if name in _current.taken:
        raise ValueError(blame(f"a parameter's `name` must be new, but {name!r} is taken"))
    _current.taken.add(name)
    return name
