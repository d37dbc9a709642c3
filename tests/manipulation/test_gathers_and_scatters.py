import pytest
from against_paddle import agrees, refuses

from oarlock import paddle

T = paddle.to_tensor

test_gathers_agree_with_paddle = agrees("""
    paddle.index_sample(leaf(2, 5), ints(2, 7, high=5, dtype="int32"))
    paddle.masked_select(leaf(2, 3), bools(3)), paddle.masked_select(leaf(), T(True))
    paddle.take_along_dim(leaf(2, 3), ints(1, 4, high=3), 1)
    paddle.shard_index(ints(9, 1, high=20), 20, 3, 1, -5)
    paddle.argwhere(ints(2, 3, high=2))
""")
test_scatters_agree_with_paddle = agrees("""
    paddle.scatter(leaf(4, 2), T([2, -1]), leaf(2, 2))
    paddle.scatter(leaf(4, 2), T([[2], [0], [2]]), leaf(3, 2), overwrite=False)
    paddle.scatter(floats(4, 2), T(1), floats(2)), paddle.scatter(floats(3), T([1]), floats(2))
    paddle.scatter(floats(4, 2), ints(0), floats(1, 2))
    paddle.scatter(leaf(3, 3), 1, T([[2, 0]]), leaf(1, 2), "add")
    floats(3, 3).scatter_(dim=0, index=T([[2, 0]]), value=1.5)
    paddle.scatter_nd_add(leaf(3, 4, 2), ints(5, 2, high=3), leaf(5, 2))
    paddle.scatter_nd(ints(5, 1, high=3), leaf(5, 2), [3, 2])
    paddle.index_add(leaf(2, 4, 3), T([3, -1, 0]), 1, leaf(2, 3, 3), alpha=2)
    (leaf(3, 2) * 1).index_add_(0, T([1]), leaf(1, 2))
    paddle.index_add(floats(4, 2), T([3, 1]), 0, leaf(2, 2))
    paddle.index_fill(leaf(2, 4, 3), T([3, 0]), -2, 1.5), ints(3).index_fill_(T([1]), 0, T(7))
    paddle.index_put(leaf(3, 4), (T([2, 0]), T([1])), leaf(2))
    paddle.index_put(leaf(3, 4), [T([1, 1])], leaf(4), accumulate=True)
    floats(2, 3).index_put_((T([True, False]), T([2])), T(9.0))
    paddle.masked_scatter(leaf(2, 3), bools(3), leaf(4, 2))
""")
test_reducing_puts_agree_with_paddle = agrees(
    """
    paddle.put_along_axis(leaf(3, 4), ints(3, 5, high=3), leaf(3, 5), 1, "$how", $own)
    ints(3, 4, low=-3).put_along_axis_(ints(2, 1, high=3), ints(1, low=-3), 0, "$how", $own)
    """,
    how="add mul mean amax amin",
    own=[True, False],
)
test_other_puts_agree_with_paddle = agrees("""
    paddle.put_along_axis(leaf(3, 4), T([[0], [2]]), leaf(2, 1), 0)
    paddle.put_along_axis(floats(3, 4), T([[0, 1]]), 2.5, 1, broadcast=False)
    paddle.put_along_axis(floats(3, 4), ints(3, 0), floats(3, 0), 1)
    paddle.scatter_add(floats(3, 4), 0, ints(2, 2, high=3), floats(3, 3))
    paddle.scatter_reduce(leaf(3), 0, ints(5, high=3), leaf(5), "prod", include_self=False)
""")
test_bad_gathers_and_scatters_are_refused = refuses("""
    paddle.index_sample(floats(3), ints(3))
    paddle.index_sample(floats(2, 3), T([[0], [-1]]))
    paddle.masked_select(floats(2), ints(2))
    paddle.shard_index(T([[21]]), 20, 2, 0)
    paddle.shard_index(T([[1]]), 20, 2, 2)
    paddle.scatter(floats(3, 2), T([1, 2]), floats(1, 2))
    paddle.scatter(floats(3, 2), 0, T([[1]]))
    paddle.scatter_nd_add(floats(3, 2), T([[1], [0]]), floats(1, 2))
    paddle.scatter_nd_add(floats(3), T([[1]]), ints(1))
    paddle.index_fill(floats(3), T([1]), 0, floats(1))
    paddle.masked_scatter(floats(3), T([True] * 3), floats(1))
    paddle.masked_scatter(floats(3), ints(3), floats(3))
    paddle.put_along_axis(floats(3), T([1]), 1.0, 0, "median")
    paddle.put_along_axis(floats(3), T([1.0]), 1.0, 0)
    paddle.put_along_axis(floats(3), T([1, 2]), floats(1), 0, broadcast=False)
    paddle.put_along_axis(floats(3), T([1]), floats(1, 1), 0, broadcast=False)
""")


@pytest.mark.parametrize("wrong", [3, -4, 2**31 - 1])
@pytest.mark.parametrize(
    "write",
    [
        lambda x, at: x.scatter_(at, paddle.ones([2])),
        lambda x, at: x.index_add_(at, 0, paddle.ones([2])),
        lambda x, at: x.index_fill_(at, 0, 1.0),
        lambda x, at: x.index_put_((at,), paddle.ones([2])),
        lambda x, at: x.put_along_axis_(at, 1.0, 0, "amax"),
        lambda x, at: x.__setitem__(at, 1.0),
    ],
)
def test_a_write_out_of_range_raises_and_changes_nothing(write, wrong):
    x = paddle.zeros([3])
    with pytest.raises(IndexError, match=f"but got {wrong}"):
        write(x, T([0, wrong]))
    assert x.tolist() == [0, 0, 0]


def test_more_indices_than_axes_are_refused():
    with pytest.raises(ValueError, match="may address 1 axes, but got one for 2"):
        paddle.index_put(paddle.zeros([3]), (T([1]), T([1])), paddle.ones([1]))


def test_an_overwritten_row_gets_no_gradient():
    updates = paddle.ones([3], requires_grad=True)
    paddle.scatter(paddle.zeros([2]), T([1, 1, 0]), updates).sum().backward()
    assert updates.grad.tolist() == [0, 1, 1]


def test_a_product_with_zeros_has_the_right_gradient():
    x, values = (T(each, stop_gradient=False) for each in ([2.0, 0], [0.0, 3, 0, 5]))
    paddle.put_along_axis(x, T([0, 0, 1, 1]), values, 0, "mul").sum().backward()
    assert (x.grad.tolist(), values.grad.tolist()) == ([0, 0], [6, 0, 0, 0])


def test_rows_that_address_nothing_are_all_added():
    result = paddle.scatter_nd_add(
        paddle.zeros([2]), paddle.zeros([3, 0], "int64"), paddle.ones([3, 2])
    )
    assert result.tolist() == [3, 3]
