"""A layer's tensors as a dict, and back."""

import warnings
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle.framework import checks
from oarlock.paddle.nn.layer.hooks import Hook, HookHandle, Hooks
from oarlock.paddle.nn.layer.tree import Tree
from oarlock.paddle.tensor.conversion import to_tensor

_State: TypeAlias = dict[str, Tensor]


class Unmatched(NamedTuple):
    """The keys that a layer wanted and did not get, and those that it had no use for."""

    missing_keys: list[str]
    unexpected_keys: list[str]


class Stateful(Tree):
    """The part of Layer that saves and restores its tensors."""

    def __init__(self) -> None:
        super().__init__()
        self._state_dict_hooks: Hooks = OrderedDict()

    def register_state_dict_hook(self, hook: Hook) -> HookHandle:
        """Run `hook(state)` at the end of `state_dict`. A result other than None replaces it."""
        return HookHandle(self._state_dict_hooks, hook)

    def state_dict(self, *given: Any, **named: Any) -> _State:
        """The parameters and persistable buffers by dotted name. They are not copies.

        It takes (destination, include_sublayers, structured_name_prefix, use_hook, keep_vars),
        or torch's (destination, prefix, keep_vars), which detaches the tensors by default.
        """
        if "prefix" in named or (len(given) > 1 and isinstance(given[1], str)):
            return self._collect_as_torch(*given, **named)
        return self._collect_state(*given, **named)

    def to_static_state_dict(
        self,
        destination: _State | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> _State:
        """`state_dict`, with the buffers that are not persistable too."""
        options = include_sublayers, structured_name_prefix, use_hook, keep_vars
        return self._collect_state(destination, *options, all_buffers=True)

    def get_extra_state(self) -> Any:
        """Only for subclasses to define. As in Paddle, `state_dict` does not call it."""
        raise RuntimeError(blame(f"{type(self).__name__} does not define `get_extra_state`"))

    def sharded_state_dict(self, structured_name_prefix: str = "") -> NoReturn:
        """Belongs to distributed checkpoints."""
        raise checks.unsupported("`sharded_state_dict`")

    def full(self, aoa_config: Any = None, **kwargs: Any) -> NoReturn:
        """Belongs to distributed checkpoints."""
        raise checks.unsupported("`full`")

    def _collect_as_torch(
        self, destination: _State | None = None, prefix: str = "", keep_vars: bool = False
    ) -> _State:
        return self._collect_state(destination, True, prefix, True, keep_vars)

    def _collect_state(
        self,
        destination: _State | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
        *,
        all_buffers: bool = False,
    ) -> _State:
        state = OrderedDict() if destination is None else destination
        left_out = () if all_buffers else self._non_persistable_buffer_names_set
        for name, tensor in [*self._parameters.items(), *self._buffers.items()]:
            if tensor is not None and name not in left_out:
                state[structured_name_prefix + name] = tensor if keep_vars else detached(tensor)
        for name, layer in self._sub_layers.items() if include_sublayers else ():
            if layer is not None:
                prefix = f"{structured_name_prefix}{name}."
                state = layer._collect_state(
                    state, True, prefix, use_hook, keep_vars, all_buffers=all_buffers
                )
        for hook in list(self._state_dict_hooks.values()) if use_hook else ():
            changed = hook(state)
            state = state if changed is None else changed
        return state

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Copy tensors or arrays in, and return the missing keys and the unused ones.

        An entry that is absent or has the wrong shape is skipped with a warning. Without
        `use_structured_name`, the keys are the tensors' own names.
        """
        missing, matches = [], []
        for path, tensor in self._collect_state({}, use_hook=False).items():
            key = path if use_structured_name else tensor.name
            value = None if state_dict.get(key) is None else _entry_for(tensor, state_dict, key)
            if value is not None and value.spec.shape == tensor.spec.shape:
                matches.append((key, tensor, value))
                continue
            missing.append(key)
            got = "no entry" if value is None else f"shape {list(value.spec.shape)}"
            wanted = f"`{key}` needs shape {list(tensor.spec.shape)}"
            warnings.warn(blame(f"{wanted}, but got {got}, so it is skipped"), stacklevel=2)
        for _, tensor, value in matches:
            tensor.set_value(value)
        used = {key for key, _, _ in matches}
        return missing, [key for key in state_dict if key not in used]

    set_dict = load_dict = set_state_dict

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Unmatched:
        """`set_state_dict`, which with `strict` then raises if any key went unmatched."""
        if assign:
            raise checks.unsupported("`assign`")
        keys = Unmatched(*self.set_state_dict(state_dict))
        if strict and any(keys):
            got = f"lacks {keys.missing_keys} and has {keys.unexpected_keys} to spare"
            raise RuntimeError(blame(f"`state_dict` must match the layer, but {got}"))
        return keys


def _entry_for(tensor: Tensor, state_dict: Mapping[str, Any], key: str) -> Tensor:
    value = state_dict[key]
    if isinstance(value, np.ndarray | np.generic):
        value = to_tensor(value)
    found = args.tensor(value, key, AssertionError)
    if found.spec.dtype is not tensor.spec.dtype and found.spec.shape == tensor.spec.shape:
        wanted, got = tensor.spec.dtype.label, found.spec.dtype.label
        raise AssertionError(blame(f"`{key}` must be {wanted}, but got {got}"))
    return found
