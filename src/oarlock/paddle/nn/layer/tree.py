"""A layer's parameters, buffers and sublayers: registering, listing and finding them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle._public import with_aliases
from oarlock.paddle.framework.parameter import Parameter
from oarlock.paddle.nn.layer.members import Members

_TABLES = ("_parameters", "_sub_layers", "_buffers")


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Tree:
    """The part of Layer that holds tensors and other layers by name."""

    _parameters: Members
    _sub_layers: Members
    _buffers: Members

    def __init__(self) -> None:
        super().__init__()
        self._non_persistable_buffer_names_set: set[str] = set()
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
        elif isinstance(value, Tree) and holder != "_parameters":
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

    def add_parameter(self, name: str, parameter: Parameter | None) -> Parameter | None:
        """Register `parameter` under `name`, and return it."""
        self._require_free("_parameters", name)
        if parameter is not None and not isinstance(parameter, Parameter):
            got = type(parameter).__name__
            raise TypeError(blame(f"`parameter` must be a Parameter or None, but got {got}"))
        self._move_into("_parameters", name, parameter)
        return parameter

    def add_sublayer(self, name: str, sublayer: "Tree | None") -> Any:
        """Register `sublayer` under `name`, and return it."""
        if sublayer is not None and not isinstance(sublayer, Tree):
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

    def named_children(self) -> Iterator[tuple[str, Any]]:
        """The direct sublayers, each once, with their names."""
        seen = {id(None)}
        for name, layer in self._sub_layers.items():
            if id(layer) not in seen:
                seen.add(id(layer))
                yield name, layer

    def children(self) -> Iterator[Any]:
        """The direct sublayers, each once."""
        return (layer for _, layer in self.named_children())

    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set[Any] | None = None,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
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

    def sublayers(self, include_self: bool = False) -> list[Any]:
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

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        """`named_sublayers`, starting with this layer."""
        return self.named_sublayers(prefix, True, memo, remove_duplicate)

    def modules(self) -> Iterator[Any]:
        """This layer and all its sublayers."""
        return iter(self.sublayers(include_self=True))

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """The same as `add_parameter`."""
        self.add_parameter(name, param)

    def add_module(self, name: str, module: "Tree | None") -> None:
        """The same as `add_sublayer`, but for a `name` that is free and has no dot."""
        self._require_free("_sub_layers", name)
        self.add_sublayer(name, module)

    def _member(self, name: str, kind: type, wanted: str) -> Any:
        found = getattr(self, name, None)
        if not isinstance(found, kind):
            raise AttributeError(blame(f"{type(self).__name__} has no {wanted} {name!r}"))
        return found

    def get_sublayer(self, target: str) -> Any:
        """The sublayer of this dotted name. The empty name is this layer's."""
        layer = self
        for name in target.split(".") if target else ():
            layer = layer._member(name, Tree, "sublayer")
        return layer

    @with_aliases(module="layer")
    def set_sublayer(self, target: str, layer: "Tree", strict: bool = False) -> None:
        """Put `layer` at a dotted name. With `strict`, it must replace another."""
        if not target or not isinstance(layer, Tree):
            got = f"{target!r} and {type(layer).__name__}"
            raise ValueError(blame(f"`target` and `layer` must be a name and a Layer, not {got}"))
        path, _, name = target.rpartition(".")
        parent = self.get_sublayer(path)
        if strict or hasattr(parent, name):
            parent.get_sublayer(name)
        setattr(parent, name, layer)

    def get_parameter(self, target: str) -> Any:
        """The parameter of this dotted name."""
        path, _, name = target.rpartition(".")
        return self.get_sublayer(path)._member(name, Tensor, "parameter")

    def get_buffer(self, target: str) -> Any:
        """The buffer of this dotted name."""
        path, _, name = target.rpartition(".")
        owner = self.get_sublayer(path)
        if name not in owner._buffers:
            raise AttributeError(blame(f"{type(owner).__name__} has no buffer {name!r}"))
        return owner._buffers[name]

    register_module, get_submodule, set_submodule = add_module, get_sublayer, set_sublayer
