import math

import numpy as np
import pytest
from scipy import stats

from oarlock.check.bench import estimates
from oarlock.check.bench.estimates import Ratio
from oarlock.check.bench.regression import verdict_on


def times(random, count, centre=1.0, spread=0.03):
    return list(centre * np.exp(random.normal(0, spread, count)))


def test_a_few_pairs_give_students_interval():
    above, below = [2.0, 2.2, 1.9, 2.4], [1.0, 1.05, 1.1, 0.95]

    expected = stats.ttest_rel(np.log(above), np.log(below)).confidence_interval()

    assert estimates.paired(above, below).interval() == pytest.approx(np.exp(expected))


def test_separate_runs_give_yuens_interval():
    random = np.random.default_rng(0)
    above, below = times(random, 12, 1.2), times(random, 7, spread=0.1)

    test = stats.ttest_ind(np.log(above), np.log(below), equal_var=False, trim=0.2)

    interval = estimates.unpaired(above, below).interval()
    assert interval == pytest.approx(np.exp(test.confidence_interval()))


def test_intervals_hold_the_true_ratio_95_times_in_100():
    random = np.random.default_rng(1)
    ratios = [estimates.paired(times(random, 8, 1.5), times(random, 8)) for _ in range(1000)]

    held = sum(low < 1.5 < high for low, high in map(Ratio.interval, ratios))

    assert 930 <= held <= 970


def test_pairing_cancels_drift_and_trimming_one_unlucky_process():
    drifting = [1.0, 2.0, 1.3, 2.5, 1.1, 1.7]
    slower = [1.1 * each for each in drifting]
    slower[2] *= 5

    assert estimates.paired(slower, drifting).interval() == pytest.approx((1.1, 1.1))


def test_one_process_gives_no_interval():
    ratio = estimates.paired([3.0], [1.0])

    assert (ratio.value, ratio.interval()) == (pytest.approx(3), (0, math.inf))


def test_geometric_mean_takes_rows_with_unequal_numbers_of_processes():
    mean = estimates.geometric_mean([([2.0] * 3, [1.0] * 3), ([8.0] * 5, [1.0] * 5)])

    assert (mean.value, mean.freedom) == (pytest.approx(4), 2)


@pytest.mark.parametrize(
    ("change", "error", "rows", "drift", "verdict"),
    [
        (1.10, 0.01, 1, 1, "slower"),
        (1.10, 0.05, 1, 1, "undecided"),
        (1.07, 0.01, 1, 1, "slower"),
        (1.07, 0.01, 1000, 1, "undecided"),  # one of so many rows may look like that by chance
        (1.02, 0.001, 1, 1, "same"),
        (0.90, 0.01, 1, 1, "faster"),
        (1.30, 0.01, 1, 1.3, "undecided"),
        (1.50, 0.01, 1, 1.3, "slower"),
        (0.80, 0.01, 1, 0.8, "same"),
        (0.95, 0.01, 1, 0.8, "undecided"),
    ],
)
def test_verdict_needs_a_change_beyond_noise_and_tolerance(change, error, rows, drift, verdict):
    assert verdict_on(Ratio(math.log(change), error, 7), 0.03, rows, drift) == verdict
