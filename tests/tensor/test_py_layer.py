"""Gradients that the user writes, hooks on saved tensors, Jacobians and Hessians."""

import gc
import textwrap
import weakref

import numpy as np
import pytest
from against_paddle import agrees, assert_agrees, assert_refuses, refuses

from oarlock import paddle


def with_layer(forward, backward, use):
    return textwrap.dedent(f"""
        class L(paddle.autograd.PyLayer):
            @staticmethod
            def forward(ctx, x, y=None, k=2):
                {forward}
            @staticmethod
            def backward(ctx, g, h=None):
                {backward}
        {use}
    """)


SAVE, SAVED = "ctx.save_for_backward", "ctx.saved_tensor()"
WORKING = {
    "saved result": (f"z = x.tanh(); {SAVE}(z); return z", f"return g * {SAVED}[0]", "leaf(3)"),
    "attribute": ("ctx.k = k; return x * 2", "return g * ctx.k", "leaf(3), k=5"),
    "two inputs": ("return x * y", "return g * 2, g * 3", "leaf(2), leaf(2)"),
    "constant input": ("return x * y", "return g, None", "leaf(2), floats(2)"),
    "two results": ("return x * 2, x * 3", "return g + 5 * h", "leaf(2)"),
    "list input": ("return x[0] + x[1]", "return [g, g * 2]", "[leaf(2), leaf(2)]"),
    "other results": ("return x * 2, 'text', 3", "return g", "leaf(2)"),
    "no gradient wanted": ("return x * 2", "return g", "floats(2)"),
    "in place": ("return x.scale_(2)", "return g * 7", "leaf(2) * 1"),
    "not differentiable": (
        "z = x * 3; ctx.mark_non_differentiable(z); return x * 2, z",
        "return g + h",
        "leaf(2)",
    ),
}


@pytest.mark.parametrize("name", WORKING)
def test_layer_agrees_with_paddle(name):
    forward, backward, arguments = WORKING[name]

    assert_agrees(with_layer(forward, backward, f"L.apply({arguments})"))


@pytest.mark.parametrize("materialize", [True, False])
def test_an_unused_results_gradient_agrees_with_paddle(materialize):
    forward = f"ctx.set_materialize_grads({materialize}); return x * 2, x * 3"

    assert_agrees(with_layer(forward, "return g * (1 + (h is None))", "L.apply(leaf(2))[0]"))


@pytest.mark.parametrize(
    ("forward", "backward", "arguments"),
    [
        ("return 1", "return g", "leaf(2)"),
        ("return x * y", "return g", "leaf(2), leaf(2)"),
        ("return x * 2", "return g, g", "leaf(2)"),
        ("return x * 2", "return 3", "leaf(2)"),
        ("return x * y", "return g, g", "leaf(2), floats(2)"),
        ("return x", "return g", "leaf(2)"),
    ],
)
def test_a_wrong_layer_raises_paddles_class(forward, backward, arguments):
    assert_refuses(with_layer(forward, backward, f"L.apply({arguments}).sum().backward()"))


class Exp(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_backward(y, 1)
        return y

    @staticmethod
    def backward(ctx, grad):
        y, factor = ctx.saved_tensor()
        return grad * y * factor


def leaf(*values):
    return paddle.to_tensor(values, "float64", stop_gradient=False)


def test_an_input_marked_as_not_in_place_keeps_its_history_and_gets_its_gradient():
    class Reversed(paddle.autograd.PyLayer):
        forward = staticmethod(lambda ctx, x: ctx.mark_not_inplace(x) or x)
        backward = staticmethod(lambda ctx, grad: -7 * grad)

    x = leaf(1.0)

    (Reversed.apply(x) + x).backward()

    assert x.is_leaf and x.grad.tolist() == [-6]


def test_a_layers_gradient_can_be_differentiated_through_its_saved_result():
    x = leaf(0.5, 1.0)

    (first,) = paddle.grad(Exp.apply(x * 2), x, create_graph=True)
    (second,) = paddle.grad(first, x)

    np.testing.assert_allclose(second.numpy(), 4 * np.exp([1.0, 2.0]))


def test_a_layer_that_saves_its_result_makes_no_cycle():
    gc.disable()
    try:
        result = weakref.ref(Exp.apply(leaf(1.0)).buffer)
        assert result() is None
    finally:
        gc.enable()


def test_a_gradient_of_another_size_is_refused():
    class Short(Exp):
        backward = staticmethod(lambda ctx, grad: grad[:1])

    with pytest.raises(ValueError, match=r"Short.backward must give a gradient of shape \[2\]"):
        Short.apply(leaf(1.0, 2.0)).sum().backward()


def test_a_layer_needs_both_methods():
    class Half(paddle.autograd.PyLayer):
        forward = staticmethod(Exp.forward)

    with pytest.raises(NotImplementedError, match="`forward`"):
        paddle.autograd.PyLayer.apply(leaf(1.0))
    with pytest.raises(NotImplementedError, match="`backward`"):
        Half.apply(leaf(1.0)).backward()


def test_a_backward_may_recompute_its_forward():
    class Recomputed(paddle.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.sin()

        @staticmethod
        def backward(ctx, grad):
            x = ctx.saved_tensor()[0].detach().requires_grad_()
            with paddle.enable_grad():
                x.sin().backward(grad)
            return x.grad

    x = leaf(0.5, 1.0)

    Recomputed.apply(x).sum().backward()

    np.testing.assert_allclose(x.grad.numpy(), np.cos([0.5, 1.0]))


@pytest.mark.parametrize("call", ["leaf(2) * leaf(2)", "leaf(2, 3) @ leaf(3, 2)", "leaf(3).tanh()"])
def test_unpacked_values_reach_the_gradient_as_in_paddle(call):
    hooks = "paddle.autograd.saved_tensors_hooks(lambda t: t.numpy(), lambda a: T(a * 3))"

    assert_agrees(f"with {hooks}:\n    y = {call}\ny")


@pytest.mark.parametrize("function", [paddle.exp, Exp.apply])
def test_packed_tensors_have_a_second_derivative(function):
    x, packed = leaf(0.5, 1.0), []

    def pack(tensor):
        packed.append(tensor.numpy())
        return len(packed) - 1

    with paddle.autograd.saved_tensors_hooks(pack, lambda at: paddle.to_tensor(packed[at])):
        y = function(x * x)
    count = len(packed)
    (first,) = paddle.grad(y, x, create_graph=True)
    (second,) = paddle.grad(first, x)

    assert len(packed) == count == 3
    np.testing.assert_allclose(second.numpy(), np.exp([0.25, 1]) * [3, 6])


def test_a_write_matters_only_if_the_hook_kept_the_memory():
    def gradient(pack):
        x = leaf(3.0)
        y = x * 1
        with paddle.autograd.saved_tensors_hooks(pack, lambda kept: kept):
            z = y * y
        y.scale_(5)
        return paddle.grad(z, x)[0].item()

    assert gradient(paddle.clone) == 6
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        gradient(lambda tensor: tensor)


def test_an_unpack_hook_must_give_the_shape_back():
    with paddle.autograd.saved_tensors_hooks(lambda x: x, lambda x: x[:1]):
        y = leaf(1.0, 2.0).exp()

    with pytest.raises(ValueError, match="`unpack_hook` must give"):
        y.backward()


test_jacobians_agree_with_paddle = agrees(
    """
    x = leaf(3); J = $J((x * x) * x.sum(), x); J.shape, J[:], J[1], J[1:, 2], J[::2, :2]
    x = leaf(2, 3); J = $J(x.sin() @ floats(3, 4), x, batch_axis=0); J.shape, J[:], J[1, 2:]
    x, y = leaf(2), leaf(2); [[J[:] for J in row] for row in $J((x * y, x + y * y), (x, y))]
    x = leaf(3); J = $J((x * x).sum(), x); J.shape, J[:]
    x = leaf(); J = $J(x * x * floats(2), x); J.shape, J[:]
    x = leaf(2); J = $J(x * x, x); J + J, J.numpy()
    x = leaf(3); H = $H((x * x * x).sum(), x); H.shape, H[:], H[0]
    x = leaf(2, 3); $H(x.sin().sum(1), x, batch_axis=0)[:]
    x, y = leaf(2), leaf(2); [[H[:] for H in row] for row in $H((x * x * y * y).sum(), (x, y))]
    """,
    J="paddle.autograd.jacobian",
    H="paddle.autograd.hessian",
    backward=False,
)

test_bad_jacobians_raise_paddles_classes = refuses("""
    x = leaf(2, 2); paddle.autograd.jacobian(x * x, x)
    x = leaf(2, 2); paddle.autograd.jacobian(x * x, x, batch_axis=1)
    x = leaf(2); paddle.autograd.hessian(x * x, x)
    x = leaf(2); paddle.autograd.jacobian(x * x, x)[2]
""")


def test_a_jacobian_has_a_gradient_of_its_own():
    x = leaf(1.0, 2.0)

    paddle.autograd.jacobian(x**3, x)[:].sum().backward()

    assert x.grad.tolist() == [6, 12]


def test_a_jacobian_of_no_rows_or_of_an_unused_input_is_empty_or_zero():
    x, unused = leaf(1.0, 2.0), leaf(1.0)

    assert paddle.autograd.jacobian(x * x, x)[2:].shape == [0, 2]
    assert paddle.autograd.jacobian(x * x, unused)[...].tolist() == [[0], [0]]


def test_grad_fn_leads_back_to_the_leaves():
    node = Exp.apply(leaf(1.0) * paddle.ones([1], "float64")).grad_fn

    (product,) = node.next_functions
    to_leaf, to_constant = product.next_functions

    assert node.name() == "GradNodePyLayer_Exp"
    assert (to_leaf.name(), to_leaf.next_functions) == ("GradNodeAccumulation", [])
    assert to_constant is None


def test_a_once_differentiable_backward_stays_off_the_tape():
    class Once(Exp):
        backward = staticmethod(paddle.autograd.py_layer.once_differentiable(Exp.backward))

    x = leaf(1.0)

    (first,) = paddle.grad(Once.apply(x), x, create_graph=True)

    assert first.item() == pytest.approx(np.e)
    assert paddle.grad(first, x, allow_unused=True) == [None]


@pytest.mark.parametrize(("consistent", "dtype"), [(True, paddle.float64), (False, paddle.float32)])
def test_a_layer_chooses_whether_gradients_keep_the_dtype_that_they_come_in(consistent, dtype):
    seen = []

    class First(paddle.autograd.PyLayer):
        forward = staticmethod(lambda ctx, x: ctx.set_grad_in_dtype_consistent(consistent) or x * 1)
        backward = staticmethod(lambda ctx, grad: seen.append(grad.dtype) or grad)

    class Second(Exp):
        backward = staticmethod(lambda ctx, grad: grad.float())

    Second.apply(First.apply(leaf(1.0))).backward()

    assert seen == [dtype]


@pytest.mark.parametrize("hook", [lambda grad: 3, lambda grad: grad[:1]])
def test_a_hook_must_give_a_gradient_of_the_same_shape(hook):
    y = leaf(1.0, 2.0) * 2
    y.register_hook(hook)

    with pytest.raises(ValueError, match="a hook must return None or a float64"):
        y.backward()
