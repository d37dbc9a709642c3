"""Backward passes, `paddle.grad`, and the switches that record them."""

import gc
import threading
import weakref

import pytest
from against_paddle import agrees, refuses

from oarlock import paddle

test_backward_agrees_with_paddle = agrees(
    """
    x = leaf(3); (x * x).sum().backward(); (x * 3).backward(floats(3)); x.grad
    x = leaf(2); y = x.exp(); y.backward(retain_graph=True); y.backward(); x.grad
    x = leaf(2); y = x * 2; y.sum().backward(); y.grad, y.is_leaf, x.is_leaf
    x = leaf(2); y = x * 2; y.retain_grads(); (y * y).sum().backward(); y.grad
    x = leaf(2); y = x * 2; y.stop_gradient = True; (y * x).backward(); x.grad
    x = leaf(2); (x.detach() * x).backward(); x.grad
    x = leaf(2); (x * 2).backward(); x.clear_grad(); x.grad.numpy()
    x = leaf(2); (x * 2).backward(); x.clear_gradient(False); x.grad
    x = leaf(2); x.backward(); x.grad.numpy()
    x = leaf(2); paddle.autograd.backward([x * 2, x * x], [floats(2), None]); x.grad
    x, y = leaf(2), leaf(2); (x + y).backward(); x.grad, y.grad
    x = leaf(2); x.register_hook(lambda g: g * 2); (x * x).backward(); x.grad.numpy()
    x = leaf(2); y = x * 1; y.register_hook(lambda g: g * 2).remove(); y.backward(); x.grad.numpy()
    """,
    backward=False,
)

test_grad_agrees_with_paddle = agrees(
    """
    x = leaf(3); paddle.grad(x.sin(), x), x.grad
    x = leaf(3); y = x * 2; paddle.grad([y * y, y], [x, y], [floats(3), floats(3)])
    x = leaf(3); paddle.grad(x * 2, [x, leaf(1)], allow_unused=True)
    x = leaf(3); (g,) = paddle.grad(x.tanh(), x, create_graph=True); g, paddle.grad(g, x)
    x = leaf(3); (g,) = paddle.grad(x * x * x, x, create_graph=True); g.backward(); x.grad.numpy()
    x = leaf(3); y = x * 2; paddle.grad(y * x, x, no_grad_vars=y)
    """,
    backward=False,
)

test_switches_agree_with_paddle = agrees("""
    with paddle.no_grad(): y = leaf(2) * 2
        y, paddle.is_grad_enabled()
    with paddle.no_grad(), paddle.enable_grad(): y = leaf(2) * 2
        y
    paddle.no_grad()(lambda x: x * 2)(leaf(2))
    paddle.set_grad_enabled(False); leaf(2) * 2, paddle.is_grad_enabled()
    with paddle.set_grad_enabled(False): y = leaf(2) * 2
        y, paddle.is_grad_enabled()
    x = leaf(2)
        with paddle.no_grad(): x.scale_(2)
        x * x
""")

test_bad_requests_raise_paddles_classes = refuses("""
    y = leaf(2).exp(); y.backward(); y.backward()
    (leaf(2) * 2).backward(floats(3))
    paddle.grad(leaf(2) * 2, leaf(2))
    x = leaf(2); paddle.grad(x * 2, [x, x])
    x = leaf(2); paddle.grad(x * 2, x, [floats(2), floats(2)])
    x = leaf(2); paddle.grad(x * 2, x, create_graph=1)
    x = leaf(2); paddle.grad(x * 2, x, only_inputs=False)
    floats(2).register_hook(print)
""")


@pytest.fixture
def no_cycle_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_cycle_collector")
def test_saved_values_are_released_while_backward_is_still_running():
    early = paddle.ones([4], requires_grad=True) * 2
    late = early.sin()
    loss, saved, seen = late.sin().sum(), weakref.ref(late), []
    del late
    early.register_hook(lambda grad: seen.append(saved()))
    assert saved() is not None

    loss.backward()

    assert seen == [None]


@pytest.mark.usefixtures("no_cycle_collector")
def test_a_graph_that_is_dropped_frees_its_values():
    hidden = paddle.ones([4], requires_grad=True).exp()
    hidden.retain_grads()
    loss, memory = (hidden[1:] * hidden[:-1]).tanh(), weakref.ref(hidden)

    del hidden, loss

    assert memory() is None


def test_a_chain_deeper_than_the_recursion_limit_is_walked_and_freed():
    y = x = paddle.ones([], requires_grad=True)
    for _ in range(20_000):
        y = y + 1

    y.backward()
    del y

    assert x.grad.item() == 1


def test_leaves_that_get_one_gradient_do_not_share_its_memory():
    x, y = (paddle.ones([2], requires_grad=True) for _ in range(2))
    seed = paddle.ones([2])
    (x + y).backward(seed)

    (x * 5).backward()

    assert (x.grad.tolist(), y.grad.tolist(), seed.tolist()) == ([6, 6], [1, 1], [1, 1])


def test_third_derivative():
    x = paddle.to_tensor(0.5, "float64", stop_gradient=False)
    y = (2 * x).exp()

    for _ in range(3):
        (y,) = paddle.grad(y, x, create_graph=True)

    assert y.item() == pytest.approx(8 * 2.718281828459045)


def test_no_grad_holds_only_in_its_own_thread():
    seen = []
    with paddle.no_grad():
        thread = threading.Thread(target=lambda: seen.append(paddle.is_grad_enabled()))
        thread.start()
        thread.join()

    assert seen == [True]


def test_a_decorated_generator_leaves_its_callers_setting_alone():
    @paddle.no_grad()
    def settings():
        try:
            yield paddle.is_grad_enabled()
        except KeyError:
            yield paddle.is_grad_enabled()

    steps = settings()

    seen = [next(steps), paddle.is_grad_enabled(), steps.throw(KeyError()), *steps]
    assert seen == [False, True, False]
