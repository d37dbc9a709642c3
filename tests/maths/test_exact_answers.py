"""Edges where Paddle is no reference, so the answers come from NumPy, SciPy or by hand."""

import math

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

from oarlock import paddle

INF, NAN = math.inf, math.nan
T = paddle.to_tensor


def leaf(values, dtype="float64"):
    return T(values, dtype, stop_gradient=False)


def derivatives(function, x, orders):
    found = [function(x)]
    for _ in range(orders):
        found += paddle.grad(found[-1].sum(), x, create_graph=True)
    return [each.numpy() for each in found]


NARROW_CALLS = [
    "abs()", "add_n()", "clip(0.6, 0.9)", "cummax()[0]", "cumprod()", "cumsum()", "diff(2)",
    "frexp()[0]", "i1e()", "logcumsumexp()", "logit(0.2)", "logsumexp()", "median(mode='min')",
    "multigammaln(2)", "nanmean()", "nan_to_num()", "prod()", "quantile(0.3)", "round(1)",
    "renorm(2, 0, 0.7)", "stanh()", "std()", "trapezoid()", "vander(3)",
]  # fmt: skip


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("call", NARROW_CALLS)
def test_narrow_floats_keep_their_dtype_and_round_once(call, dtype):
    x = T([0.5625, 0.875, 0.625, 0.9375, 0.6875], dtype)

    got, wide = (eval(f"x.{call}", {"x": each}) for each in (x, x.astype("float64")))

    assert got.dtype == x.dtype
    assert_allclose(got.astype("float64"), wide, rtol=paddle.finfo(dtype).eps)


def test_narrow_sums_do_not_stall_or_overflow_on_the_way():
    x = T(np.tile(np.array([-20, 20], "float16"), 5000))
    ones = paddle.ones([5000], "float16")

    assert (x.var(unbiased=False).item(), x.std(unbiased=False).item()) == (400, 20)
    assert (x.abs().nanmean().item(), ones.nansum().item()) == (20, 5000)
    assert ones.trapezoid().item() == np.float16(4999)
    assert paddle.add_n([T([2048], "float16"), ones[:1], ones[:1]]).item() == 2050


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_variance_keeps_its_digits_far_from_zero(dtype):
    values = (1e6 + np.random.default_rng(0).normal(size=2**18)).astype(dtype)

    assert_allclose(T(values).var(), values.astype(np.longdouble).var(ddof=1), rtol=1e-7)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_constant_row_has_no_spread_and_no_gradient(dtype):
    x = leaf([[0.1, 0.1, 0.1], [1, 2, 3]], dtype)

    spread, slope = derivatives(lambda x: x.std(1), x, 1)

    assert_array_equal(spread, [0, 1])
    assert_array_equal(slope, [[0, 0, 0], [-0.5, 0, 0.5]])


def test_variance_without_degrees_of_freedom_warns_and_is_nan():
    with pytest.warns(UserWarning, match="degrees of freedom"):
        assert paddle.ones([0, 2]).var(0).isnan().all() and paddle.ones([1]).std().isnan()


def test_integers_are_not_truncated_on_the_way_to_a_float():
    x = T([1, 2, 2], "int32")

    assert_allclose(x.var(), 1 / 3)
    assert_allclose(x.quantile(0.25), 1.5)
    assert_allclose(x.pow(0.5), np.sqrt([1, 2, 2]), rtol=1e-6)
    assert_allclose(paddle.atan2(x, x * x), np.arctan2([1, 2, 2], [1, 4, 4]), rtol=1e-15)
    assert (x + 0.25).dtype == (1 / x).dtype == paddle.float32
    assert not x.equal(1.5).any()


def test_floored_division_rounds_down_and_signs_its_zeros():
    x, y = np.array([-7, 7, -8, -1, 4, -0.0]), np.array([2, -2, -3, 5, -2, 3.0])

    for name in ("floor_divide", "remainder"):
        got, want = getattr(paddle, name)(T(x), T(y)).numpy(), getattr(np, name)(x, y)
        assert got.tobytes() == want.tobytes()
        assert_array_equal(getattr(paddle, name)(T(x, "int64"), T(y, "int64")), want)


def test_infinities_survive_the_functions_that_avoid_overflow():
    x = np.array([[-INF, -INF, 1, INF, INF, 2], [-INF] * 6])

    assert_array_equal(T(x).logcumsumexp(1), np.logaddexp.accumulate(x, 1))
    assert_array_equal(T(x).logsumexp(1), [INF, -INF])
    assert_array_equal(T(x).logaddexp(T(x)), np.logaddexp(x, x))
    assert_array_equal(T(x[0]).quantile([0, 0.3, 0.5, 0.7, 1]), [-INF, -INF, 1.5, INF, INF])


def test_masked_terms_get_no_gradient_from_a_running_log_sum():
    x = leaf([-INF, 0, 0])

    assert_array_equal(derivatives(paddle.logcumsumexp, x, 1)[1], [0, 1.5, 0.5])


def test_results_in_range_do_not_overflow_on_the_way():
    assert_allclose(paddle.hypot(T(3e30), T(4e30)), 5e30, rtol=1e-6)
    assert paddle.ldexp(T(2.0**-140), T(200)).item() == 2.0**60
    assert [part.item() for part in T(5e-324, "float64").frexp()] == [0.5, -1073]
    assert T([1e38, 4.5]).round(50).tolist() == T([1e38, 4.5]).tolist()
    assert T([3e38]).round(-50).item() == 0
    assert paddle.lcm(T(2**40), T(2**41)).item() == 2**41


@pytest.mark.parametrize("decimals", [-1, -2, -30])
def test_integers_round_to_tens_with_halves_to_even(decimals):
    values = [-250, -25, -15, 14, 15, 16, 25, 150]

    assert T(values).round(decimals).tolist() == [round(value, decimals) for value in values]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_limits_and_neighbours_are_those_of_the_dtype(dtype):
    limits = paddle.finfo(dtype)

    assert paddle.nextafter(T(1, dtype), T(2, dtype)).item() == 1 + limits.eps
    assert T([NAN, INF, -INF], dtype).nan_to_num().tolist() == [0, limits.max, -limits.max]


def test_nan_to_num_takes_complex_parts_singly_and_leaves_integers():
    assert T([complex(NAN, 2)]).nan_to_num(1).tolist() == [1 + 2j]
    assert T([3]).nan_to_num().tolist() == [3]


def test_trace_has_a_second_gradient():
    x = leaf([[2, 7], [1, 3]])

    _, first, second = derivatives(lambda x: x.trace() ** 3, x, 2)

    assert_array_equal(first, 75 * np.eye(2))
    assert_array_equal(second, 60 * np.eye(2))


def test_derivatives_of_high_order_are_right_where_closed_forms_divide_by_zero():
    sinc = derivatives(paddle.sinc, leaf([0.0]), 4)
    bessel = derivatives(paddle.i0, leaf([0.0, 1.5]), 4)

    assert_allclose(np.ravel(sinc), [1, 0, -(math.pi**2) / 3, 0, math.pi**4 / 5])
    assert_allclose(bessel, [scipy.special.ivp(0, [0, 1.5], order) for order in range(5)])


def test_special_functions_reach_their_limits():
    assert paddle.i1(T([INF, -INF])).tolist() == [INF, -INF]
    assert_allclose(T([5e-324, 1e-40], "float64").logit(), np.log([5e-324, 1e-40]), rtol=1e-15)
    assert_allclose(T([2.0**-140, -1]).logit(), [-140 * math.log(2), NAN], rtol=1e-6)
    assert_array_equal(paddle.sinc(T([NAN, 0])), [NAN, 1])
    assert_array_equal(paddle.erfinv(T([1.0, 2])), [INF, NAN])
    assert_allclose(T(-1e15 + 0.5, "float64").polygamma(1), math.pi**2)
    assert_allclose(paddle.gammainc(T(5.0), T(0.01)), scipy.special.gammainc(5, 0.01), rtol=1e-6)


@pytest.mark.parametrize("function", [paddle.hypot, paddle.atan2])
def test_polar_coordinates_have_a_zero_gradient_at_the_origin(function):
    assert derivatives(lambda x: function(x, x), leaf([0.0]), 1)[1] == 0


def test_weights_and_widths_get_gradients():
    y = T([1.0, 4, 5], "float64")

    assert derivatives(lambda weight: paddle.lerp(y, 2 * y, weight), leaf(0.3), 1)[1] == 10
    assert derivatives(lambda dx: y.trapezoid(dx=dx), leaf(0.3), 1)[1] == 7


def test_equal_medians_give_their_first_index_and_share_a_gradient():
    x = leaf([2, 3, 2, 3, 1, 3])

    assert x.median(0, mode="min")[1].item() == 0
    assert_allclose(derivatives(paddle.median, x, 1)[1], [1 / 4, 1 / 6, 1 / 4, 1 / 6, 0, 1 / 6])


def test_nothing_has_a_sum_but_no_quantile_and_no_extreme():
    x = paddle.ones([0, 2])

    assert x.sum(0).tolist() == x.nansum(0).tolist() == [0, 0]
    assert x.quantile(0.5, 0).isnan().tolist() == [True, True]
    with pytest.raises(ValueError, match=r"paddle\.amax: .*empty"):
        x.amax(0)


def test_in_place_results_stay_on_the_tape():
    x, total = leaf([0.1, -0.4]), paddle.ones([2], "float64")

    total.add_((x * 3).tanh_()).backward()

    assert_allclose(x.grad, 3 / np.cosh([0.3, -1.2]) ** 2)


def test_impossible_tables_are_refused_and_empty_ones_are_quick():
    with pytest.raises(ValueError, match="elements"):
        paddle.zeros([10**6]).combinations(10**5)
    assert paddle.zeros([3]).combinations(10**12).shape == [0, 10**12]
    assert paddle.zeros([3]).diff(10**12).shape == [0]


def test_linspace_spans_more_than_the_largest_float():
    assert paddle.linspace(-(2.0**1023), 2.0**1023, 5, "float64").tolist() == [
        2.0**1022 * step for step in range(-2, 3)
    ]


def test_the_gradient_of_a_number_to_a_float64_power_has_all_its_digits():
    x = paddle.to_tensor(0.0, "float64", stop_gradient=False)

    (1.7**x).backward()

    assert x.grad.item() == pytest.approx(math.log(1.7), rel=1e-15)


def test_i1_has_its_slope_at_the_smallest_floats():
    x = paddle.to_tensor([5e-309], "float64", stop_gradient=False)

    paddle.i1(x).backward()

    assert x.grad.tolist() == [0.5]


def test_float32_places_promote_the_integral_of_float16_values():
    area = paddle.trapezoid(paddle.ones([2], "float16"), paddle.to_tensor([0, 4097.0]))

    assert (area.dtype, area.item()) == (paddle.float32, 4097)


def test_a_half_scalar_takes_the_sign_of_a_python_divisor():
    """LLVM once narrowed the float64 divisor itself, through a routine that libc lacks."""
    assert (T(1.75, "float16") % 0.5).item() == 0.25


@pytest.mark.parametrize("size", [3.4e38, 1e-44])
def test_the_slope_of_a_complex_length_is_its_direction_at_any_size(size):
    x = leaf([size, -1j * size], "complex64")

    (2 * x.abs()).sum().backward()

    assert_array_equal(x.grad.numpy(), [2, -2j])


def test_renorm_scales_slices_whose_norm_overflows():
    assert_allclose(T([[3e38, -3e38]]).renorm(1, 0, 2).numpy(), [[1, -1]], rtol=1e-6)


def test_values_between_an_infinite_bound_and_another_are_its_limit():
    assert paddle.linspace(-INF, 2, 4).tolist() == [-INF, -INF, -INF, 2]
    assert paddle.linspace(2, INF, 1).tolist() == [2]
    assert paddle.logspace(-INF, 2, 3).tolist() == [0, 0, 100]


def test_a_broadcast_tensor_can_be_viewed_in_another_dtype():
    row = T([1.0, -2.0])

    bits = row.as_strided([3, 2], [0, 1]).view("int32")
    row[0] = 4.0

    assert_array_equal(bits.numpy(), np.float32([[4, -2]] * 3).view(np.int32))
