"""Branches and loops in graphs, against Python's own on eager tensors."""

import numpy as np
import pytest
from graph_runs import check, cond, leaf, loop, specs_of

from oarlock import paddle
from oarlock.compiler.function import CompiledFunction
from oarlock.core.tracing import UntraceableError


def branch_on_related_tensors(x, y):
    z = x * y
    return cond(x.sum() > 0, lambda: [z.sin() * x, y], lambda: [y.exp(), z])


def branch_that_writes(x, y):
    z = x * 2
    row = z.unsqueeze(0)[0]

    def scale():
        row.multiply_(y)
        return [z + 1]

    (other,) = cond(x.sum() > 0, scale, lambda: [z * z])
    return z * y, row + 0, other


def branch_of_two_sizes(x, y):
    (picked,) = cond(x.sum() > 0, lambda: [paddle.concat([x, y])], lambda: [x[y > 0]])
    return [(picked * picked).mean()]


def loop_with_an_outer_weight(x, y):
    weight = y.tanh()
    turns = paddle.zeros([], "int64")
    return loop(lambda i, v: i < x.max() * 3, lambda i, v: (i + 1, (v * weight).sin()), turns, x)


def loop_that_grows_and_writes(x, y):
    total = y * 1

    def body(v):
        total.add_(v.mean() * y)
        return [paddle.concat([v, x * v.mean()])]

    (grown,) = loop(lambda v: v.abs().sum() < 8 * x.max(), body, x)
    return grown, total


def branch_in_a_loop(x, y):
    def body(i, v):
        return i + 1, *cond(i % 2 == 0, lambda: [v * y], lambda: [v.cos() + x])

    return loop(lambda i, v: i < 3, body, paddle.zeros([], "int32"), paddle.ones_like(x))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("symbolic", [(), (3,)], ids=["fixed", "symbolic"])
@pytest.mark.parametrize(
    "function",
    [
        branch_on_related_tensors,
        branch_that_writes,
        branch_of_two_sizes,
        loop_with_an_outer_weight,
        loop_that_grows_and_writes,
        branch_in_a_loop,
    ],
)
def test_values_and_gradients_are_those_of_python(function, symbolic, sign):
    check(function, sign * np.array([1.0, 0.5, 0.75]), np.array([0.5, -1, 2]), symbolic=symbolic)


def leaks(x):
    inside = []
    cond(x[0] > 0, lambda: inside.append(x + 1) or [], list)
    return inside


def second_gradient(x):
    (y,) = cond(x[0] > 0, lambda: [x * x], lambda: [x])
    return paddle.grad(paddle.grad(y, x, create_graph=True), x)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: cond(x > 0, list, list), ValueError, "one element"),
        (lambda x: cond(x[0] > 0, lambda: [x], list), ValueError, "as many tensors"),
        (lambda x: cond(x[0] > 0, lambda: [x], lambda: [x > 0]), ValueError, "keep its dtype"),
        (lambda x: loop(lambda *v: x[0] > 0, lambda v: [v, v], x), ValueError, "its 1 variables"),
        (leaks, UntraceableError, "a branch or loop that has ended"),
        (second_gradient, NotImplementedError, "a branch or a loop"),
    ],
)
def test_what_a_graph_cannot_hold_is_refused(function, error, message):
    with pytest.raises(error, match=message):
        CompiledFunction(function, specs_of([leaf(np.ones(3))]))
