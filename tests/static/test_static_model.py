"""`paddle.Model` in static mode gives what it gives in dynamic mode, where Paddle holds it."""

import numpy as np
import pytest
from static_runs import building, fixed

from oarlock import paddle

nn, InputSpec = paddle.nn, paddle.static.InputSpec
X = np.random.default_rng(0).normal(size=(10, 3)).astype("float32")
LABELS = (X[:, :1] > 0).astype("int64")
DATA = paddle.io.Subset(list(zip(X, LABELS, strict=True)), range(10))


def prepared(**more):
    with paddle.utils.unique_name.guard():
        layers = nn.Linear(3, 4, fixed(paddle, 3, 4)), nn.BatchNorm1D(4)
        network = nn.Sequential(*layers, nn.Linear(4, 2, fixed(paddle, 4, 2)))
    model = paddle.Model(network, InputSpec([None, 3]), InputSpec([None, 1], "int64", "label"))
    rate = paddle.optimizer.lr.ExponentialDecay(0.1, 0.9)
    optimizer = paddle.optimizer.Momentum(rate, parameters=network.parameters())
    model.prepare(optimizer, nn.CrossEntropyLoss(), paddle.metric.Accuracy(), **more)
    return model


def after_an_epoch(model):
    model.fit(DATA, DATA, batch_size=4, verbose=0)
    measured = model.evaluate(DATA, batch_size=4, verbose=0)
    (predicted,) = model.predict(DATA, batch_size=4, stack_outputs=True, verbose=0)
    return np.hstack([measured["loss"], measured["acc"], predicted.ravel()])


def test_it_trains_saves_and_resumes_as_in_dynamic_mode(tmp_path):
    eager = prepared()
    wanted = [after_an_epoch(eager) for _ in range(3)]

    for epoch in range(2):
        with building(paddle):
            model = prepared()
            if epoch:
                model.load(tmp_path / "model")
            np.testing.assert_allclose(after_an_epoch(model), wanted[epoch], atol=1e-5)
            model.save(tmp_path / "model")
    resumed = prepared()
    resumed.load(tmp_path / "model")

    np.testing.assert_allclose(after_an_epoch(resumed), wanted[2], atol=1e-5)
    assert not np.allclose(wanted[0], wanted[1], atol=1e-2)


def test_it_refuses_what_a_program_cannot_do(run, tmp_path):
    model = prepared()
    model.save(tmp_path / "model")  # before any step, so without velocities

    with pytest.raises(AssertionError, match=r"must hold \[.*velocity"):
        model.load(tmp_path / "model")
    with pytest.raises(AssertionError, match="every batch must update"):
        model.train_batch(X, LABELS, update=False)
    with pytest.raises(AssertionError, match="1 inputs and 1 labels, but got 1 and 0"):
        model.eval_batch(X)
    with pytest.raises(NotImplementedError, match="amp_configs"):
        prepared(amp_configs="O1")
