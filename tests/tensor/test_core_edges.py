"""Corners of the basic ops, several of which Paddle gets wrong. NumPy gives the right values."""

import numpy as np
import pytest

from oarlock import paddle

SMALL_INTEGERS = ["bool", "uint8", "int8", "int16", "int32", "int64"]


def leaf(values, dtype="float64"):
    return paddle.to_tensor(np.asarray(values, dtype), stop_gradient=False)


def assert_holds(tensor, values):
    np.testing.assert_array_equal(tensor.numpy(), values, strict=True)


@pytest.mark.parametrize("dtype", SMALL_INTEGERS)
def test_cumprod_keeps_its_dtype_unless_given_one(dtype):
    values = np.array([90, 70, 11, 0, 3]).astype(dtype)
    x = paddle.to_tensor(values)

    assert_holds(x.cumprod(0), np.cumprod(values, dtype=dtype))
    assert_holds(x.cumprod(0, dtype="int64"), np.cumprod(values, dtype="int64"))
    assert_holds(x, values)


def test_cumprod_has_two_right_derivatives_at_a_zero():
    x = leaf([2, 0, 5])

    (first,) = paddle.grad(paddle.cumprod(x, 0).sum(), x, create_graph=True)

    # Of a + ab + abc.
    assert first.tolist() == [1, 12, 0]
    assert paddle.grad(first.sum(), x)[0].tolist() == [6, 8, 2]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float16", "float32"])
def test_mean_in_another_dtype_leaves_its_input_alone(dtype):
    values = np.array([[200, 0, 100, 4], [1, 2, 2, 0]]).astype(dtype)
    x = paddle.to_tensor(values)

    assert_holds(x.mean(1, dtype="float64"), values.mean(1, dtype="float64"))
    assert_holds(x, values)


@pytest.mark.parametrize("mean", [paddle.mean, paddle.Tensor.mean])
def test_gradient_of_mean_flows_back_from_out_in_the_inputs_dtype(mean):
    x, out = leaf([[1, 2], [4, 8]], "float32"), paddle.zeros([2], "float64")

    mean(x, dim=1, dtype="float64", out=out)
    out.sum().backward()

    assert_holds(out, np.array([1.5, 6]))
    assert_holds(x.grad, np.full((2, 2), 0.5, "float32"))


def test_mean_of_nothing_is_nan_with_an_empty_gradient():
    x = leaf(np.ones((0, 2)))

    y = x.mean(0)
    y.backward()

    assert_holds(y, np.full(2, np.nan))
    assert_holds(x.grad, np.ones((0, 2)))


@pytest.mark.parametrize("lead", [(), (4,), (2, 3), (0,)])
def test_gather_nd_with_empty_rows_repeats_its_input(lead):
    values = np.arange(6.0).reshape(2, 3)
    x = leaf(values)

    y = paddle.gather_nd(x, paddle.zeros([*lead, 0], "int32"))
    y.backward()

    assert_holds(y, np.broadcast_to(values, (*lead, 2, 3)))
    assert_holds(x.grad, np.full((2, 3), np.prod(lead, dtype="float64")))


def test_gather_nd_refuses_a_row_of_an_empty_tensor():
    with pytest.raises((IndexError, ValueError)):
        paddle.gather_nd(paddle.ones([0, 3]), paddle.zeros([2, 1], "int64"))


@pytest.mark.parametrize("dtype", [*SMALL_INTEGERS, "float8_e4m3fn", "float8_e5m2", "bfloat16"])
def test_tile_takes_every_dtype(dtype):
    x = paddle.to_tensor([0.0, 1.0, 96.0]).astype(dtype)

    y = paddle.tile(x, [2, 2])

    assert y.dtype == x.dtype
    assert y.tolist() == [x.tolist() * 2] * 2


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2", "float16", "bfloat16"])
def test_gradient_of_tile_sums_the_repeats_in_narrow_floats(dtype):
    x = leaf([0.5, -2], "float32")

    x.astype(dtype).tile([2]).astype("float32").backward(paddle.to_tensor([1.0, 2.0, 2.0, 4.0]))

    assert x.grad.tolist() == [3, 6]


@pytest.mark.parametrize(
    ("left", "right"),
    [((2, 0), (0, 3)), ((0,), (0,)), ((0, 4), (4, 3)), ((0, 2, 4), (1, 4, 3)), ((5, 2, 0), (0,))],
)
def test_matmul_of_empty_operands_gives_zeros(left, right):
    a, b = leaf(np.ones(left)), leaf(np.ones(right))

    y = paddle.matmul(a, b)
    y.backward()

    assert_holds(y, np.ones(left) @ np.ones(right))
    assert_holds(a.grad, np.zeros(left))
    assert_holds(b.grad, np.zeros(right))


def test_matmul_of_empty_operands_still_checks_their_shapes():
    with pytest.raises(ValueError, match="paddle.matmul"):
        paddle.matmul(paddle.ones([0, 5]), paddle.ones([4, 3]))


def test_a_promotion_error_names_the_function():
    with pytest.raises(TypeError, match=r"^paddle\.add: "):
        paddle.add(paddle.ones([2]), paddle.ones([2], "int64"))


def test_create_tensor_gives_a_named_tensor_for_assign_to_fill():
    made = paddle.tensor.create_tensor("int32", "count", persistable=True)

    paddle.assign(paddle.to_tensor([1, 2], "int32"), made)

    assert (made.name, made.persistable, made.tolist()) == ("count", True, [1, 2])


def test_lerp_between_the_largest_floats_does_not_overflow():
    x = paddle.to_tensor([2.0**127, -(2.0**127)])

    assert paddle.lerp(x, -x, 0.75).tolist() == [-(2.0**126), 2.0**126]


def test_fill_diagonal_refuses_a_box_that_has_no_diagonal():
    with pytest.raises(ValueError, match="axes of one size"):
        paddle.zeros([2, 3, 5]).fill_diagonal_(1.0)


def test_a_result_that_replaces_a_tensor_can_still_give_its_gradient():
    x = paddle.to_tensor([0.0, 0.0], stop_gradient=False)

    paddle.sqrt(x + 4, out=paddle.zeros([0])).sum().backward()
    (x + 1).copysign_(paddle.to_tensor([1.0, -1.0], "float64")).sum().backward()

    assert x.grad.tolist() == [1.25, -0.75]
