"""Large random tensors, which a kernel draws from one seed."""

import math
import pickle

import numpy as np
import pytest

from oarlock import paddle
from oarlock.ops.draws import threefry

COUNT = 100_003


def test_the_generator_gives_its_published_answer():
    zeros = (np.zeros(1, np.uint32),) * 2

    assert np.concatenate(threefry(zeros, zeros)).tolist() == [0x9D1C5EC6, 0x8BD50731]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_draws_follow_their_distributions(dtype):
    paddle.seed(1)
    even = (paddle.uniform([COUNT], dtype, -2, 6).numpy() + 2) / 8
    bell = np.vectorize(math.erf)(paddle.randn([COUNT], dtype).numpy() / 2**0.5) / 2 + 0.5

    for levels in (even, bell):
        assert np.abs(np.sort(levels) - np.arange(COUNT) / COUNT).max() < 2 / COUNT**0.5
        assert abs(np.corrcoef(levels[1:], levels[:-1])[0, 1]) < 4 / COUNT**0.5
    assert abs(np.corrcoef(even, bell)[0, 1]) < 4 / COUNT**0.5


def test_the_open_end_is_never_reached():
    values = paddle.uniform([COUNT], "float32", 2**24, 2**24 + 4)

    assert np.unique(values.numpy()).tolist() == [2**24, 2**24 + 2]


def test_draws_repeat_from_a_seed_and_from_a_saved_state():
    paddle.seed(5)
    first, saved = paddle.rand([COUNT]), pickle.dumps(paddle.get_rng_state())
    second = paddle.normal(3.0, 2.0, [COUNT])

    paddle.set_rng_state(pickle.loads(saved))
    assert paddle.equal_all(paddle.normal(3.0, 2.0, [COUNT]), second)
    paddle.seed(5)
    assert paddle.equal_all(paddle.rand([COUNT]), first)
    assert not paddle.equal_all(paddle.rand([COUNT]), first)
    np.testing.assert_allclose([second.mean().item(), second.std().item()], [3, 2], atol=0.03)
