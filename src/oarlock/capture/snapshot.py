"""The reachable Python state at one moment: whether it still holds, and how to bring it back."""

import contextlib
import operator
import random
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from oarlock.backends.cpu.native_guards import guard
from oarlock.capture.reach import ATOMS, Attributes, Reach, getattr_or_none
from oarlock.core.tensor import Tensor

_TENSOR_FIELDS = ("buffer", "spec", "node")
_GRADIENT_NAMES = {"grad", "backward", "gradient", "minimize", "step"}
_GRADIENT_FIELDS = ("accumulated", "cleared")


class Snapshot:
    """Checking it runs no Python code for each item, since a model has thousands."""

    def __init__(
        self, reach: Reach, tensors: Iterable[Tensor] = (), fields: tuple[str, ...] = _TENSOR_FIELDS
    ) -> None:
        self._reach = reach
        self._entries = list(reach.entries.values())
        self._getters = [namespace.get for namespace, _ in self._entries]
        self._names = [name for _, name in self._entries]
        fields += _GRADIENT_FIELDS if reach.names & _GRADIENT_NAMES else ()
        every = {id(x): x for x in (*reach.tensors, *tensors)}.values()
        slots = [*reach.slots, *[(tensor, field) for tensor in every for field in fields]]
        self._slots = [slot for slot in slots if _is_set(*slot)]
        self._unset = [slot for slot in slots if not _is_set(*slot)]
        self._owners, self._fields = [s[0] for s in self._slots], [s[1] for s in self._slots]
        self._sized = [
            each.namespace if isinstance(each, Attributes) else each for each in reach.containers
        ]
        self._copies = [each.copy() for each in self._sized]
        self._views = [view for each in reach.containers for view in _contents(each) if view]
        self._arrays = [(each, each.tobytes()) for each in reach.arrays]
        self._lengths, self._values = self._now()
        self._is_untouched: Callable[[], bool] = lambda: False

    def _now(self) -> tuple[list[int], list[Any]]:
        named = map(operator.call, self._getters, self._names)
        fields = map(getattr, self._owners, self._fields)
        return [*map(len, self._sized)], [*named, *fields, *chain.from_iterable(self._views)]

    def quicken(self) -> None:
        """Prepare for many checks. Nothing may have changed yet."""
        lookups = zip(self._getters, self._names, strict=True)
        self._is_untouched = guard(self._sized, lookups, self._slots, self._views)

    def _is_equal(self) -> bool:
        try:
            lengths, values = self._now()
        except (AttributeError, ValueError):  # something was deleted
            return False
        return lengths == self._lengths and (
            all(map(operator.is_, values, self._values)) or _all_same(values, self._values)
        )

    def holds(self) -> bool:
        return (
            (self._is_untouched() or self._is_equal())
            and not (self._unset and any(_is_set(*slot) for slot in self._unset))
            and not (self._arrays and any(each.tobytes() != was for each, was in self._arrays))
        )

    def has_only_grown(self) -> bool:
        """Whether all that has changed is that lists got more plain values."""
        pairs = zip(self._sized, self._copies, strict=True)
        tails = [(now, now[len(was) :]) for now, was in pairs if type(now) is list]
        if not all(_is_plain(tail) for _, tail in tails):
            return False
        for now, tail in tails:
            del now[len(now) - len(tail) :]
        holds = self.holds()
        for now, tail in tails:
            now += tail
        return holds

    def restore(self) -> None:
        for now, was in zip(self._sized, self._copies, strict=True):
            if _identities(now) != _identities(was):
                now.clear()
                (now.update if isinstance(now, dict | set) else now.extend)(was)
        values = iter(self._values)
        for (namespace, name), value in zip(self._entries, values, strict=False):
            if namespace.get(name) is not value:
                self._assign(namespace, name, value)
        for (owner, name), value in zip(self._slots, values, strict=False):
            if getattr_or_none(owner, name) is not value:
                setattr(owner, name, value)
        for owner, name in self._unset:
            with contextlib.suppress(AttributeError):
                delattr(owner, name)
        for array, was in self._arrays:
            if array.tobytes() != was:
                array[...] = np.frombuffer(was, array.dtype).reshape(array.shape)

    def _assign(self, namespace: Any, name: str, value: Any) -> None:
        if isinstance(namespace, dict):
            namespace[name] = value
            return
        for each in self._reach.objects.values():  # a class shows only a view of its namespace
            if isinstance(each, type) and vars(each) == namespace:
                setattr(each, name, value)


class Randomness:
    """The state of Python's and NumPy's generators. A graph would repeat their draws for ever."""

    def __init__(self, reach: Reach) -> None:
        kinds = random.Random, np.random.RandomState, np.random.Generator
        found = [each for each in reach.objects.values() if isinstance(each, kinds)]
        usable = [each for each in found if not isinstance(each, random.SystemRandom)]
        self._generators: list[Any] = [random, np.random, *usable]
        self._states = [*map(_state_of, self._generators)]

    def holds(self) -> bool:
        return repr([*map(_state_of, self._generators)]) == repr(self._states)

    def restore(self) -> None:
        for generator, state in zip(self._generators, self._states, strict=True):
            if hasattr(generator, "bit_generator") and generator is not np.random:
                generator.bit_generator.state = state
            elif hasattr(generator, "setstate"):
                generator.setstate(state)
            else:
                generator.set_state(state)


def _contents(container: Any) -> list[Iterable[Any]]:
    """Live views of what a container holds."""
    if isinstance(container, Attributes):
        return [container.namespace.values()] if container.is_all_read else []
    return [container, container.values()] if isinstance(container, dict) else [container]


def _identities(container: Any) -> list[int]:
    return [id(item) for view in _contents(container) for item in view]


def _state_of(generator: Any) -> Any:
    if hasattr(generator, "bit_generator") and generator is not np.random:
        return generator.bit_generator.state
    if hasattr(generator, "getstate"):
        return generator.getstate()
    name, words, *others = generator.get_state()
    return name, words.tolist(), *others


def _is_set(owner: object, name: str) -> bool:
    try:
        getattr(owner, name)
    except (AttributeError, ValueError):
        return False
    return True


def _all_same(values: Sequence[Any], earlier: Sequence[Any]) -> bool:
    return all(
        a is b or (type(a) is type(b) and isinstance(a, ATOMS) and repr(a) == repr(b))
        for a, b in zip(values, earlier, strict=True)
    )


def _is_plain(value: object) -> bool:
    return (
        all(map(_is_plain, value)) if isinstance(value, list | tuple) else isinstance(value, ATOMS)
    )
