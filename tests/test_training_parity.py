"""From equal weights and batches, training gives real Paddle's losses."""

import json

import pytest
from processes import OARLOCK_RUN, ROOT, output_of, output_on_paddle

PROGRAM = ROOT / "tests" / "programs" / "train_twenty_steps.py"


def losses_in(output, module):
    report = json.loads(output.splitlines()[-1])
    assert report["module"] == module
    return report["losses"]


@pytest.fixture(scope="module")
def on_paddle():
    return losses_in(output_on_paddle(PROGRAM), "paddle")


@pytest.fixture(scope="module")
def on_oarlock():
    return losses_in(output_of(*OARLOCK_RUN, PROGRAM), "oarlock.paddle")


@pytest.mark.parametrize("optimizer", ["SGD", "Momentum", "Adam", "AdamW"])
@pytest.mark.parametrize("model", ["mlp", "cnn", "transformer"])
def test_twenty_steps_give_paddles_losses(on_paddle, on_oarlock, model, optimizer):
    expected = on_paddle[f"{model} {optimizer}"]

    # Were the loss to stand still, the gradients would not be tested.
    assert expected[18] < 0.95 * expected[0]
    assert on_oarlock[f"{model} {optimizer}"] == pytest.approx(expected, rel=1e-3)
