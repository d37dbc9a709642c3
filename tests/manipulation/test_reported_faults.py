"""Kinds of fault that Paddle's users have met, with answers from NumPy or by hand."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from oarlock import paddle

T = paddle.to_tensor


def leaf(values, dtype="float32"):
    return T(values, dtype, stop_gradient=False)


def test_a_masked_write_through_a_row_reaches_the_base():
    x, mask = paddle.arange(1, 7).reshape([3, 2]), T([False, True])

    x[2][mask] *= 10
    x[0, mask] = -1

    assert x.tolist() == [[1, -1], [3, 4], [5, 60]]


@pytest.mark.parametrize("key", ["..., 1, mask", "0, ..., mask", "None, :, -1, mask"])
def test_integers_beside_a_mask_read_and_write_as_in_numpy(key):
    want, mask = np.arange(24).reshape(2, 3, 4), np.array([False, True, True, False])
    x = T(want)
    ours, numpys = (eval(f"np.s_[{key}]", {"np": np, "mask": each}) for each in (T(mask), mask))

    x[ours], want[numpys] = -x[ours], -want[numpys]

    assert_array_equal(x, want)


@pytest.mark.parametrize("key", [T([2**31 - 1]), [1, 2], T([-3]), (T([0]), T([5]))], ids=range(4))
def test_a_read_out_of_range_raises(key):
    with pytest.raises(IndexError, match="an index must lie in"):
        paddle.zeros([2, 5])[key]


def test_slots_that_exclude_themselves_pass_no_gradient():
    x, values = leaf([10, 20, 30]), leaf([1, 2, 4])

    y = x.put_along_axis(T([0, 0, 1]), values, 0, "add", include_self=False)
    y.backward(T([2.0, 3, 5]))

    assert [each.tolist() for each in (y, x.grad, values.grad)] == [
        [3, 4, 30],
        [0, 0, 5],
        [2, 2, 3],
    ]


@pytest.mark.parametrize("read", [paddle.gather, paddle.index_select, paddle.take])
def test_an_element_read_several_times_collects_every_gradient(read):
    x = leaf([1, 2, 3])

    read(x, T([1, 1, 0, 1])).backward(T([1.0, 2, 4, 8]))

    assert x.grad.tolist() == [4, 11, 0]


@pytest.mark.parametrize("change", ["cast_('float32')", "equal_(view)", "sqrt_()"])
def test_a_view_that_changes_its_dtype_in_place_spares_its_base(change):
    base = T([1, 4, 9, 16], "int32")
    view = base.reshape([2, 2])

    eval(f"view.{change}", {"view": view})

    assert (view.dtype != paddle.int32, base.tolist()) == (True, [1, 4, 9, 16])


def test_writes_to_an_empty_tensor_get_no_gradient():
    updates, nothing = leaf([1, 2]), paddle.zeros([0])

    nothing.scatter_nd_add(T([[0], [1]]), updates).sum().backward()

    assert updates.grad.tolist() == [0, 0]


def test_repeated_nan_is_not_the_mode():
    assert [each.item() for each in T([np.nan, 1, np.nan, np.nan, 1, 2]).mode()] == [1, 4]


def test_gradients_through_two_branches_add_up():
    x = leaf([1, 3])
    scaled = x * T([2.0, 5])

    (slope,) = paddle.grad((scaled * scaled.sum()).sum(), x, create_graph=True)

    assert slope.tolist() == [2 * 17 * 2, 2 * 17 * 5]


def test_python_floats_take_a_default_dtype_of_bfloat16():
    paddle.set_default_dtype("bfloat16")
    try:
        x = T([1.5, -0.25])
    finally:
        paddle.set_default_dtype("float32")

    assert (x.dtype, x.astype("float32").tolist()) == (paddle.bfloat16, [1.5, -0.25])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ("zeros([2, 3, 4]).transpose([1, 0])", ValueError, "each of the 3 axes"),
        ("zeros([2, 2]).trace(0, -70000, 1)", Exception, "-70000"),
        ("zeros([2, 2]).unfold(9, 1, 1)", Exception, "but got 9"),
        ("full([3], np.array([1j, 2j]), 'complex64')", TypeError, "must be a number"),
        ("zeros([2**40, 2**40])", ValueError, "elements"),
        ("zeros([2]).tile([2**62])", ValueError, "elements"),
        ("zeros([4]).repeat_interleave(paddle.full([4], 2**62, 'int64'))", ValueError, "elements"),
        ("eye(2**30)", ValueError, "elements"),
        ("tril_indices(2**31, 2**31)", ValueError, "elements"),
        ("zeros([2**55])", MemoryError, "cannot allocate"),
        ("eye(2**28)", MemoryError, "cannot allocate"),
    ],
)
def test_careless_arguments_raise(call, error, words):
    with pytest.raises(error, match=rf"paddle\..*{words}"):
        eval(f"paddle.{call}", {"paddle": paddle, "np": np})


def test_positions_above_32_bits_are_reached_and_never_truncated():
    # Windows of one short row give as many elements without the memory.
    rows = paddle.arange(2**16).as_strided([2**16, 2**16], [0, 1])
    flat = rows[0].as_strided([2**31 + 1], [0], offset=7 * 8)

    assert (rows[T([-1]), T([9])].item(), flat.gather(T([2**31])).item()) == (9, 7)
    for call in (flat.argmax, flat.cummin):
        with pytest.raises(ValueError, match="cannot be int32"):
            call(0, dtype="int32")
