"""What a worker needs from a framework, and the parts that all frameworks share."""

import abc
import builtins
import contextlib
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .wire import Array, Message

Tensor = Any

HELD_AS_FLOAT32 = ("bfloat16", "float8_e4m3fn", "float8_e5m2")
_NUMBERS = (bool, int, float, complex, np.number, np.bool_)
PYTHON_TYPES = {"b": "bool", "i": "int", "u": "int", "f": "float", "c": "complex"}


class Unsupported(Exception):
    """The framework lacks this API, mode or device."""


class Inexpressible(Exception):
    """The call has no counterpart in this framework."""


class RandomResult(Exception):
    """The call's values are random, and `like` has their shapes and dtypes."""

    def __init__(self, like: Any) -> None:
        self.like = like


class Adapter(abc.ABC):
    """One framework, in one mode, on one device."""

    module: ModuleType

    def __init__(self, options: Message) -> None:
        self.options = options

    @abc.abstractmethod
    def is_tensor(self, value: Any) -> bool: ...

    @abc.abstractmethod
    def tensor(self, array: Array, place: str | None = None) -> Tensor:
        """A new tensor that holds a copy of `array`."""

    @abc.abstractmethod
    def array(self, tensor: Tensor) -> Array: ...

    @abc.abstractmethod
    def require_gradient(self, tensor: Tensor) -> None: ...

    @abc.abstractmethod
    def needs_gradient(self, tensor: Tensor) -> bool: ...

    @abc.abstractmethod
    def special(self, kind: str, content: Any) -> Any:
        """The framework's own `dtype`, `legacy_dtype`, `place` or `size`."""

    @abc.abstractmethod
    def prepare(self, call: Message, tensors: Sequence[Tensor]) -> Callable[[], Any]:
        """The bare call, with its function found and its arguments made."""

    @abc.abstractmethod
    def gradients(
        self, outputs: Sequence[Tensor], inputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> Sequence[Tensor | None]: ...

    @abc.abstractmethod
    def conditions(self, call: Message) -> contextlib.AbstractContextManager[Any]:
        """The seed and default precision under which `call` runs."""

    def autocasts(self) -> bool:
        """Whether mixed precision was asked for and has an effect."""
        return False

    def soil(self, sizes: Sequence[int], fill: int) -> None:  # noqa: B027
        """Leave blocks of these sizes in the framework's own cache, filled with a byte."""

    def inputs(self, call: Message, differentiate: bool) -> list[Tensor]:
        tensors = [self._input(each) for each in call["tensors"]]
        for tensor, described in zip(tensors, call["tensors"], strict=True):
            if differentiate and described["differentiable"]:
                self.require_gradient(tensor)
        return tensors

    def _input(self, described: Message) -> Tensor:
        array, strides = described["array"], described["strides"]
        if strides is None or not array.values.size:
            return self.tensor(array, described["place"])
        storage = Array(laid_out(array.values, strides), array.dtype)
        return self.tensor(storage, described["place"]).as_strided(array.values.shape, strides)

    def forward(self, call: Message, tensors: Sequence[Tensor]) -> list[Any]:
        """The call's results, flat."""
        return self.flatten(self.prepare(call, tensors)())

    def backward(
        self, outputs: Sequence[Any], tensors: Sequence[Tensor], cotangents: Mapping[int, Array]
    ) -> list[Tensor | None]:
        """The gradient of each input, or None, from the outputs that have a cotangent."""
        pairs = [
            (outputs[index], self.tensor(cotangent))
            for index, cotangent in cotangents.items()
            if self.is_tensor(outputs[index]) and self.needs_gradient(outputs[index])
        ]
        wanted = [self.needs_gradient(tensor) for tensor in tensors]
        if not pairs:
            return [None] * len(tensors)
        roots, seeds = zip(*pairs, strict=True)
        leaves = [tensor for tensor, is_wanted in zip(tensors, wanted, strict=True) if is_wanted]
        found = iter(self.gradients(list(roots), leaves, list(seeds)))
        return [next(found) if is_wanted else None for is_wanted in wanted]

    def cotangent(self, array: Array, output: Tensor) -> Tensor:
        """`array` as a tensor of the dtype of `output`."""
        dtype = dtype_name(output)
        storage = "float32" if dtype in HELD_AS_FLOAT32 else dtype
        return self.tensor(Array(array.values.astype(storage), dtype))

    def flatten(self, result: Any) -> list[Any]:
        """The tensors and other values in `result`. A list of numbers is one value."""
        if isinstance(result, dict):
            result = list(result.values())
        if not isinstance(result, list | tuple) or holds_numbers(result):
            return [] if result is None else [result]
        return [leaf for item in result for leaf in self.flatten(item)]

    def export_all(self, values: Sequence[Any]) -> list[Array]:
        return [self.export(value) for value in values]

    def export(self, value: Any) -> Array:
        """A flat result as an array. What is no number becomes the name of its type."""
        if self.is_tensor(value):
            return self.array(value)
        if isinstance(value, np.ndarray) and value.dtype.kind in PYTHON_TYPES:
            return Array(value, value.dtype.name)
        if holds_numbers(value):
            with contextlib.suppress(ValueError, KeyError):  # ragged, or beyond 64 bits
                values = np.array(value)
                return Array(values, PYTHON_TYPES[values.dtype.kind])
        return Array(np.zeros(0, bool), "object")

    def decode(self, value: Any, tensors: Sequence[Tensor]) -> Any:
        """An argument, from its form in a message."""
        if isinstance(value, list):
            return [self.decode(item, tensors) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind == "tensor":
            return tensors[content]
        build = _BUILDERS.get(kind)
        return build(self.decode(content, tensors)) if build else self.special(kind, content)


def dtype_name(tensor: Tensor) -> str:
    return str(tensor.dtype).rpartition(".")[2]


def _scalar_type(name: str) -> Any:
    owner, _, last = name.rpartition(".")
    return getattr(np if owner else builtins, last)


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "keywords": dict,
    "slice": lambda parts: slice(*parts),
    "complex": lambda parts: complex(*parts),
    "ellipsis": lambda _: ...,
    "type": _scalar_type,
}


def holds_numbers(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(holds_numbers(item) for item in value)
    return isinstance(value, _NUMBERS)


def laid_out(values: NDArray[Any], strides: Sequence[int]) -> NDArray[Any]:
    """Flat storage that reads as `values` under `strides`, with a telltale in the gaps."""
    last = sum((size - 1) * stride for size, stride in zip(values.shape, strides, strict=True))
    storage = np.full(last + 1, 77, values.dtype)
    byte_strides = [stride * values.itemsize for stride in strides]
    np.lib.stride_tricks.as_strided(storage, values.shape, byte_strides)[...] = values
    return storage
