"""`Layer`, the base of every model."""

import re
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from oarlock import ops
from oarlock.autograd.leaves import clear_grad
from oarlock.core.errors import blame
from oarlock.core.mode import mode, using
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks, names
from oarlock.paddle.framework.aliases import with_aliases
from oarlock.paddle.framework.initializers import Initializer
from oarlock.paddle.framework.parameter import AttrLike, Parameter, new_parameter
from oarlock.paddle.nn.layer.hooks import Hook, Hooked, HookHandle, Hooks
from oarlock.paddle.nn.layer.members import Members
from oarlock.paddle.tensor.conversion import to_tensor
from oarlock.paddle.tensor.dtypes import dtype_or_default

__all__ = ["Layer"]

_TABLES = ("_parameters", "_sub_layers", "_buffers")
_WORD_START = re.compile(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


@public("paddle.nn")
class Layer(Hooked):
    """A computation with parameters, buffers and sublayers.

    Assigning a Parameter or a Layer to an attribute registers it. Any other tensor becomes a
    buffer that `state_dict` leaves out.
    """

    _parameters: Members
    _sub_layers: Members
    _buffers: Members

    def __init__(self, name_scope: str | None = None, dtype: args.DTypeLike = "float32") -> None:
        super().__init__()
        self.training = True
        self._full_name = names.generate(
            name_scope or _WORD_START.sub("_", type(self).__name__).lower()
        )
        self._dtype = dtype
        self._non_persistable_buffer_names_set: set[str] = set()
        self._state_dict_hooks: Hooks = OrderedDict()
        vars(self).update({table: Members(self) for table in _TABLES})

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        vars(self).update({table: Members(self, state[table]) for table in _TABLES})

    def __setattr__(self, name: str, value: Any) -> None:
        holder = self._table_holding(name)
        if isinstance(getattr(type(self), name, None), property):
            object.__setattr__(self, name, value)
        elif isinstance(value, Parameter):
            self._move_into("_parameters", name, value)
        elif isinstance(value, Layer) and holder != "_parameters":
            self._move_into("_sub_layers", name, value)
        elif holder is not None:
            if value is not None and not (holder == "_buffers" and isinstance(value, Tensor)):
                kind = {"_parameters": "Parameter", "_sub_layers": "Layer", "_buffers": "Tensor"}
                got = type(value).__name__
                raise TypeError(
                    blame(f"`{name}` must stay a {kind[holder]} or None, but got {got}")
                )
            vars(self)[holder][name] = value
        elif isinstance(value, Tensor):
            self._move_into("_buffers", name, value)
            self._non_persistable_buffer_names_set.add(name)
        elif name in _TABLES:
            for stale in vars(self).get(name, ()):
                vars(self).pop(stale, None)
            vars(self)[name] = Members(self, value)
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        if holder := self._table_holding(name):
            del vars(self)[holder][name]
            self._non_persistable_buffer_names_set.discard(name)
        else:
            object.__delattr__(self, name)

    def _table_holding(self, name: str) -> str | None:
        attributes = vars(self)
        for table in _TABLES:
            if name in attributes.get(table, ()):
                return table
        return None

    def _move_into(self, table: str, name: str, value: Any) -> None:
        if table not in vars(self):
            raise ValueError(blame(f"`super().__init__()` must come before `{name}` is set"))
        if self._table_holding(name) not in (None, table):
            delattr(self, name)
        vars(self)[table][name] = value

    def _require_free(self, table: str, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(blame(f"`name` must be a str, but got {type(name).__name__}"))
        if not name or "." in name:
            raise KeyError(blame(f"`name` must be some text without a dot, but got {name!r}"))
        if hasattr(self, name) and self._table_holding(name) != table:
            raise KeyError(blame(f"`name` must be new, but the layer already has {name!r}"))

    def full_name(self) -> str:
        """The name that starts those of its parameters, such as `linear_0`."""
        return self._full_name

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: AttrLike = None,
        dtype: args.DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        device: Any = None,
    ) -> Any:
        """A parameter named after this layer, or None if `attr` is False. Assign it to keep it."""
        checks.require_cpu(device, "device")
        attr = None if isinstance(attr, str) and not attr else attr
        chosen = dtype_or_default(dtype)
        return new_parameter(self._full_name, shape, chosen, attr, is_bias, default_initializer)

    def add_parameter(self, name: str, parameter: Parameter | None) -> Parameter | None:
        """Register `parameter` under `name`, and return it."""
        self._require_free("_parameters", name)
        if parameter is not None and not isinstance(parameter, Parameter):
            got = type(parameter).__name__
            raise TypeError(blame(f"`parameter` must be a Parameter or None, but got {got}"))
        self._move_into("_parameters", name, parameter)
        return parameter

    def add_sublayer(self, name: str, sublayer: "Layer | None") -> Any:
        """Register `sublayer` under `name`, and return it."""
        if sublayer is not None and not isinstance(sublayer, Layer):
            got = type(sublayer).__name__
            raise AssertionError(blame(f"a sublayer must be a Layer or None, but got {got}"))
        self._move_into("_sub_layers", name, sublayer)
        return sublayer

    @with_aliases(persistent="persistable")
    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        """Keep a tensor that is not trained. `state_dict` includes it if it is `persistable`."""
        self._require_free("_buffers", name)
        if isinstance(tensor, Parameter) or not isinstance(tensor, Tensor | None):
            got = type(tensor).__name__
            raise TypeError(blame(f"`tensor` must be a plain Tensor or None, but got {got}"))
        self._move_into("_buffers", name, tensor)
        transient = self._non_persistable_buffer_names_set
        (transient.discard if persistable else transient.add)(name)

    def named_children(self) -> Iterator[tuple[str, "Layer"]]:
        """The direct sublayers, each once, with their names."""
        seen = {id(None)}
        for name, layer in self._sub_layers.items():
            if id(layer) not in seen:
                seen.add(id(layer))
                yield name, layer

    def children(self) -> Iterator["Layer"]:
        """The direct sublayers, each once."""
        return (layer for _, layer in self.named_children())

    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set["Layer"] | None = None,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, "Layer"]]:
        """All sublayers, parents first, with dotted names. Those in `layers_set` are left out."""
        seen = set() if layers_set is None else layers_set
        if include_self and self not in seen:
            if remove_duplicate:
                seen.add(self)
            yield prefix, self
        for name, layer in self._sub_layers.items():
            if layer is not None and layer not in seen:
                yield from layer.named_sublayers(
                    _joined(prefix, name), True, seen, remove_duplicate
                )

    def sublayers(self, include_self: bool = False) -> list["Layer"]:
        """All sublayers, parents first."""
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def _named_tensors(
        self, table: str, prefix: str, include_sublayers: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = {id(None)}
        owners = self.named_sublayers(prefix, True, None, remove_duplicate)
        for path, layer in owners if include_sublayers else [(prefix, self)]:
            for name, tensor in vars(layer)[table].items():
                if id(tensor) not in seen:
                    if remove_duplicate:
                        seen.add(id(tensor))
                    yield _joined(path, name), tensor

    @with_aliases(recurse="include_sublayers")
    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters, with dotted names."""
        return self._named_tensors("_parameters", prefix, include_sublayers, remove_duplicate)

    @with_aliases(recurse="include_sublayers")
    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """The parameters, each once."""
        return [each for _, each in self.named_parameters(include_sublayers=include_sublayers)]

    @with_aliases(recurse="include_sublayers")
    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers, with dotted names."""
        return self._named_tensors("_buffers", prefix, include_sublayers, remove_duplicate)

    @with_aliases(recurse="include_sublayers")
    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        """The buffers, each once."""
        return [each for _, each in self.named_buffers(include_sublayers=include_sublayers)]

    def train(self, mode: bool = True) -> Self:
        """Set `training` here and in every sublayer."""
        if not isinstance(mode, bool):
            raise ValueError(blame(f"`mode` must be a bool, but got {mode!r}"))
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self) -> Self:
        """Clear `training` here and in every sublayer."""
        return Layer.train(self, False)  # a subclass's `train` often takes no argument

    def apply(self, fn: Callable[["Layer"], object]) -> Self:
        """Call `fn` on every sublayer, children first, and lastly on this layer."""
        for layer in self.children():
            layer.apply(fn)
        fn(self)
        return self

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Make the gradients of trainable parameters zeros, or without `set_to_zero` None."""
        for parameter in self.parameters():
            if parameter.trainable:
                clear_grad(parameter, set_to_zero)

    def to(
        self,
        device: Any = None,
        dtype: args.DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        """Convert float parameters, their gradients and float buffers in place.

        `blocking` and `non_blocking` are hints that change nothing on the CPU.
        """
        checks.require_cpu(device, "device")
        if dtype is None:
            return self
        chosen = args.dtype(dtype)
        with using(mode().recording(False)):
            for tensor in [*self.parameters(), *self.buffers()]:
                for each in (tensor, tensor.accumulated):
                    if (
                        each is not None
                        and each.spec.dtype.is_inexact
                        and each.spec.dtype is not chosen
                    ):
                        ops.rebind(each, ops.copy(each, chosen))
        for layer in self.sublayers(include_self=True):
            layer._dtype = chosen.label
        return self

    def register_state_dict_hook(self, hook: Hook) -> HookHandle:
        """Run `hook(state)` at the end of `state_dict`. A result other than None replaces it."""
        return HookHandle(self._state_dict_hooks, hook)

    def state_dict(
        self,
        destination: dict[str, Tensor] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> dict[str, Tensor]:
        """The parameters and persistable buffers by dotted name. They are not copies."""
        state = OrderedDict() if destination is None else destination
        for name, tensor in [*self._parameters.items(), *self._buffers.items()]:
            if tensor is not None and name not in self._non_persistable_buffer_names_set:
                state[structured_name_prefix + name] = tensor if keep_vars else detached(tensor)
        for name, layer in self._sub_layers.items() if include_sublayers else ():
            if layer is not None:
                prefix = f"{structured_name_prefix}{name}."
                state = Layer.state_dict(layer, state, True, prefix, use_hook, keep_vars)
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
        for path, tensor in Layer.state_dict(self, use_hook=False).items():
            key = path if use_structured_name else tensor.name
            value = None if state_dict.get(key) is None else _entry_for(tensor, state_dict, key)
            if value is not None and value.spec.shape == tensor.spec.shape:
                matches.append((key, tensor, value))
                continue
            missing.append(key)
            got = "no entry" if value is None else f"shape {list(value.spec.shape)}"
            wanted = f"`{key}` needs shape {list(tensor.spec.shape)}"
            warnings.warn(blame(f"{wanted}, but got {got}, so it is skipped"), stacklevel=2)
        with using(mode().recording(False)):
            for _, tensor, value in matches:
                ops.write(tensor, value)
        used = {key for key, _, _ in matches}
        return missing, [key for key in state_dict if key not in used]

    set_dict = load_dict = set_state_dict

    def extra_repr(self) -> str:
        """The settings that `repr` shows. Subclasses override it."""
        return ""

    def __repr__(self) -> str:
        extra = self.extra_repr()
        lines = [f"({name}): {layer!r}" for name, layer in self._sub_layers.items()]
        if "\n" in extra:
            extra, lines = "", [extra, *lines]
        body = "".join(f"\n{line}" for line in lines).replace("\n", "\n  ")
        return f"{type(self).__name__}({extra}{body}{chr(10) if body else ''})"


def _entry_for(tensor: Tensor, state_dict: Mapping[str, Any], key: str) -> Tensor:
    value = state_dict[key]
    if isinstance(value, np.ndarray | np.generic):
        value = to_tensor(value)
    found = args.tensor(value, key, AssertionError)
    if found.spec.dtype is not tensor.spec.dtype and found.spec.shape == tensor.spec.shape:
        wanted, got = tensor.spec.dtype.label, found.spec.dtype.label
        raise AssertionError(blame(f"`{key}` must be {wanted}, but got {got}"))
    return found


def described(**settings: Any) -> str:
    """Settings as `extra_repr` lists them. A `name` shows only if there is one."""
    shown = [f"{key}={value}" for key, value in settings.items() if key != "name" or value]
    return ", ".join(shown)
