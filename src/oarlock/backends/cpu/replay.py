"""Runs a list of launches again and again on new memory, without returning to Python.

Each launch keeps its own array objects, which own nothing. Before a run, generated code points
them at that run's buffers.
"""

import ctypes
import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.backends.cpu.builtins import Builtin, class_of, data_of, data_word
from oarlock.backends.replay import Step
from oarlock.codegen import jit
from oarlock.codegen.lowered import Function, Variable
from oarlock.core.dtype import bool_, int64
from oarlock.core.tensor import Array
from oarlock.core.tracing import no_values

_MIDDLE = 1 << 60
# Never read. It only satisfies NumPy's check that an array lies inside its buffer.
_NOWHERE: Any = (ctypes.c_char * (2 * _MIDDLE)).from_address(4096)


class NativeReplay:
    """For one thread at a time. Whoever makes it vouches that each place lies in its buffer."""

    def __init__(self, launches: Sequence[Step]) -> None:
        self.arrays = {place: _detached(place.spec) for _, places in launches for place in places}
        self._calls = [(launch, *map(self.arrays.get, places)) for launch, places in launches]
        words = [id(np.ndarray), len(self.arrays)]
        for place, array in self.arrays.items():
            words += id(array), place.buffer, place.offset
        with jit.lock:
            self._point = _builtin().over(np.array(words, np.int64))

    def __call__(self, *buffers: Array) -> int | None:
        """Gives the position of the launch that failed, if one did. Later ones do not run."""
        if not self._point(*buffers):
            no_values()
        calls = iter(self._calls)
        if any(itertools.starmap(operator.call, calls)):
            return len(self._calls) - operator.length_hint(calls) - 1
        return None


def _detached(spec: Any) -> Array:
    strides = [stride * spec.dtype.itemsize if spec.size else 0 for stride in spec.strides]
    return np.ndarray(spec.shape, spec.dtype.numpy, _NOWHERE, _MIDDLE, strides)


@functools.cache
def _builtin() -> Builtin:
    """`point(self, buffers, count)`, which gives False if a buffer is no array."""
    f = Function("point", 3)
    words, buffers = data_of(f, f.parameters[0]), f.pointer(f.parameters[1], int64)
    all_arrays = Variable(f.constant(True, bool_))
    for at in f.range(0, f.parameters[2]):
        all_arrays.value &= class_of(f, (buffers + at).load()).equals(words.load())
    for at in f.range(0, all_arrays.value.select((words + 1).load(), 0)):
        array, buffer, offset = ((words + (at * 3 + 2 + part)).load() for part in range(3))
        data_word(f, array).store(data_of(f, (buffers + buffer).load()).address() + offset)
    f.result = f.call("PyBool_FromLong", all_arrays.value.convert(int64))
    return Builtin([f])
