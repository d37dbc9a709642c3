"""What the random calls of test_kernels.py do not show about the convolution templates."""

import numpy as np
import pytest
from fenced import fenced
from op_cases import computed, expected

from oarlock.backends.cpu.templates.convolution.winograd.costs import tile_side
from oarlock.core.dtype import float32
from oarlock.core.spec import Spec
from oarlock.core.tensor import from_array, number
from oarlock.ops.activations import Relu
from oarlock.ops.arithmetic import Add
from oarlock.ops.batch_norms import BatchNorm
from oarlock.ops.convolution import Conv, ConvInputGrad, ConvWeightGrad
from oarlock.ops.epilogues import Finished
from oarlock.ops.pooling import MaxPool
from oarlock.ops.windows import Window

SAME = (Window(3, 1, 1, 1),) * 2


def drawn(*shapes):
    random = np.random.default_rng(0)
    return [random.standard_normal(shape, np.float32) for shape in shapes]


def last(images):
    return np.ascontiguousarray(images.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)


def all_three(windows, groups, x, weight):
    """The forward call and both gradients, each as an op and its operands."""
    steps = [window.steps(extent) for window, extent in zip(windows, x[2:], strict=True)]
    image, filters, upstream = drawn(x, weight, (x[0], weight[0], *steps))
    return [
        (Conv(windows, groups), image, filters),
        (ConvInputGrad(windows, groups, x[2:]), upstream, filters),
        (ConvWeightGrad(windows, groups), image, upstream),
    ]


def assert_matches_reference(op, *operands):
    """Within the checker's tolerance for a short sum."""
    tensors = [from_array(operand) for operand in operands]
    with np.errstate(all="ignore"):
        got, want = computed(op, tensors)[0].buffer, expected(op, tensors)[0]
    usual = np.median(np.abs(want[np.isfinite(want) & (want != 0)]))
    np.testing.assert_allclose(got, want, 1.5e-5, 1.5e-5 * usual, err_msg=str(op))


@pytest.mark.parametrize(
    ("shape", "has_fixed_weight", "side"),
    [
        ((8, 64, 56, 56), False, 4),
        ((32, 256, 2, 2), False, 2),
        ((1, 512, 7, 7), True, 2),
        ((8, 4, 56, 56), False, None),
        ((8, 64, 1, 1), False, None),
    ],
)
def test_the_tiles_suit_the_sizes(shape, has_fixed_weight, side):
    images = Spec(shape, float32)
    assert tile_side(Conv(SAME, 1), images, images, has_fixed_weight) == side


@pytest.mark.parametrize("layout", [np.asarray, last])
@pytest.mark.parametrize("x", [(2, 24, 37, 30), (9, 40, 2, 2)], ids=["F(4,3)", "F(2,3)"])
def test_winograd_is_as_accurate_as_the_checker_demands(x, layout):
    for op, *operands in all_three(SAME, 1, x, (27, x[1], 3, 3)):
        assert_matches_reference(op, *map(layout, operands))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("spoilt", [0, 1])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_value_that_is_not_finite_reaches_only_the_sums_that_it_is_in(bad, spoilt, stride):
    windows = (Window(3, stride, 1, 1),) * 2
    for op, *operands in all_three(windows, 1, (3, 16, 27, 30), (16, 16, 3, 3)):
        operands[spoilt] = operands[spoilt].copy()
        operands[spoilt][1, 2, 0, 2] = bad
        assert_matches_reference(op, *operands)


def test_values_near_the_largest_do_not_overflow_in_the_transforms():
    x, weight = np.full((1, 16, 8, 8), 3e38, np.float32), drawn((16, 16, 3, 3))[0] / 1000
    assert_matches_reference(Conv(SAME, 1), x, weight)


@pytest.mark.parametrize("has_fixed_weight", [False, True])
@pytest.mark.parametrize("bad", [0, np.nan])
def test_winograd_applies_bias_and_epilogue_once(has_fixed_weight, bad):
    x, weight, bias, shift = drawn((2, 16, 9, 70), (20, 16, 3, 3), (20,), (20, 1, 1))
    x[1, 3, 4, 5] = bad
    for epilogue, *extras in [(Relu(),), (Add(), shift)]:
        op = Finished(Conv(SAME, 1), epilogue, 0, len(extras), has_fixed_weight, False)
        assert_matches_reference(op, x, weight, bias, *extras)


def test_a_depthwise_weight_or_gradient_that_is_not_finite_stays_out_of_the_padding():
    for op, *operands in all_three((Window(3, 2, 1, 1),) * 2, 16, (2, 16, 9, 10), (16, 1, 3, 3)):
        for spoilt in range(2):
            changed = [operand.copy() for operand in operands]
            changed[spoilt][1, 0, 0, 2] = np.inf
            assert_matches_reference(op, *changed)


def test_a_channels_first_depthwise_result_gets_its_epilogue():
    op = Finished(Conv(SAME, 9), Relu(), 0, 0, False, False)
    assert_matches_reference(op, *drawn((2, 9, 5, 6), (9, 1, 3, 3), (9,)))


@pytest.mark.parametrize(
    ("windows", "groups", "x", "weight"),
    [
        (SAME, 3, (2, 12, 70, 27), (15, 4, 3, 3)),
        ((Window(3, 2, 1, 0, 2), Window(5, 3, 2, 4)), 2, (2, 4, 9, 29), (4, 2, 3, 5)),
        ((Window(1, 2), Window(2, 1, 1), Window(1, 2)), 4, (1, 4, 3, 2, 6), (8, 1, 1, 2, 1)),
    ],
    ids=["several stretches", "strides", "phases without taps"],
)
def test_few_channels_are_convolved_along_the_rows(windows, groups, x, weight):
    for op, *operands in all_three(windows, groups, x, weight):
        assert_matches_reference(op, *map(fenced, operands))
        operands[1] = operands[1].copy()
        operands[1].flat[0] = np.inf
        assert_matches_reference(op, *[fenced(each, False) for each in operands])


def test_small_volumes_meet_a_large_weight():
    windows = Window(3, 1, 1, 1), Window(2, 2), Window(3, 2, 2, 0)
    for call in all_three(windows, 1, (2, 16, 1, 4, 3), (130, 16, 3, 2, 3)):
        assert_matches_reference(*call)


@pytest.mark.parametrize("layout", [np.asarray, last])
def test_max_pooling_gives_the_first_of_equal_maxima_and_of_nans(layout):
    x = np.random.default_rng(0).choice([-np.inf, -np.inf, -0.5, 2, np.nan], (2, 17, 6, 9))
    x[0] = -np.inf
    op = MaxPool((Window(3, 2, 1, 1), Window(2, 1, 2, 1, ceil_mode=True)))
    tensors = [from_array(layout(x.astype(np.float32)))]
    for got, want in zip(computed(op, tensors), expected(op, tensors), strict=True):
        np.testing.assert_array_equal(got.buffer, want)


@pytest.mark.parametrize(("centre", "spread"), [(1e6, 1), (0, 1e30), (7, 0)])
def test_batch_statistics_keep_their_digits(centre, spread):
    x = (drawn((3, 2, 5, 7))[0] * spread + centre).astype(np.float32)
    running = [from_array(np.ones(2, np.float32)) for _ in range(2)]
    operands = from_array(x), number(1.0), number(0.0), *running, number(1.0)
    _, mean, variance, *_ = computed(BatchNorm((1,), 1e-5, (0, 2, 3)), operands)
    np.testing.assert_allclose(mean.buffer, x.mean((0, 2, 3), np.float64), 1e-12)
    np.testing.assert_allclose(variance.buffer, x.var((0, 2, 3), np.float64), 1e-9)
