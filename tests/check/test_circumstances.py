"""What a rule for overflow or for spoiled matrices may excuse, and what it may not."""

import numpy as np
import pytest

from oarlock.check.calls import Call
from oarlock.check.cases import parse
from oarlock.check.judging.circumstances import (
    by_nan_in_reference,
    by_nan_in_subject,
    by_noise,
    by_overflow,
    by_range,
    by_singularity,
    by_spoiling,
    by_ties,
)
from oarlock.check.judging.comparison import distance, outside
from oarlock.check.judging.tolerances import FLOAT32, Tolerance

NAN, INF = np.nan, np.inf


def call_of(api, shape, values):
    return Call.of(parse(f'paddle.{api}(Tensor({shape},"float32",values=list[{values}]))'))


def row_sums(call):
    return call.tensors[0].array.sum(1)


@pytest.mark.parametrize(
    ("got", "wanted", "circumstance"),
    [
        ([INF, 3], [3e38, 3], "overflow"),
        ([3e38, 3], [INF, 3], "overflow in the reference"),
        ([2e38, 3], [3e38, 3], ""),  # more than rounding loses
        ([INF, 4], [3e38, 3], ""),  # the second row has no huge term
        ([3e38, NAN], [3e38, 3], ""),
    ],
)
def test_overflow_explains_only_elements_with_a_huge_term(got, wanted, circumstance):
    call = call_of("sum", [2, 3], "3e38,3e38,-3e38,1,1,1")
    got, wanted = np.array(got), np.array(wanted)

    differs = outside(got, wanted, Tolerance(1e-5))

    assert by_overflow(call, got, wanted, differs, FLOAT32, row_sums) == circumstance


@pytest.mark.parametrize(
    ("odd", "got", "wanted", "is_spoiled"),
    [
        ("nan", [NAN, 1], [0, 1], True),
        ("math.inf", [0, 1], [NAN, 1], True),
        ("nan", [0, 1], [NAN, 1], False),  # a NaN is swallowed
        ("nan", [NAN, NAN], [NAN, 1], False),  # it reaches another matrix
        ("nan", [NAN, 2], [0, 1], False),
        ("3e38", [5, 1], [0, 1], True),
        ("3e38", [0, 5], [0, 1], False),
        ("1", [NAN, 1], [1, 1], False),
    ],
)
def test_spoiling_explains_only_the_matrix_that_is_not_finite(odd, got, wanted, is_spoiled):
    call = call_of("linalg.det", [2, 1, 1], f"{odd},1")
    got, wanted = np.array(got, float), np.array(wanted, float)

    differs = outside(got, wanted, Tolerance(1e-5))

    assert bool(by_spoiling(call, got, got, wanted, differs, FLOAT32)) == is_spoiled


@pytest.mark.parametrize(
    ("values", "wanted", "holds"),
    [("nan", [np.nan, np.nan], True), ("nan", [np.nan, 1], False), ("zeros", [np.nan] * 2, False)],
)
def test_a_reference_is_spoiled_only_where_an_odd_input_leaves_it_nan(values, wanted, holds):
    call = Call.of(parse(f'paddle.abs(Tensor([2],"float32",values="{values}"), )'))

    assert bool(by_nan_in_reference(call, np.array(wanted), np.ones(2, bool))) == holds


@pytest.mark.parametrize(
    ("got", "holds"), [([NAN, 1], True), ([NAN, NAN], False), ([NAN, 2], False), ([5, 1], False)]
)
def test_a_kept_nan_is_one_in_the_place_of_the_inputs(got, holds):
    got = np.array(got, float)

    assert bool(by_nan_in_subject(call_of("sign", [2], "nan,1"), got, got != [0, 1])) == holds


@pytest.mark.parametrize(
    ("got", "holds"), [([0.5, 0.5, 0], True), ([1, 1, 0], False), ([0.5, 0, 0.5], False)]
)
def test_ties_may_only_share_their_own_gradient(got, holds):
    given, wanted = np.array([2.0, 2, 3]), np.array([1.0, 0, 0])

    assert bool(by_ties(given, np.array(got, float), wanted, Tolerance(1e-5))) == holds


@pytest.mark.parametrize(
    ("got", "wanted", "holds"),
    [(1.1, 0.99, True), (1.5, 0.99, False), (1.1, 1, False), (1.1, NAN, False), (NAN, 2, False)],
)
def test_noise_is_measured_by_the_references_own_error(got, wanted, holds):
    noise = distance(np.array([wanted]), np.ones(1))

    assert bool(by_noise(np.array([got]), np.ones(1), noise)) == holds


@pytest.mark.parametrize(
    ("values", "got", "wanted", "holds"),
    [
        ("3e38,1", NAN, 0, True),
        ("3e38,1", 2, INF, True),
        ("3e38,1", 2, 3, False),
        ("1,1", 2, INF, False),
        ("1,1", 0, 2, False),
        ("1,1", 3e38, INF, True),
    ],
)
def test_the_range_explains_only_what_overflows_or_vanishes(values, got, wanted, holds):
    call, differs = call_of("prod", [2], values), np.array([True])

    assert bool(by_range(call, np.array([got]), np.array([wanted]), differs, FLOAT32)) == holds


@pytest.mark.parametrize(("values", "circumstance"), [("3e38,1", "lost reference"), ("2,1", "")])
def test_only_a_huge_input_explains_a_nan_of_finite_ones(values, circumstance):
    call = call_of("prod", [2], values)

    assert by_nan_in_reference(call, np.array([NAN]), np.array([True])) == circumstance


@pytest.mark.parametrize(("matrices", "holds"), [([0], True), ([1], False), ([0, 1], False)])
def test_a_singular_matrix_explains_nothing_about_its_neighbour(matrices, holds):
    call, differs = call_of("linalg.qr", [2, 2, 2], "1,2,2,4,1,2,3,4"), np.zeros((2, 2, 2), bool)
    differs[matrices, 0, 0] = True

    assert bool(by_singularity(call, differs, FLOAT32)) == holds
