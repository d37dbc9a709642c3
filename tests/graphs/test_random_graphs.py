"""Seeded random programs, with views, writes, branches and loops, against eager calls."""

import os
import random

import numpy as np
import pytest
from graph_runs import assert_same, cond, leaf, loop, specs_of

from oarlock import paddle
from oarlock.compiler.function import CompiledFunction
from oarlock.core.dtype import float32

F = paddle.nn.functional
ROWS, COLUMNS = 5, 6
SEEDS = int(os.environ.get("OARLOCK_RANDOM_GRAPHS", 25))

# Each takes [rows, COLUMNS] tensors and gives one, of bounded values.
PURE = [
    lambda a, b: a + b,
    lambda a, b: (a * b).tanh(),
    lambda a, b: F.gelu(a) - 0.5,
    lambda a, b: paddle.where(a > b + 0.01, a, b.sin()),
    lambda a, b: a - b.mean(-1, keepdim=True),
    lambda a, b: a * (b.square().mean(1, keepdim=True) + 1).rsqrt(),
    lambda a, b: a + b.sum(0).cos(),
    lambda a, b: a / (b.abs().sum() + 1),
    lambda a, b: a.exp().sum(1).log().unsqueeze(1) - b,
    lambda a, b: F.softmax(a * 2 + b, 1),
    lambda a, b: F.softmax(a, 0) * b,
    lambda a, b: F.log_softmax(a, -1).exp() * b,
    lambda a, b: F.relu(a @ (b.T @ b).tanh() + b.sum(0).sin()).tanh(),
    lambda a, b: paddle.concat([a[:, 2:], b[:, :2]], 1),
    lambda a, b: a.T.cumsum(0).T.sin().contiguous() + b[:, 1:2],
    lambda a, b: (a.astype("float64") * b[:, :1]).astype(a.dtype),
    lambda a, b: a.clone() * b.detach(),
]
WRITES = [
    lambda a, b: a.add_(b),
    lambda a, b: a[:, 1::2].multiply_(b[:, :3].tanh()),
    lambda a, b: a.T.__setitem__(2, b[:, 0]),
    lambda a, b: a.__setitem__((slice(None), 4), 0.25),
]


def program(draw, length, depth=0):
    """A function that extends a list of tensors. Its choices are made before it runs."""
    steps = [step(draw, depth) for _ in range(length)]

    def run(values, writable):
        for each in steps:
            values = [*values, each(values, writable)]
        return values

    return run


def step(draw, depth):
    first, second, kind = draw.random(), draw.random(), draw.random()

    def operands(values):
        return [values[int(share**0.3 * len(values))] for share in (first, second)]

    if kind < 0.15:
        write = draw.choice(WRITES)
        return lambda values, writable: (write(writable, operands(values)[0]), writable.clone())[1]
    if kind > 0.3 or depth == 2:
        pure = draw.choice(PURE)
        return lambda values, writable: pure(*operands(values))
    bodies = [program(draw, draw.randint(1, 3), depth + 1) for _ in range(2)]

    def branching(values, writable):
        branches = [lambda body=body: body(values, writable)[-1:] for body in bodies]
        return cond(operands(values)[0].sum() > 0.123, *branches)[0]

    def looping(values, writable):
        def turn(count, value):
            return count + 1, bodies[0]([*values, value], writable)[-1].tanh()

        start = paddle.zeros([], "int32"), operands(values)[0]
        return loop(lambda count, value: count < int(second * 3), turn, *start)[1]

    return branching if kind < 0.24 else looping


@pytest.mark.no_cover
@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_graph_agrees_with_eager_calls(seed):
    draw = random.Random(seed)
    body, dtype = program(draw, draw.randint(4, 10)), draw.choice(["float64", "float64", "float32"])

    def function(x, y):
        writable = x * y
        values = body([x, y], writable)
        return values[-1] * 1, values[len(values) // 2].sum(1), writable

    def tensors(rows):
        normal = np.random.default_rng(seed).normal
        return [leaf(normal(size=(rows, COLUMNS)).astype(dtype)) for _ in range(2)]

    for compiled, symbolic in [(False, [ROWS]), (True, []), (True, [ROWS])]:
        graph = CompiledFunction(function, specs_of(tensors(ROWS), symbolic), compiled=compiled)
        for rows in [ROWS, 0, 1] if symbolic else [ROWS]:
            assert_same(function, graph, lambda rows=rows: tensors(rows), f"{rows} rows", float32)
