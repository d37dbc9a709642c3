"""A kernel's address, and the words that tell it its sizes."""

import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from oarlock.codegen import jit
from oarlock.codegen.lowered import Function, KernelFunction, Pointer, Value
from oarlock.codegen.target import host_target
from oarlock.core.dtype import int64
from oarlock.core.tensor import Array

Size = TypeVar("Size", int, Value)
_Fields = TypeVar("_Fields")


@functools.cache
def compiled(generate: Callable[..., Function], *settings: Hashable) -> int:
    """The address of `generate(*settings, target)`."""
    return jit.load_built(generate, *settings, host_target())


class Words:
    """Reads a kernel's sizes in the order in which `flattened` lists them."""

    def __init__(self, f: KernelFunction) -> None:
        self._f, self._positions = f, itertools.count()
        self._words = map(f.size, self._positions)

    def one(self) -> Value:
        return next(self._words)

    def rest(self) -> Pointer:
        return self._f.pointer(self._f.parameters[1], int64) + next(self._positions)

    def of(self, kind: type[_Fields]) -> _Fields:
        fields: Any = kind
        return kind(*itertools.islice(self._words, len(fields._fields)))


def flattened(*parts: Any) -> list[int]:
    return [
        word for part in parts for word in (flattened(*part) if isinstance(part, tuple) else [part])
    ]


def offsets_over(extents: Sequence[int], strides: Sequence[int], start: int = 0) -> Array:
    """The offset of every element of a strided array, in row-major order."""
    offsets = np.array([start])
    for extent, stride in zip(extents, strides, strict=True):
        offsets = np.add.outer(offsets, np.arange(extent) * stride).ravel()
    return offsets


def share(total: int, cuts: int, multiple: int) -> int:
    return -(-total // (cuts * multiple)) * multiple


def even_share(total: int, most: int, multiple: int) -> int:
    return share(total, -(-total // most), multiple)
