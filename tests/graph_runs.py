"""Run a function of tensors eagerly and as a graph, forward and backward, and compare."""

import numpy as np
from op_cases import assert_close

from oarlock.autograd.engine import gradients
from oarlock.backends.api import from_host, on_host
from oarlock.compiler.function import CompiledFunction
from oarlock.core import dtype as dtypes
from oarlock.core.dim import symbol
from oarlock.core.tensor import set_needs_grad
from oarlock.core.tracing import tracer
from oarlock.ir import control_flow
from oarlock.ir.structural import Structural


def cond(flag, first, second):
    if tracer() is None:
        return list(first() if flag else second())
    return control_flow.cond(flag, (first, second), lambda at, returned: returned[at])


def loop(holds, body, *carried):
    if tracer() is None:
        while holds(*carried):
            carried = body(*carried)
        return list(carried)

    def turn(*values):
        values = body(*values)
        return holds(*values), values

    return control_flow.while_loop(holds(*carried), turn, carried)


def leaf(array, needs_grad=True):
    tensor = from_host(np.array(array))
    set_needs_grad(tensor, needs_grad and tensor.spec.dtype.is_inexact)
    return tensor


def specs_of(tensors, symbolic=()):
    """Their types, with one symbol for each of the sizes in `symbolic`."""
    symbols = {size: symbol() for size in symbolic}
    return [
        x.spec
        if x.spec.is_number
        else x.spec.dense(tuple(symbols.get(n, n) for n in x.spec.shape)).with_grad(
            x.spec.needs_grad
        )
        for x in tensors
    ]


def observed(function, tensors):
    """The results, the operands afterwards, and the operands' gradients."""
    results = list(function(*tensors))
    roots = [result for result in results if result.spec.needs_grad]
    weights = [np.cos(np.arange(r.spec.size)).reshape(r.spec.shape) for r in roots]
    seeds = [
        leaf(dtypes.convert(w, r.spec.dtype), False) for w, r in zip(weights, roots, strict=True)
    ]
    leaves = [x for x in tensors if x.spec.needs_grad]
    found = gradients(roots, seeds, leaves, False, False)
    grads = [
        np.zeros_like(on_host(x)) if grad is None else on_host(grad)
        for x, grad in zip(leaves, found, strict=True)
    ]
    return [*map(on_host, (*results, *tensors)), *grads]


def assert_same(eager, graph, make_tensors, label="", precision=dtypes.float32):
    wanted, got = observed(eager, make_tensors()), observed(graph, make_tensors())
    for position, (a, b) in enumerate(zip(got, wanted, strict=True)):
        assert_close(np.asarray(a), np.asarray(b), precision, f"{label}, part {position}")


def check(function, *arrays, symbolic=(), eager=None):
    """Both kinds of graph agree with eager calls. Gives the compiled one."""

    def tensors():
        return [leaf(array) for array in arrays]

    for compiled in (False, True):
        graph = CompiledFunction(function, specs_of(tensors(), symbolic), compiled=compiled)
        assert_same(eager or function, graph, tensors, f"compiled={compiled}")
    return graph


def kernels(executable):
    """The names of the ops that are left after the passes, but for views and constants."""
    found = [each.op for each in executable.optimised.operations]
    views = "Reshape", "Transpose", "BroadcastTo", "Slice"
    names = [type(op).__name__ for op in found if not isinstance(op, Structural)]
    return [name for name in names if name not in views]
