"""Results that fit their dtype, although a step on the way to them does not."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oarlock import paddle
from oarlock.paddle.nn import functional as F

T = paddle.to_tensor
WIDE = pytest.mark.parametrize("dtype", ["float32", "float64"])


def leaf(values, dtype):
    return T(np.asarray(values, dtype), stop_gradient=False)


def huge(dtype, *shares):
    return np.finfo(dtype).max * np.array(shares, dtype)


@WIDE
@pytest.mark.parametrize("p", [1, 2, 3.5, math.inf])
@pytest.mark.parametrize("records", [False, True])
def test_normalize_of_a_vector_whose_norm_overflows(dtype, p, records):
    shares = np.array([1, -1, 0.5])
    x = T(huge(dtype, *shares)[None], stop_gradient=not records)

    assert_allclose(F.normalize(x, p).numpy()[0], shares / np.linalg.norm(shares, p), 1e-6)


@WIDE
def test_cosine_of_huge_vectors_and_of_a_huge_and_a_tiny_one(dtype):
    x = T(np.stack([huge(dtype, 1, 1)] * 2))
    y = T(np.stack([huge(dtype, 1, 0), 4 / huge(dtype, 1, math.inf)]))

    assert_allclose(F.cosine_similarity(x, y).numpy(), 0.5**0.5, 1e-6)


@WIDE
def test_renorm_of_a_slice_whose_norm_overflows(dtype):
    x = T(np.stack([huge(dtype, 1, -1), np.array([0.5, 0.25], dtype)]))

    assert_allclose(paddle.renorm(x, 1, 0, 3).numpy(), [[1.5, -1.5], [0.5, 0.25]], 1e-6)


@WIDE
@pytest.mark.parametrize("hermitian", [False, True])
def test_rank_of_a_matrix_whose_largest_singular_value_overflows(dtype, hermitian):
    matrices = np.stack([huge(dtype, 1, 1, 1, 1), huge(dtype, 1, 1, 1, -1), np.ones(4, dtype)])

    ranks = paddle.linalg.matrix_rank(T(matrices.reshape(3, 2, 2)), hermitian=hermitian)

    assert ranks.tolist() == [1, 2, 1]


def test_batch_norm_of_float64_whose_squares_overflow():
    mean, variance = paddle.zeros([2], "float64"), paddle.ones([2], "float64")
    x = T(np.array([[1e140, 1e200], [3e140, -1e200]]))

    out = F.batch_norm(x, mean, variance, training=True, momentum=0.5)

    assert_allclose(out.numpy(), [[-1, 1], [1, -1]], 1e-12)
    assert_allclose([mean.numpy(), variance.numpy()], [[1e140, 0], [0.5e280, math.inf]], 1e-12)


def test_a_constant_float64_channel_normalises_to_exactly_its_bias():
    x = paddle.full([4099, 3], 0.3, "float64")
    statistics = paddle.zeros([3], "float64"), paddle.ones([3], "float64")

    assert not F.batch_norm(x, *statistics, training=True).any()


def test_a_huge_weight_leaves_a_value_at_the_mean_alone():
    out = F.instance_norm(paddle.ones([2, 1]), weight=T(huge("float32", 1)), bias=T([2.0]))

    assert out.tolist() == [[2], [2]]


def test_the_gradient_of_a_product_whose_first_factors_overflow():
    x = leaf([2.0**100, 2.0**100, 2.0**-100, 1], "float32")

    x.prod().backward()

    assert x.grad.tolist() == [1, 1, math.inf, 2.0**100]


def test_the_float16_gradient_of_a_long_log_softmax():
    x = leaf(np.zeros(2**17), "float16")

    F.log_softmax(x).backward(paddle.ones_like(x))

    assert x.grad.dtype == paddle.float16
    assert_allclose(x.grad.numpy(), 0, atol=1e-2)


def test_the_float16_gradient_of_a_power_of_a_number_beyond_float16():
    x = leaf([-0.5, 0.25], "float16")

    (1e6**x).sum().backward()

    assert_allclose(x.grad.numpy(), math.log(1e6) * 1e6 ** np.array([-0.5, 0.25]), 1e-3)


def test_the_float16_gradient_of_lerp_near_its_far_end():
    x = leaf([1], "float16")

    paddle.lerp(x, x.detach(), 1.001).backward()

    assert_allclose(x.grad.numpy(), -0.001, 2e-3)


def test_column_sums_that_tie_only_in_bfloat16_do_not_share_a_gradient():
    x = T([[256.0, 256.0], [0.25, 0.5]]).astype("bfloat16")
    x.stop_gradient = False

    paddle.linalg.matrix_norm(x, 1).backward()

    assert x.grad.astype("float32").tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("dtype", ["int8", "int64"])
def test_linspace_of_integers_meets_each_whole_number(dtype):
    exact = [int((56 * 400 - 112 * step) / 400) for step in range(401)]

    assert_array_equal(paddle.linspace(56, -56, 401, dtype).numpy(), exact)


@pytest.mark.parametrize(("dtype", "part"), [("complex64", "float32"), ("complex128", "float64")])
def test_the_sign_of_huge_and_of_subnormal_complex_numbers(dtype, part):
    sizes = np.array([np.finfo(part).max, np.finfo(part).smallest_normal / 8, 0], part)

    signs = paddle.sgn(T((sizes - 1j * sizes).astype(dtype)))

    assert_allclose(signs.numpy(), np.array([1, 1, 0]) * (1 - 1j) / 2**0.5, 1e-6)


def test_a_nan_in_a_slice_leaves_the_others_of_renorm_alone():
    assert_array_equal(paddle.renorm(T(np.array([[math.nan, 5]])), 2, 0, 1), [[math.nan, 5]])


def test_a_constant_has_no_correlation_whatever_its_mean_rounds_to():
    for count in range(2, 12):
        assert paddle.linalg.corrcoef(paddle.full([2, count], 0.3, "float64")).isnan().all()
