"""Modes, feeds, fetches, startup programs and scopes."""

import threading

import numpy as np
import pytest
from static_runs import live

from oarlock import paddle

static = paddle.static


def test_the_mode_belongs_to_a_thread_and_guards_restore_it(run):
    seen = []
    thread = threading.Thread(target=lambda: seen.append(float(paddle.ones([2]).sum())))
    thread.start()
    thread.join()

    with paddle.base.dygraph.guard():
        assert paddle.in_dynamic_mode() and float(paddle.ones([2]).sum()) == 2
    assert seen == [2] and paddle.base.in_pir_mode() and not paddle.base.in_dygraph_mode()
    assert paddle.framework.in_dynamic_or_pir_mode() and run.main.num_ops() == 0
    assert paddle.base.default_main_program() is run.main


def test_data_needs_static_mode():
    with pytest.raises(AssertionError, match=r"paddle.static.data: .*enable_static"):
        static.data("x", [1])


def test_one_compilation_serves_every_size_and_leaves_the_feed_alone(run):
    x = static.data("x", [None, -1])
    y = x.scale_(2.0).sum(0)
    for shape in [(2, 3), (0, 2), (5, 1)]:
        values = np.ones(shape, "float32")
        assert run(y, x=values)[0].tolist() == [2 * shape[0]] * shape[1]
        assert (values == 1).all()
    assert len(run.main.runs) == 1


def test_a_values_size_is_a_value(run):
    assert run(static.data("x", [None, 3]).size, x=np.ones((2, 3), "float32")) == [6]


def test_a_program_that_has_grown_is_compiled_again(run):
    total = static.create_global_var([1], 5, "int64", persistable=True)
    run.start()
    assert run(total)[0] == 5

    paddle.increment(total)

    assert [run(total)[0] for _ in range(2)] == [6, 7]


def test_only_persistable_values_last_between_runs(run):
    passing, constant = static.create_global_var([1], 5, "int64"), paddle.to_tensor([1])
    passing.add_(constant.add_(constant))

    assert [np.ravel(run(passing, constant)).tolist() for _ in range(2)] == [[7, 2]] * 2


def test_writes_through_views_reach_the_fetched_value(run):
    x = static.data("x", [2, 2]) * 1
    column, changed = x[:, 0], static.setitem(x, (0, 0), 9)
    x[1] = 5

    got = run(x, column, changed, x=[[1, 2], [3, 4]])

    assert [each.tolist() for each in got] == [[[1, 2], [5, 5]], [1, 5], [[9, 2], [3, 4]]]


def test_each_run_of_the_startup_program_draws_again_in_its_scope(run):
    weight, other = static.create_parameter([8], "float32"), static.Scope()
    with pytest.raises(RuntimeError, match="run the startup program first"):
        run(weight)
    run.start()
    (first,) = run(weight)
    run.executor.run(run.startup, scope=other)

    assert (np.array(static.global_scope().find_var(weight.name).get_tensor()) == first).all()
    assert (weight.get_value(other).numpy() != first).all()
    run.start()
    assert (run(weight)[0] != first).all()
    assert other.local_var_names() == [weight.name] and other.find_var("other") is None
    other.erase([weight.name])
    with pytest.raises(ValueError, match="has no values"):
        weight.set_value(first, other)


def test_an_initializer_that_is_called_later_runs_at_startup(run):
    layer = paddle.nn.Linear(1, 2)
    paddle.nn.initializer.Assign([[1.0, 2.0]])(layer.weight)
    paddle.optimizer.SGD(1.0).minimize(layer.weight.sum())
    run.start()

    assert [run(layer.weight)[0].tolist() for _ in range(2)] == [[[0, 1]], [[-1, 0]]]


def test_a_programs_seed_decides_its_first_run(run):
    weight, drawn = static.create_parameter([3], "float32"), []
    for _ in range(2):
        twin = run.startup.clone()
        twin.random_seed = 7
        run.executor.run(twin)
        drawn.append(run(weight)[0].tolist())

    assert drawn[0] == drawn[1]


def test_programs_share_a_variable_by_its_name(run):
    other, x = static.Program(), static.data("x", [1, 2])
    y = static.nn.fc(x, 2, weight_attr="shared", bias_attr=False)
    y = static.nn.fc(y, 2, weight_attr="shared", bias_attr=False)
    with static.program_guard(other, static.Program()):
        weight = static.create_parameter([2, 2], "float32", "shared")
    run.start()

    static.global_scope().find_var("shared").get_tensor().set(np.eye(2, dtype="float32") * 3)

    assert run(y, x=[[1, 2]])[0].tolist() == [[9, 18]] and len(run.main.all_parameters()) == 1
    assert run(weight, program=other)[0].tolist() == [[3, 0], [0, 3]]
    with pytest.raises(ValueError, match=r"`shared` is already float32\[2, 2\]"):
        static.create_parameter([3], "float32", "shared")


def test_a_layer_from_dynamic_mode_keeps_its_own_memory(run):
    with paddle.base.dygraph.guard():
        layer = paddle.nn.Linear(1, 1)
    paddle.optimizer.SGD(1.0).minimize(layer.bias.sum())
    run.start()
    run.main.set_state_dict({layer.bias.name: np.array([5], "float32")})
    run()

    paddle.disable_static()
    assert layer.bias.tolist() == [4]


def test_results_are_fetched_by_name_in_nests_or_as_dense_tensors(run):
    x = static.data("x", [1])
    static.data("unused", [1])
    y = x + 1
    compiled = static.CompiledProgram(run.main, static.BuildStrategy())

    got = run.executor.run(compiled, {"x": [1]}, [[y.name], "x"], return_numpy=False)

    assert [np.array(each).tolist() for each in got] == [[2], [1]] and got[0].shape() == [1]
    assert run.executor.run(feed={"x": got[0]}, fetch_list=y)[0] == 3


def test_a_doubtful_feed_warns(run):
    y = static.data("x", [1]) * 2
    with pytest.warns(UserWarning, match="should be float32, but got float64"):
        assert run(y, x=np.ones(1))[0].dtype == np.float32
    with pytest.warns(UserWarning, match="no input 'z'"):
        run(y, x=[1], z=[1])


def test_bad_runs_are_explained(run):
    y = static.data("x", [None, 2]) * 2
    with static.program_guard(static.Program()):
        foreign = static.data("x", [1]) * 2
    for error, message, call in [
        (KeyError, "`feed` must hold 'x'", lambda: run(y)),
        (ValueError, r"`x` must be float32\[S\d+, 2\]", lambda: run(y, x=[[1, 2, 3]])),
        (ValueError, "no value named 'y'", lambda: run("y")),
        (TypeError, "values or their names", lambda: run(3)),
        (ValueError, "from another program", lambda: run(foreign)),
        (TypeError, "`feed` must be a dict", lambda: run.executor.run(feed=3)),
        (TypeError, "`program` must be a Program", lambda: run(program="main")),
        (TypeError, "`scope` must be a Scope", lambda: run.executor.run(scope={})),
        (TypeError, "not known until the graph runs", lambda: bool(y.sum())),
        (TypeError, "made in another graph", lambda: foreign + 1),
        (
            NotImplementedError,
            "Layer.to",
            lambda: paddle.nn.Linear(2, 2).to(dtype="float64").bias * 2,
        ),
        (TypeError, "must be InputSpecs", lambda: paddle.Model(paddle.nn.ReLU())),
        (ValueError, "must be new in its program", lambda: static.data("x", [3])),
        (ValueError, "cannot be negative", lambda: static.data("z", [-2])),
        (TypeError, "`name` must be text", lambda: static.data(1, [2])),
        (TypeError, "`shape` must be a list", lambda: static.data("z", 2)),
        (ValueError, "`device` must be one of", lambda: static.device_guard("tpu").__enter__()),
        (AssertionError, "`prefix` must be", lambda: static.name_scope().__enter__()),
    ]:
        with pytest.raises(error, match=message):
            call()
    run.executor.close()
    with pytest.raises(RuntimeError, match="closed"):
        run()


def test_a_mismatch_is_reported_when_it_is_built_or_with_its_line(run):
    a, b = live(paddle, "a", [None, 2]), live(paddle, "b", [None, 3])
    with pytest.raises(ValueError, match="paddle.matmul"):
        paddle.matmul(a, b, transpose_y=True)
    with static.name_scope("joined"), static.device_guard("cpu"):
        joined = paddle.concat([a, b], 1)

    with pytest.raises(ValueError) as caught:
        run(joined, a=np.ones((2, 2), "float32"), b=np.ones((3, 3), "float32"))

    assert __file__ in caught.value.__notes__[0]


def test_a_saved_program_loads_and_runs_on_the_scope(run, tmp_path):
    y, feed = static.nn.fc(static.data("x", [None, 2]), 3), np.ones([4, 2], "float32")
    y.name = "y"
    run.start()
    paddle.save(run.main, tmp_path / "main.pdmodel")

    loaded = paddle.load(tmp_path / "main.pdmodel")

    names = [{each.name for each in p.all_parameters()} for p in (loaded, run.main)]
    assert names[0] == names[1]
    (got,) = run(loaded.global_block().ops[-1].result(0), x=feed, program=loaded)
    np.testing.assert_array_equal(got, run(y, x=feed)[0])
