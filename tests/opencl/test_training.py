"""Whole training steps stay on the device, and give what the CPU gives."""

import json

import numpy as np
import pytest
from processes import OARLOCK_RUN, ROOT, output_of, write

import oarlock
from oarlock import paddle

FIRST_STEPS = """
import json, runpy, sys
import numpy as np, oarlock, paddle

demo = runpy.run_path(sys.argv[1])
digits, _ = demo["load_datasets"]()
digits.labels = digits.labels[:64]
found = {}
for device in ("cpu", "opencl"):
    paddle.set_device(device)
    paddle.seed(0)
    np.random.seed(0)
    network = demo["build_network"]()
    before = network[-1].weight.numpy()
    demo["train"](network, digits, 1)
    found[device] = (network[-1].weight.numpy() - before).tolist()
print(json.dumps({**found, "place": str(network[-1].weight.place), "host": oarlock.fallbacks()}))
"""


@pytest.fixture(autouse=True)
def back_to_the_cpu():
    yield
    paddle.set_device("cpu")


def test_the_demo_trains_without_a_fallback(tmp_path):
    script, demo = write(tmp_path / "steps.py", FIRST_STEPS), ROOT / "examples" / "train_digits.py"
    quickly = {"POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable"}  # optimising outlasts two steps
    found = json.loads(output_of(*OARLOCK_RUN, script, demo, **quickly))

    assert "opencl:0" in found["place"]
    assert found["host"] == {}
    # Adam divides a gradient by its own size, so the few that are only rounding may differ.
    assert np.abs(found["cpu"]).mean() > 1e-4
    assert np.abs(np.subtract(found["opencl"], found["cpu"])).mean() < 1e-6


def transformer_losses(device):
    paddle.set_device(device)
    paddle.seed(0)
    nn = paddle.nn
    block = nn.TransformerEncoderLayer(32, 4, 64, dropout=0.1)
    model = nn.Sequential(nn.Embedding(50, 32), block, nn.Linear(32, 50))
    optimizer = paddle.optimizer.AdamW(1e-3, parameters=model.parameters())
    words = paddle.to_tensor(np.random.default_rng(0).integers(0, 50, (4, 12)))
    for _ in range(4):
        loss = nn.functional.cross_entropy(model(words), words)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        yield loss.item()


def test_a_transformer_trains_without_a_fallback():
    oarlock.fallbacks(clear=True)
    losses = list(transformer_losses("opencl"))

    assert oarlock.fallbacks() == {}
    np.testing.assert_allclose(losses, list(transformer_losses("cpu")), rtol=1e-5)


def test_a_seed_gives_the_numbers_that_it_gives_on_the_cpu():
    draws = []
    for device in ("cpu", "opencl"):
        paddle.set_device(device)
        paddle.seed(7)
        draws.append([paddle.uniform([20_000]).numpy(), paddle.randn([20_000]).numpy()])

    np.testing.assert_array_equal(draws[1][0], draws[0][0])
    np.testing.assert_allclose(draws[1][1], draws[0][1], rtol=1e-6)  # each has its own logarithm
