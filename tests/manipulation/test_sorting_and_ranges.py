import math

import numpy as np
import pytest
from against_paddle import agrees, refuses

from oarlock import paddle

test_sorting_agrees_with_paddle = agrees("""
    paddle.msort(leaf(4, 2)), paddle.topk(floats(), 1), paddle.topk(floats(4, 3), T(2), 0, False)
    paddle.kthvalue(floats(3, 5), 2), paddle.kthvalue(floats(3, 5), 3, 0, True)
    paddle.kthvalue(floats(), 1, keepdim=True), paddle.kthvalue(floats(0, 3), 1)
    paddle.topk(leaf(4, 3), 2)[0], paddle.kthvalue(leaf(3, 5), 2)[0], paddle.mode(leaf(4, 3))[0]
    paddle.mode(T([[3.0, 1, 1, 3, 2], [1, 2, 3, 4, 5], [2, 2, 5, 5, 2]]))
    paddle.mode(floats(4, 3, 2), 1, True), paddle.mode(floats())
    paddle.searchsorted(ints(2, 6).sort(), ints(2, 9), True, side="right")
    rows = floats(6); paddle.searchsorted(rows, floats(2, 3), sorter=rows.argsort())
    paddle.bucketize(ints(2, 5), boundaries=T([2, 4, 4, 8]), right=True)
""")
test_uniques_agree_with_paddle = agrees(
    """
    paddle.unique($x, True, True, True, $axis, "int32")
    paddle.unique_consecutive($x, True, True, $axis)
    paddle.unique($x, axis=$axis)
    """,
    x=["ints(9, 2, high=2)", "floats(1, 1)", "floats(0, 3)"],
    axis=[None, 0, -1],
)
test_ranges_agree_with_paddle = agrees("""
    paddle.range(1, 4), paddle.range(0, 1, 0.3), paddle.range(3, 1, -1, "int32"), paddle.range(2)
    paddle.logspace(0, 2, 3, dtype="int32"), paddle.logspace(T([1.0]), 2, 1)
    paddle.logspace(-1, 3, 7, 2, "float64")
""")
test_bad_sorts_and_ranges_are_refused = refuses("""
    paddle.kthvalue(floats(3), 4)
    paddle.searchsorted(floats(2, 2), floats(3, 2))
    paddle.bucketize(floats(2), floats(2, 2))
    paddle.logspace(0, 1, 0)
    paddle.range(0, 1, 0)
""")


def test_unique_keeps_the_numbers_beside_nan():
    x = paddle.to_tensor([4, math.nan, 2, 4, math.nan, 7])
    values, counts = paddle.unique(x, return_counts=True)
    np.testing.assert_array_equal(values.numpy(), [2, 4, 7, math.nan, math.nan])
    assert counts.tolist() == [1, 2, 1, 1, 1]


@pytest.mark.parametrize("choose", [paddle.mode, lambda x: paddle.kthvalue(x, 1)])
def test_choosing_from_a_0d_tensor_passes_the_gradient_on(choose):
    x = paddle.to_tensor(2.0, stop_gradient=False)
    (choose(x)[0] * 3).backward()
    assert x.grad.item() == 3


def test_topk_ranks_nan_highest():
    x = paddle.to_tensor([6, -2, math.nan, 9, 0])
    assert paddle.topk(x, 3).indices.tolist() == [2, 3, 0]
    assert paddle.topk(x, 2, largest=False).indices.tolist() == [1, 4]


@pytest.mark.parametrize(
    "call",
    [
        lambda: paddle.searchsorted(paddle.ones([2]), paddle.ones([2]), side="middle"),
        lambda: paddle.unique(paddle.ones([2]), dtype="float32"),
        lambda: paddle.arange(-3e38, 3e38, 1.0),
        lambda: paddle.linspace(0, 1, 2**62),
    ],
)
def test_senseless_options_raise(call):
    with pytest.raises(ValueError, match="but got"):
        call()
