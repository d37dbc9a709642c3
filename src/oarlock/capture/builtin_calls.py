"""Python's own functions, in a graph that is saved. What they cannot read stays a tensor."""

import dataclasses
import functools
import math
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.capture.growing import GrowingList
from oarlock.capture.run_sizes import RunSize
from oarlock.core import dim
from oarlock.core.dim import Dim, UndecidedError
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import OpenSize, UntraceableError


@dataclasses.dataclass
class Indexed:
    """A sequence whose length only the run knows. Only a `for` statement can take it."""

    length: Dim
    item: Callable[[Any], Any]

    def __iter__(self) -> Any:
        raise UndecidedError(f"the length {self.length} is not known until run time")


def indexed(given: Any) -> Indexed | None:
    """None if Python can walk through it."""
    if isinstance(given, Tensor) and given.spec.rank and not isinstance(given.spec.shape[0], int):
        return Indexed(given.spec.shape[0], given.__getitem__)
    if isinstance(given, GrowingList):
        return Indexed(given.count, given.__getitem__)
    return given if isinstance(given, Indexed) else None


def _shown(size: Dim) -> Any:
    return size if isinstance(size, int) else RunSize(size)


def length(given: Any) -> Any:
    return len(given) if (own := indexed(given)) is None else _shown(own.length)


def _enumerate(iterable: Any, start: int = 0) -> Any:
    if (own := indexed(iterable)) is None:
        return enumerate(iterable, start)
    return Indexed(own.length, lambda at: (at + start, own.item(at)))


def _reversed(given: Any) -> Any:
    if (own := indexed(given)) is None:
        return reversed(given)
    return Indexed(own.length, lambda at: own.item(-1 - at + ops.size_of(own.length)))


def _zip(*given: Any, strict: bool = False) -> Any:
    parts = [
        indexed(each) or (Indexed(len(each), each.__getitem__) if type(each) is Tensor else None)
        for each in given
    ]
    if not any(map(indexed, given)) or None in parts:
        return zip(*given, strict=strict)
    shortest = functools.reduce(dim.minimum, [each.length for each in parts if each])
    return Indexed(shortest, lambda at: tuple([each.item(at) for each in parts if each]))


def _extreme(own: Any, of_sizes: Any, of_tensors: Any, *given: Any, **keywords: Any) -> Any:
    try:
        return own(*given, **keywords)
    except (UntraceableError, UndecidedError):
        values: Sequence[Any] = given if given[1:] else given[0]
        if keywords or not isinstance(values, list | tuple):
            raise
    if all(isinstance(each, int | OpenSize) for each in values):
        sizes = [each.dim if isinstance(each, OpenSize) else each for each in values]
        return _shown(functools.reduce(of_sizes, sizes))
    return functools.reduce(of_tensors, map(ops.as_operand, values))


def _item(x: Any, *indices: Any) -> Any:
    try:
        return x.item(*indices)
    except UntraceableError:
        return ops.reshape(x[indices] if indices[1:] else x.flatten()[indices or 0], ())


def _prod(values: Any, *others: Any, **keywords: Any) -> Any:
    has_sizes = isinstance(values, list | tuple) and any(isinstance(n, OpenSize) for n in values)
    if has_sizes and not others and not keywords:
        return math.prod(values)
    return np.prod(values, *others, **keywords)


def twin_of(function: Any) -> Any:
    """None if the function needs none."""
    if type(function) is types.MethodType and function.__func__ is Tensor.item:
        return functools.partial(_item, function.__self__)
    return next((twin for own, twin in _TWINS.items() if own is function), None)


_TWINS: dict[Any, Callable[..., Any]] = {
    len: length,
    np.prod: _prod,
    enumerate: _enumerate,
    reversed: _reversed,
    zip: _zip,
    max: functools.partial(_extreme, max, dim.maximum, ops.maximum),
    min: functools.partial(_extreme, min, dim.minimum, ops.minimum),
}
