"""What `jit.save` and the static functions take, write and refuse."""

import errno
import os

import numpy as np
import pytest
from against_paddle import real_paddle
from export_runs import by_executor, by_layer, by_predictor, op_names_in
from exports import InputSpec, assert_exports, assert_runs, eager, lines_of, op_names

from oarlock import paddle
from oarlock.formats import model_writing

nn, static, to_static = paddle.nn, paddle.static, paddle.jit.to_static
X = np.arange(6, dtype="float32").reshape(2, 3)


@pytest.fixture
def prefix(tmp_path):
    return str(tmp_path / "new" / "model")


def inputs_of(prefix):
    data = [
        {a["N"]: a["AT"]["D"] for a in op["A"]} for op in lines_of(prefix) if op["#"] == "1.data"
    ]
    return {each["name"]: each["shape"] for each in data}


def test_nested_inputs_are_named_and_ordered_as_in_paddle(prefix):
    def function(x, pair, table, factor):
        return [x * factor, pair[0] - pair[1], x], table["z"] - table["k"], None, x

    specs = [InputSpec([None, 3]), [InputSpec([3]), InputSpec([1], name="own")]]
    paddle.jit.save(function, prefix, [*specs, {"z": InputSpec([]), "k": InputSpec([2, 3])}, 2])

    assert list(inputs_of(prefix)) == ["x", "pair_0", "own", "k", "z"]
    assert os.listdir(os.path.dirname(prefix)) == ["model.json"]
    feed = [X, X[0], X[1, :1], X, np.array(1, "float32")]
    assert_runs(prefix, [feed], [[X * 2, X[0] - 3, X, 1 - X]], [by_layer, by_executor])


class TwoWays(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.shift = nn.Linear(3, 2), nn.Linear(3, 1), paddle.rand([1])

    @to_static(input_spec=[InputSpec([None, 3], name="x"), InputSpec([None, 2], name="label")])
    def forward(self, x, label):
        self.last = y = self.first(x)
        return y, (y - label).square().mean()

    @to_static
    def score(self, x, power=1):
        return self.second(x) ** power + self.shift


def test_each_static_method_is_saved_for_its_spec_or_its_latest_call(prefix):
    model = TwoWays()
    wanted = model.score(paddle.to_tensor(X), power=2).numpy()

    paddle.jit.save(model, prefix)

    assert not hasattr(model, "last")
    assert inputs_of(prefix) == {"x": [-1, 3], "label": [-1, 2]}
    assert inputs_of(f"{prefix}.score") == {"x": [2, 3]}
    for got in (
        real_paddle.call(by_layer, prefix, [[X]], "score"),
        by_layer(paddle, prefix, [[X]], "score"),
    ):
        np.testing.assert_allclose(got[0][0], wanted, 1e-5)
    paddle.jit.save(paddle.jit.load(prefix), f"{prefix}2", skip_forward=True)
    assert op_names(f"{prefix}2.score").count("p") == 3


class Pruned(TwoWays):
    score = None


@pytest.mark.parametrize("how", ["input_spec", "input_names_after_prune"])
def test_inputs_and_outputs_can_be_pruned(how, prefix):
    model = Pruned()
    model.forward = to_static(
        lambda x, label: (y := model.first(x), y - label), model.forward._input_spec
    )
    if how == "input_spec":
        paddle.jit.save(model, prefix, [InputSpec([None, 3], name="x")], output_spec=[0])
    else:
        paddle.jit.save(
            model, prefix, input_names_after_prune=["x"], output_spec=model.forward.outputs[:1]
        )

    assert op_names(prefix).count("p") == 2
    assert_runs(prefix, [[X]], [eager(model.first, [X])])


def test_hooks_unused_inputs_and_long_constants_are_saved(prefix):
    class Model(nn.Layer):
        def forward(self, x, unused):
            table = paddle.to_tensor(np.arange(3000, dtype="float32").reshape(3, -1))
            return x @ table, paddle.to_tensor([1, 2], "int8"), paddle.to_tensor([2**60 + 1, 0])

    model = Model()
    model.register_forward_pre_hook(lambda _, given: (given[0] + 1, given[1]))
    examples = [paddle.to_tensor(X), paddle.to_tensor(X)]

    names = assert_exports(model, prefix, examples, [[X, X]], runs=[by_layer, by_predictor])

    assert names.count("p") == 2


def test_parameters_can_have_a_file_each(prefix):
    model = nn.Linear(3, 2)

    paddle.jit.save(model, prefix, [InputSpec([2, 3])], separate_parameters=True)

    wanted = {"__model__.json", model.weight.name, model.bias.name}
    assert set(os.listdir(os.path.dirname(prefix))) == wanted
    model.weight.name = "../weight"
    with pytest.raises(ValueError, match="cannot have a file of its own name"):
        paddle.jit.save(model, prefix, [InputSpec([2, 3])], separate_parameters=True)


def test_a_failed_save_leaves_the_old_pair(prefix, monkeypatch):
    def fill_disk(array, file):
        raise OSError(errno.ENOSPC, "No space left on device")

    model = nn.Linear(3, 2)
    paddle.jit.save(model, prefix, [InputSpec([2, 3])])
    monkeypatch.setattr(model_writing, "write_record", fill_disk)

    with pytest.raises(OSError, match="No space"):
        paddle.jit.save(nn.Linear(3, 5), prefix, [InputSpec([2, 3])])

    assert sorted(os.listdir(os.path.dirname(prefix))) == ["model.json", "model.pdiparams"]
    assert_runs(prefix, [[X]], [eager(model, [X])], on=["Oarlock"])


def test_all_that_cannot_be_saved_is_listed_with_its_line(prefix):
    def function(x, axis):
        y = paddle.linalg.lu(x, pivot=False)[0]
        return y, paddle.flip(x, axis)

    with pytest.raises(NotImplementedError) as caught:
        paddle.jit.save(function, prefix, [InputSpec([3, 3]), InputSpec([1], "int64")])

    first, (_, *problems) = function.__code__.co_firstlineno, str(caught.value).split("\n  ")
    for problem, name, line in zip(problems, ["`lu`", "`paddle.flip`"], [1, 2], strict=True):
        assert name in problem and problem.endswith(f'"{__file__}", line {first + line}')
    assert not os.path.exists(os.path.dirname(prefix))


ONE, OPEN, TWINS = [InputSpec([2, 3])], [InputSpec([None])], [InputSpec([], name="a")] * 2
REFUSED = [
    (TypeError, "`layer` must be", lambda p: paddle.jit.save(3, p)),
    (ValueError, "`path` must end", lambda p: paddle.jit.save(nn.ReLU(), f"{p}/", ONE)),
    (TypeError, "`input_spec` must be", lambda p: paddle.jit.save(nn.ReLU(), p, ONE[0])),
    (ValueError, "must describe", lambda p: paddle.jit.save(nn.ReLU(), p)),
    (ValueError, "must be None", lambda p: paddle.jit.save(TwoWays(), p, ONE)),
    (ValueError, "agree with", lambda p: paddle.jit.save(Pruned(), p, ONE * 2)),
    (ValueError, "left out", lambda p: paddle.jit.save(Pruned(), p, input_names_after_prune=["x"])),
    (ValueError, "must differ", lambda p: paddle.jit.save(lambda a, b: a, p, TWINS)),
    (ValueError, "must return", lambda p: paddle.jit.save(lambda x: 1, p, ONE)),
    (ValueError, "`configs`", lambda p: paddle.jit.save(nn.ReLU(), p, ONE, typo=1)),
    (TypeError, "`output_spec`", lambda p: paddle.jit.save(nn.ReLU(), p, ONE, output_spec=0)),
    (ValueError, "`output_spec`", lambda p: paddle.jit.save(Pruned(), p, output_spec=[2])),
    (TypeError, "not known", lambda p: paddle.jit.save(lambda x: x.unbind(), p, OPEN)),
    (NotImplementedError, "several", lambda p: paddle.jit.save(TwoWays(), p, combine_params=True)),
    (RuntimeError, "needs `inputs`", lambda p: paddle.Model(nn.ReLU()).save(p, False)),
    (ValueError, "must be bytes", lambda p: static.save_to_file(p, "text")),
    (ValueError, "`feed_vars`", lambda p: static.save_inference_model(p, "x", [], None)),
    (ValueError, "`path_prefix`", lambda p: static.save_inference_model(None, [], [], None)),
    (TypeError, "`program`", lambda p: static.normalize_program(None, [], [])),
]  # fmt: skip


@pytest.mark.parametrize(("error", "text", "call"), REFUSED, ids=[each[1] for each in REFUSED])
def test_bad_arguments_write_nothing(error, text, call, prefix):
    with pytest.raises(error, match=text.replace("not known", "fixed|not known")):
        call(prefix)

    assert not os.path.exists(os.path.dirname(prefix))


def test_a_model_saves_its_network_for_its_inputs_or_a_batch(prefix):
    network = nn.Linear(3, 2)
    paddle.Model(network, [InputSpec([None, 3], name="x")]).save(prefix, training=False)
    assert_runs(prefix, [[X[:1]]], [eager(network, [X[:1]])])
    model = paddle.Model(network)
    model.predict_batch([X])

    with pytest.warns(UserWarning, match="those of a batch"):
        model.save(prefix, training=False)

    assert list(inputs_of(prefix).values()) == [[2, 3]]


@pytest.fixture
def trained():
    """A program after a step of training: its input, a hidden value, its output and a test copy."""
    paddle.enable_static()
    main, executor = static.Program(), static.Executor()
    with static.program_guard(main, static.Program()), static.scope_guard(static.Scope()):
        x, label = static.data("x", [None, 3]), static.data("label", [None, 2])
        hidden = nn.functional.dropout(static.nn.batch_norm(static.nn.fc(x, 4)), 0.5)
        y = static.nn.fc(hidden, 2)
        paddle.optimizer.Adam(0.1).minimize((y - label).square().mean())
        executor.run(static.default_startup_program())
        executor.run(feed={"x": X, "label": X[:, :2]})
        yield x, hidden, y, executor.run(main.clone(for_test=True), {"x": X}, [hidden, y])
    paddle.disable_static()


def test_a_trained_program_is_cut_down_to_what_predicts(trained, prefix):
    x, hidden, y, (hidden_values, values) = trained

    static.save_inference_model(prefix, x, [y, hidden], None)
    static.save_inference_model(f"{prefix}_head", [hidden], [y], None)
    cut = static.normalize_program(static.default_main_program(), [x], [y, hidden])
    static.save_to_file(f"{prefix}2.json", static.serialize_program(x, [y, hidden], program=cut))
    static.save_to_file(f"{prefix}2.pdiparams", static.serialize_persistables(x, [y, hidden], None))

    assert "pd_op.adam_" not in str(cut) and '"label"' not in str(cut)
    paddle.disable_static()
    assert_runs(prefix, [[X]], [[values, hidden_values]], [by_executor, by_predictor])
    assert_runs(f"{prefix}2", [[X]], [[values, hidden_values]])
    assert_runs(f"{prefix}_head", [[hidden_values]], [[values]], [by_executor])
    assert {"batch_norm_", "dropout"} <= set(op_names(prefix))


def test_a_checkpoint_holds_the_forward_pass(trained, prefix):
    static.save(static.default_main_program(), prefix)

    names = real_paddle.call(op_names_in, f"{prefix}.json")
    assert names.count("pd_op.data") == 2 and "pd_op.mean" in names
    assert not any(name.endswith(("_grad", "adam_")) for name in names)
    paddle.linalg.lu(static.data("square", [2, 2]), pivot=False)
    with pytest.warns(UserWarning, match="Only the variables"):
        static.save(static.default_main_program(), prefix)


def test_a_static_model_saves_its_test_program(prefix):
    paddle.enable_static()
    try:
        with static.program_guard(static.Program(), static.Program()):
            model = paddle.Model(nn.Linear(3, 2), [InputSpec([None, 3], name="input")])
            wanted = model.predict_batch([X])
            model.save(prefix, training=False)
    finally:
        paddle.disable_static()

    assert_runs(prefix, [[X]], [wanted])
