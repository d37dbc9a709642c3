"""Models on a device give what they give on the CPU, eagerly and as graphs."""

import os

import numpy as np
import pytest
from processes import OARLOCK_RUN, output_of, write

import oarlock
from oarlock import paddle
from oarlock.paddle import nn

DEVICE = "sealed:0"
RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.normal(size=(8, 1, 6, 6)).astype("float32")
LABELS = RANDOM.integers(0, 3, 8)


def is_there(x):
    return x.place == paddle.CustomPlace("sealed", 0)


def network():
    paddle.seed(0)
    return nn.Sequential(
        nn.Conv2D(1, 2, 3), nn.BatchNorm2D(2), nn.ReLU(), nn.MaxPool2D(2), nn.Flatten(),
        nn.Dropout(0.2), nn.Linear(8, 3),
    )  # fmt: skip


def train(model, device, steps=4, optimizer=None):
    clip = nn.ClipGradByGlobalNorm(0.5)
    optimizer = optimizer or paddle.optimizer.AdamW(
        0.01, epsilon=1e-3, parameters=model.parameters(), grad_clip=clip
    )
    images, labels = (paddle.to_tensor(each, place=device) for each in (IMAGES, LABELS))
    losses = []
    for _ in range(steps):
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("how", ["set_device", "to"])
def test_training_follows_the_cpus_with_no_fallback(how, is_compiled):
    expected = train(network(), "cpu")
    paddle.set_device(DEVICE if how == "set_device" else "cpu")
    model = network().to(DEVICE)
    oarlock.fallbacks(clear=True)

    compiled = paddle.jit.to_static(model, full_graph=True) if is_compiled else model
    np.testing.assert_allclose(train(compiled, DEVICE), expected, rtol=1e-4)

    assert all(map(is_there, model.state_dict().values()))
    assert oarlock.fallbacks() == {}


def test_a_compiled_layer_can_move_between_calls():
    spec = paddle.static.InputSpec([None, 1, 6, 6])
    model = paddle.jit.to_static(network().eval(), input_spec=[spec], full_graph=True)
    expected = model(paddle.to_tensor(IMAGES)).numpy()

    result = model.to(DEVICE)(paddle.to_tensor(IMAGES, place=DEVICE))

    assert is_there(result)
    np.testing.assert_allclose(result.numpy(), expected, rtol=1e-4, atol=1e-6)
    with pytest.raises(ValueError, match="one device"):
        model(paddle.to_tensor(IMAGES))


def test_a_graph_holds_moves_draws_loops_and_host_ops():
    def function(x, scale):
        total = x.to(DEVICE) * scale + paddle.rand([2], device=DEVICE)
        while total.sum() < 40:
            total = total * 2
        return paddle.nonzero(total > 0), (total / paddle.shape(total)[0]).cpu()

    results = []
    for each in (function, paddle.jit.to_static(function, full_graph=True)):
        paddle.seed(1)
        x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
        found, y = each(x, paddle.to_tensor(3.0))
        y.sum().backward()
        assert is_there(found)
        assert y.place.is_cpu_place()
        results.append([*found.flatten().tolist(), *y.tolist(), *x.grad.tolist()])
    np.testing.assert_allclose(*results, rtol=1e-6)


def test_a_bad_index_in_a_graph_is_named():
    look_up = paddle.jit.to_static(lambda x, at: paddle.gather(x, at + 1), full_graph=True)
    paddle.set_device(DEVICE)
    with pytest.raises((IndexError, ValueError), match="got 8"):
        look_up(paddle.ones([3]), paddle.to_tensor([0, 7]))


def test_checkpoints_pass_between_devices(tmp_path):
    def prepared(device):
        with paddle.utils.unique_name.guard():
            model = network().to(device).eval()
        return model, paddle.optimizer.Momentum(0.1, parameters=model.parameters())

    model, optimizer = prepared(DEVICE)
    train(model, DEVICE, 2, optimizer)
    paddle.save([model.state_dict(), optimizer.state_dict()], path := str(tmp_path / "saved"))
    expected = train(model, DEVICE, 2, optimizer)

    for current, device in [("cpu", DEVICE), (DEVICE, "cpu")]:
        paddle.set_device(current)
        states, (model, optimizer) = paddle.load(path), prepared(device)
        assert is_there(states[0]["0.weight"]) == (current == DEVICE)
        model.set_state_dict(states[0])
        optimizer.set_state_dict(states[1])
        np.testing.assert_allclose(train(model, device, 2, optimizer), expected, rtol=1e-4)


def test_mixed_precision_scales_and_skips_on_a_device():
    model, scaler = nn.Linear(2, 1).to(DEVICE), paddle.amp.GradScaler(init_loss_scaling=4.0)
    optimizer = paddle.optimizer.SGD(1.0, model.parameters())
    for value in (1.0, np.inf):
        with paddle.amp.auto_cast():
            y = model(paddle.full([1, 2], value, device=DEVICE))
        scaler.scale(y.sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()

    assert (y.dtype, model.bias.tolist()) == (paddle.float16, [-1])


@pytest.mark.parametrize("workers", [0, 1])
def test_a_loader_gives_batches_on_the_device(workers):
    class Samples(paddle.io.Dataset):
        def __len__(self):
            return 2

        def __getitem__(self, at):
            return IMAGES[at], paddle.to_tensor(at)

    paddle.set_device(DEVICE)
    ((images, numbers),) = paddle.io.DataLoader(Samples(), batch_size=2, num_workers=workers)
    ((_, on_host),) = paddle.io.DataLoader(Samples(), places="cpu", batch_size=2)

    assert is_there(images)
    assert is_there(numbers)
    assert on_host.place.is_cpu_place()
    np.testing.assert_array_equal(images.numpy(), IMAGES[:2])


def test_a_static_program_runs_where_its_executor_is():
    paddle.enable_static()
    try:
        main, startup = paddle.static.Program(), paddle.static.Program()
        with paddle.static.program_guard(main, startup):
            x = paddle.static.data("x", [None, 36])
            y = nn.Linear(36, 3)(x) + paddle.arange(3, dtype="float32") + paddle.to_tensor([1.0])
            loss = paddle.static.nn.cond(y.sum() > 0, lambda: y.square().mean(), y.abs().mean)
            rate = paddle.optimizer.lr.ExponentialDecay(0.1, 0.5)
            paddle.optimizer.SGD(rate).minimize(loss)
        runs = []
        for place in (paddle.CPUPlace(), paddle.CustomPlace("sealed")):
            paddle.seed(0)
            executor, scope = paddle.static.Executor(place), paddle.static.Scope()
            executor.run(startup, scope=scope)
            runs.append([])
            for epoch in range(3):
                rate.step(epoch)
                runs[-1] += executor.run(main, {"x": IMAGES.reshape(8, 36)}, [loss], scope=scope)
    finally:
        paddle.disable_static()

    np.testing.assert_allclose(*runs, rtol=1e-5)
    assert all(is_there(scope.var(name).tensor) for name in scope.local_var_names())


def test_a_model_is_exported_from_a_device_and_predicts_on_one(tmp_path):
    model, prefix = network().eval(), str(tmp_path / "model")
    expected = model(paddle.to_tensor(IMAGES)).numpy()
    paddle.jit.save(model.to(DEVICE), prefix, [paddle.static.InputSpec([None, 1, 6, 6])])

    config = paddle.inference.Config(f"{prefix}.json", f"{prefix}.pdiparams")
    config.enable_custom_device("sealed")
    results = paddle.inference.create_predictor(config).run([paddle.to_tensor(IMAGES)])
    results.append(paddle.jit.load(prefix).to(DEVICE)(paddle.to_tensor(IMAGES, place=DEVICE)))

    for result in results:
        assert is_there(result)
        np.testing.assert_allclose(result.numpy(), expected, rtol=1e-4, atol=1e-6)
    with pytest.raises(NotImplementedError, match="precision"):
        config.enable_custom_device("sealed", 0, paddle.inference.PrecisionType.Half)


def test_a_variable_chooses_the_device_of_an_unchanged_script(tmp_path, plug_in):
    script = write(tmp_path / "script.py", "import paddle; print(paddle.to_tensor(1).place)")
    path = os.pathsep.join([str(plug_in), *filter(None, [os.environ.get("PYTHONPATH")])])
    printed = output_of(*OARLOCK_RUN, script, OARLOCK_DEVICE="sealed:1", PYTHONPATH=path)
    assert printed == "Place(sealed:1)"
