"""Attention that is written out becomes one op, and only where that gives the same results."""

import math

import numpy as np
import pytest
from graph_runs import leaf, specs_of

from oarlock import paddle
from oarlock.compiler.function import CompiledFunction
from oarlock.ops.attention import Attention

F = paddle.nn.functional
INF = math.inf


def dots(q, k):
    return paddle.matmul(q, k, transpose_y=True)


def with_weights(q, k, v, m):
    weights = F.softmax(dots(q, k))
    return [weights @ v, weights]


FOUND = {
    "scaled queries": lambda q, k, v, m: F.softmax(dots(q * 0.3, k) + m) @ v,
    "divided scores": lambda q, k, v, m: F.softmax(m + q @ k.transpose([0, 1, 3, 2]) / 3) @ v,
    "seen keys": lambda q, k, v, m: F.softmax(paddle.where(m > -1, 0.5 * dots(q, k), -INF)) @ v,
    "hidden keys": lambda q, k, v, m: F.softmax(dots(q, k).masked_fill(m > 1, -INF)) @ v,
    "three axes": lambda q, k, v, m: F.softmax(paddle.scale(dots(q[0], k[0]), 0.2) + m[0]) @ v[0],
    "two axes": lambda q, k, v, m: F.softmax(dots(q[0, 0], k[0, 0])) @ v[0, 0],
    "one key head": lambda q, k, v, m: F.softmax(dots(q, k[:, :1])) @ v[:, :1],
    "transposed values": lambda q, k, v, m: dots(F.softmax(dots(q, k)), v.transpose([0, 1, 3, 2])),
}
LEFT = {
    "another axis": lambda q, k, v, m: F.softmax(dots(q, k), 2) @ v,
    "a scaled mask": lambda q, k, v, m: F.softmax((dots(q, k) + m) * 0.5) @ v,
    "a finite filling": lambda q, k, v, m: F.softmax(dots(q, k).masked_fill(m > 1, -2.0)) @ v,
    "an added bool": lambda q, k, v, m: F.softmax(dots(q, k) + (m[0, 0, 0, 0] > 0)) @ v,
    "a divisor": lambda q, k, v, m: F.softmax(2 / dots(q.exp(), k.exp())) @ v,
    "one query head": lambda q, k, v, m: F.softmax(dots(q[:, :1], k)) @ v,
    "weights that are kept": with_weights,
}


def operands(batch, keys):
    shapes = (batch, 3, 5, 4), (batch, 3, keys, 4), (batch, 3, keys, 6), (batch, 1, 1, keys)
    random = np.random.default_rng(0)
    return [leaf(random.normal(size=shape).astype("float32"), False) for shape in shapes]


@pytest.mark.parametrize("name", [*FOUND, *LEFT])
def test_one_graph_gives_the_eager_results_for_any_batch_and_length(name):
    def function(*tensors):
        results = (FOUND | LEFT)[name](*tensors)
        return results if isinstance(results, list) else [results]

    graph = CompiledFunction(function, specs_of(operands(2, 7), [2, 7]))

    kinds = [type(each.op) for each in graph.forward.optimised.operations]
    assert (Attention in kinds) == (name in FOUND)
    for tensors in (operands(2, 7), operands(1, 19)):
        for got, want in zip(graph(*tensors), function(*tensors), strict=True):
            np.testing.assert_allclose(got.numpy(), want.numpy(), atol=1e-5, equal_nan=False)
