import numpy as np
import pytest
import scipy.special

from oarlock import ops
from oarlock.core.tensor import from_array

NAMES = "exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
REFERENCES = {name: getattr(np, name) for name in NAMES.split()}
REFERENCES["erf"] = lambda x: scipy.special.erf(x.astype(np.float64))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", REFERENCES)
def test_error_is_a_few_units_in_the_last_place_over_the_whole_range(name, dtype):
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    any_bits = np.frombuffer(random.bytes(100_000 * limits.bits // 8), dtype)
    spread = np.concatenate([random.uniform(-reach, reach, 100_000) for reach in (1, 5, 110, 750)])
    edges = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, limits.max, limits.smallest_subnormal]
    with np.errstate(all="ignore"):
        x = np.concatenate([any_bits, spread, edges], dtype=dtype)
        want = REFERENCES[name](x.astype(np.longdouble)).astype(dtype)

    got = getattr(ops, name)(from_array(x)).buffer

    ordinary = np.isfinite(want) & (x != 0) & (abs(want) < limits.max)
    np.testing.assert_array_equal(got[~ordinary], want[~ordinary])
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))
    units = abs(got[ordinary] - want[ordinary]) / np.spacing(abs(want[ordinary]))
    assert units.max() <= {"erf": 6, "tan": 4, "asin": 4}.get(name, 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["power", "hypot", "atan2"])
def test_functions_of_two_operands_are_as_accurate_and_keep_special_values(name, dtype):
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    edges = [0, 0.5, 1, 2, 3, 1e10, np.inf, np.nan, limits.max, limits.smallest_subnormal]
    values = [np.exp(random.uniform(-reach, reach, 50)) for reach in (0.01, 4, 80)]
    x = np.concatenate([edges, *values], dtype=dtype)
    x, y = np.meshgrid(*[np.concatenate([x, -x])] * 2)
    with np.errstate(all="ignore"):
        want = getattr(np, name)(x.astype(np.longdouble), y).astype(dtype)

    got = getattr(ops, name)(from_array(x), from_array(y)).buffer

    numbers = ~np.isnan(want)
    np.testing.assert_array_equal(np.isnan(got), ~numbers)
    np.testing.assert_array_equal(np.signbit(got[numbers]), np.signbit(want[numbers]))
    np.testing.assert_array_equal(np.isinf(got), np.isinf(want))
    np.testing.assert_array_max_ulp(got[numbers], want[numbers], 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sines_keep_their_digits_next_to_multiples_of_pi(dtype):
    x = (np.arange(1, 400_000, 7) * np.pi).astype(dtype)

    got = ops.sin(from_array(x)).buffer

    np.testing.assert_array_max_ulp(got, np.sin(x.astype(np.longdouble)).astype(dtype), 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logarithms_and_powers_are_exact_where_they_can_be(dtype):
    counts = np.arange(11, dtype=dtype)
    for base, logarithm in {2: ops.log2, 10: ops.log10}.items():
        powers = ops.power(base, from_array(counts))
        assert powers.buffer.tolist() == [base**count for count in range(11)]
        assert logarithm(powers).buffer.tolist() == counts.tolist()


def test_float32_remainders_are_exact():
    random = np.random.default_rng(0)
    y = np.exp(random.uniform(-20, 20, 40_000)).astype(np.float32) * random.choice([-1, 1], 40_000)
    y = y.astype(np.float32)
    multiples = y * np.round(2 ** np.linspace(0, 40, len(y))).astype(np.float32)
    for x in (multiples, np.nextafter(multiples, 0), -y / 3):
        np.testing.assert_array_equal(ops.remainder(from_array(x), from_array(y)).buffer, x % y)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_quotients_are_exact_on_both_sides_of_32_bits(dtype):
    top = np.iinfo(dtype).max
    sizes = [n for n in (1, 2, 7, 46341, 2**31 - 2, 2**31 - 1, 2**32, 2**53 + 1) if n <= top]
    values = np.repeat([*sizes, *[-n for n in sizes], -(2**31)], 8).astype(dtype)
    x, y = np.meshgrid(values, values[::8])
    with np.errstate(all="ignore"):
        quotients, rests = np.divmod(x, y)

    np.testing.assert_array_equal(ops.floor_divide(from_array(x), from_array(y)).buffer, quotients)
    np.testing.assert_array_equal(ops.remainder(from_array(x), from_array(y)).buffer, rests)
