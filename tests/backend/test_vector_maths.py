import numpy as np
import pytest
import scipy.special

from oarlock import ops
from oarlock.core.tensor import from_array

REFERENCES = {name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "tanh")}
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
    np.testing.assert_array_equal(np.signbit(got[x == 0]), np.signbit(want[x == 0]))
    units = abs(got[ordinary] - want[ordinary]) / np.spacing(abs(want[ordinary]))
    assert units.max() <= (6 if name == "erf" else 3)
