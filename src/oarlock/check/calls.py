"""A case with its inputs: one concrete call, as a worker receives it."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oarlock.check.cases import (
    DTYPES,
    BindError,
    Case,
    DtypeValue,
    ListValue,
    PlaceValue,
    SizeValue,
    TypeValue,
    bind,
    bind_arguments,
    leaves,
    map_leaves,
)
from oarlock.check.inputs import TensorInput, build
from oarlock.check.inputs.builder import MAX_BYTES
from oarlock.check.worker.wire import Array, Message

_WIDEST = {"f": "float64", "c": "complex128"}


@dataclass(frozen=True)
class _Slot:
    """Stands for the tensor at a position."""

    position: int


@dataclass(frozen=True, eq=False)
class Call:
    case: Case
    tensors: tuple[TensorInput, ...]
    seed: int = 0
    wide: bool = False  # whether floats of no stated dtype are float64
    is_unmet: bool = False  # whether some tensor can have no valid values, so the call is invalid

    @classmethod
    def of(cls, case: Case, seed: int = 0, max_bytes: int = MAX_BYTES) -> "Call":
        """Raises InputError if the case's tensors cannot be made."""
        inputs = build(case, seed, max_bytes)
        return cls(case, inputs.tensors, seed, is_unmet=bool(inputs.unmet))

    @functools.cached_property
    def arguments(self) -> dict[str, Any] | None:
        """The arguments by Paddle's names, with defaults, or None if they fit no signature."""
        try:
            return bind_arguments(self.case.api, self._slotted.args, self._slotted.kwargs)
        except BindError:
            return None

    @functools.cached_property
    def specs(self) -> dict[str, Any]:
        """The same, with the case's descriptions of its tensors."""
        return bind(self.case) if self.arguments else {}

    def argument(self, name: str, default: Any = None) -> Any:
        """An argument by Paddle's name, with a tensor's values in place of the tensor."""
        return map_leaves(
            (self.arguments or {}).get(name, default),
            lambda leaf: self.tensors[leaf.position].array if isinstance(leaf, _Slot) else leaf,
        )

    @functools.cached_property
    def tensor_names(self) -> list[str]:
        """What messages call each tensor: `weight`, or `x[1]` inside a list."""
        names = [f"input {position}" for position in range(len(self.tensors))]
        for name, value in (self.arguments or {}).items():
            for index, leaf in enumerate(leaves(value)):
                if isinstance(leaf, _Slot):
                    names[leaf.position] = name if leaf is value else f"{name}[{index}]"
        return names

    @property
    def written(self) -> int | None:
        """The position of the tensor that an in-place call writes."""
        if not (self.case.writes_receiver and self.tensors):
            return None
        names = self.tensor_names  # `where_` has its condition first
        return names.index("x") if self.case.name == "where" and "x" in names else 0

    def message(self, by_name: bool) -> Message:
        """The call as Paddle takes it, or `by_name` for the table of torch."""
        message = {
            "api": self.case.api,
            "writes": self.case.writes_receiver,
            "written": self.written,
            "seed": self.seed % 2**32,
            "wide": self.wide,
            "tensors": [_describe(tensor) for tensor in self.tensors],
        }
        return message | (self._named if by_name else self._as_written)

    def widened(self) -> "Call":
        """The same values in float64 and complex128, as are the dtypes that the call names."""
        tensors = tuple(map(_widened_tensor, self.tensors))
        return Call(self._mapped(_widened_dtype), tensors, self.seed, wide=True)

    def with_array(self, position: int, array: NDArray[Any]) -> "Call":
        """The call with other values in one tensor, laid out densely so that none overlap."""
        tensors = list(self.tensors)
        tensors[position] = replace(tensors[position], array=np.asarray(array), strides=None)
        return replace(self, tensors=tuple(tensors))

    def with_float32_scalars(self) -> "Call | None":
        """The call with its Python floats, defaults too, rounded as a C `float` would be."""
        case = self._mapped(_as_float32)
        given = bind(case, defaults=False) if self.arguments else {}
        defaults = {
            name: _as_float32(value)
            for name, value in (self.arguments or {}).items()
            if name not in given and _as_float32(value) != value
        }
        case = replace(case, kwargs={**case.kwargs, **defaults})
        return None if case == self.case else replace(self, case=case)

    def _mapped(self, change: Any) -> Case:
        kwargs = {name: map_leaves(value, change) for name, value in self.case.kwargs.items()}
        return Case(self.case.api, map_leaves(self.case.args, change), kwargs)

    @functools.cached_property
    def _slotted(self) -> Case:
        return self.case.map_tensors(lambda position, _: _Slot(position))

    @functools.cached_property
    def _named(self) -> Message:
        return {"named": {name: _encode(value) for name, value in (self.arguments or {}).items()}}

    @functools.cached_property
    def _as_written(self) -> Message:
        kwargs = {name: _encode(value) for name, value in self._slotted.kwargs.items()}
        return {"args": [_encode(value) for value in self._slotted.args], "kwargs": kwargs}


def _describe(tensor: TensorInput) -> Message:
    return {
        "array": Array(tensor.array, tensor.dtype),
        "strides": tensor.strides,
        "place": tensor.place,
        "differentiable": tensor.differentiable,
    }


def _encode(value: Any) -> Any:
    match value:
        case _Slot(position):
            return {"tensor": position}
        case SizeValue():
            return {"size": list(value)}
        case ListValue() | list():
            return [_encode(item) for item in value]
        case tuple():
            return {"tuple": [_encode(item) for item in value]}
        case dict():
            return {"keywords": [[name, _encode(item)] for name, item in value.items()]}
        case slice():
            return {"slice": [_encode(part) for part in (value.start, value.stop, value.step)]}
        case complex():
            return {"complex": [value.real, value.imag]}
        case DtypeValue(name, legacy):
            return {"legacy_dtype" if legacy else "dtype": name}
        case TypeValue(name):
            return {"type": name}
        case PlaceValue(name):
            return {"place": name}
    return {"ellipsis": None} if value is ... else value


def wide_dtype(dtype: str) -> str:
    return _WIDEST.get(DTYPES[dtype].kind, dtype) if dtype in DTYPES else dtype


def _widened_tensor(tensor: TensorInput) -> TensorInput:
    dtype = wide_dtype(tensor.dtype)
    return replace(tensor, array=tensor.array.astype(dtype, copy=False), dtype=dtype)


def _widened_dtype(value: Any) -> Any:
    match value:
        case str():
            return wide_dtype(value)
        case DtypeValue(name):
            return replace(value, name=wide_dtype(name))
        case TypeValue(name) if name.startswith("numpy."):
            return TypeValue("numpy." + wide_dtype(name.removeprefix("numpy.")))
    return value


def _as_float32(value: Any) -> Any:
    return float(np.float32(value)) if isinstance(value, float) and abs(value) < 1e38 else value
