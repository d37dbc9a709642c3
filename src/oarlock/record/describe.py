"""The arguments of a live call as the values of a case line."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.check import cases
from oarlock.core.dtype import DType
from oarlock.core.tensor import Tensor

# A longer list is data, which a case line leaves out.
MAX_VALUES = 4096

_PLAIN = (type(None), bool, int, float, complex, type(Ellipsis))
_PYTHON_TYPES = (bool, int, float, complex)
# These take their result's dtype from a NumPy scalar, so a Python number cannot stand in for one.
_KEEP_NUMPY_DTYPE = ("to_tensor", "as_tensor", "asarray", "tensor", "assign")


class Inexpressible(Exception):
    """No case line holds the call. The message never varies with values, so it repeats seldom."""


def holds_tensor(values: Any) -> bool:
    """Whether `values` is a tensor, or a sequence with one among its items or theirs."""
    items = values if isinstance(values, list | tuple) else (values,)
    groups = (item if isinstance(item, list | tuple) else (item,) for item in items)
    found = itertools.islice(itertools.chain.from_iterable(groups), MAX_VALUES)
    return any(isinstance(each, Tensor) for each in found)


def line_of(api: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    describe = _Describer(api).describe
    named = {key: describe(value) for key, value in kwargs.items()}
    return cases.Case(api, tuple(map(describe, args)), named).line


class _Describer:
    def __init__(self, api: str) -> None:
        self._keeps_dtype = api.rpartition(".")[2] in _KEEP_NUMPY_DTYPE
        self._count = 0

    def describe(self, value: Any, depth: int = 0) -> Any:
        self._count += 1
        if self._count > MAX_VALUES or depth > 32:
            raise Inexpressible("its lists are too long or too deeply nested")
        kind = type(value)
        if kind in _PLAIN:
            return value
        match value:
            case Tensor():
                return _tensor(value)
            case str() if '"' in value or not value.isprintable():
                raise Inexpressible("a string holds a quotation mark or a control character")
            case str() if kind is str:
                return value
            case slice():
                return slice(*self.describe((value.start, value.stop, value.step), depth))
            case list() | tuple():
                items = [self.describe(item, depth + 1) for item in value]
                return tuple(items) if isinstance(value, tuple) else cases.ListValue(items)
            case DType():
                return cases.DtypeValue(value.label)
            case np.dtype() if value.name in cases.DTYPES:
                return value.name
            case np.number() | np.bool_() if not self._keeps_dtype and value.itemsize <= 8:
                return value.item()
            case type() if value in _PYTHON_TYPES:
                return cases.TypeValue(value.__name__)
            case type() if value.__module__ == "numpy" and value.__name__ in cases.DTYPES:
                return cases.TypeValue(f"numpy.{value.__name__}")
        if kind.__name__ == "CPUPlace":
            return cases.PlaceValue("cpu")
        raise Inexpressible(f"a case line cannot hold a {kind.__module__}.{kind.__name__}")


def _tensor(tensor: Tensor) -> cases.TensorSpec:
    spec = tensor.spec
    shape: tuple[Any, ...] = spec.shape
    strides: tuple[Any, ...] = spec.strides
    if not all(type(size) is int for size in shape):
        raise Inexpressible("a size is not known yet")
    # A case line has no offset, which a walk backwards through memory needs.
    keeps_strides = not spec.is_dense and min(strides) >= 0
    return cases.TensorSpec(shape, spec.dtype.label, strides if keeps_strides else None)
