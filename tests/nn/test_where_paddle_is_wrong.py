"""Cases in which the mathematics, and not real Paddle, is the reference."""

import math

import numpy as np
import pytest

from oarlock import paddle
from oarlock.paddle import nn
from oarlock.paddle.nn import functional as F

T = paddle.to_tensor


def test_log_softmax_keeps_a_masked_entry_at_minus_infinity():
    half = -math.log(2)
    assert F.log_softmax(T([2.0, -math.inf, 2.0])).tolist() == pytest.approx(
        [half, -math.inf, half]
    )


def test_max_pool_keeps_nan_and_minus_infinity():
    x = T([[[[-math.inf, -math.inf, math.nan, 7.0]]]])
    np.testing.assert_equal(F.max_pool2d(x, (1, 2)).numpy().ravel(), [-math.inf, math.nan])


def test_label_smoothing_leaves_out_an_ignored_label():
    scores = T(np.log([[0.25, 0.75], [0.5, 0.5]]))
    loss = F.cross_entropy(scores, T([0, 9]), ignore_index=9, label_smoothing=0.2)
    assert loss.item() == pytest.approx(-0.9 * math.log(0.25) - 0.1 * math.log(0.75))


def test_a_negative_id_is_refused():
    with pytest.raises(IndexError, match="got -1"):
        F.embedding(T([-1]), paddle.ones([5, 2]))


def test_a_retained_loss_gives_its_gradient_twice():
    x = T([[0.0, 0.0]], stop_gradient=False)
    loss = F.cross_entropy(x, T([0]))

    loss.backward(retain_graph=True)
    loss.backward()

    assert x.grad.tolist() == [[-1, 1]]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: nn.Embedding(5, 3, padding_idx=0)(T([6])),
        lambda x: F.adaptive_avg_pool2d(x, -1),
        lambda x: F.adaptive_max_pool2d(x[:, :, :0], 3),
        lambda x: F.max_pool2d(x, 0, 1),
        lambda x: F.cross_entropy(x, x, label_smoothing=1.5),
    ],
)
def test_impossible_arguments_are_refused(call):
    with pytest.raises(ValueError, match="^paddle.nn"):
        call(paddle.ones([1, 2, 4, 4]))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, z: paddle.scale(x, z[0]),
        lambda x, z: paddle.clip(x, z[0]),
        lambda x, z: F.label_smooth(x, z),
        lambda x, z: paddle.incubate.nn.functional.fused_bias_act(x, z),
        lambda x, z: paddle.incubate.nn.functional.fused_bias_act(x, smooth=z),
        lambda x, z: paddle.incubate.nn.functional.fused_rms_norm(x, z, None, 1e-5),
    ],
)
def test_no_imaginary_part_is_dropped_silently(call):
    with pytest.raises((TypeError, RuntimeError), match="but got complex64"):
        call(paddle.ones([3, 2]), T([1j, 2j]))


def test_the_result_of_normalize_may_be_changed_in_place():
    x = T([[3.0, 4.0]], stop_gradient=False)

    F.normalize(x).scale_(2.0)[0, 0].backward()

    assert x.grad.tolist()[0] == pytest.approx([2 * 16 / 125, -2 * 12 / 125])
