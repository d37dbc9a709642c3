"""Programs with `minimize` train as Paddle's do, and exchange their files with them."""

import contextlib
import copy

import numpy as np
import pytest
from against_paddle import real_paddle
from static_runs import batch, classifier, fixed, train

from oarlock import paddle

static, F = paddle.static, paddle.nn.functional

ON_PADDLE = [
    "SGD(schedule, weight_decay=0.1)",
    "Momentum(0.1, use_nesterov=True, grad_clip=paddle.nn.ClipGradByGlobalNorm(0.3))",
    "Adam(schedule, epsilon=1e-3, weight_decay=paddle.regularizer.L1Decay(0.01))",
    "AdamW(0.05, epsilon=1e-3)",
    "RMSProp(0.01, epsilon=1e-3, grad_clip=paddle.nn.ClipGradByNorm(0.1))",
]
OTHERS = "Adadelta Adagrad Adamax ASGD Lamb NAdam RAdam Rprop"


@pytest.mark.parametrize("optimizer", ON_PADDLE)
def test_a_classifier_follows_paddles_losses(optimizer):
    wanted = real_paddle.call(train, optimizer, 12)

    np.testing.assert_allclose(train(paddle, optimizer, 12), wanted, rtol=1e-4)
    assert wanted[-4:].mean() < wanted[:4].mean()


@pytest.mark.parametrize("name", OTHERS.split())
def test_every_other_optimizer_follows_its_eager_steps(name, run):
    def loss_of(layer, x):
        return (layer(x) ** 2).sum()

    x, kind = batch(5, 0)["x"], getattr(paddle.optimizer, name)
    loss = loss_of(paddle.nn.Linear(4, 2, fixed(paddle, 4, 2), False), static.data("x", [5, 4]))
    clip = paddle.nn.ClipGradByValue(1.0)
    kind(0.05, grad_clip=clip).minimize(loss)
    run.start()
    got = [run(loss, x=x)[0] for _ in range(4)]

    paddle.disable_static()
    layer, wanted = paddle.nn.Linear(4, 2, fixed(paddle, 4, 2), False), []
    optimizer = kind(0.05, parameters=layer.parameters(), grad_clip=clip)
    for _ in range(4):
        wanted.append(loss_of(layer, paddle.to_tensor(x)))
        wanted[-1].backward()
        optimizer.step()
        optimizer.clear_grad()
    np.testing.assert_allclose(got, [float(each) for each in wanted], rtol=1e-5)
    assert got[0] != got[-1]


def test_training_resumes_from_files_in_both_directions(tmp_path):
    optimizer, ours, theirs = "Adam(0.05, epsilon=1e-3)", str(tmp_path / "a"), str(tmp_path / "b")
    train(paddle, optimizer, 3, None, ours)
    real_paddle.call(train, optimizer, 3, None, theirs)

    wanted = real_paddle.call(train, optimizer, 3, theirs)

    np.testing.assert_allclose(train(paddle, optimizer, 3, theirs), wanted, rtol=1e-4)
    np.testing.assert_allclose(real_paddle.call(train, optimizer, 3, ours), wanted, rtol=1e-4)
    assert wanted[0] < train(paddle, optimizer, 1)[0]


def test_loading_sets_all_variables_or_none(run, tmp_path):
    layer, path = paddle.nn.Linear(2, 2), tmp_path / "model"
    run.start()
    static.save(run.main, path)
    state = static.load_program_state(f"{path}.pdparams")
    run.start()
    before = layer.weight.get_value().numpy()

    with pytest.raises(AssertionError, match=r"`linear_0.b_0` must be float32\[2\]"):
        static.set_program_state(run.main, state | {"linear_0.b_0": np.zeros(3, "float32")})
    assert (layer.weight.get_value().numpy() == before).all()
    with pytest.warns(UserWarning, match="no variables named.*spare"):
        static.set_program_state(run.main, state | {"spare": np.zeros(1)})
    assert (run(layer.weight)[0] == state["linear_0.w_0"]).all()
    paddle.nn.Linear(2, 2)
    with pytest.raises(AssertionError, match="linear_1.w_0"):
        static.load(run.main, path)
    static.load(run.main, path, var_list=[layer.weight])
    with pytest.raises(ValueError, match="is missing"):
        static.load(run.main, tmp_path / "other")
    with pytest.raises(AssertionError, match="must end in a file's name"):
        static.save(run.main, f"{tmp_path}/")


def test_a_layers_state_dict_is_saved_from_the_scope_and_set_in_it(run, tmp_path):
    layer, path = paddle.nn.Linear(2, 2), str(tmp_path / "layer.pdparams")
    run.start()
    paddle.save(layer.state_dict(), path)
    (saved,) = run(layer.weight)
    run.start()

    layer.set_state_dict(paddle.load(path))

    assert (run(layer.weight)[0] == saved).all()


def test_a_scopes_tensors_can_be_saved(run, tmp_path):
    held, path = static.global_scope().var("held").get_tensor(), str(tmp_path / "held")
    held.set(np.arange(2.0))
    for given, pick in [(held, lambda x: x), ({"a": held}, lambda x: x["a"])]:
        paddle.save(given, path)
        assert pick(paddle.load(path, return_numpy=True)).tolist() == [0, 1]


def test_a_changed_rate_takes_effect_without_a_new_compilation(run):
    weight = static.create_parameter([1], "float64", is_bias=True)
    optimizer = paddle.optimizer.SGD(0.1)
    optimizer.minimize(weight.sum())
    run.start()
    seen = []
    for rate in (0.1, 1.0, 0.1):
        optimizer.set_lr(rate)
        seen += run(weight)[0].tolist()

    assert seen == pytest.approx([-0.1, -1.1, -1.2], rel=1e-12)
    assert len(run.main.runs) == 1


def test_minimize_finds_the_losss_program_and_honours_its_lists(run):
    other = static.Program()
    with static.program_guard(other):
        a, b, c = (static.create_parameter([1], "float32", is_bias=True) for _ in range(3))
        loss = (a + b + c).sum()

    updates, pairs = paddle.optimizer.SGD(1.0).minimize(loss, run.startup, [a.name, b], {b.name})

    run.start()
    assert [x.name for x, _ in pairs] == [a.name]
    assert [each.op_role for each in updates] == [2] and not run.main.global_block().ops
    assert run.executor.run(other, None, [a], use_prune=True)[0] == 0
    assert run.executor.run(other, None, [a, updates], use_prune=True)[0] == -1
    assert np.ravel(run(a, b, c, f"{a.name}@GRAD", program=other)).tolist() == [-2, 0, 0, 1]


def test_narrow_parameters_train_through_float32_masters(run):
    one = paddle.nn.initializer.Constant(1.0)
    weight = static.create_parameter([1], "float16", default_initializer=one)
    paddle.optimizer.SGD(1e-4, multi_precision=True).minimize(weight.sum())
    run.start()

    assert [run(weight)[0] for _ in range(10)][-1] == np.float16(0.999)


def test_a_clone_for_testing_predicts_as_eval_does_and_trains_nothing(run):
    def model():
        norm = paddle.nn.BatchNorm1D(4)
        drops = [paddle.nn.Dropout(0.5), paddle.nn.Dropout(0.25, mode="downscale_in_infer", axis=1)]
        return paddle.nn.Sequential(norm, *drops, paddle.nn.AlphaDropout(), paddle.nn.RReLU())

    net, x, feed = model(), static.data("x", [None, 4]), batch(6, 0)["x"]
    y = static.nn.cond(x.sum() < 100, lambda: F.dropout(net(x)), lambda: x)
    early = run.main.clone(for_test=True)
    paddle.optimizer.Adam(0.1).minimize((y * y).mean())
    late = run.main.clone(for_test=True)
    run.start()
    run(x=feed)
    trained = {name: x.get_value() for name, x in net.state_dict().items()}

    got = [run(y, x=feed, program=each)[0] for each in (early, late, late)]

    assert all(op.op_role == 0 for op in late.global_block().ops)
    assert len(late.state_dict()) == 4 and "is_test:false" not in str(late)
    assert "is_test:true" in str(late)
    paddle.disable_static()
    eager = model()
    eager.set_state_dict(trained)
    assert float(trained["0._mean"].abs().sum()) > 0 and float(trained["0.bias"].abs().sum()) > 0
    for each in got:
        np.testing.assert_allclose(each, eager.eval()(paddle.to_tensor(feed)).numpy(), rtol=1e-5)


@pytest.mark.parametrize("shape", [[1, 2], [None, 2], [None, 2, 3]])
@pytest.mark.parametrize("is_declared", [True, False])
def test_a_clone_for_testing_normalises_a_single_row(run, shape, is_declared):
    with contextlib.nullcontext() if is_declared else paddle.base.dygraph.guard():
        norm = paddle.nn.BatchNorm1D(2, epsilon=0.0)
    y, x = norm(static.data("x", shape)), np.full([1, *shape[1:]], 6, "float32")
    run.start()
    run.main.set_state_dict({norm._variance.name: np.full(2, 4, "float32")})

    assert (run(y, x=x, program=run.main.clone(for_test=True))[0] == 3).all()
    assert len(run.main.all_parameters()) == 4


def test_a_clone_grows_apart_from_its_original(run):
    loss = classifier(paddle)
    twin, feed = run.main.clone(), batch(8, 0)
    with static.program_guard(twin):
        paddle.optimizer.SGD(0.1).minimize(loss)
    run.start()

    first = run(loss, **feed)
    assert first == run(loss, **feed) == run(loss, program=twin, **feed)
    assert run(loss, **feed) < first


def test_a_copied_layer_starts_equal_and_has_its_own_parameters(run):
    layer = paddle.nn.Linear(2, 2)
    twin = copy.deepcopy(layer)
    paddle.optimizer.SGD(1.0).minimize(twin.weight.sum())
    run.start()

    first, second = run(layer.weight, twin.weight)

    np.testing.assert_allclose(second, first - 1)


@pytest.mark.parametrize(("steps", "decay"), [(None, 0.5), (0, 0.1)])
def test_moving_averages_stand_in_for_the_parameters_for_a_while(run, steps, decay):
    weight = static.create_parameter([1], "float32", is_bias=True)
    paddle.optimizer.SGD(1.0).minimize(-weight.sum())
    average = static.ExponentialMovingAverage(0.5, steps)
    average.update()
    test = run.main.clone(for_test=True)
    run.start()
    run(), run()

    with average.apply(run.executor):
        assert run(weight, program=test)[0] == pytest.approx((decay + 2) / (decay + 1))
    assert run(weight, program=test)[0] == 2


def test_a_loader_gives_feeds(run):
    x = static.data("x", [None, 2])
    rows = [(np.full(2, n, "float32"),) for n in range(4)]
    loader = paddle.io.DataLoader(rows, [x], static.cpu_places(), False, batch_size=2)
    total = x.sum()
    count = run.main.num_ops()

    assert [run.executor.run(None, feed, [total])[0] for feed in loader] == [2, 10]
    assert run.main.num_ops() == count
    with pytest.raises(AssertionError, match="`feed_list` must name"):
        paddle.io.DataLoader(rows, return_list=False)


@pytest.mark.parametrize("rows", [2, None])
def test_a_clone_for_testing_keeps_float64_statistics_and_uses_them(run, rows):
    mean, variance = (static.create_global_var([1], value, "float64", True) for value in (1, 4))
    x = static.data("x", [rows, 1], "float64")
    y = paddle.nn.functional.batch_norm(x, mean, variance, training=True, momentum=0.5, epsilon=0.0)
    feed, for_test = np.array([[3.0], [7.0]]), run.main.clone(for_test=True)
    run.start()

    for _ in range(2):
        assert run(y, x=feed, program=for_test)[0].tolist() == [[1], [3]]
    assert run(y, x=feed)[0].tolist() == [[-1], [1]]
    assert run(y, x=feed, program=for_test)[0].tolist() == [[0], [2]]
