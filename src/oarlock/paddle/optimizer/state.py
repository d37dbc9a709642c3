"""What an optimizer remembers about its parameters, under the keys of Paddle's checkpoints."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached, from_array
from oarlock.paddle._args import values_of
from oarlock.paddle.framework import names
from oarlock.paddle.tensor.conversion import to_tensor

__all__: list[str] = []

_MASTERS = "master_weights"


class State:
    """One parameter's slots: tensors of its shape, and numbers that stay on the host."""

    def __init__(self, parameter: Tensor, master: Tensor | None) -> None:
        self.parameter = parameter
        self.master = master
        """A float32 copy that is trained in the place of a narrower parameter."""
        self.slots: dict[str, Any] = {}
        self.keys: dict[str, str] = {}


class States(dict[int, State]):
    """The states by their parameters' ids. Each is made at its parameter's first update."""

    def __init__(self) -> None:
        self._loaded: dict[str, Any] = {}  # entries that wait for their state to be made
        self._loaded_masters: dict[str, Tensor] = {}
        self._loaded_keys: dict[str, str] = {}
        self._is_resumed = False

    def add(
        self, parameter: Tensor, slots: Mapping[str, float | None], prefix: str, has_master: bool
    ) -> State:
        """Start a state. A slot is a number, or None for zeros of the parameter's shape."""
        spec, owner = parameter.spec, parameter.name
        dtype = spec.dtype.widened
        state = State(parameter, ops.copy(parameter, dtype) if has_master else None)
        owner = f"{owner}_fp32_master_0" if has_master else owner
        for slot, start in slots.items():
            state.slots[slot] = (
                ops.full(spec.shape, 0, dtype, spec.device) if start is None else start
            )
            state.keys[slot] = names.generate(f"{owner}_{prefix}{slot}")
        if self._is_resumed:
            self._restore(state)
        self[id(parameter)] = state
        return state

    def saved(self) -> dict[str, Any]:
        entries, masters = dict(self._loaded), dict(self._loaded_masters)
        for state in self.values():
            dtype = state.parameter.spec.dtype.widened
            for slot, key in state.keys.items():
                value = state.slots[slot]
                if not isinstance(value, Tensor):
                    value = from_array(np.array([value], dtype.numpy))
                value.name = key
                entries[key] = value
            if state.master is not None:
                masters[state.parameter.name] = state.master
        return entries | {_MASTERS: masters} if masters else entries

    def load(self, entries: Mapping[str, Any]) -> None:
        masters = entries.get(_MASTERS, {})
        self._loaded_masters = {key: _copied(value, key) for key, value in masters.items()}
        self._loaded = {key: _copied(entries[key], key) for key in entries if key != _MASTERS}
        self._loaded_keys = {_stem(key): key for key in self._loaded}
        self._is_resumed = bool(entries)
        for state in self.values():
            self._restore(state)

    def _restore(self, state: State) -> None:
        found = {slot: self._key_for(state, slot) for slot in state.keys}
        state.keys = found
        for slot, key in found.items():
            value = self._loaded.pop(key)
            if isinstance(state.slots[slot], Tensor):
                ops.write(state.slots[slot], value)
            else:
                state.slots[slot] = float(values_of(value).item())
        if state.master is not None and state.parameter.name in self._loaded_masters:
            ops.write(state.master, self._loaded_masters.pop(state.parameter.name))

    def _key_for(self, state: State, slot: str) -> str:
        own = state.keys[slot]
        key = self._loaded_keys.get(_stem(own), own)
        if key not in self._loaded:
            hint = "build the model in the same order, or under paddle.utils.unique_name.guard()"
            raise AssertionError(blame(f"`state_dict` must hold `{own}`, but does not; {hint}"))
        current, got = state.slots[slot], self._loaded[key].spec.shape
        wanted = current.spec.shape if isinstance(current, Tensor) else (1,)
        if got != wanted:
            problem = f"`{key}` must have shape {list(wanted)}, but got {list(got)}"
            raise AssertionError(blame(problem))
        return key


def _stem(key: str) -> str:
    """A key without its last number, which only counts the optimizers that a parameter has had."""
    return key.rpartition("_")[0]


def _copied(value: Any, key: str) -> Tensor:
    if not isinstance(value, Tensor | np.ndarray):
        raise TypeError(
            blame(f"`{key}` must be a Tensor or an array, but got {type(value).__name__}")
        )
    copy = ops.copy(detached(value)) if isinstance(value, Tensor) else to_tensor(value)
    copy.name = key  # type: ignore[attr-defined]
    return copy
