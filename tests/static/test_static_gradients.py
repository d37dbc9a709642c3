"""Gradients in programs: only those that are needed, at any size, and through control flow."""

import numpy as np
import pytest
from static_runs import live

from oarlock import paddle

static, F = paddle.static, paddle.nn.functional
ORDERS = ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]
MATRICES = np.random.default_rng(3).normal(size=(2, 3, 3))


def slopes(function, at, step=1e-6):
    steps = step * np.eye(at.size).reshape(-1, *at.shape)
    rises = [np.sum(function(at + h) - function(at - h)) for h in steps]
    return np.reshape(rises, at.shape) / (2 * step)


def casts(program):
    return [op.name() for op in program.global_block().ops].count("pd_op.cast")


@pytest.mark.parametrize("shape", [[3, 3], [None, 3, 3]])
@pytest.mark.parametrize(
    ("function", "reference", "p"),
    [(paddle.linalg.matrix_norm, lambda x, p: np.linalg.norm(x, p, (-2, -1)), p) for p in ORDERS]
    + [(paddle.linalg.cond, np.linalg.cond, p) for p in [None, *ORDERS]],
)
def test_matrix_norms_and_condition_numbers_have_gradients(run, function, reference, p, shape):
    x, values = live(paddle, "x", shape, "float64"), MATRICES if shape[0] is None else MATRICES[0]
    y = function(x, p)

    got, grad = run(y, *static.gradients(y, x), x=values)

    assert y.shape == [-1] * (len(shape) - 2) and got.shape == values.shape[:-2]
    np.testing.assert_allclose(got, reference(values, p), rtol=1e-9)
    np.testing.assert_allclose(grad, slopes(lambda a: reference(a, p), values), 1e-5, 1e-6)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("dtype", ["bool", "int32", "int64", "float16", "float64"])
def test_no_cast_goes_back_to_an_input_without_a_gradient(run, dtype, whole):
    x = static.data("x", [2], dtype)
    x.stop_gradient = "float" in dtype
    cast = paddle.cast(x, "float32")
    cast.stop_gradient = False
    weight = static.create_parameter([2], "float32", is_bias=True)
    loss = (cast * (weight + cast)).sum()

    grad = static.append_backward(loss)[0][1] if whole else static.gradients(loss, cast)[0]

    run.start()
    assert run(grad, x=np.array([1, 0], dtype))[0].tolist() == [1 if whole else 2, 0]
    assert casts(run.main) == 1


def test_a_cast_goes_back_to_an_input_that_needs_its_gradient(run):
    x = live(paddle, "x", [2], "float64")

    (grad,) = static.gradients((x.cast("float32") ** 2).sum(), x)

    assert grad.dtype == paddle.float64 and casts(run.main) == 2
    assert run(grad, x=np.array([1.0, 3]))[0].tolist() == [2, 6]


@pytest.mark.parametrize("rows", [0, 2])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.softmax(F.softmax(x, 0) * x, 1),
        lambda x: F.log_softmax(x, 0),
        lambda x: x.T @ x,
        lambda x: x @ x.T,
        lambda x: F.layer_norm(x, [3]),
        lambda x: paddle.concat([x, x * x]).reshape([-1]).cumsum(0),
    ],
)
def test_an_open_size_may_be_zero_forward_and_back(run, function, rows):
    x, values = live(paddle, "x", [None, 3]), MATRICES[0, :rows].astype("float32")
    y = function(x)

    got, grad = run(y, *static.gradients((y * y).sum(), x), x=values)

    paddle.disable_static()
    x = paddle.to_tensor(values, stop_gradient=False)
    y = function(x)
    np.testing.assert_allclose(got, y.numpy(), 1e-5, 1e-6, strict=True)
    np.testing.assert_allclose(
        grad, paddle.grad((y * y).sum(), x)[0].numpy(), 1e-4, 1e-5, strict=True
    )


@pytest.mark.parametrize("extents", [(), (3,), (3, 3), (2, 2, 2)])
def test_an_empty_batch_leaves_a_batch_norms_statistics_alone(run, extents):
    x = live(paddle, "x", [None, 2, *extents])
    layer = getattr(paddle.nn, f"BatchNorm{max(len(extents), 1)}D")(2)
    y = F.softmax(layer(x), 1)
    grads = static.gradients(y.sum(), [x, layer.weight])
    run.start()

    got = run(y, *grads, layer._mean, layer._variance, x=np.zeros((0, 2, *extents), "float32"))

    assert y.shape == [-1, 2, *extents] and got[0].shape == got[1].shape == (0, 2, *extents)
    assert [each.tolist() for each in got[2:]] == [[0, 0], [0, 0], [1, 1]]


def test_gradients_take_weights_and_can_be_differentiated(run):
    x, weights = live(paddle, "x", [None]), static.data("weights", [None])
    (first,) = static.gradients([x**3, x], [x], [weights, None])
    (second,) = static.gradients(first, x)

    got = run(first, second, x=[1, 2], weights=[1, 10])

    assert [each.tolist() for each in got] == [[4, 121], [6, 120]]


def test_no_gradient_passes_a_value_that_was_stopped_or_left_out(run):
    x, unused = live(paddle, "x", [1]), live(paddle, "unused", [1])
    a, b = x * 2, x * 30
    total = a + b + x * 400
    a.stop_gradient = True

    grad, none = static.gradients(total, [x, unused], no_grad_set={b})

    assert none is None and run(grad, x=[1])[0] == 400


def test_bad_arguments_of_gradients_are_named(run):
    x = live(paddle, "x", [2])
    with pytest.raises(ValueError, match="`target_gradients` must have 1 items"):
        static.gradients(x * 2, x, [x, x])
    with pytest.raises(ValueError, match=r"must be float32\[\], but got float32\[2\]"):
        static.gradients(x.sum(), x, x)
    with pytest.raises(TypeError, match="`inputs` must list values"):
        static.gradients(x, 3)
    with pytest.raises(NotImplementedError, match="callbacks"):
        static.append_backward(x.sum(), callbacks=[print])


def test_a_python_function_runs_with_its_own_gradient(run):
    x = live(paddle, "x", [None])
    out = run.main.current_block().create_var("tanh", [None], "float32")
    static.py_func(np.tanh, x, out, lambda y, grad: grad * (1 - y * y), x)
    values = np.array([0.5, -1, 2], "float32")

    got, grad = run("tanh", *static.gradients(out * 2, x), x=values)

    np.testing.assert_allclose([got, grad], [np.tanh(values), 2 / np.cosh(values) ** 2], 1e-5)


@pytest.mark.parametrize(
    ("function", "message"), [(np.sum, "must give a float32"), (lambda x: (x, x), "1 arrays")]
)
def test_a_python_function_must_give_what_was_declared(run, function, message):
    x = static.data("x", [2])
    with pytest.raises(ValueError, match=message):
        run(static.py_func(function, x, x * 1), x=[1, 2])


def test_static_pylayer_replaces_or_stops_the_gradient(run):
    x = live(paddle, "x", [None])
    y = static.nn.static_pylayer(paddle.exp, [x], lambda grad: [grad * 7])

    assert static.nn.static_pylayer(paddle.exp, [x]).stop_gradient
    assert np.ravel(run(y, *static.gradients(y, x), x=[0])).tolist() == [1, 7]


def test_print_shows_values_and_gradients_on_the_first_runs(run, capsys):
    x = live(paddle, "x", [None])
    y = static.Print(x, first_n=1, message="seen", summarize=2)
    (grad,) = static.gradients(y * 3, x)
    assert capsys.readouterr().out == ""

    assert [run(grad, x=[1, 2, 4])[0].tolist() for _ in range(2)] == [[3, 3, 3]] * 2

    lines = [line for line in capsys.readouterr().out.splitlines() if "data" in line or "V" in line]
    assert lines == [
        "Variable: x",
        "  - data: [1.0 2.0]",
        "Variable: x@GRAD",
        "  - data: [3.0 3.0]",
    ]


@pytest.mark.parametrize("spare", [lambda y: (y + 1).detach(), lambda y: y + 1, lambda y: y > 0])
def test_an_unused_result_of_a_compiled_function_blocks_no_gradient(spare):
    both = paddle.jit.to_static(lambda x: (x * x, spare(x * x)), full_graph=True)
    x = paddle.to_tensor([2.0, -3], stop_gradient=False)

    both(x)[0].sum().backward()

    assert x.grad.tolist() == [4, -6]


@pytest.mark.parametrize("way", ["program", "to_static"])
@pytest.mark.parametrize(
    "pick", [lambda x, at: paddle.take_along_axis(x, at, 0), paddle.gather, lambda x, at: x[at]]
)
def test_an_element_that_is_taken_twice_collects_both_gradients(run, pick, way):
    feed = {"x": np.ones(3, "float32"), "at": np.array([2, 2, 0])}
    weights = paddle.to_tensor([1.0, 10, 100])
    if way == "program":
        x = live(paddle, "x", [None])
        (grad,) = run(
            *static.gradients(pick(x, static.data("at", [3], "int64")), x, weights), **feed
        )
    else:
        paddle.disable_static()
        x, at = paddle.to_tensor(feed["x"], stop_gradient=False), paddle.to_tensor(feed["at"])
        (grad,) = paddle.grad(paddle.jit.to_static(pick, full_graph=True)(x, at), x, weights)

    assert grad.tolist() == [100, 0, 11]
