"""Layers that hold other layers in order."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any, Self

from oarlock.core.errors import blame
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.framework.aliases import with_aliases
from oarlock.paddle.nn.layer.layers import Layer

__all__ = ["LayerList", "Sequential"]


class _Ordered(Layer):
    """Sublayers that can be reached by position."""

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[Layer]:
        return iter(self._sub_layers.values())

    def _key(self, index: int | str) -> str:
        if isinstance(index, str):
            return index
        position, count = args.integer(index, "index"), len(self)
        if not -count <= position < count:
            raise IndexError(blame(f"an index must lie in [{-count}, {count}), but got {position}"))
        key: str = list(self._sub_layers)[position]
        return key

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

    def append(self, sublayer: Layer) -> Self:
        """Add a layer at the end."""
        serial = len(self)
        while str(serial) in self._sub_layers:  # after a deletion
            serial += 1
        self.add_sublayer(str(serial), sublayer)
        return self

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
    """Feeds each layer's result to the next. Takes layers, (name, layer) pairs or an OrderedDict."""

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
