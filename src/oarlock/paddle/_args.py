"""Paddle's ways of spelling an argument, turned into the one form that ops take."""

import operator
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from oarlock import ops
from oarlock.backends.api import on_host
from oarlock.core.dim import Dim, Symbolic, is_equal, known_less, may_equal
from oarlock.core.dtype import BY_LABEL, BY_NUMPY, DType, bfloat16, bool_, int32, int64
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.spec import MAX_RANK, Spec
from oarlock.core.tensor import Array, Number, Tensor, detached
from oarlock.core.tracing import OpenSize, no_values, tracer
from oarlock.eager.rehearsal import refuse_rehearsal
from oarlock.ops.rules import require_dtype

DTypeLike: TypeAlias = DType | str | np.dtype[Any] | type
IntsLike: TypeAlias = int | list[Any] | tuple[Any, ...] | Tensor

REQUIRED: Any = object()
"""The default of a parameter that must be given, but may come under an alias."""

_NUMBER_TYPES: tuple[type[Any], ...] = (bool, int, float, complex)
_EVERY_AXIS = [tuple(range(rank)) for rank in range(MAX_RANK + 1)]


class _NotOneNumber(TypeError, ValueError):
    """Paddle raises either class for a tensor of several elements, depending on the API."""


class _NotIntegers(TypeError, OSError):
    """Paddle raises OSError for a tensor of floats as sizes, and TypeError for a list of them."""


def warn(problem: str) -> None:
    """Warn at the line of the user's code that made the call."""
    refuse_rehearsal()
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("oarlock."):
        frame, level = frame.f_back, level + 1
    warnings.warn(blame(problem), stacklevel=level)


def values_of(x: Tensor) -> Array:
    """A tensor's values on the host, for reading only."""
    if (trace := tracer()) is not None:
        return trace.read(x)
    return np.asarray(on_host(x))


def _integers_of(x: Tensor) -> list[Any]:
    """A tensor's values, flat. In a graph, those that come from sizes may be symbolic."""
    trace = tracer()
    values = trace.contents(x) if trace and x.spec.dtype in (int32, int64) else values_of(x)
    return list(values.ravel().tolist())


def is_empty(size: Dim) -> bool:
    """For a short cut that Paddle's ops do without, so a file takes it only for a fixed 0."""
    return size == 0 if getattr(tracer(), "is_for_file", False) else is_equal(size, 0)


def late_sizes(rule: Callable[..., Sequence[int]], arguments: Any, count: int) -> tuple[Any, ...]:
    """Symbols for what `rule(*arguments)` gives on each run of the graph that is being built."""
    return (tracer() or no_values()).sizes(rule, arguments, count)


def tensor(value: object, name: str, error: type[Exception] = ValueError) -> Tensor:
    if isinstance(value, Tensor):
        return value
    _require_given(value, name)
    raise error(blame(f"`{name}` must be a Tensor, but got {type(value).__name__}"))


def _require_given(value: object, name: str) -> None:
    if value is REQUIRED:
        raise TypeError(blame(f"the argument `{name}` is missing"))


def tensors(value: object, name: str, error: type[Exception] = ValueError) -> list[Tensor]:
    """A list or tuple of one or more tensors."""
    if not isinstance(value, list | tuple) or not value:
        got = "none" if isinstance(value, list | tuple) else type(value).__name__
        raise error(blame(f"`{name}` must be a list of one or more Tensors, but got {got}"))
    return [tensor(each, f"{name}[{position}]", error) for position, each in enumerate(value)]


def require_like(spec: Spec, dtype: DType, name: str) -> None:
    """Refuse another dtype, but for the mixed floats under `auto_cast`, which ops cast."""
    if spec.dtype is not dtype and (
        mode().policy is None or spec.dtype.widened is not dtype.widened
    ):
        require_dtype(spec, dtype, name)


def sizes_of(x: Tensor) -> tuple[int, ...]:
    """The shape of a tensor, for code that cannot work on symbolic sizes."""
    return cast(tuple[int, ...], x.spec.shape)


def number(value: Any, name: str, error: type[Exception] = TypeError) -> Number:
    """A Python number, from one, a NumPy scalar or a tensor of one element."""
    if type(value) in _NUMBER_TYPES:
        return cast(Number, value)
    if isinstance(value, Tensor):
        if value.spec.size != 1:
            raise ValueError(blame(f"`{name}` must have one element, but got {value.spec}"))
        value = values_of(value)
    if isinstance(value, np.generic | np.ndarray) and value.size == 1:
        value = value.item()
    for kind in _NUMBER_TYPES:
        if isinstance(value, kind):
            return cast(Number, kind(value))
    raise error(blame(f"`{name}` must be a number, but got {type(value).__name__}"))


def real(value: Any, name: str) -> float:
    """A number that is not complex. An integer stays one."""
    parsed = number(value, name)
    if isinstance(parsed, complex):
        raise TypeError(blame(f"`{name}` must be a real number, but got {parsed}"))
    return parsed


def scalar(value: Any, name: str, dtype: DType) -> Tensor | Number:
    """A number, or a tensor of one element as a 0-D constant of `dtype`, which stays unread."""
    if not isinstance(value, Tensor):
        return number(value, name) if dtype.is_complex else real(value, name)
    if not may_equal(value.spec.size, 1):
        raise ValueError(blame(f"`{name}` must have one element, but got {value.spec}"))
    if value.spec.dtype.is_complex and not dtype.is_complex:
        raise TypeError(blame(f"`{name}` must be real, but got {value.spec.dtype.label}"))
    return ops.cast(ops.reshape(detached(value), ()), dtype)


def dtype(value: Any, name: str = "dtype") -> DType:
    if isinstance(value, DType):
        return value
    if isinstance(value, str) and value in BY_LABEL:
        return BY_LABEL[value]
    try:
        parsed = None if value is None else np.dtype(value)
    except TypeError:
        raise TypeError(blame(f"`{name}` must name a dtype, but got {value!r}")) from None
    if parsed is not None and parsed == np.uint16:
        return bfloat16  # Paddle's stand-in, since NumPy has no bfloat16
    if parsed is None or parsed not in BY_NUMPY:
        raise ValueError(blame(f"`{name}` must be one of {', '.join(BY_LABEL)}, but got {value!r}"))
    return BY_NUMPY[parsed]


def integer(value: Any, name: str) -> int:
    """An int, a NumPy integer or an integer tensor of one element."""
    if type(value) is int:
        return value
    if isinstance(value, OpenSize):
        value = value.dim
    elif isinstance(value, Tensor) and value.spec.size == 1:
        (value,) = _integers_of(value)
    if isinstance(value, Symbolic):
        return cast(int, value)  # code that needs its value raises
    try:
        return operator.index(value)
    except (TypeError, AssertionError):
        _require_given(value, name)
        error = _NotOneNumber if isinstance(value, Tensor) else TypeError
        raise error(blame(f"`{name}` must be an integer, but got {value!r}")) from None


def integers(value: Any, name: str) -> tuple[int, ...]:
    """One integer, or a sequence, array or tensor of them."""
    if type(value) is list or type(value) is tuple:
        for each in value:
            if type(each) is not int:
                break
        else:
            return tuple(value)
    if isinstance(value, Tensor) and value.spec.dtype.is_inexact and value.spec.size != 0:
        raise _NotIntegers(blame(f"`{name}` must hold integers, but got {value.spec}"))
    if isinstance(value, Tensor | np.ndarray):
        value = _integers_of(value) if isinstance(value, Tensor) else value.ravel().tolist()
    if isinstance(value, list | tuple | range):
        return tuple([each if type(each) is int else integer(each, name) for each in value])
    return (integer(value, name),)


def require_equal(a: Dim, b: Dim, problem: str) -> None:
    """Raise a ValueError if two sizes differ: now, or when the graph runs."""
    if not may_equal(a, b):
        raise ValueError(blame(problem))
    if a != b:
        ops.refuse_any(ops.copy(ops.size_of(a - b), bool_), problem)


def axis(value: Any, rank: int, name: str = "axis", error: type[Exception] = ValueError) -> int:
    """An axis counted from the front. As in Paddle, a 0-D tensor takes 0 and -1."""
    position = value if type(value) is int else integer(value, name)
    count = rank or 1
    if not -count <= position < count:
        raise error(blame(f"`{name}` must lie in [{-count}, {count}), but got {position}"))
    return position % count


def axis_of(x: Tensor, value: Any, name: str = "x", error: type[Exception] = ValueError) -> int:
    """An axis of the argument `name`, which must be a tensor that has some."""
    if tensor(x, name).spec.rank == 0:
        raise error(blame(f"`{name}` must have at least 1 axis, but got a 0-D tensor"))
    return axis(value, x.spec.rank, error=error)


def index_dtype(value: Any, largest: Dim, name: str = "dtype") -> DType:
    """A dtype for positions or counts of up to `largest`."""
    parsed = dtype(value, name)
    if parsed is int32 and known_less(2**31 - 1, largest):
        raise ValueError(blame(f"the result may reach {largest}, so it cannot be int32"))
    if parsed not in (int32, int64):
        raise ValueError(blame(f"`{name}` must be int32 or int64, but got {parsed.label}"))
    return parsed


def axes(value: Any, rank: int, name: str = "axis") -> tuple[int, ...]:
    """A reduction's axes in rising order. None and an empty list mean all of them."""
    if type(value) is int and -rank <= value < rank:
        return (value % rank,)
    if value is None:
        return _EVERY_AXIS[rank]
    listed = integers(value, name)
    if not listed:
        return _EVERY_AXIS[rank]
    chosen = sorted([axis(each, rank, name) for each in listed])
    return tuple(chosen) if rank else ()
