"""A graph is never replayed once something that it was traced with has changed."""

import collections
import copy
import dataclasses
import io
import random
import types
import warnings

import numpy as np
import pytest
import tqdm

from oarlock import paddle

nn, F, InputSpec = paddle.nn, paddle.nn.functional, paddle.static.InputSpec
both_kinds = pytest.mark.parametrize("full_graph", [False, True])
FACTOR = 2
CONFIG = types.SimpleNamespace(shifts={"main": [1.0]}, table=np.ones(2, "float32"))


class Slotted:
    __slots__ = ("power",)


class Model(nn.Layer):
    offset = 0

    def __init__(self):
        super().__init__()
        self.linear, self.norm, self.drop = nn.Linear(2, 2), nn.BatchNorm1D(2), nn.Dropout(0.0)
        self.gain, self.extra, self.history = 1.5, Slotted(), []
        self.extra.power = 1
        self.limit = paddle.to_tensor(1)

    @property
    def scale(self):
        return self.gain * FACTOR

    def forward(self, x, bias=0):
        y = self.drop(self.norm(self.linear(x))) * self.scale + CONFIG.shifts["main"][-1]
        y = y * paddle.to_tensor(CONFIG.table) + self.offset + bias + self.limit.item()
        return y**self.extra.power + (self.late if hasattr(self, "late") else 0)


@both_kinds
def test_every_change_takes_effect(full_graph, monkeypatch):
    model, x = Model(), paddle.to_tensor([[1.0, 2], [4, -1], [0, 3]])
    compiled = paddle.jit.to_static(model.forward, full_graph=full_graph)
    changes = [
        model.eval,
        lambda: setattr(model, "gain", 0.5),
        lambda: monkeypatch.setitem(globals(), "FACTOR", 5),
        lambda: monkeypatch.setattr(Model, "offset", 7),
        lambda: CONFIG.shifts["main"].append(CONFIG.shifts["main"][-1] + 1),
        lambda: CONFIG.table.__imul__(2),
        lambda: model.linear.weight.set_value(np.eye(2, dtype="float32")),
        lambda: setattr(model.linear, "bias", model.create_parameter([2])),
        lambda: setattr(model, "linear", nn.Linear(2, 2)),
        lambda: setattr(model.extra, "power", 2),
        lambda: setattr(model, "late", 3),
        lambda: model.limit.add_(model.limit),
        lambda: model.linear.register_forward_post_hook(lambda layer, x, y: y + 1),
        lambda: (model.train(), setattr(model.drop, "p", 1.0)),
    ]
    with warnings.catch_warnings(action="error"):
        for change in changes:
            before = compiled(x).numpy()
            change()
            np.testing.assert_allclose(compiled(x).numpy(), model(x).numpy(), rtol=1e-4)
            assert not np.allclose(before, model(x).numpy())
        np.testing.assert_allclose(compiled(x, bias=2).numpy(), model(x, 2).numpy(), rtol=1e-4)


def test_graphs_are_kept_for_what_comes_back():
    model, x = (
        paddle.jit.to_static(nn.Sequential(nn.Linear(2, 2), nn.Dropout())),
        paddle.ones([1, 2]),
    )
    optimizer = paddle.optimizer.SGD(parameters=model.parameters())
    for _ in range(3):
        model.train()
        model(x).sum().backward()
        optimizer.step()
        model.eval()
        model(x)
    assert model.forward.get_traced_count() == 2

    model.clear_gradients(False)
    model[0].weight.stop_gradient = True
    model(x).sum().backward()
    assert model[0].weight.grad is None and model[0].bias.grad is not None


@both_kinds
def test_one_graph_serves_the_sizes_that_are_declared_open(full_graph):
    @paddle.jit.to_static(input_spec=[{"x": InputSpec([None, 2])}], full_graph=full_graph)
    def average(batch):
        x = batch["x"]
        return x.reshape([x.shape[0] * 2]).sum() / (x.shape[0] + 1), x.shape[0] - 1

    @paddle.jit.to_static(input_spec=[InputSpec([-1])], full_graph=full_graph)
    def by_length(x):
        return x * 2 if x.shape[0] == 1 else x * len(x)

    for rows in (3, 0, 1, 4):
        total, last = average(batch={"x": paddle.ones([rows, 2])})
        assert (total.item(), last) == (pytest.approx(2 * rows / (rows + 1)), rows - 1)
        assert by_length(paddle.ones([rows])).tolist() == [2 if rows == 1 else rows] * rows
    assert average.get_traced_count() == 1
    with pytest.raises(ValueError, match=r"must have shape \[-1, 2\]"):
        average({"x": paddle.ones([2, 3])})


def test_what_cannot_be_traced_runs_eagerly_after_one_warning_with_its_line():
    @paddle.jit.to_static
    def signed(x):
        if x.sum() > 0:
            return x
        return -x

    with pytest.warns(UserWarning) as caught:
        assert [signed(paddle.to_tensor([v])).item() for v in (1.0, -2.0, 3.0)] == [1, 2, 3]
    (warning,) = caught
    assert warning.lineno == signed.dygraph_function.__code__.co_firstlineno + 2


@both_kinds
def test_side_effects_and_random_draws_happen_once_for_each_call(full_graph):
    class Counting(nn.Layer):
        calls = 0

        def forward(self, x):
            self.calls += 1
            self.last = x * self.calls
            return self.last

    counting, x = paddle.jit.to_static(Counting(), full_graph=full_graph), paddle.ones([1])
    generator, twin = np.random.default_rng(0), np.random.default_rng(0)
    noisy = paddle.jit.to_static(lambda x: x * generator.random(), full_graph=full_graph)
    jittery = paddle.jit.to_static(lambda x: x * random.random(), full_graph=full_graph)
    growing = paddle.jit.to_static(lambda cache: cache.append(cache[0] + 1), full_graph=full_graph)
    with pytest.warns(UserWarning, match="runs eagerly"):
        for turn in range(1, 4):
            assert counting(x).item() == counting.last.item() == turn
            assert noisy(x).item() == pytest.approx(twin.random())
            assert jittery(x).item() != jittery(x).item()
            growing(cache := [x])
            assert cache[1].item() == 2


def test_values_that_never_settle_stop_being_traced():
    scaled = paddle.jit.to_static(lambda x, by: x * by)
    with pytest.warns(UserWarning, match="keep changing"):
        assert [scaled(paddle.ones([]), by).item() for by in range(40)] == list(range(40))
    assert scaled.get_traced_count() < 20


def test_a_whole_training_step_compiles():
    def losses(wrap):
        paddle.seed(0)
        model, x = nn.Linear(2, 1), paddle.to_tensor([[1.0, 2], [3, -1]])
        optimizer = paddle.optimizer.Adam(0.1, parameters=model.parameters())

        @wrap
        def step(x):
            loss = model(x).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
            return loss

        return [step(x).item() for _ in range(6)], step

    got, step = losses(paddle.jit.to_static)
    assert got == pytest.approx(losses(lambda step: step)[0], rel=1e-5)
    assert step.graphs.latest.compiled.writes and step.get_traced_count() == 2


def test_results_keep_their_structure():
    Pair = collections.namedtuple("Pair", "first second")

    @dataclasses.dataclass
    class Record:
        value: object

    @paddle.jit.to_static
    def structured(x, part):
        return Pair(x, Record(x[part] + 1)), collections.OrderedDict(a=[x * 2, -0.0, None])

    x = paddle.ones([2])
    (same, record), ordered = structured(x, slice(1, None))
    assert same is x and record.value.tolist() == [2]
    assert type(ordered) is collections.OrderedDict and ordered["a"][1:] == [0, None]


def test_inputs_that_share_written_memory_run_eagerly():
    bump = paddle.jit.to_static(lambda x, y: x.add_(x) + y)
    x = paddle.ones([1])
    assert bump(x, paddle.ones([1])).item() == 3
    assert bump(x, x).item() == 8


def test_methods_copies_switches_and_rollback(capsys):
    class Scaled(nn.Linear):
        @paddle.jit.to_static(full_graph=True)
        def forward(self, x):
            return super().forward(x) * 2

    first, x = Scaled(2, 1), np.ones([1, 2], "float32")
    paddle.jit.set_verbosity(1)
    paddle.jit.set_code_level(also_to_stdout=True)
    before = first(x).item()
    paddle.jit.set_verbosity(0)
    paddle.jit.set_code_level(0)
    printed = capsys.readouterr()
    assert "traced" in printed.err and "callee" in printed.out

    second = copy.deepcopy(first)
    second.bias.set_value(np.ones(1, "float32"))
    assert (first(x).item(), second(x).item()) == pytest.approx((before, before + 2))
    assert paddle.jit.to_static(lambda x: first(x))(paddle.ones([1, 2])).item() == before

    paddle.jit.enable_to_static(False)
    first(paddle.ones([3, 2]))
    paddle.jit.enable_to_static(True)
    assert first.forward.get_traced_count() == 1
    assert first.forward.rollback() == first.forward


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: paddle.jit.to_static(3), TypeError),
        (lambda: paddle.jit.to_static(abs, input_spec=3), TypeError),
        (lambda: paddle.jit.to_static(abs, whole=True), TypeError),
        (lambda: paddle.jit.to_static(abs, property=True), NotImplementedError),
        (lambda: paddle.jit.enable_to_static(1), TypeError),
        (lambda: paddle.jit.set_verbosity("1"), TypeError),
        (lambda: InputSpec(3), TypeError),
        (lambda: InputSpec([1.5]), ValueError),
        (lambda: InputSpec([]).unbatch(), ValueError),
        (lambda: InputSpec([]).batch([1, 2]), ValueError),
    ],
)
def test_bad_arguments_are_refused(call, error):
    with pytest.raises(error, match="paddle"):
        call()


def test_input_specs_compare_by_value():
    spec = InputSpec.from_numpy(np.ones((2, 3)), "x").unbatch().batch(-1)
    assert {spec} == {InputSpec([None, 3], "float64", "x")}
    assert "shape=(2,), dtype=paddle.float32" in repr(InputSpec.from_tensor(paddle.ones([2])))


def test_an_installed_library_is_watched_only_through_its_objects():
    bar = tqdm.tqdm(total=2, file=io.StringIO())
    scaled = paddle.jit.to_static(lambda x: x * bar.total * len(tqdm.tqdm.format_interval(1)))
    assert scaled(paddle.ones([])).item() == 10
    tqdm.tqdm(disable=True)
    assert scaled(paddle.ones([])).item() == 10 and scaled.get_traced_count() == 1
    bar.total = 3
    assert scaled(paddle.ones([])).item() == 15
