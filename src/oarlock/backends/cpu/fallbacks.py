"""A quick launch that can decline its data, backed by one that is planned only if it does."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.builtins import Builtin, data_of
from oarlock.backends.cpu.kernels import compile_kernel
from oarlock.codegen import jit
from oarlock.codegen.lowered import Function, Variable
from oarlock.core.op import Op
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array
from oarlock.loops import kernels_of


class _Addresses(np.ndarray[Any, Any]):
    objects: tuple[object, ...]
    """Keeps alive what the words point at."""


def with_fallback(quick: Launch, plan: Callable[[], Launch], count: int) -> Launch:
    """Runs `quick`. If that gives True, the launch from `plan` takes the first `count` buffers."""
    planned = functools.cache(plan)

    def fall_back(*buffers: Array) -> bool:
        return bool(planned()(*buffers[:count]))

    objects = quick, fall_back, True
    words = np.array([*map(id, objects)], np.int64).view(_Addresses)
    words.objects = objects
    with jit.lock:
        launch: Launch = _builtin().over(words)
    return launch


def plain_loop(op: Op, specs: Sequence[Spec], result: Spec) -> Launch:
    stages = new_stages()
    for kernel in kernels_of(op, specs, [result]):
        stages.add(compile_kernel(kernel), *range(len(specs) + 1))
    return stages


@functools.cache
def _builtin() -> Builtin:
    f = Function("with_fallback", 3)
    words, buffers, count = data_of(f, f.parameters[0]), *f.parameters[1:]
    quick, fall_back, true = ((words + at).load() for at in range(3))
    status = Variable(f.call("PyObject_Vectorcall", quick, buffers, count, 0))
    with f.when(status.value.equals(true)):
        f.call("Py_DecRef", true)
        status.value = f.call("PyObject_Vectorcall", fall_back, buffers, count, 0)
    f.result = status.value
    return Builtin([f])
