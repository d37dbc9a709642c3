"""Sizes and numbers, which PIR passes as tensors, as the Python values that functions take."""

from typing import Any

import numpy as np

from oarlock import ops
from oarlock.backends.api import from_host
from oarlock.core.dim import symbols_of
from oarlock.core.dtype import DType, convert, int32, int64
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import UntraceableError, tracer
from oarlock.ir.tracer import current_trace
from oarlock.paddle import _args as args

_LARGEST_COUNT = 2**24

Integers = Tensor | list[Tensor] | None
"""A vector, or a list of tensors of one element."""


def constant(values: Any, dtype: DType) -> Tensor:
    """A tensor whose values a trace knows."""
    made = from_host(convert(np.array(values), dtype))
    return made if tracer() is None else current_trace().constant(made)


def integers(given: Integers) -> list[Any]:
    """Those that were computed from open sizes are symbolic."""
    found: list[Any] = []
    for x in [given] if isinstance(given, Tensor) else given or ():
        if x.spec.dtype in (int32, int64):
            found += args.integers(x, "a size")
        else:  # a Python integer that may be a tensor is often exported as a float
            found += map(int, args.values_of(x).ravel().tolist())
    return found


def integer(given: Integers) -> Any:
    (only,) = integers(given)
    return only


def modest(count: Any) -> Any:
    """A count for which a function fills memory at once, before its result can be checked."""
    if isinstance(count, int) and count > _LARGEST_COUNT:
        raise ValueError(f"it asks for {count} items, but the limit is {_LARGEST_COUNT}")
    return count


def integers_or_tensors(given: Integers) -> Any:
    """For a function that can also wait for the run."""
    try:
        return integers(given)
    except UntraceableError:
        return given


def sizes(given: Integers) -> list[Any]:
    """Integers that are not negative. Those that only a run knows become new symbols."""
    parts = [given] if isinstance(given, Tensor) else given or []
    found: list[Any] = []
    for x in parts:
        try:
            found += integers(x)
        except UntraceableError:
            found += args.late_sizes(integers, (x,), int(x.spec.size))
    return found


def size(given: Tensor) -> Any:
    (only,) = sizes(given)
    return only


def scalar(x: Tensor) -> Any:
    """The number that `x` holds, or `x` if only a run knows it."""
    if x.spec.is_symbolic or x.spec.needs_grad:
        return x
    try:
        if x.spec.dtype in (int32, int64) and not symbols_of([known := integer(x)]):
            return known
        return args.number(x, "a number")
    except UntraceableError:
        return x


def filled(shape: Any, value: Tensor, dtype: DType) -> Tensor:
    number = scalar(value)
    if isinstance(number, Tensor):
        return ops.copy(ops.broadcast_to(ops.reshape(number, ()), tuple(shape)), dtype)
    return ops.full(tuple(shape), number, dtype)
