"""Run a case line as a graph with symbolic sizes, in this process, and compare with eager calls."""

import re

import numpy as np
from graph_runs import observed

from oarlock import paddle
from oarlock.check.calls import Call
from oarlock.check.worker.on_paddle import PaddleAdapter
from oarlock.compiler.function import CompiledFunction
from oarlock.core import dtype as dtypes
from oarlock.core.dim import UndecidedError, symbol
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import UntraceableError


class InProcess(PaddleAdapter):
    def __init__(self):
        self.options, self.module = {"device": "default", "amp": None}, paddle


def fixed(tensors):
    return [x.spec for x in tensors]


def _opened(tensors, size_for):
    """Integer vectors of a few elements keep their length, which may be a result's rank."""
    return [
        x.spec
        if x.spec.rank == 1 and x.spec.size <= 8 and not x.spec.dtype.is_inexact
        else Spec(tuple(map(size_for, x.spec.shape)), x.spec.dtype).with_grad(x.spec.needs_grad)
        for x in tensors
    ]


def shared(tensors):
    """One symbol for each distinct size."""
    symbols = {}
    return _opened(tensors, lambda size: symbols.setdefault(size, symbol()))


def apart(tensors):
    """A symbol for each axis, as when every size is declared as None."""
    return _opened(tensors, lambda size: symbol())


def compare(case, specs_for, compiled=False):
    """ "invalid" if eager calls fail, "refused" if the trace says that it cannot, or the graph.

    Anything else that differs from eager calls raises.
    """
    adapter, call = InProcess(), Call.of(case).message(by_name=False)

    def function(*tensors):
        results = adapter.forward(call, tensors)
        if not all(isinstance(each, Tensor) for each in results):
            raise UntraceableError("a result is a Python value")
        return results

    def run(target):
        with adapter.conditions(call):
            return observed(target, adapter.inputs(call, differentiate=True))

    try:
        wanted = run(function)
    except Exception:
        return "invalid"
    try:
        specs = specs_for(adapter.inputs(call, differentiate=True))
        graph = CompiledFunction(function, specs, compiled=compiled)
    except (UndecidedError, UntraceableError):
        return "refused"
    except Exception as error:
        if not re.search(r"paddle\..*: .*\bS\d+", str(error)):  # names the call and the symbol
            raise
        return "refused"
    for got, want in zip(run(graph), wanted, strict=True):
        _assert_close(np.asarray(got), np.asarray(want), call)
    return graph


def _assert_close(got, want, call):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    named = [dtypes.BY_LABEL[each["array"].dtype] for each in call["tensors"]]
    floats = [each.real for each in (dtypes.BY_NUMPY[got.dtype], *named) if each.is_inexact]
    if not dtypes.BY_NUMPY[got.dtype].is_inexact:
        return np.testing.assert_array_equal(got, want)
    tolerance = {1: 0.13, 2: 2e-2, 4: 1e-4, 8: 1e-7}[min(each.itemsize for each in floats)]
    got, want = (dtypes.convert(x, dtypes.complex128) for x in (got, want))
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    return np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * scale)
