"""The gradients of slices become one concat, if they cover an axis exactly once."""

import numpy as np
import pytest
from graph_runs import leaf, specs_of

from oarlock import paddle
from oarlock.compiler.function import CompiledFunction
from oarlock.ops.joins import SetSlice

CUTS = {
    "unbind": (lambda x: x.unbind(1), True),
    "split": (lambda x: x.split([1, 3, 2], 2), True),
    "out of order": (lambda x: [x[:, 1], x[:, 2:], x[:, :1]], True),
    "a gap": (lambda x: [x[:, 0], x[:, 2]], False),
    "an overlap": (lambda x: [x[:, :2], x[:, 2], x[:, 1]], False),
    "two axes": (lambda x: [x[:, :2], x[:, :, 2:3]], False),
    "steps": (lambda x: [x[:, :, ::2], x[:, :, 3:]], False),
}


@pytest.mark.parametrize(("cut", "is_joined"), CUTS.values(), ids=CUTS)
def test_a_compiled_gradient_is_the_eager_one(cut, is_joined):
    def function(x):
        return [sum(paddle.sin(part * (at + 1)).sum() for at, part in enumerate(cut(x)))]

    x = leaf(np.linspace(-1, 1, 5 * 3 * 6, dtype="float32").reshape(5, 3, 6))
    graph = CompiledFunction(function, specs_of([x], [5]))

    got, want = (paddle.grad(each(x), x)[0].numpy() for each in (graph, function))

    np.testing.assert_allclose(got, want, atol=1e-6)
    kinds = [type(each.op) for each in graph.gradient((0,))[0].optimised.operations]
    assert (SetSlice not in kinds) == is_joined
