"""Whole models that Oarlock saves are loaded, run and trained by real Paddle."""

import numpy as np
import pytest
from against_paddle import real_paddle
from export_runs import by_executor, by_layer, by_predictor, fine_tuned, tried
from exports import InputSpec, assert_exports, assert_runs, eager, lines_of, op_names, specs_for

from oarlock import paddle

nn, F = paddle.nn, paddle.nn.functional
EVERY_WAY = by_layer, by_predictor, by_executor


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype("float32")


def ints(*shape, high=7):
    return np.random.default_rng(shape).integers(0, high, shape)


def losses_of(model, feed):
    """What `fine_tuned` gives, by eager training."""
    optimizer, losses = paddle.optimizer.SGD(0.05, parameters=model.parameters()), []
    for _ in range(3):
        loss = model(*map(paddle.to_tensor, feed)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss.item())
    return losses


def assert_trains(model, prefix, feed):
    got = (
        real_paddle.call(tried, fine_tuned, str(prefix), feed),
        fine_tuned(paddle, str(prefix), feed),
    )
    wanted = losses_of(model, feed)
    assert wanted[2] < wanted[0]
    assert got == (pytest.approx(wanted, 1e-3),) * 2


def convolutional():
    return nn.Sequential(
        *(nn.Conv2D(3, 4, 3, padding=1), nn.BatchNorm2D(4), nn.ReLU6(), nn.MaxPool2D(3, 2, 1)),
        *(nn.Conv2D(4, 4, 3, 2, 1, groups=4), nn.Hardsigmoid(), nn.Upsample(scale_factor=2)),
        *(nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Dropout(0.5), nn.Linear(4, 2)),
    )


def test_a_network_that_was_training_is_saved_as_it_predicts(tmp_path):
    model, prefix = convolutional(), tmp_path / "model"
    model(paddle.to_tensor(floats(4, 3, 8, 8) + 1))
    before = model[1]._mean.numpy()
    feeds = [[floats(2, 3, 8, 8)], [floats(1, 3, 11, 6)]]

    paddle.jit.save(model, str(prefix), [InputSpec([None, 3, None, None], name="image")])

    assert model.training and (model[1]._mean.numpy() == before).all()
    model.eval()
    assert_runs(prefix, feeds, [eager(model, feed) for feed in feeds], EVERY_WAY)
    whole = "conv2d batch_norm_ relu6 pool2d depthwise_conv2d hardsigmoid dropout matmul"
    assert set(whole.split()) <= set(op_names(prefix))
    stored = {line["A"][3]: line["OA"] for line in lines_of(prefix) if line["#"] == "p"}
    assert stored == {x.name: [1, x.stop_gradient, x.trainable] for x in model.parameters()}
    assert_trains(model, prefix, feeds[0])


class Encoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(7, 8, padding_idx=0), nn.Embedding(16, 8)
        self.stack = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(8, 2, 16, activation="gelu"), 2
        )

    def forward(self, ids):
        x = self.words(ids) + self.places(paddle.arange(ids.shape[1]))
        mask = (ids == 0).astype("float32").unsqueeze([1, 2]) * -1e4
        return self.stack(x, mask)[:, 0, :3]


def test_a_transformer_takes_any_batch_and_length(tmp_path):
    model, prefix, feeds = Encoder(), tmp_path / "model", [[ints(2, 5)], [ints(3, 9)]]

    paddle.jit.save(model, str(prefix), [InputSpec([None, None], "int64")])

    model.eval()
    assert_runs(prefix, feeds, [eager(model, feed) for feed in feeds], EVERY_WAY[:2])
    assert {"embedding", "layer_norm", "softmax", "gelu"} <= set(op_names(prefix))
    assert_trains(model, prefix, feeds[0])


class Tagger(nn.Layer):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, x, lengths=None):
        out, last = self.network(x, sequence_length=lengths)
        return out + sum(each.mean() for each in (last if isinstance(last, tuple) else [last]))


@pytest.mark.parametrize(
    ("make", "op"),
    [
        (lambda: nn.LSTM(3, 4, 2, "bidirect", dropout=0.3), "rnn"),
        (lambda: nn.GRU(3, 4), "rnn"),
        (lambda: nn.LSTM(3, 4, proj_size=2), "while"),
        (lambda: nn.RNN(nn.GRUCell(3, 4), is_reverse=True), "while"),
    ],
)
def test_a_recurrent_network_takes_any_length(make, op, tmp_path):
    model, prefix = Tagger(make()), tmp_path / "model"
    model.eval()
    feeds = [[floats(2, 5, 3), np.array([5, 2])], [floats(3, 2, 3), np.array([1, 2, 2])]]
    specs = [InputSpec([None, None, 3]), InputSpec([None], "int64")]

    assert op in assert_exports(model, prefix, specs, feeds, runs=EVERY_WAY[:2])
    if op == "rnn":
        assert_trains(model, prefix, feeds[0])


def steered(x, turns):
    if x.sum() > 0:
        x = x * paddle.to_tensor([1.0, 2.0, 3.0])
    else:
        assert x.max() < 100, "checks are left out"
        x = x[:1]
    a, b = x, x + 1
    for _ in range(turns):
        a, b = b, paddle.concat([a, b[:1]])
        print(a)
    return {"b": b, "a": a, "size": a.shape[0]}


def test_branches_and_loops_are_saved(tmp_path):
    feeds = [[abs(floats(2, 3)), np.array(3)], [-abs(floats(4, 3)), np.array(0)]]
    wanted = [[*each, np.array(len(each[0]))] for each in (eager(steered, f) for f in feeds)]

    paddle.jit.save(steered, str(tmp_path / "f"), [InputSpec([None, 3]), InputSpec([], "int64")])

    assert_runs(tmp_path / "f", feeds, wanted, EVERY_WAY)


class Stopped(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear, self.frozen = nn.Linear(3, 3), nn.Linear(3, 3)
        self.frozen.weight.trainable = False

    def forward(self, x):
        y = self.frozen(self.linear(x))
        with paddle.no_grad():
            gate = y.sigmoid()
        y = y.clone()
        y[:, 1:] = y[:, :2] + self.linear(x)[:, 1:]
        y[0] = y[1].detach()
        return y * gate + (y.round() - y).detach() * 0.1 + y * y.detach()


def test_gradients_stop_where_they_did(tmp_path):
    model, feed = Stopped(), [floats(4, 3) / 2]

    paddle.jit.save(model, str(tmp_path / "model"), specs_for(feed))

    assert_trains(model, tmp_path / "model", feed)


def test_a_gradient_within_the_forward_pass_is_saved(tmp_path):
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.LayerNorm(4), nn.Softmax())

    def slopes(x):
        x.stop_gradient = False
        with paddle.enable_grad():
            return paddle.grad(model(x)[:, 0].sum(), x)

    assert_exports(slopes, tmp_path / "f", [InputSpec([None, 3])], [[floats(4, 3)]])


def test_a_loaded_layer_is_saved_again(tmp_path):
    model, feeds = convolutional(), [[floats(2, 3, 8, 8)], [floats(1, 3, 8, 8)]]
    model.eval()
    paddle.jit.save(model, str(tmp_path / "first"), [InputSpec([None, 3, 8, 8])])
    loaded = paddle.jit.load(str(tmp_path / "first"))
    loaded.parameters()[-1].set_value(loaded.parameters()[-1] + 1)

    assert_exports(loaded, tmp_path / "second", None, feeds)
    assert_exports(
        nn.Sequential(loaded, nn.Tanh()), tmp_path / "third", specs_for(feeds[0]), feeds[:1]
    )
