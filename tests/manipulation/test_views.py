import numpy as np
import pytest
from against_paddle import agrees, refuses

from oarlock import paddle

test_shapes_agree_with_paddle = agrees("""
    paddle.ravel(leaf(2, 3).T), paddle.unflatten(leaf(2, 6), -1, T([-1, 2]))
    paddle.view_as(leaf(2, 3), ints(6)), paddle.rank(floats(2, 3))
    paddle.atleast_1d(leaf(), 2.5), paddle.atleast_2d([leaf(), leaf(3)])
    paddle.atleast_3d(leaf(), leaf(3), leaf(2, 3), leaf(1, 2, 3, 4)), paddle.atleast_3d([1, 2])
    paddle.moveaxis(leaf(2, 3, 4, 5), [3, 0], (1, -2)), paddle.moveaxis(leaf(2, 3), 0, 1)
    leaf(2, 3, 4).permute(2, 0, 1), paddle.permute(leaf(2, 3), [1, 0])
    paddle.swapaxes(leaf(2, 3, 4), 0, -1), leaf(2, 3).swapdims(0, 1)
""")
test_slices_agree_with_paddle = agrees("""
    paddle.slice(leaf(4, 5), [1, -2], [T(1), -3], T([99, -1]))
    paddle.strided_slice(leaf(9, 2), [0], [7], [1], [-4])
    paddle.strided_slice(leaf(9, 2), [0, 1], [-1, 0], [-8, 2], [-3, 1])
    paddle.narrow(floats(4, 5), -1, T(-3), 2)
    paddle.crop(leaf(4, 5), [2, -1], T([1, 2], "int32")), paddle.crop(leaf(2))
    paddle.slice_scatter(leaf(4, 5), leaf(2, 1), [0], [0], [4], [2])
    paddle.select_scatter(leaf(2, 3, 4), leaf(2, 4), -2, -1)
""")
test_diagonals_agree_with_paddle = agrees(
    """
    paddle.diagonal(leaf(3, 2, 4), $k, -1, 0)
    paddle.diag(leaf(3, 4), $k), paddle.diag(leaf(2), $k, 7), paddle.diagflat(leaf(2, 1), $k)
    paddle.diag_embed(floats(2, 3), $k, 2, 0), paddle.diag_embed(np.ones(2), $k)
    paddle.diagonal_scatter(floats(4, 4), floats(4 - abs($k)), $k)
    floats(4, 4, 2).fill_diagonal_tensor_(floats(2, 4 - abs($k)), $k)
    floats(3, 3).fill_diagonal_tensor(floats(3 - abs($k)), $k, 0, 1)
    floats(7, 3).fill_diagonal_(9, $k), floats(7, 3).fill_diagonal_(9, $k, True)
    floats(3, 3, 3).fill_diagonal_(9, $k)
    paddle.tril_indices(3, 4, $k), paddle.triu_indices(3, None, $k, "int32")
    """,
    k=[0, 1, -2],
)
test_strided_views_agree_with_paddle = agrees("""
    paddle.unfold(leaf(6, 2), 0, 2, 2), floats().unfold(0, 1, 1)
    paddle.as_strided(floats(3, 4), [2, 2], [1, 5], 8)
    paddle.as_strided(floats(3, 4)[1:].T, [4], [-2], 24)
    paddle.as_strided(floats(3, 4), [2, 0], [1, 1])
    x = floats(3, 4)
        with paddle.no_grad(): row = x[1]
        paddle.as_strided(row, [2], [1])
    floats(2).set_(floats(6), [2], [2], 4), floats(2).set_(), floats(2).set_(floats(2, 3))
    floats(2).resize_([3], True), floats(2, 3).resize_([2, 2])
""")
test_complex_parts_agree_with_paddle = agrees("""
    paddle.complex(leaf(2, 1), leaf(3)), paddle.polar(leaf(3), leaf(3))
    paddle.polar(ints(), ints(3)), paddle.polar(floats(3), ints(3))
    z = leaf(2, 3, dtype="complex128"); z.real(), z.imag(), paddle.as_real(z)
    paddle.as_complex(leaf(3, 2)), paddle.view_as_complex(leaf(2))
    paddle.view_as_real(leaf(dtype="complex64"))
""")
test_writes_reach_the_base_where_they_do_in_paddle = agrees(
    "x = floats(2, 2, 2); ($view).fill_(7); x",
    view=[
        "paddle.slice(x, [0], [0], [1])",
        "paddle.strided_slice(x, [1], [0], [2], [2])",
        "x.narrow(1, 1, 1)",
        "x.diagonal()",
        "x.unfold(0, 1, 2)",
        "x.as_strided([2], [3])",
        "x.as_complex().imag()",
        "x.moveaxis(0, 1)",
        "x.tensor_split([1])[0]",
        "x.tensor_split(2)[0]",
        "x.unstack()[0]",
        "paddle.crop(x, [1, 1, 1])",
        "x.expand_as(x)",
    ],
)
test_bad_views_are_refused = refuses("""
    paddle.moveaxis(floats(2, 3), [0, 1], [0])
    paddle.moveaxis(floats(2, 3), [0, 0], [0, 1])
    paddle.unflatten(floats(4), 0, [3, -1])
    paddle.slice(floats(3), [], [], [])
    paddle.slice(floats(3), [0], [0, 1], [2])
    paddle.strided_slice(floats(3), [0], [0], [2], [0])
    paddle.narrow(floats(3), 0, 2, 2)
    paddle.crop(floats(3), [3], [1])
    paddle.select_scatter(floats(2, 3), floats(2), 0, 0)
    paddle.diagonal(floats(3))
    paddle.diagonal(floats(3, 3), 0, 1, -1)
    paddle.diag(floats(2, 2, 2))
    paddle.diagonal_scatter(floats(3, 3), floats(2))
    paddle.tril_indices(-1, 2)
    paddle.unfold(floats(3), 0, 4, 1)
    paddle.unfold(floats(3), 0, 2, 0)
    paddle.as_complex(floats(2, 3))
    paddle.polar(ints(2), ints(2))
""")


def leaf(count):
    return paddle.arange(1.0, count + 1, requires_grad=True)


@pytest.mark.parametrize(
    "windows", [lambda x: x.unfold(0, 3, 1), lambda x: paddle.as_strided(x, [3, 3], [1, 1])]
)
def test_an_element_in_several_windows_collects_every_gradient(windows):
    x = leaf(5)
    windows(x).sum().backward()
    assert x.grad.tolist() == [1, 2, 3, 2, 1]


def test_a_strided_view_of_a_slice_sends_gradients_to_the_whole_base():
    x = leaf(4)
    paddle.as_strided(x[2:], [2], [1]).sum().backward()
    assert x.grad.tolist() == [1, 1, 0, 0]


def test_a_write_through_a_diagonal_changes_the_gradient_of_the_base():
    x = leaf(4)
    y = x.reshape([2, 2]) * 1
    y.diagonal().scale_(5)
    y.sum().backward()
    assert x.grad.tolist() == [5, 1, 1, 5]


def test_a_write_to_overlapping_elements_stays_inside_them():
    x = paddle.zeros([40])
    x.as_strided([37], [0], 4).add_(paddle.ones([37]))
    assert x.tolist() == [0, 1] + [0] * 38


def test_a_gradient_passes_a_write_to_an_empty_slice():
    x = leaf(3)
    y = x * 1
    y[2:2] = 7.0
    y.sum().backward()
    assert x.grad.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("shape", "stride", "offset"),
    [([8, 8], [8, 1], 0), ([2], [-1], 0), ([1], [1], 48), ([2], [1], 2), ([2], [1, 1], 0)],
)
def test_a_strided_view_cannot_leave_its_memory(shape, stride, offset):
    with pytest.raises(ValueError, match="paddle.as_strided: .* must"):
        paddle.as_strided(paddle.zeros([12]), shape, stride, offset)


def test_memory_with_gaps_has_no_strided_view():
    x = leaf(6)[::2].detach()
    x.stop_gradient = False
    with pytest.raises(ValueError, match="without gaps"):
        paddle.as_strided(x, [2], [1])


def test_a_slice_that_is_not_there_cannot_be_replaced():
    with pytest.raises(IndexError, match=r"\[-2, 2\), but got 5"):
        paddle.select_scatter(paddle.zeros([2, 2]), paddle.ones([2]), 0, 5)


def test_a_real_tensor_is_its_own_real_part():
    x = paddle.to_tensor(np.array([1.5, -2]))
    assert (x.real().tolist(), x.imag().tolist()) == ([1.5, -2], [0, 0])
