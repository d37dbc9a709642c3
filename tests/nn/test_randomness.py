"""Initializers and dropout draw from the right distributions, and follow `paddle.seed`."""

import math

import numpy as np
import pytest
from against_paddle_training import agrees, refuses

from oarlock import paddle
from oarlock.paddle import nn
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn import initializer as init

MATRIX, FILTERS = (400, 100), (50, 200, 2, 2)


@pytest.fixture(autouse=True)
def seeded():
    paddle.seed(0)


def drawn(initializer, shape):
    return paddle.create_parameter(shape, "float32", default_initializer=initializer).numpy()


@pytest.mark.parametrize(
    ("initializer", "shape", "mean", "variance", "is_uniform"),
    [
        (None, MATRIX, 0, 2 / 500, True),
        (init.Normal(1, 2), MATRIX, 1, 4, False),
        (init.Uniform(1, 4), MATRIX, 2.5, 9 / 12, True),
        (init.XavierNormal(gain=2), FILTERS, 0, 8 / 1000, False),
        (init.XavierUniform(3, 5), MATRIX, 0, 2 / 8, True),
        (init.KaimingNormal(), FILTERS, 0, 2 / 800, False),
        (init.KaimingUniform(mode="fan_out"), MATRIX, 0, 2 / 100, True),
        (init.KaimingNormal(10, 1, "leaky_relu"), MATRIX, 0, 1 / 10, False),
    ],
)
def test_initializers_have_the_stated_moments(initializer, shape, mean, variance, is_uniform):
    unit = (drawn(initializer, shape) - mean) / math.sqrt(variance)

    assert (unit.mean(), unit.var()) == pytest.approx((0, 1), abs=0.03)
    assert (np.abs(unit).max() < 1.7321) == is_uniform


def test_truncated_normal_reaches_into_a_tail():
    values = drawn(init.TruncatedNormal(a=3, b=9), (2000,))

    assert values.min() >= 3
    assert values.mean() == pytest.approx(3.283, abs=0.03)  # pdf(3) / (1 - cdf(3))


def test_convolution_filters_start_with_hes_variance():
    assert nn.Conv2D(50, 80, 3).weight.numpy().var() == pytest.approx(2 / 450, rel=0.03)


def test_a_seed_repeats_weights_and_masks():
    def draws():
        return nn.Linear(3, 3).weight.tolist(), F.dropout(paddle.ones([64])).tolist()

    first, second = draws(), draws()
    paddle.seed(0)

    assert draws() == first
    assert first[0] != second[0] and first[1] != second[1]


@pytest.mark.parametrize(("mode", "kept"), [("upscale_in_train", 4), ("downscale_in_infer", 1)])
def test_dropout_and_its_gradient_share_one_mask(mode, kept):
    x = paddle.to_tensor(np.ones(20000, "float32"), stop_gradient=False)

    y = nn.Dropout(0.75, mode=mode)(x)
    y.sum().backward()

    assert set(y.tolist()) == {0, kept}
    assert (y.numpy() == 0).mean() == pytest.approx(0.75, abs=0.02)
    assert x.grad.tolist() == y.tolist()


def test_dropout_along_an_axis_drops_whole_rows_in_place():
    x = paddle.ones([50, 3])

    F.dropout(x, axis=0, inplace=True)

    assert set(map(tuple, x.tolist())) == {(0, 0, 0), (2, 2, 2)}


test_fixed_initializers = agrees("""
    nn.Linear(2, 3, nn.initializer.Constant(0.5), nn.initializer.Assign([1, 2, 3])).state_dict()
    x = floats(2); nn.initializer.Assign(floats(2))(x); x
    [nn.initializer.calculate_gain(name) for name in ("tanh", "conv2d", "selu", "leaky_relu")]
""")

test_bad_initializers = refuses("""
    nn.initializer.Constant(None)
    nn.initializer.Assign(3)
    nn.initializer.Uniform(1, 0)
    nn.initializer.calculate_gain("other")
    nn.initializer.KaimingNormal(3, mode="fan_out")
    nn.initializer.Initializer()(floats(2))
""")
