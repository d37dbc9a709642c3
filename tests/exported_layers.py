"""Functions and layers that real Paddle exports with `jit.save`, which must read their source."""

import importlib
import warnings

import numpy as np


def branches(paddle, x):
    if x.sum() > 0:
        y = x * 2
    elif paddle.shape(x)[0] > 2:
        y = x[1:] - float("inf")
    else:
        y = -x
    return y + 1


def halving(paddle, x):
    steps = paddle.zeros([], "int64")
    while x.abs().max() > 0.1:
        half = x / 2
        x, steps = half, steps + 1
    return x, steps


def collecting(paddle, x):
    rows, at = [], paddle.zeros([], "int64")
    y = paddle.tanh(x)
    while at < paddle.shape(x)[0]:
        rows.append(y[at] * 2 if y[at].sum() > 0 else y[at])
        at += 1
    return paddle.stack(rows), paddle.concat(rows), len(rows), rows[0]


def indexing(paddle, x):
    last = paddle.shape(x)[0] - 1
    picked = x[:, [0, 2]], x[x > 0], x[None, ..., ::2], x[::-1, -1], x[last], x[:last, 3:0:-2]
    return *picked, x[x[:, 0].argmax()], x**2, 2 / x, x // 0.3, x % 2, -x @ x.T


def assigning(paddle, x):
    y = x + 0
    y[0, 1:3] = 5.0
    y[:, 0] = x[:, 3]
    y[None, -1, ::2] = paddle.to_tensor([[7.0, 8.0]])
    y[x > 1] = 0.0
    return y


def sizing(paddle, x):
    rows = paddle.shape(x)[0]
    wide = x.reshape([rows, 2, -1]).unsqueeze(1).expand([rows, 3, -1, -1]).tile([2, 1, 1, 1])
    image = paddle.nn.functional.interpolate(wide, [rows + 1, rows * 2], mode="bilinear")
    return image.reshape([rows * 2, -1]), paddle.arange(rows) + 1, paddle.full([rows, 2], 3.0)


def padding(paddle, x):
    """To a multiple of 4 rows, as attention in windows does, and by an amount from floats."""
    rows, pad = paddle.shape(x)[0], paddle.nn.functional.pad
    margins = [n.astype("int32") for n in [(4 - rows % 4) % 4, paddle.ceil(rows * 0.5)]]
    images = [pad(x[None, None], paddle.stack([n * 0, n * 0, n * 0, n])) for n in margins]
    return images[0].reshape([-1, 4, 4]), images[1]


def signals(paddle, x):
    long = x.tile([1, 8])
    frames = paddle.signal.frame(long, 8, 4)
    spectra = paddle.signal.stft(long, 8, 4)
    return frames, paddle.signal.overlap_add(frames, 4), spectra.abs()


def export_function(paddle, name, prefix, inputs):
    """For each input, what the function gives eagerly."""
    function = globals()[name]

    class Model(paddle.nn.Layer):
        def forward(self, x):
            return function(paddle, x)

    with warnings.catch_warnings(action="ignore"):
        results = [paddle.utils.flatten(function(paddle, paddle.to_tensor(x))) for x in inputs]
        paddle.jit.save(Model(), prefix, [paddle.static.InputSpec([None, 4], name="x")])
    return [[np.array(y) for y in each] for each in results]


def export_cells(paddle, prefix, x, lengths):
    """Its loops count with ops that work in place, and keep their states in lists."""
    nn, spec = paddle.nn, paddle.static.InputSpec

    class Cells(nn.Layer):
        def __init__(self):
            super().__init__()
            self.both = nn.BiRNN(nn.LSTMCell(4, 3), nn.LSTMCell(4, 3))

        def forward(self, x, lengths):
            return self.both(x, sequence_length=lengths)

    model, x = Cells(), paddle.to_tensor(x, stop_gradient=False)
    results = paddle.utils.flatten(model(x, paddle.to_tensor(lengths)))
    results[0].sum().backward()
    with warnings.catch_warnings(action="ignore"):
        paddle.jit.save(model, prefix, [spec([None, None, 4]), spec([None], "int64")])
    return [y.numpy() for y in (*results, x.grad)]


def export_classifier(paddle, prefix):
    """Its `forward` takes `x` and `gain`, and its method `features` takes `x`."""
    nn, rows = paddle.nn, paddle.static.InputSpec([None, 4], name="x")
    gain = paddle.static.InputSpec([1], name="gain")

    class Classifier(nn.Layer):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1D(5), nn.Tanh(), nn.Dropout())
            self.head = nn.Linear(5, 3)
            self.head.bias.stop_gradient = True

        @paddle.jit.to_static(input_spec=[rows, gain], full_graph=True)
        def forward(self, x, gain):
            return self.head(self.body(x)) * gain, self.head.weight

        @paddle.jit.to_static(input_spec=[rows], full_graph=True)
        def features(self, x):
            return self.body[0](x)

    paddle.seed(0)
    with warnings.catch_warnings(action="ignore"), paddle.utils.unique_name.guard():
        paddle.jit.save(Classifier(), prefix)


def fine_tune(paddle, prefix, x):
    """What a loaded classifier gives before, during and after a few steps."""
    with paddle.utils.unique_name.guard():
        model = paddle.jit.load(prefix)
    x, gain = paddle.to_tensor(x), paddle.ones([1])
    seen = {"before": model(x, gain)[0].numpy(), "was training": model.training}
    # Paddle gives no gradient to the scale and shift of an exported batch norm.
    linear = [each for each in model.parameters() if each.name.startswith("linear")]
    optimizer = paddle.optimizer.SGD(0.1, linear)
    model.train()
    for step in range(3):
        loss = (model(x, gain)[0] ** 2).mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        seen[f"loss {step}"] = loss.numpy()
    model.eval()
    seen |= {"after": model(x, gain)[0].numpy(), "features": model.features(x).numpy()}
    return seen | {f"{key} {p.name}": p.numpy() for key, p in model.state_dict().items()}


def constants_of(paddle):
    module = importlib.import_module(f"{paddle.__name__}.inference")
    kinds = module.DataType, module.PrecisionType, module.PlaceType
    members = [{name: each.value for name, each in kind.__members__.items()} for kind in kinds]
    size = module.get_num_bytes_of_data_type(module.DataType.INT64)
    versions = module.get_trt_compile_version(), module.get_trt_runtime_version()
    return members, size, versions, module.get_version().splitlines()[0]
