"""Recurrent networks in one kernel, against their cells called step by step in float64."""

import copy

import numpy as np
import pytest

from oarlock import paddle
from oarlock.backends.cpu.templates.sequences import sweeps
from oarlock.core.mode import ROOT

nn = paddle.nn
NETWORKS = {
    "lstm": lambda size: nn.LSTM(3, size, direction="bidirect"),
    "gru": lambda size: nn.GRU(3, size, direction="bidirect"),
    "relu": lambda size: nn.SimpleRNN(3, size, direction="bidirect", activation="relu"),
}


def draw(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def results_of(network, dtype, batch, by_steps=False):
    """The outputs and the last hidden states, then the gradients of the inputs and the weights."""
    x = paddle.to_tensor(draw(batch, 4, 3), dtype, stop_gradient=False)
    lengths = paddle.to_tensor(np.arange(batch) % 3 + 2)
    if by_steps:
        steps = []
        for cell in network[0].children():
            cell.register_forward_pre_hook(lambda *_: steps.append(None))
        out, ends = network[0](x, None, lengths)
        assert len(steps) == 2 * 4
        out = out * (paddle.arange(4) < lengths[:, None]).astype(dtype)[..., None]
        last = paddle.stack([end[0] if isinstance(end, tuple) else end for end in ends])
    else:
        out, last = network(x, None, lengths)
        last = last[0] if isinstance(last, tuple) else last
    seeds = [paddle.to_tensor(draw(*each.shape), dtype) for each in (out, last)]
    grads = paddle.grad([out, last], [x, *network.parameters()], seeds)
    return [each.numpy() for each in (out, last, *grads)]


@pytest.mark.parametrize(("batch", "size"), [(2, 141), (101, 19)])
@pytest.mark.parametrize("make", NETWORKS.values(), ids=NETWORKS)
def test_results_and_gradients_match_the_cells(make, batch, size):
    paddle.seed(0)
    network = make(size)
    wide = copy.deepcopy(network).to(dtype="float64")

    got = results_of(network, "float32", batch)
    with paddle.no_grad():
        x = paddle.to_tensor(draw(batch, 4, 3), "float32")
        predicted = network(x, None, paddle.to_tensor(np.arange(batch) % 3 + 2))[0]

    np.testing.assert_array_equal(predicted.numpy(), got[0])
    for mine, want in zip(got, results_of(wide, "float64", batch, True), strict=True):
        np.testing.assert_allclose(mine, want, atol=3e-6 * np.abs(want).max())


def test_the_share_among_threads_changes_no_bit(monkeypatch):
    network, found = NETWORKS["lstm"](141), []
    for threads in (1, 2, 9):  # one item, blocks of samples, and a launch for each step
        monkeypatch.setattr(sweeps, "thread_count", lambda threads=threads: threads)
        for records in (True, False):
            ROOT.recording(records).clear()
        found.append(results_of(network, "float32", 25))

    for one, *others in zip(*found, strict=True):
        np.testing.assert_array_equal(others, [one, one])


def test_a_wrapped_cell_gives_in_one_call_what_its_steps_give():
    wrapped, x = (
        nn.RNN(nn.LSTMCell(3, 5), is_reverse=True),
        paddle.to_tensor(draw(2, 4, 3), "float32"),
    )
    lengths = paddle.to_tensor([4, 2])

    out, (hidden, memory) = wrapped(x, None, lengths)

    wrapped.cell.register_forward_pre_hook(lambda *_: None)
    want, last = wrapped(x, None, lengths)
    for mine, theirs in zip((out, hidden, memory), (want, *last), strict=True):
        np.testing.assert_allclose(mine.numpy(), theirs.numpy(), atol=1e-6)
