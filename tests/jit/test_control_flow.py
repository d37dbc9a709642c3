"""Under `full_graph`, Python's control flow on tensors gives what it gives eagerly."""

import contextlib
import functools
import warnings

import numpy as np
import pytest

from oarlock import paddle
from oarlock.core.tracing import UntraceableError

to_static = functools.partial(paddle.jit.to_static, full_graph=True)
INPUTS = [[1.0, 2.0], [30.0, 1.0], [-3.0, 0.5], [0.25, 0.125]]
SCALE = 3


def branches(x):
    if x.sum() > 10:
        y: float = x * 2
        unused = "a"  # noqa: F841
    elif x.sum() > 0 and not x.max() > 1.5:
        y = x.sin()
    else:
        y = -x
    return y * y


def early_returns(x):
    if x.sum() > 10:
        return x / 2, 1
    y = x + 1
    with contextlib.nullcontext():
        if y.min() < 0 or y.max() < 2:
            return y * y, 2
    return y.exp(), 3


def for_with_break(x):
    for turn in range(6):
        if x.sum() > 20:
            break
        if turn % 2:
            continue
        x = x * SCALE
    else:
        x = x + 100
    return x


def long_for_with_break(x):
    count = 0
    for _ in range(1000):
        count += 1
        if x.abs().sum() > 50:
            break
        x = x * 2
    return x, count


def while_with_continue(x):
    total, turn = 0, paddle.zeros([], "int64")
    while turn < 5:
        turn = turn + 1
        if turn % 2 == 0:
            continue
        step = x * turn.astype("float32")
        total = total + step.sin()
    return total, step


def return_from_a_loop(x):
    while True:
        x = x * x + 1
        if x.sum() > 40:
            return x.log()


def range_of_a_tensor(x):
    previous, state = 0, {"value": x, "name": "a"}
    for position in range(x.abs().sum().astype("int64") % 4, -1, -1):
        state = {"value": state["value"].cos() * x + previous, "name": "a"}
        previous = position * 1.0
    return state["value"]


def nested_loops(x):
    turns = x.abs().min().astype("int64") + 1
    for _ in range(turns):
        inner = x
        while inner.abs().sum() < 8:
            inner = inner * 2
        x = x + inner.tanh()
    return x


def number_for_a_tensor(x):
    y = x.sum()
    while y > 5:
        y = 4.0
    return y * x


def helper(x, *, by=2):
    return x * by if x.sum() > 2 else x - 1


class Doubling:
    def __call__(self, x):
        return self.__twice(x) if x.sum() > 0 else x

    def __twice(self, x):
        return x * 2


def calls_others(x):
    @paddle.enable_grad()
    def inner(value):
        nonlocal x
        if value.sum() > 3:
            x = x + 1
        return value * 2

    squash = lambda value: value.tanh() if value.max() > 2 else value  # noqa: E731
    parts = [functools.partial(helper, by=3)(each) for each in (inner(x), squash(x))]
    return Doubling()(sum(parts)) + float(x.sum() > 3) + int(x.max())


def writes_in_a_branch(x):
    y = x * 1
    try:
        if x[0] > 1:
            y[1] = x[0] * 3
    finally:
        y = y * y
    return y


def observed(function, values):
    x = paddle.to_tensor(values, stop_gradient=False)
    results = function(x)
    results = results if isinstance(results, tuple) else (results,)
    results[0].sum().backward()
    return [np.asarray(each) for each in (*results, x.grad)]


@pytest.mark.parametrize(
    "function",
    [
        branches, early_returns, for_with_break, long_for_with_break, while_with_continue,
        return_from_a_loop, range_of_a_tensor, nested_loops, number_for_a_tensor, calls_others,
        writes_in_a_branch,
    ],
)  # fmt: skip
def test_one_graph_follows_every_path(function):
    compiled = to_static(function)
    with warnings.catch_warnings(action="error"):
        for values in INPUTS:
            for got, want in zip(
                observed(compiled, values), observed(function, values), strict=True
            ):
                np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)
    assert compiled.get_traced_count() == 1 and compiled.graphs.latest is not None


def test_layers_inside_containers_are_converted():
    class Gate(paddle.nn.Linear):
        def forward(self, x):
            x = super().forward(x)
            if x.mean() > 0:
                return x
            return -x

    model = paddle.nn.Sequential(Gate(2, 2), Gate(2, 1))
    wanted = [model(paddle.to_tensor(values)).item() for values in INPUTS]
    to_static(model)
    assert [model(paddle.to_tensor(values)).item() for values in INPUTS] == pytest.approx(wanted)
    assert model.forward.get_traced_count() == 1 and "forward" not in vars(model[0])


def test_raise_assert_and_print_happen_when_the_graph_runs(capsys):
    @to_static
    def checked(x):
        assert x.max() < 10, "too large"
        if x.min() < 0:
            raise KeyError("negative")
        print("sum", x.sum())
        return x + 1

    for _ in range(2):
        assert checked(paddle.to_tensor([1.0, 2])).tolist() == [2, 3]
    with pytest.raises(AssertionError, match="too large"):
        checked(paddle.to_tensor([30.0, 2]))
    with pytest.raises(KeyError, match="negative"):
        checked(paddle.to_tensor([-1.0, 2]))
    assert capsys.readouterr().out.count("3.") == 2 and checked.get_traced_count() == 1
    assert "branch" in checked.code


def test_a_list_that_grows_in_a_tensor_loop_runs_eagerly():
    @to_static
    def collect(x):
        seen = []
        while x.sum() < 9:
            x = x * 2
            seen.append(1)
        return len(seen)

    with pytest.warns(UserWarning, match="changes a list"):
        assert [collect(paddle.to_tensor([value])) for value in (1.0, 4.0, 9.0)] == [4, 2, 0]


def test_paths_that_no_tensor_can_join_are_refused():
    def maybe(x):  # noqa: RET503
        if x.sum() > 0:
            return x

    def dtypes(x):
        y = x
        if x.sum() > 0:
            y = x > 0
        return y

    x = paddle.ones([2])
    with pytest.raises(UntraceableError, match="the result is None on one path, and a tensor"):
        to_static(maybe)(x)
    with pytest.raises(UntraceableError, match=r"`y` is a tensor, bool\[2\]"):
        to_static(dtypes)(x)
    with pytest.raises(UntraceableError, match="not known until the graph runs"):
        to_static(paddle.jit.not_to_static(branches))(x)
    del branches._oarlock_not_to_static
