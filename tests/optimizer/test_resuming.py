"""Training moves between real Paddle and Oarlock through checkpoints."""

import functools

import pytest
from against_paddle import real_paddle
from resumed_training import losses

from oarlock import paddle

on_paddle = functools.partial(real_paddle.call, losses)
on_oarlock = functools.partial(losses, paddle)


@pytest.mark.parametrize("kind", ["Momentum", "AdamW"])
@pytest.mark.parametrize(
    ("first", "second"), [(on_paddle, on_oarlock), (on_oarlock, on_paddle)], ids=["in", "out"]
)
def test_a_resumed_run_follows_the_uninterrupted_loss_curve(first, second, kind, tmp_path):
    before = first(kind, range(6), None, str(tmp_path))
    after = second(kind, range(6, 14), str(tmp_path))

    assert before + after == pytest.approx(on_paddle(kind, range(14)), rel=1e-4)
