"""One graph of a public function serves all sizes and fed integers, as eager calls would."""

import numpy as np
import pytest
from against_paddle import table
from graph_runs import assert_same, leaf

from oarlock import paddle
from oarlock.compiler.function import CompiledFunction
from oarlock.core.dim import UndecidedError, symbol
from oarlock.core.dtype import float32, int64
from oarlock.core.spec import Spec
from oarlock.core.tracing import OpenSize, UntraceableError
from oarlock.ir.structural import HostCall
from oarlock.ir.tracer import Trace
from oarlock.paddle.tensor.generators import generator

F = paddle.nn.functional


def function_of(source):
    """Its last statement is its result. `x` is [batch, time, 4], and `n` a 0-D integer."""
    *statements, last = source.split("; ")

    def function(x, n):
        names = {"paddle": paddle, "F": F, "x": x, "n": n}
        exec("\n".join(statements), names)
        result = eval(f"({last})", names)
        return list(result) if isinstance(result, list | tuple) else [result]

    return function


def traced(function, compiled=False):
    trace = Trace()
    trace.shown = OpenSize
    specs = [Spec((symbol(), symbol(), 4), float32, needs_grad=True), Spec((), int64)]
    return CompiledFunction(function, specs, trace, compiled=compiled)


def inputs(batch, time, n):
    values = np.sin(np.arange(batch * time * 4, dtype="float32")).reshape(batch, time, 4)
    return [leaf(values), leaf(np.int64(n))]


def seeded(function):
    def call(*tensors):
        paddle.seed(3)
        return function(*tensors)

    return call


def deferred_calls(graph):
    calls = [each.op for each in graph.forward.source.operations if isinstance(each.op, HostCall)]
    return [op.name for op in calls if op.name.startswith("paddle")]


def assert_follows_eager(source, compiled=False):
    function = function_of(source)
    graph, valid = traced(function, compiled), 0
    for run in (2, 5, 2), (3, 2, -1), (1, 1, 0), (0, 3, 1), (2, 0, 1):
        try:
            function(*inputs(*run))
        except (ValueError, IndexError):
            with pytest.raises((ValueError, IndexError)):
                graph(*inputs(*run))
            continue
        assert_same(seeded(function), seeded(graph), lambda run=run: inputs(*run), str(run))
        valid += 1
    assert valid
    return graph


@pytest.mark.parametrize(
    "source",
    table("""
        x[:, 0], x[:, -1], x[..., None, 1]
        x[1:], x[:-1], x[:, 1:3], x[:, -2:], x[:, ::2], x[:, ::-1], x[:, 3:0:-2]
        x[:, : x.shape[0]], x[:, x.shape[1] - 1], x[:, : paddle.shape(x)[1] // 2]
        x[:, n], x[:, :n], x[n:], paddle.slice(x, [1], n.reshape([1]), [4])
        y = x * 1; y[:, n][:, 1] = 7; y[1:] = y[:-1] * 2; y
        x[x[:, :, 0] > 0]
        x.reshape([-1, 2]), x.flatten(1)
        x[:1].reshape([n, -1])
        x[None, :, None].squeeze(n * 0 + 2), x[:1, :1].expand([n + 2, -1, 4])
        x.reshape(paddle.concat([paddle.shape(x)[:2], paddle.to_tensor([2, 2])]))
        x[:, None].expand([-1, x.shape[0], -1, -1]), x.tile([1, paddle.shape(x)[0], 1])
        *paddle.split(paddle.concat([x, x * 2], 1), 2, 1), paddle.stack([x, x], 1)
        paddle.split(x, 2, 1)
        paddle.split(x, [1, -1], 1)
        paddle.unstack(x, 1, 5)
        paddle.shape(x), x.numel(), paddle.zeros([paddle.shape(x)[0] * 2, -x.shape[1] % 4])
        paddle.ones([x.shape[1], x.shape[1]]).tril(), paddle.eye(x.shape[0], 2)
        paddle.arange(x.shape[1]), paddle.arange(2, paddle.shape(x)[1], 2, "float32")
        paddle.to_tensor(x, "float64"), *paddle.topk(x, 2, 1)
        F.cross_entropy(x, (x[:, :, 0] > 0).astype("int64"), ignore_index=1)
        m, v = paddle.zeros([4]), paddle.ones([4]); F.batch_norm(x.sum(1), m, v, training=True), m
        paddle.rand(x.shape), paddle.randn_like(x), paddle.randint(0, 9, paddle.shape(x))
        y = x.detach() * 1; y.uniform_() * 1, y.exponential_() * 1, y.cauchy_() * 1, y.bernoulli_()
        y = x.detach() * 1; paddle.nn.init.xavier_normal_(y); y
        paddle.seed(1); a = paddle.rand([3]); paddle.seed(1); a, paddle.rand([3])
    """),
)
def test_common_calls_stay_in_the_graph(source):
    assert not deferred_calls(assert_follows_eager(source))


@pytest.mark.parametrize(
    "source",
    table("""
        x.sum(n), paddle.cumsum(x, n)
        paddle.zeros([n, 3]), paddle.full([2], n), paddle.arange(n * 1.5)
        paddle.to_tensor([x.shape[0], n]), paddle.full(x.shape, n)
        paddle.equal_all(x, x.transpose([1, 0, 2]))
        y = x * 2; y.fill_(n); y + x
        paddle.poisson(x.detach().abs() * 9), paddle.randperm(x.shape[1])
    """),
)
def test_other_calls_run_eagerly_inside_the_graph(source):
    assert deferred_calls(assert_follows_eager(source))


def test_deferred_calls_and_late_sizes_survive_the_compiler():
    assert_follows_eager("(x[:, n:] * 2).sum(n).exp() + paddle.rand([1])", compiled=True)


def test_sizes_stay_expressions_and_constants_are_kept():
    shapes = []
    function = function_of("x, paddle.zeros([paddle.shape(x)[0] * 2]), paddle.ones([n, 3])")
    traced(lambda x, n: shapes.extend(each.spec.shape for each in function(x, n)) or [])

    assert shapes[1] == (shapes[0][0] * 2,)
    assert shapes[2][1] == 3


@pytest.mark.parametrize("source", ["paddle.rand([4])", "paddle.poisson(x * 0 + 50)"])
def test_each_run_draws_again(source):
    graph = traced(function_of(source))
    first, second = (graph(*inputs(2, 3, 0))[0].numpy() for _ in range(2))
    assert (first != second).any()


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("x.unbind(0)", UndecidedError, "paddle.unbind: this call needs sizes that are fixed"),
        ("x.squeeze()", UndecidedError, "paddle.squeeze"),
        ("x.tolist()", UntraceableError, "not known until the graph runs"),
        ("paddle.get_rng_state()", UntraceableError, "generator's state"),
        ("y = x * 1; y.unflatten(2, [n, -1]).add_(y[0, 0, 0])", UntraceableError, "cannot write"),
        ("x @ paddle.ones([3, 2])", ValueError, "3"),
    ],
)
def test_what_cannot_be_traced_says_so(source, error, message):
    with pytest.raises(error, match=message):
        traced(function_of(source))


def test_the_generator_refuses_a_trace():
    with pytest.raises(UntraceableError, match="random values"):
        traced(lambda x, n: generator())


def test_functions_get_their_own_code_back():
    body = paddle.reshape.__wrapped__.__wrapped__  # inside its shortcut and its other spellings
    own, during = body.__code__, []
    traced(lambda x, n: during.append(body.__code__) or [])
    assert during != [own]
    assert body.__code__ is own


def test_a_deferred_gradient_meets_the_draws_of_its_call():
    graph = traced(function_of("F.dropout(x * x + 1, n / 4)"))
    x, n = inputs(4, 5, 2)

    (result,) = graph(x, n)
    result.sum().backward()

    kept = result.numpy() != 0
    assert deferred_calls(graph)
    assert 0 < kept.mean() < 1
    np.testing.assert_allclose(x.grad.numpy(), kept * 4 * x.numpy(), atol=1e-6)


def test_a_deferred_call_keeps_the_default_dtype_that_it_was_traced_under():
    paddle.set_default_dtype("float64")
    try:
        graph = traced(function_of("paddle.ones([n])"))
    finally:
        paddle.set_default_dtype("float32")

    assert graph(*inputs(1, 1, 2))[0].dtype == paddle.float64
    assert paddle.get_default_dtype() == "float32"


def test_a_run_that_contradicts_the_trials_raises():
    graph = traced(function_of("paddle.ones([1] * 12 + [3] + [1] * 4).sum(n, keepdim=True)"))
    with pytest.raises(ValueError, match="the graph was built for results of"):
        graph(*inputs(1, 1, 12))


def test_to_static_fills_and_seeds_on_every_call():
    def step(weight):
        paddle.nn.init.normal_(weight)
        first = weight * 1
        paddle.seed(5)
        return first, weight.uniform_() * 1

    static, results = paddle.jit.to_static(step, full_graph=True), []
    for function in step, static:
        paddle.seed(1)
        weight = paddle.zeros([3])
        results.append([[x.tolist() for x in (*function(weight), weight)] for _ in range(2)])

    assert static.graphs.latest is not None
    assert results[0] == results[1]
    assert results[0][0][0] != results[0][1][0]


@pytest.mark.parametrize("needs_grad", [False, True])
def test_to_static_reshapes_its_argument_in_place(needs_grad):
    static = paddle.jit.to_static(lambda x: x.reshape_([3, 2]).add_(x), full_graph=True)
    source = paddle.to_tensor([[0.0, 1, 2], [3, 4, 5]], stop_gradient=not needs_grad)
    x = source * 1

    result = static(x)

    assert static.graphs.latest is not None
    assert result is x
    assert x.tolist() == [[0, 2], [4, 6], [8, 10]]
    if needs_grad:
        x.sum().backward()
        assert source.grad.tolist() == [[2, 2, 2]] * 2


def test_class_center_sample_gives_as_many_classes_as_each_run_needs():
    sample = paddle.jit.to_static(lambda x: F.class_center_sample(x, 20, 6), full_graph=True)

    for labels, count in ([3] * 8, 6), ([*range(19, 11, -1)], 8):
        positions, classes = sample(paddle.to_tensor(labels))

        assert classes[positions].tolist() == labels
        assert len(set(classes.tolist())) == len(classes) == count


def test_increment_of_an_argument_keeps_a_leaf_and_the_gradient_of_any_other():
    increment = paddle.jit.to_static(lambda x: paddle.increment(x, 2.0) * 3, full_graph=True)
    x = paddle.to_tensor([1.0], stop_gradient=False)

    (increment(x) + increment(doubled := x * 2)).backward()

    assert (x.tolist(), x.is_leaf, doubled.tolist(), x.grad.tolist()) == ([3], True, [8], [9])
