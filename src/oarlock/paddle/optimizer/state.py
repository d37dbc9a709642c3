"""What an optimizer remembers about its parameters, under the keys of Paddle's checkpoints."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from oarlock import ops
from oarlock.core.dim import Shape
from oarlock.core.dtype import DType
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle._execution import lasting
from oarlock.paddle.framework import names
from oarlock.paddle.tensor.conversion import to_tensor

__all__: list[str] = []

_MASTERS = "master_weights"


class Slot(NamedTuple):
    """How a tensor of state starts: by default like the parameter, and in float32 or wider."""

    start: float = 0.0
    shape: Shape | None = None
    dtype: DType | None = None


class State:
    """The tensors that an optimizer keeps for one parameter, in the order of its slots."""

    def __init__(self, parameter: Tensor, master: Tensor | None) -> None:
        self.parameter = parameter
        self.master = master
        """A float32 copy that is trained in the place of a narrower parameter."""
        self.slots: dict[str, Tensor] = {}
        self.keys: dict[str, str] = {}


class States(dict[int, State]):
    """The states by their parameters' ids. Each is made at its parameter's first update."""

    def __init__(self) -> None:
        self._resumed: _Checkpoint | None = None

    def add(
        self, parameter: Tensor, slots: Mapping[str, Slot], prefix: str, has_master: bool
    ) -> State:
        spec, owner = parameter.spec, parameter.name
        wide = spec.dtype.widened
        state = State(parameter, None)
        if has_master:
            owner = f"{owner}_fp32_master_0"
            state.master = lasting(owner, lambda: ops.copy(parameter, wide))
            state.master.name = owner
        for name, (start, shape, dtype) in slots.items():
            first = functools.partial(
                ops.full, shape or spec.shape, start, dtype or wide, spec.device
            )
            state.keys[name] = names.generate(f"{owner}_{prefix}{name}")
            state.slots[name] = lasting(state.keys[name], first)
        if self._resumed is not None:
            self._resumed.restore(state)
        self[id(parameter)] = state
        return state

    def saved(self) -> dict[str, Any]:
        waiting = self._resumed or _Checkpoint({})
        entries, masters = dict(waiting.entries), dict(waiting.masters)
        for state in self.values():
            for slot, key in state.keys.items():
                value = state.slots[slot]
                value.name = key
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
        state.keys, device = self.keys_for(state), state.parameter.spec.device
        for slot, key in state.keys.items():
            ops.write(state.slots[slot], ops.transfer(self.entries.pop(key), device))
        if state.master is not None and state.parameter.name in self.masters:
            ops.write(state.master, ops.transfer(self.masters.pop(state.parameter.name), device))

    def keys_for(self, state: State) -> dict[str, str]:
        """The key of each slot's entry, which must be there and fit."""
        return {slot: self._key_for(own, state.slots[slot]) for slot, own in state.keys.items()}

    def _key_for(self, own: str, current: Tensor) -> str:
        key = self._keys_by_stem.get(_stem(own), own)
        if key not in self.entries:
            hint = "build the model in the same order, or under paddle.utils.unique_name.guard()"
            raise AssertionError(blame(f"`state_dict` must hold `{own}`, but does not; {hint}"))
        got, wanted = self.entries[key].spec.shape, current.spec.shape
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
    copy.name = key
    return copy
