"""Schedulers give real Paddle's learning rates and states."""

import pytest
from against_paddle import agrees, refuses

from oarlock.paddle.optimizer import lr

SCHEDULERS = [
    "NoamDecay(16, 4, 2.0)",
    "PiecewiseDecay([2, 5], [0.5, 0.2, 0.1])",
    "NaturalExpDecay(0.5, 0.1)",
    "InverseTimeDecay(0.5, 0.1, last_epoch=3)",
    "ExponentialDecay(0.5, 0.9)",
    "PolynomialDecay(0.5, 4, 0.1, 2.0)",
    "PolynomialDecay(0.5, 4, cycle=True)",
    "MultiStepDecay(0.5, [2, 5], 0.5)",
    "StepDecay(0.5, 3)",
    "LambdaDecay(0.5, lambda step: 0.9**step)",
    "MultiplicativeDecay(0.5, lambda step: 1 / step)",
    "LinearWarmup(0.7, 3, 0.1, 0.5)",
    "LinearWarmup(lr.CosineAnnealingDecay(0.5, 4), 3, 0, 0.5)",
    "LinearLR(0.5, 5, 0.2, 0.9)",
    "CosineAnnealingDecay(0.5, 3, 0.1)",
    "CosineAnnealingWarmRestarts(0.5, 3)",
    "CosineAnnealingWarmRestarts(0.5, 2, 3, 0.1)",
    "OneCycleLR(0.5, 14)",
    "OneCycleLR(0.5, 14, 10, 0.01, 0.25, 'linear', True)",
    "CyclicLR(0.1, 0.5, 2, 3)",
    "CyclicLR(0.1, 0.5, 2, mode='triangular2')",
    "CyclicLR(0.1, 0.5, 2, mode='exp_range', exp_gamma=0.9)",
    "CyclicLR(0.1, 0.5, 2, scale_fn=lambda n: 1 / (1 + n), scale_mode='iterations')",
]

test_rates_and_states = agrees(
    """
    lr = paddle.optimizer.lr; s = lr.$scheduler
        rates = [s()] + [s.step(at) or s() for at in [None] * 14 + [4, None, None]]
        np.array(rates, float), s.state_dict()
    """,
    scheduler=SCHEDULERS,
)

test_plateaus = agrees(
    """
    s = paddle.optimizer.lr.ReduceOnPlateau(1.0, $settings)
        values = [5, 4.9, T(4.0), np.array([4.5]), 6, 6, 3.0, 7.0, 7.1, 7.0, 7, 7, 7]
        [s.step(value) or s() for value in values], s.state_dict()
    """,
    settings=[
        "patience=1",
        "'max', 0.5, 0, 0.1, cooldown=2",
        "'MIN', 0.5, 0, 0.5, 'abs', min_lr=0.1",
        "'max', 0.5, 1, 0.5, 'abs', epsilon=0.3",
    ],
)

test_bad_arguments = refuses(
    "paddle.optimizer.lr.$call",
    call=[
        "LRScheduler()",
        "StepDecay('fast', 2)",
        "StepDecay(-1, 2)",
        "StepDecay(1, 2.5)",
        "StepDecay(1, 0)",
        "StepDecay(1, 2).set_state_dict({})",
        "MultiStepDecay(1, [3, 2])",
        "PiecewiseDecay([1], [1])",
        "ExponentialDecay(1, 1)",
        "LambdaDecay(1, 1)",
        "LinearWarmup(1, 2, 1, 0)",
        "LinearWarmup(s := paddle.optimizer.lr.StepDecay(1, 2), 2, 0, 1).set_state_dict(vars(s))",
        "OneCycleLR(1, 10).step(11)",
        "OneCycleLR(1, 10, phase_pct=0.5, three_phase=True)",
        "CyclicLR(0, 1, 2, mode='square')",
        "CosineAnnealingWarmRestarts(1, 2).step(-1)",
        "ReduceOnPlateau(1).step(T([1.0, 2.0]))",
        "ReduceOnPlateau(1).step('low')",
    ],
)


@pytest.mark.parametrize("source", SCHEDULERS)
def test_a_resumed_scheduler_carries_on(source):
    running, resumed = (eval(f"lr.{source}", {"lr": lr}) for _ in range(2))
    for _ in range(7):
        running.step()

    resumed.set_dict(running.state_dict())

    assert [resumed.step() or resumed() for _ in range(5)] == [
        running.step() or running() for _ in range(5)
    ]


def test_a_phase_of_no_length_is_passed_over():
    assert lr.OneCycleLR(0.5, 10, phase_pct=0.1)() == 0.5


def test_verbose_prints_each_rate_and_spare_state_warns(capsys):
    scheduler = lr.StepDecay(0.5, 2, verbose=True)
    assert capsys.readouterr().out == "Epoch 0: StepDecay set learning rate to 0.5.\n"
    with pytest.warns(UserWarning, match="no use for .'best'."):
        scheduler.set_state_dict({"last_epoch": 1, "last_lr": 0.1, "best": 3})


@pytest.mark.parametrize("last_epoch", [0, 2, 3, 8])
@pytest.mark.parametrize("scheduler", [s for s in SCHEDULERS if "last_epoch" not in s])
def test_last_epoch_continues_the_same_curve(scheduler, last_epoch):
    whole = eval(f"lr.{scheduler}", {"lr": lr})
    rates = [whole.step() or whole() for _ in range(last_epoch + 3)]
    resumed = eval(f"lr.{scheduler[:-1]}, last_epoch={last_epoch})", {"lr": lr})
    got = [resumed(), *[resumed.step() or resumed() for _ in range(2)]]
    assert got == pytest.approx(rates[last_epoch:])


def test_a_resumed_cosine_is_halfway_down():
    assert lr.CosineAnnealingDecay(0.8, T_max=12, last_epoch=5)() == pytest.approx(0.4)
