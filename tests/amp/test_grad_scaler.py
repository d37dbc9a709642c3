"""The scaler divides gradients, skips overflows and adapts its scale."""

import io
import math

import pytest

from oarlock import paddle
from oarlock.paddle import amp


class Run:
    """Descent on slope * x from x = 0, at a rate of 1."""

    def __init__(self, dtype="float16", **settings):
        self.x = paddle.nn.Parameter(paddle.zeros([1]))
        self.optimizer = paddle.optimizer.SGD(1.0, [{"params": [self.x]}])
        self.scaler, self.dtype = amp.GradScaler(**settings), dtype

    def backward(self, slope):
        self.optimizer.clear_grad()
        with amp.auto_cast(dtype=self.dtype):
            loss = self.scaler.scale(self.x * slope)
        loss.backward()
        return loss

    def step(self, slope):
        self.scaler.minimize(self.optimizer, self.backward(slope))
        return self.x.item(), self.scaler.state_dict()["scale"].item()


def test_the_scale_follows_runs_of_good_and_bad_steps(capsys):
    run = Run(init_loss_scaling=8, incr_every_n_steps=2, decr_every_n_nan_or_inf=2, decr_ratio=0.25)
    history = [run.step(slope) for slope in (1, 1, math.inf, 1, math.nan, math.inf, 2)]

    assert history == [(-1, 8), (-2, 16), (-2, 16), (-3, 16), (-3, 16), (-3, 4), (-5, 4)]
    assert "from 16.0 to 4.0" in capsys.readouterr().out


def test_scaling_keeps_a_gradient_that_float16_would_flush():
    def gradient(enable):
        run = Run(enable=enable)
        with amp.auto_cast():
            loss = (run.x[None] @ paddle.ones([1, 1])).sum() * 2**-30
        run.scaler.scale(loss).backward()
        run.scaler.unscale_(run.optimizer)
        return run.x.grad.item()

    assert (gradient(False), gradient(True)) == (0, 2**-30)


def test_a_fixed_scale_still_skips_overflows_and_the_scale_stays_finite():
    fixed = Run(init_loss_scaling=4, use_dynamic_loss_scaling=False)
    assert [fixed.step(slope) for slope in (1, math.inf, 1)] == [(-1, 4), (-1, 4), (-2, 4)]
    assert Run(init_loss_scaling=2.0**127, incr_every_n_steps=1).step(0) == (0, 2.0**127)


def test_unscaling_or_stepping_twice_is_refused():
    run = Run()
    run.backward(1)
    run.scaler.unscale_(run.optimizer)
    with pytest.raises(RuntimeError, match="unscaled already"):
        run.scaler.unscale_(run.optimizer)
    run.scaler.step(run.optimizer)
    with pytest.raises(RuntimeError, match="stepped already"):
        run.scaler.step(run.optimizer)
    assert run.x.item() == -1


def test_bfloat16_turns_the_scaler_off():
    run = Run("bfloat16")
    with pytest.warns(UserWarning, match="bfloat16 needs no scaling"):
        run.backward(3)
    assert (run.x.grad.item(), run.scaler.is_enable(), run.scaler.state_dict()) == (3, False, {})


def test_a_saved_scaler_resumes():
    running, resumed, file = Run(incr_every_n_steps=2, incr_ratio=4.0), Run(), io.BytesIO()
    running.step(0)
    paddle.save(running.scaler.state_dict(), file)
    resumed.scaler.load_state_dict(paddle.load(io.BytesIO(file.getvalue())))

    assert resumed.step(1) == running.step(1) == (-1, 2**18)
    with pytest.raises(RuntimeError, match="must hold"):
        resumed.scaler.load_state_dict({})


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("init_loss_scaling", 4.0, 0),
        ("incr_ratio", 3.0, 1),
        ("decr_ratio", 0.1, 1),
        ("incr_every_n_steps", 5, 0),
        ("decr_every_n_nan_or_inf", 5, 0),
    ],
)
def test_settings_are_checked_and_kept(name, good, bad):
    scaler = amp.AmpScaler()
    getattr(scaler, f"set_{name}")(good)
    with pytest.raises((ValueError, AssertionError), match=name):
        getattr(scaler, f"set_{name}")(bad)
    assert getattr(scaler, f"get_{name}")() == good
    assert scaler.is_use_dynamic_loss_scaling()
