"""Window functions."""

import numpy as np
import pytest
from against_paddle import agrees, refuses

from oarlock import paddle

test_windows_agree_with_paddle = agrees(
    """
    [paddle.$name(n, p, dtype="float64") for n in (0, 1, 2, 7, 8) for p in (True, False)]
    paddle.$name(6, requires_grad=True).stop_gradient, paddle.$name(6).dtype
    """,
    name="hann_window hamming_window blackman_window bartlett_window kaiser_window",
    tolerance=1e-6,
)
test_their_parameters_agree_with_paddle = agrees(
    """
    paddle.hamming_window(7, False, 0.6, 0.3), paddle.hamming_window(1, alpha=0.5, beta=0.1)
    paddle.kaiser_window(7, beta=-2.5)
    """
)
test_a_length_must_be_a_count = refuses("paddle.hann_window($n)", n="-1 2.5")


def test_a_narrow_kaiser_window_does_not_overflow():
    window = paddle.kaiser_window(5, False, 2000.0)

    np.testing.assert_array_equal(window.numpy(), [0, 0, 1, 0, 0])


def test_no_option_of_a_window_is_ignored():
    with pytest.raises(NotImplementedError, match=r"paddle\.hann_window: `layout`"):
        paddle.hann_window(4, layout="sparse")
    with pytest.raises(RuntimeError, match=r"paddle\.bartlett_window: `dtype`"):
        paddle.bartlett_window(4, dtype="int32")
