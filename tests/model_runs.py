"""A small `Model` and its data, on whichever `paddle` they are handed."""

import numpy as np
from training_snippets import Training


def parts(paddle, rate=0.1, **prepared):
    """A prepared model, a dataset, and a callback that lists its events in `heard`."""
    network = Training(paddle).net()
    model = paddle.Model(network)
    optimizer = paddle.optimizer.Momentum(rate, parameters=network.parameters())
    defaults = {"loss": paddle.nn.CrossEntropyLoss(), "metrics": paddle.metric.Accuracy()}
    model.prepare(optimizer, **defaults | prepared)
    x = np.random.default_rng(0).normal(size=(10, 3)).astype("float32")
    data = paddle.io.Subset(list(zip(x, (x[:, :1] > 0).astype("int64"), strict=True)), range(10))
    listener = paddle.callbacks.Callback()
    listener.heard = []
    for event in (name for name in dir(listener) if name.startswith("on_")):
        setattr(listener, event, _hearing(listener.heard, event))
    return model, data, listener


def _hearing(heard, event):
    def hear(*details):
        logs = details[-1] if event.endswith("_end") else {}
        values = [logs[key] for key in ("loss", "acc", "step", "batch_size") if key in logs]
        heard.append((event, *details[:-1], np.hstack([0, *values]).astype("float32")))

    return hear
