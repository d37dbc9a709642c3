"""`Model`, its callbacks, `summary` and `flops` behave as real Paddle's."""

import os
import re
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from against_paddle_training import agrees, refuses
from model_runs import parts

from oarlock import paddle
from oarlock.paddle import callbacks, nn

START = "from model_runs import parts; c = paddle.callbacks; m, d, ear = parts(paddle"

test_fit = agrees(
    """
    $start, opt.lr.StepDecay(0.2, 2, 0.5)); m.fit(d, verbose=0, $settings)
        ear.heard, ear.params, m.network.state_dict(), m._optimizer.get_lr()
    """,
    start=[START],
    settings=[
        "eval_data=d, batch_size=(4, 6), epochs=3, eval_freq=2, callbacks=ear",
        "batch_size=3, drop_last=True, shuffle=False, accumulate_grad_batches=2, callbacks=[ear]",
        "batch_size=4, num_iters=5, callbacks=[ear, c.LRScheduler(False, True)]",
        "eval_data=d, batch_size=5, epochs=9, callbacks=[ear, c.EarlyStopping('acc', patience=2)]",
    ],
)

test_other_loops = agrees(
    """
    $start); np.float32(m.evaluate(d, 4, verbose=0, callbacks=ear)["acc"]), ear.heard
    $start, metrics=None); np.float32(m.evaluate(io.DataLoader(d), num_iters=2)["loss"])
    $start); m.predict(d, 4), m.predict(d, 4, stack_outputs=True, verbose=2)
    $start, metrics=None); x, y = floats(2, 3), ints(2, high=2)
        m.train_batch([x], [y]), m.eval_batch([x], [y]), m.predict_batch(x), len(m.parameters())
    $start); cut = c.ReduceLROnPlateau("loss", 0.5, 1, 0, "max", cooldown=2, min_lr=0.02)
        m.fit(d, d, 10, 8, verbose=0, callbacks=cut); m._optimizer.get_lr()
    """,
    start=[START],
)

CONVOLUTIONAL = """nn.Sequential(nn.Conv2D(2, 4, 3, groups=2), nn.BatchNorm2D(4), nn.LeakyReLU(),
    nn.AvgPool2D(2), nn.Tanh(), nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(4, 3))"""

test_summary = agrees(
    """
    n = $net; {key: int(count) for key, count in paddle.summary(n, (None, 2, 8, 8)).items()}
    n = $net; int(paddle.summary(n, input=floats(1, 2, 8, 8))["total_params"]), n.training
    """,
    net=[" ".join(CONVOLUTIONAL.split())],
)

test_bad_arguments = refuses("""
    paddle.Model(net()).prepare(loss=1)
    paddle.Model(net()).prepare(metrics=[1])
    paddle.Model(net()).prepare(amp_configs="O3")
    paddle.Model(net()).prepare(amp_configs={"speed": 1})
    paddle.Model(net()).train_batch([floats(1, 3)])
    paddle.Model(net()).fit()
    paddle.Model(net()).load("absent")
    paddle.summary(net())
    paddle.summary(net(), (None, None, 3))
    paddle.summary(net(), ["wide"])
    paddle.callbacks.LRScheduler(True, True)
    paddle.callbacks.ReduceLROnPlateau(factor=1)
""")


def weights(model):
    return [each.tolist() for each in model.parameters()]


@pytest.mark.parametrize("amp", [None, "O1", {"level": "O2", "init_loss_scaling": 64}])
def test_a_saved_model_resumes_with_the_same_bits(amp, tmp_path):
    (running, data, _), (resumed, _, _) = (parts(paddle, amp_configs=amp) for _ in "ab")
    best = callbacks.EarlyStopping(patience=5)
    running.fit(data, data, 5, 3, save_dir=tmp_path, save_freq=2, verbose=0, callbacks=best)
    resumed.load(tmp_path / "final.pdparams")
    for model in (running, resumed):
        model.fit(data, batch_size=5, verbose=0)

    assert weights(resumed) == weights(running)
    assert resumed._scaler.state_dict() == running._scaler.state_dict()
    assert resumed.evaluate(data, 10, verbose=0)["acc"] >= 0.8
    assert {name.split(".")[0] for name in os.listdir(tmp_path)} == {
        "0",
        "2",
        "best_model",
        "final",
    }


def test_a_parameter_that_does_not_fit_is_named_or_skipped(tmp_path):
    saved, other = parts(paddle)[0], paddle.Model(nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 5)))
    saved.save(tmp_path / "v1.5")
    with pytest.raises(ValueError, match=r"paddle.Model: `1.weight` needs shape \[4, 5\]"):
        other.load(tmp_path / "v1.5")
    with pytest.warns(UserWarning, match="skipped"):
        other.load(tmp_path / "v1.5", skip_mismatch=True)
    assert weights(other)[0] == weights(saved)[0]


def test_a_stream_trains_like_its_list_and_an_early_stop_does_not_outlast_its_fit():
    (streamed, data, _), (listed, _, _) = parts(paddle), parts(paddle)
    stream = type(
        "Stream", (paddle.io.IterableDataset,), {"__iter__": lambda _: iter(data.dataset)}
    )
    streamed.stop_training = True
    for model, source in [(streamed, stream()), (listed, data)]:
        model.fit(source, None, 4, 2, shuffle=False, accumulate_grad_batches=2, verbose=0)
    assert weights(streamed) == weights(listed)


@pytest.mark.parametrize(
    ("verbose", "pattern"),
    [
        (1, r"Epoch 1/1\n.*100%.* 3/3 .*loss: \d\.\d{4} - acc"),
        (
            2,
            r"step 2/3 - loss: \d\.\d{4} - acc: \d\.\d{4} - \d+[mu]?s/step\nstep 3/3 .*samples: 10",
        ),
        (3, r"avg_reader_cost: .* sec - avg_batch_cost: .* sec - ips: "),
    ],
)
def test_progress_is_shown(verbose, pattern, capsys):
    model, data, _ = parts(paddle)
    model.fit(data, data, 4, log_freq=2, verbose=verbose)
    assert re.search(pattern, capsys.readouterr().out, re.DOTALL)


def test_a_monitor_that_cannot_work_warns():
    model, data, _ = parts(paddle, paddle.optimizer.lr.StepDecay(0.1, 1))
    watchers = [callbacks.EarlyStopping("f1"), callbacks.ReduceLROnPlateau()]
    with pytest.warns(UserWarning) as warned:
        callbacks.EarlyStopping(mode="best")
        model.fit(data, None, 10, verbose=0, callbacks=watchers)
        model.fit(data, data, 10, verbose=0, callbacks=watchers)
    for warning, words in zip(warned, ["'best'", "`eval_data`", "'f1'", "a float"], strict=True):
        assert words in str(warning.message)


def test_dashboards_get_each_step_and_evaluation(monkeypatch):
    visualdl, wandb = mock.Mock(), mock.Mock(run=None)
    monkeypatch.setitem(sys.modules, "visualdl", visualdl)
    monkeypatch.setitem(sys.modules, "wandb", wandb)
    model, data, _ = parts(paddle)
    boards = [callbacks.VisualDL("logs"), callbacks.WandbCallback("demo", notes="n")]

    model.fit(data, None, 5, verbose=0, callbacks=boards)
    result = model.evaluate(data, 5, verbose=0, callbacks=boards)

    writer, run = visualdl.LogWriter.return_value, wandb.init.return_value
    written = [(call.kwargs["tag"], call.kwargs["step"]) for call in writer.add_scalar.mock_calls]
    assert written[::2] == [("train/loss", 1), ("train/loss", 2), ("eval/loss", 0)]
    run.log.assert_called_with(
        {"epoch": 0, "eval/loss": result["loss"][0], "eval/acc": result["acc"]}
    )
    assert (writer.close.call_count, run.finish.call_count) == (2, 2)
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(ImportError, match="pip install wandb"):
        callbacks.WandbCallback()


class Tied(nn.Layer):
    def __init__(self):
        super().__init__()
        self.gain = self.create_parameter([4])
        self.table, self.twin = nn.Embedding(5, 4), nn.Embedding(5, 4)
        self.twin.weight = self.table.weight
        self.twin.eval()

    def forward(self, ids, shift):
        return self.table(ids) * self.gain + self.twin(ids) + shift


def test_summary_counts_each_parameter_once_and_restores_modes(capsys):
    network = Tied()
    specs = [
        SimpleNamespace(shape=(-1, 3), dtype="int64"),
        SimpleNamespace(shape=[4], dtype=np.float32),
    ]

    assert paddle.Model(network, specs).summary() == {"total_params": 24, "trainable_params": 24}
    assert paddle.summary(network, [(1, 3), 4], ["int64", "float32"])["total_params"] == 24
    assert re.search(r"Embedding-\d+ +\[\[1, 3\]\] +\[1, 3, 4\] +20\n", capsys.readouterr().out)
    assert (network.table.training, network.twin.training) == (True, False)


def test_flops_follow_the_rule_of_each_layer(capsys):
    def count_tanh(layer, inputs, output):
        layer.total_ops += 7 * output.numel()

    network = eval(CONVOLUTIONAL)
    convolved, pooled = 4 * 6 * 6, 4 * 3 * 3
    expected = convolved * (9 + 1 + 2 + 1) + pooled + 4 * (9 + 1) + 4 * 3

    assert paddle.flops(network, [2, 2, 8, 8], print_detail=True) == 2 * expected
    assert "count as 0: Tanh, Flatten" in capsys.readouterr().out
    assert paddle.flops(network, [1, 2, 8, 8], {nn.Tanh: count_tanh}) == expected + 7 * pooled
    assert not hasattr(network[4], "total_ops")
