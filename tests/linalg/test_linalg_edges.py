"""Edges where Paddle is no reference, so the answers come from NumPy or by hand."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oarlock import paddle

L, T = paddle.linalg, paddle.to_tensor
MATRIX = np.array([[4, 1, 0.5], [1, 3, -1], [0.5, -1, 5]])


def gradient(function, values):
    x = T(np.asarray(values, "float64"), stop_gradient=False)
    return paddle.grad(function(x).sum(), x)[0].numpy()


def test_long_float32_norms_keep_their_accuracy():
    x = paddle.full([2**22], 0.3)

    assert_allclose([x.norm().item(), x.dist(paddle.zeros_like(x)).item()], 0.3 * 2**11, rtol=1e-6)
    assert_allclose([x.norm(1).item(), x.dot(x).item() / 0.3], 0.3 * 2**22, rtol=1e-6)


@pytest.mark.parametrize(("dtype", "unit"), [("float32", 1e30), ("float64", 1e-200)])
def test_norms_in_range_neither_overflow_nor_vanish(dtype, unit):
    x = T([3 * unit, 4 * unit], dtype)

    assert_allclose([x.norm().item(), x.norm(3).item()], [5 * unit, 91 ** (1 / 3) * unit], 1e-6)


@pytest.mark.parametrize("p", [0, 0.5, 1, 2, 3, math.inf])
def test_a_distance_of_zero_has_a_zero_gradient(p):
    assert not gradient(lambda x: x.dist(x.detach(), p), [2, -7]).any()


def test_points_that_coincide_get_no_gradient_from_cdist():
    def by_product(x):
        return x.cdist(x.detach(), compute_mode="use_mm_for_euclid_dist")

    assert_allclose(gradient(by_product, [[0, 0], [3, 4]]), [[-0.6, -0.8], [0.6, 0.8]])


def test_tied_maxima_share_the_gradient_of_an_infinity_norm():
    assert_array_equal(gradient(lambda x: x.norm(math.inf), [2, -2, 1]), [0.5, -0.5, 0])


def test_the_determinant_of_a_singular_matrix_has_its_cofactors_as_gradient():
    assert_allclose(gradient(L.det, [[1, 2], [2, 4]]), [[4, -2], [-2, 1]])
    assert np.isnan(gradient(lambda x: L.slogdet(x)[1], [[1, 2], [2, 4]])).all()


def test_the_pseudoinverse_has_a_gradient_at_repeated_singular_values():
    assert_allclose(gradient(L.pinv, 2 * np.eye(2)), np.full((2, 2), -0.25))


@pytest.mark.parametrize(
    "values", [L.eigvalsh, lambda x: L.eigh(x)[0], lambda x: L.eig(x)[0].real()]
)
def test_each_matrix_of_a_batch_gets_the_gradient_of_its_own_eigenvalues(values):
    batch = np.stack([MATRIX, MATRIX @ MATRIX])

    # The squares of the eigenvalues sum to those of the elements.
    assert_allclose(gradient(lambda x: values(x) ** 2, batch), 2 * batch)


@pytest.mark.parametrize("name", ["det", "pinv", "svdvals", "eigvalsh", "matrix_exp", "cholesky"])
def test_nan_spoils_only_its_own_matrix(name):
    function = getattr(L, name)

    spoilt, sound = function(T(np.stack([MATRIX * np.nan, MATRIX])))

    assert spoilt.isnan().any()
    assert_allclose(sound, function(T(MATRIX)))


@pytest.mark.parametrize(
    ("dtype", "scale"), [("float32", 1e30), ("complex64", 1e-30), ("float64", 1e200)]
)
@pytest.mark.parametrize(
    "values",
    [L.eigvals, L.eigvalsh, L.svdvals, lambda x: 1 / L.pinv(x), lambda x: L.qr(x)[1]]
    + [lambda x, f=f, at=at: f(x)[at] for f, at in [(L.eig, 0), (L.eigh, 0), (L.svd, 1)]],
)
def test_spectra_scale_with_a_very_large_or_small_matrix(values, dtype, scale):
    got, plain = (values(T(MATRIX * each, dtype)).numpy() for each in (scale, 1))

    assert_allclose(np.sort(abs(got), None) / scale, np.sort(abs(plain), None), rtol=1e-4)


def test_integer_products_are_exact_and_take_no_fractions():
    x = T([[2**30 + 1]])

    assert paddle.addmm(x, x, x, beta=0.0, alpha=2.0).item() == 2 * (2**30 + 1) ** 2
    with pytest.raises(ValueError, match="whole numbers"):
        paddle.addmm(x, x, x, beta=0.5)


def test_nan_in_the_unread_triangle_is_ignored():
    x = T(np.where(np.tri(3), MATRIX, np.nan))

    assert_allclose(L.eigh(x)[0], np.linalg.eigvalsh(MATRIX))
    assert_allclose(L.cholesky(x), np.linalg.cholesky(MATRIX))


@pytest.mark.parametrize("name", ["eig", "eigvals", "matrix_rank"])
def test_results_that_nan_cannot_stand_for_are_refused(name):
    with pytest.raises(ValueError, match=rf"paddle\.linalg\.{name}: .*finite"):
        getattr(L, name)(paddle.full([3, 3], math.nan))


@pytest.mark.parametrize("name", ["solve", "triangular_solve"])
def test_a_right_hand_side_must_fit(name):
    with pytest.raises(ValueError, match="must have 3 rows"):
        getattr(L, name)(T(MATRIX), paddle.ones([4, 3], "float64"))


def test_singular_systems_and_wild_pivots_are_refused():
    with pytest.raises(ValueError, match="invertible"):
        L.solve(paddle.ones([2, 2]), paddle.ones([2]))
    with pytest.raises(ValueError, match=r"a pivot must lie in \[1, 3\], but got 9"):
        L.lu_unpack(T(MATRIX), T([1, 9, 3], "int32"))
    with pytest.raises(ValueError, match="`trans`"):
        L.lu_solve(T(MATRIX), *L.lu(T(MATRIX)), "X")


def test_lu_solves_the_adjoint_system_and_works_without_pivoting():
    a = MATRIX + 1j * np.tri(3)
    factors, pivots = L.lu(T(a[::-1].copy()), pivot=False)
    _, lower, upper = L.lu_unpack(factors, pivots)

    assert pivots.tolist() == [1, 2, 3]
    assert_allclose(lower @ upper, a[::-1])
    assert_allclose(L.lu_solve(T(a), factors, pivots, "C"), np.linalg.solve(a[::-1].conj().T, a))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ["inv", "det", "cholesky", "svdvals", "matrix_exp", "cov", "norm"])
def test_narrow_floats_keep_their_dtype_and_round_once(name, dtype):
    got, wide = (getattr(L, name)(T(MATRIX, each)) for each in (dtype, "float64"))

    assert got.dtype == getattr(paddle, dtype)
    assert_allclose(got.astype("float64"), wide, rtol=paddle.finfo(dtype).eps)


@pytest.mark.parametrize("act", ["identity", "relu"])
def test_float8_products_are_scaled_shifted_and_activated(act):
    x = T(MATRIX).astype("float8_e4m3fn")
    want = 0.5 * MATRIX @ MATRIX - 3

    got = L.fp8_fp8_half_gemm_fused(x, x, bias=T([-3.0]), scale=0.5, act=act)

    assert got.dtype == paddle.float16
    assert_array_equal(got, want.clip(0) if act == "relu" else want)


@pytest.mark.parametrize("options", [{"output_dtype": "int32"}, {"act": "tanh"}, {"y": T([1.0])}])
def test_float8_products_refuse_other_options(options):
    x = T(MATRIX).astype("float8_e4m3fn")

    with pytest.raises(ValueError, match=f"`{next(iter(options))}` must"):
        L.fp8_fp8_half_gemm_fused(**{"x": x, "y": x} | options)


def test_products_over_nothing_are_zeros():
    assert paddle.bmm(paddle.ones([1, 2, 0]), paddle.ones([1, 0, 1])).tolist() == [[[0], [0]]]


def test_histograms_pass_over_nan_and_span_the_whole_dtype():
    assert paddle.histogram(T([1, math.nan, 2, 2]), 2).tolist() == [1, 2]
    assert paddle.histogram(paddle.ones([0]), 2).dtype == paddle.int64
    assert paddle.histogram(T([-3e38, 1e38, 3e38]), 2).tolist() == [1, 2]


def test_one_axis_can_be_shifted():
    assert paddle.fft.fftshift(paddle.arange(5), 0).tolist() == [3, 4, 0, 1, 2]
    assert paddle.fft.ifftshift(paddle.arange(5)).tolist() == [2, 3, 4, 0, 1]


def test_istft_undoes_stft():
    x, window = np.random.default_rng(0).normal(size=40), T(np.hanning(8))

    spectra = paddle.signal.stft(T(x), 8, window=window)

    assert_allclose(paddle.signal.istft(spectra, 8, window=window), x)


def test_the_gradient_of_qr_survives_a_last_column_that_depends_on_the_others():
    random = np.random.default_rng(0)
    columns, weights = random.normal(size=(3, 2)), random.normal(size=(2, 3, 3))
    matrix = np.column_stack([columns, columns @ [0.3, 0.7]])
    x = paddle.to_tensor(matrix, stop_gradient=False)

    (paddle.stack(paddle.linalg.qr(x)) * paddle.to_tensor(weights)).sum().backward()

    steps = np.eye(9).reshape(9, 3, 3) * 1e-6
    rises = [np.subtract(np.linalg.qr(matrix + h), np.linalg.qr(matrix - h)) for h in steps]
    slopes = [(rise * weights).sum() / 2e-6 for rise in rises]
    np.testing.assert_allclose(x.grad.numpy().ravel(), slopes, atol=1e-6)


def test_the_gradient_of_lu_survives_a_last_pivot_of_zero():
    x = paddle.to_tensor([[2.0, 4.0], [1.0, 2.0]], stop_gradient=False)

    paddle.linalg.lu(x)[0].sum().backward()

    # The factors of [[a, b], [c, d]] sum to a + b + c / a + d - b c / a.
    assert x.grad.tolist() == [[1.75, 0.5], [-1.5, 1]]


@pytest.mark.parametrize("edges", [[0, 2, 1], [0, math.nan, 1], [0, math.inf, -math.inf]])
def test_edges_that_do_not_rise_are_refused(edges):
    with pytest.raises(ValueError, match=r"histogramdd.*`bins` must rise"):
        paddle.histogramdd(paddle.ones([3, 1]), (T(edges, "float32"),))
