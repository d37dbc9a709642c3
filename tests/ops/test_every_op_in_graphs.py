"""The generic suite in graphs: each op is run as a program and compiled, against eager calls."""

import os
import zlib

import pytest
from graph_runs import assert_same, specs_of
from op_cases import all_ops, as_tuple, cases_of, emptied, shrunk

from oarlock import ops
from oarlock.compiler.function import CompiledFunction
from oarlock.core.dim import UndecidedError
from oarlock.core.mode import run
from oarlock.core.op import View

# Every op runs as a program. A fixed third is compiled too, or all with OARLOCK_COMPILE_EVERY_OP=1.
SHARE = 1 if os.environ.get("OARLOCK_COMPILE_EVERY_OP") else 3
every_op = pytest.mark.parametrize(
    ("kind", "compiled"),
    [
        pytest.param(kind, compiled, id=f"{kind.__name__}-{'compiled' if compiled else 'program'}")
        for kind in all_ops()
        for compiled in (False, True)
        if not compiled or zlib.crc32(kind.__name__.encode()) % SHARE == 0
    ],
)


def calling(op):
    def function(*tensors):
        return as_tuple(ops.viewed(op, *tensors) if isinstance(op, View) else run(op, *tensors))

    return function


def tensors_of(case):
    return case.tensors(needs_grad=case.op.differentiable > 0)


def agree(case, graph):
    assert_same(calling(case.op), graph, lambda: tensors_of(case), str(case), case.dtype)


@every_op
def test_graphs_of_fixed_sizes_agree_with_eager_calls(kind, compiled):
    for sample in cases_of(kind):
        for case in filter(lambda case: case.is_valid(), [sample, *emptied(sample)]):
            specs = specs_of(tensors_of(case))
            agree(case, CompiledFunction(calling(case.op), specs, compiled=compiled))


@every_op
def test_one_graph_serves_every_value_of_a_symbol(kind, compiled):
    traced = False
    for sample in cases_of(kind):
        sizes = sorted({size for x in tensors_of(sample) for size in x.spec.shape})
        traced |= not set(sizes) - {1}
        for size, *others in zip(sizes, emptied(sample), shrunk(sample), strict=False):
            if size == 1:
                continue
            specs = specs_of(tensors_of(sample), [size])
            try:
                graph = CompiledFunction(calling(sample.op), specs, compiled=compiled)
            except UndecidedError:
                continue  # a rule said that it needs this size
            traced = True
            for case in filter(lambda case: case.is_valid(), [sample, *others]):
                agree(case, graph)
    assert traced
