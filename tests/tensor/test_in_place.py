"""Views share memory, and writes reach the right values and gradients."""

import pytest
from against_paddle import agrees, refuses

from oarlock import paddle

test_memory_is_shared_exactly_where_paddle_shares_it = agrees(
    "x = floats(2, 3); y = $made; y[...] = 9.0; x, y",
    made="""x[0] x[:,1:] x.reshape([3,2]) x.T x.flatten() x.unsqueeze(0) x.unbind()[1] x.detach()
        x.view([6]) x.clone() x.split(2)[0] x.expand([2,2,3]) x[[0]] x.contiguous()
        x.astype("float32") x.cast("float32") T(x) paddle.assign(x)""",
)

test_twins_change_and_return_their_first_argument = agrees(
    "x = floats(2, 3, low=0.5); y = x.$call; x, y is x",
    call="""add_(floats(3)) subtract_(T(1.0)) multiply_(floats(2,1)) scale_(2) clip_(0,1) exp_()
        sqrt_() reshape_([3,2]) unsqueeze_(0) flatten_() zero_() fill_(2) cast_("int32")
        tril_()""",
)

test_gradients_follow_writes = agrees("""
    (leaf(2) * 3).tanh_()
    total = paddle.ones([2]); x = leaf(2); total.add_(x * x); total
    x = leaf(3) * 1; x[1] = leaf(); x
    x = leaf(2, 3) * 1; x.reshape_([6]); x
    x = leaf(2); y = x; y += 1; y, y is x
""")

test_out_receives_the_result = agrees("""
    out = paddle.zeros([2]); paddle.add(floats(2), floats(2), out=out); out
    out = paddle.zeros([5], "int32"); paddle.exp(floats(2), out=out); out
    out = paddle.zeros([2]); paddle.mean(input=leaf(2, 3), dim=1, out=out); out
    out = paddle.zeros([1]); paddle.assign(np.ones(3), out); out
    out = paddle.zeros([2]), paddle.zeros([2], "int64"); paddle.topk(floats(5), 2, out=out); out
""")

test_bad_writes_raise_paddles_classes = refuses("""
    leaf(2).add_(floats(2))
    leaf(2)[0] = 1.0
    floats(3).add_(floats(2, 3))
    floats(2).set_value(np.ones(3, "float32"))
    x = leaf(2) * 1; y = x.sin(); x.scale_(2); y
    y = leaf(2).exp(); y[0] = 0.0; y * 1; y.exp().scale_(2)
    paddle.add(floats(2), floats(2), others=1)
    paddle.sum(x=floats(2), input=floats(2))
""")


def test_a_write_through_a_view_reaches_the_gradient_of_its_base():
    x = paddle.ones([2, 2], requires_grad=True)
    base = x * 1

    base[0].scale_(3)
    base.sum().backward()

    assert x.grad.tolist() == [[3, 3], [1, 1]]


def test_a_write_to_a_view_of_a_saved_tensor_is_noticed():
    x = paddle.ones([2], requires_grad=True) * 1
    y = x.sin()

    x[:1].zero_()

    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_overlapping_source_and_destination_act_as_if_copied_first():
    x = paddle.arange(40)

    x[1:] = x[:-1]

    assert x.tolist() == [0, *range(39)]
