"""Under `to_static`, real models train as they do eagerly."""

import numpy as np
import pytest

from oarlock import paddle

nn, F, InputSpec = paddle.nn, paddle.nn.functional, paddle.static.InputSpec


def resnet():
    return paddle.vision.models.resnet18(num_classes=5)


def transformer():
    layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.1, activation="gelu")
    return nn.Sequential(
        nn.Embedding(20, 16), nn.TransformerEncoder(layer, 2), nn.Flatten(), nn.Linear(96, 5)
    )


@pytest.mark.parametrize(
    ("build", "draw", "full_graph"),
    [
        (resnet, lambda rows: paddle.randn([rows, 3, 40, 40]), False),
        (transformer, lambda rows: paddle.randint(0, 20, [rows, 6]), True),
    ],
    ids=["resnet18", "transformer"],
)
def test_losses_follow_eager_at_changing_batch_sizes(build, draw, full_graph):
    def losses(compiles):
        paddle.seed(0)
        model, found = build(), []
        optimizer = paddle.optimizer.Momentum(1e-3, parameters=model.parameters())
        declared = InputSpec([None, *draw(1).shape[1:]])
        if compiles:
            paddle.jit.to_static(model, [declared], full_graph=full_graph)
        for rows in (4, 3, 4, 5):
            model.train() if rows < 5 else model.eval()
            loss = F.cross_entropy(model(draw(rows)), paddle.arange(rows))
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
            found.append(loss.item())
        return found, model

    got, model = losses(True)
    np.testing.assert_allclose(got, losses(False)[0], rtol=1e-3)
    assert model.forward.get_traced_count() == 2  # one for training, and one for evaluation


def test_a_growing_cache_gives_eager_results_whether_or_not_its_length_returns():
    layer = paddle.nn.Linear(3, 3)

    def decode(x, past):
        past = paddle.concat([past, layer(x).tanh()])
        return paddle.nn.functional.softmax(x @ past.T) @ past, past

    specs = [paddle.static.InputSpec([1, 3]), paddle.static.InputSpec([None, 3])]
    compiled, first = paddle.jit.to_static(decode, specs, full_graph=True), paddle.rand([1, 3])
    for _ in range(3):
        x, past = first, first
        for _ in range(8):
            wanted = [each.detach() for each in decode(x, past)]
            x, past = (each.detach() for each in compiled(x, past))
            np.testing.assert_allclose(x.numpy(), wanted[0].numpy(), atol=1e-6)
            np.testing.assert_allclose(past.numpy(), wanted[1].numpy(), atol=1e-6)
    assert compiled.get_traced_count() == 1
