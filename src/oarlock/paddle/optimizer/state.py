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
        self._resumed: _Checkpoint | None = None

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
        if self._resumed is not None:
            self._resumed.restore(state)
        self[id(parameter)] = state
        return state

    def saved(self) -> dict[str, Any]:
        waiting = self._resumed or _Checkpoint({})
        entries, masters = dict(waiting.entries), dict(waiting.masters)
        for state in self.values():
            dtype = state.parameter.spec.dtype.widened
            for slot, key in state.keys.items():
                value = state.slots[slot]
                if not isinstance(value, Tensor):
                    value = from_array(np.array([value], dtype.numpy))
                value.name = key  # type: ignore[attr-defined]
                entries[key] = value
            if state.master is not None:
                masters[state.parameter.name] = state.master
        return entries | {_MASTERS: masters} if masters else entries

    def load(self, entries: Mapping[str, Any]) -> None:
        """Restore the states that exist, all or none, and keep the rest for those to come."""
        checkpoint = _Checkpoint(entries)
        for state in self.values():
            checkpoint.keys_for(state)
        for state in self.values():
            checkpoint.restore(state)
        self._resumed = checkpoint if entries else None


class _Checkpoint:
    """The entries of a state dict that no state has taken yet."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        masters = entries.get(_MASTERS, {})
        self.masters = {key: _copied(value, key) for key, value in masters.items()}
        self.entries = {key: _copied(entries[key], key) for key in entries if key != _MASTERS}
        self._keys_by_stem = {_stem(key): key for key in self.entries}

    def restore(self, state: State) -> None:
        state.keys = self.keys_for(state)
        for slot, key in state.keys.items():
            value = self.entries.pop(key)
            if isinstance(state.slots[slot], Tensor):
                ops.write(state.slots[slot], value)
            else:
                state.slots[slot] = float(values_of(value).item())
        if state.master is not None and state.parameter.name in self.masters:
            ops.write(state.master, self.masters.pop(state.parameter.name))

    def keys_for(self, state: State) -> dict[str, str]:
        """The key of each slot's entry, which must be there and fit."""
        return {slot: self._key_for(own, state.slots[slot]) for slot, own in state.keys.items()}

    def _key_for(self, own: str, current: Tensor | float) -> str:
        key = self._keys_by_stem.get(_stem(own), own)
        if key not in self.entries:
            hint = "build the model in the same order, or under paddle.utils.unique_name.guard()"
            raise AssertionError(blame(f"`state_dict` must hold `{own}`, but does not; {hint}"))
        got = self.entries[key].spec.shape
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
