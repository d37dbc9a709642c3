"""Layers that hold other layers or parameters, by position or by key."""

from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, ClassVar, Self

from oarlock.core.errors import blame
from oarlock.paddle import _args as args
from oarlock.paddle._public import public, with_aliases
from oarlock.paddle.framework.parameter import Parameter
from oarlock.paddle.nn.layer.layers import Layer
from oarlock.paddle.nn.layer.members import Members

__all__ = [
    "LayerDict", "LayerList", "ModuleDict", "ModuleList", "ParameterDict", "ParameterList",
    "Sequential",
]  # fmt: skip


def _key_at(table: Mapping[str, Any], index: int) -> str:
    position, count = args.integer(index, "index"), len(table)
    if not -count <= position < count:
        raise IndexError(blame(f"an index must lie in [{-count}, {count}), but got {position}"))
    return list(table)[position]


class _Ordered(Layer):
    """Sublayers that can be reached by position."""

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[Layer]:
        return iter(self._sub_layers.values())

    def _key(self, index: int | str) -> str:
        if isinstance(index, str):
            return index
        return _key_at(self._sub_layers, index)

    def _insert(self, index: int, layer: Layer, error: type[Exception]) -> None:
        layers, position = list(self), args.integer(index, "index")
        if not -len(layers) <= position <= len(layers):
            wanted = f"lie in [{-len(layers)}, {len(layers)}]"
            raise error(blame(f"`index` must {wanted}, but got {position}"))
        self.append(layer)  # checks it before anything moves
        layers.insert(position, layer)
        self._renumber(layers)

    def _renumber(self, layers: list[Layer]) -> None:
        self._sub_layers.clear()
        self.extend(layers)

    @with_aliases(module="sublayer")
    def append(self, sublayer: Layer) -> Self:
        """Add a layer at the end."""
        serial = len(self)
        while str(serial) in self._sub_layers:  # after a deletion
            serial += 1
        self.add_sublayer(str(serial), sublayer)
        return self

    @with_aliases(sequential="sublayers", modules="sublayers")
    def extend(self, sublayers: Iterable[Layer]) -> Self:
        """Add layers at the end."""
        for layer in list(sublayers):
            self.append(layer)
        return self


class _Chain(_Ordered):
    """Apart from Sequential, so that an error names the sublayer that raised it."""

    def forward(self, input: Any) -> Any:
        for layer in self._sub_layers.values():
            input = layer(input)
        return input


@public("paddle.nn")
class Sequential(_Chain):
    """Feeds each layer's result to the next.

    It takes layers, (name, layer) pairs or an OrderedDict.
    """

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], OrderedDict):
            layers = tuple(layers[0].items())
        if not layers or not isinstance(layers[0], list | tuple):
            self.extend(layers)
            return
        for pair in layers:
            if not isinstance(pair, list | tuple) or len(pair) != 2 or type(pair[0]) is not str:
                wanted = "be separate layers, or (name, layer) pairs"
                raise ValueError(blame(f"`layers` must {wanted}, but got a {type(pair).__name__}"))
            self.add_sublayer(*pair)

    def __getitem__(self, name: int | str | slice) -> Any:
        if isinstance(name, slice):
            return type(self)(*list(self)[name])
        return self._sub_layers[self._key(name)]

    def __setitem__(self, name: int | str, layer: Layer) -> None:
        is_next = isinstance(name, int) and name == len(self)
        self.append(layer) if is_next else self.add_sublayer(self._key(name), layer)

    def __delitem__(self, name: int | str) -> None:
        del self._sub_layers[str(name) if str(name) in self._sub_layers else self._key(name)]

    def insert(self, index: int, module: Layer) -> Self:
        """Put a layer before position `index`, and number the layers again."""
        self._insert(index, module, IndexError)
        return self


@public("paddle.nn")
class LayerList(_Ordered):
    """A list whose layers are registered as sublayers."""

    @with_aliases(modules="sublayers")
    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(() if sublayers is None else sublayers)

    def __getitem__(self, idx: int | slice) -> Any:
        if isinstance(idx, slice):
            return type(self)(list(self)[idx])
        key = str(idx)
        return self._sub_layers[key if key in self._sub_layers else self._key(idx)]

    def __setitem__(self, idx: int, sublayer: Layer) -> None:
        self.add_sublayer(self._key(idx), sublayer)

    def __delitem__(self, idx: int | slice) -> None:
        layers = list(self)
        del layers[idx]
        self._renumber(layers)

    def __iadd__(self, sublayers: Iterable[Layer]) -> Self:
        return self.extend(sublayers)

    def __add__(self, other: Iterable[Layer]) -> "LayerList":
        return LayerList([*self, *other])

    def insert(self, index: int, sublayer: Layer) -> None:
        """Put a layer before position `index`."""
        self._insert(index, sublayer, AssertionError)

    def pop(self, key: int | slice) -> Any:
        """Remove and return what is at `key`."""
        removed = self[key]
        del self[key]
        return removed


@public("paddle.nn")
class ParameterList(Layer):
    """A list whose parameters are registered."""

    @with_aliases(values="parameters")
    def __init__(self, parameters: Iterable[Parameter] | None = None) -> None:
        super().__init__()
        for parameter in () if parameters is None else parameters:
            self.append(parameter)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._parameters.values())

    def __getitem__(self, idx: int) -> Any:
        return self._parameters[_key_at(self._parameters, idx)]

    def __setitem__(self, idx: int, param: Parameter) -> None:
        self.add_parameter(str(idx) if idx == len(self) else _key_at(self._parameters, idx), param)

    def append(self, parameter: Parameter) -> Self:
        """Add a parameter at the end."""
        self[len(self)] = parameter
        return self


class _Keyed(Layer):
    """A dict over one of the layer's tables."""

    _table: ClassVar[str]

    @property
    def _entries(self) -> Members:
        entries: Members = vars(self)[self._table]
        return entries

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __getitem__(self, key: str) -> Any:
        return self._entries[key]

    def __delitem__(self, key: str) -> None:
        del self._entries[key]

    def keys(self) -> KeysView[str]:
        """The keys, in order."""
        return self._entries.keys()

    def values(self) -> ValuesView[Any]:
        """The values, in order."""
        return self._entries.values()

    def items(self) -> ItemsView[str, Any]:
        """The keys with their values, in order."""
        return self._entries.items()

    def pop(self, key: str) -> Any:
        """Remove and return what is at `key`."""
        return self._entries.pop(key)

    def clear(self) -> None:
        """Remove every entry."""
        self._entries.clear()


def _pairs(entries: Any, name: str) -> list[tuple[str, Any]]:
    if not isinstance(entries, Iterable):
        got = type(entries).__name__
        raise AssertionError(blame(f"`{name}` must be a dict or a list of pairs, but got {got}"))
    pairs = list(entries.items() if isinstance(entries, Mapping | _Keyed) else entries)
    for pair in pairs:
        if len(pair) != 2:
            raise ValueError(blame(f"`{name}` must hold pairs, but got {len(pair)} values in one"))
    return pairs


@public("paddle.nn")
class LayerDict(_Keyed):
    """An ordered dict whose layers are registered as sublayers."""

    _table = "_sub_layers"

    @with_aliases(modules="sublayers")
    def __init__(self, sublayers: Any = None) -> None:
        super().__init__()
        self.update(() if sublayers is None else sublayers)

    def __setitem__(self, key: str, sublayer: Layer) -> None:
        self.add_sublayer(key, sublayer)

    def update(self, sublayers: Any) -> None:
        """Add or replace layers, from a dict or from (key, layer) pairs."""
        for key, sublayer in _pairs(sublayers, "sublayers"):
            self[key] = sublayer


@public("paddle.nn")
class ParameterDict(_Keyed):
    """An ordered dict whose parameters are registered."""

    _table = "_parameters"

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)

    def __setitem__(self, key: str, param: Parameter) -> None:
        self.add_parameter(key, param)

    def update(self, parameters: Any) -> None:
        """Add or replace parameters, from a dict or from (key, parameter) pairs."""
        for key, parameter in _pairs(parameters, "parameters"):
            self[key] = parameter


ModuleDict, ModuleList = LayerDict, LayerList
