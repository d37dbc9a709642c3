"""Python that real Paddle exported with `jit.save`, on inputs of several sizes."""

import compare_exports
import exported_layers
import numpy as np
import pytest
from against_paddle import real_paddle
from imported_models import assert_same

from oarlock import paddle
from oarlock.compiler.segments import Segment
from oarlock.formats.model_files import locate
from oarlock.paddle._translation.running import Runner

_DRAWS = np.random.default_rng(0)
INPUTS = [
    _DRAWS.uniform(low, high, (rows, 4)).astype("float32")
    for rows, low, high in [(3, -1, 2), (5, -2, 1), (2, -2, 0.5)]
]


def exported(name, folder):
    prefix = str(folder / name)
    return prefix, real_paddle.call(exported_layers.export_function, name, prefix, INPUTS)


def operations_of(graph):
    return [type(each.op) for each in graph.compiled.forward.planned.operations]


@pytest.mark.parametrize(
    "name", ["branches", "halving", "indexing", "assigning", "sizing", "padding", "signals"]
)
def test_one_graph_serves_every_size(name, tmp_path):
    prefix, wanted = exported(name, tmp_path)
    runner = Runner.of(locate(prefix))

    with paddle.no_grad():
        for x, outputs in zip(map(paddle.to_tensor, INPUTS), wanted, strict=True):
            graph = runner.graph_for([x])
            assert_same([y.numpy() for y in graph.compiled(x)], outputs)

    assert (len(runner.graphs), graph.late) == (1, [])
    if name == "sizing":
        assert operations_of(graph) == [Segment]


def test_a_list_that_grows_runs_after_the_graph(tmp_path):
    prefix, wanted = exported("collecting", tmp_path)
    layer = paddle.jit.load(prefix)
    inside_a_graph = paddle.jit.to_static(lambda x: layer(x)[:2], full_graph=True)

    for x, (stacked, joined, count, other) in zip(INPUTS, wanted, strict=True):
        got = [y.numpy() for y in layer(x)]
        assert_same(got, [stacked, joined, np.reshape(count, got[2].shape), other])
    assert_same([y.numpy() for y in inside_a_graph(paddle.to_tensor(x))], [stacked, joined])
    (graph,) = layer._methods["forward"].graphs.values()
    assert "tanh" not in [node.op for node in graph.late]


@pytest.mark.parametrize("name", ["halving", "collecting"])
def test_gradients_pass_through_loops(name, tmp_path):
    layer = paddle.jit.load(exported(name, tmp_path)[0])
    x, twin = (paddle.to_tensor(INPUTS[0], stop_gradient=False) for _ in range(2))

    layer(x)[0].sum().backward()
    getattr(exported_layers, name)(paddle, twin)[0].sum().backward()

    assert_same([x.grad.numpy()], [twin.grad.numpy()])


def test_a_loop_of_cells_gives_paddles_outputs_and_gradient(tmp_path):
    prefix, x, lengths = str(tmp_path / "m"), INPUTS[0] * [[[1]], [[-2]]], np.array([3, 2])
    x = x.astype("float32")
    wanted = real_paddle.call(exported_layers.export_cells, prefix, x, lengths)
    x = paddle.to_tensor(x, stop_gradient=False)

    results = paddle.jit.load(prefix)(x, lengths)
    results[0].sum().backward()

    assert_same([y.numpy() for y in (*results, x.grad)], wanted)


@pytest.mark.parametrize("name", ["LeNet", "encoder"])
def test_a_whole_model_agrees_and_is_one_segment(name, tmp_path):
    prefix, inputs = str(tmp_path / name), compare_exports.inputs_of(name)
    np.savez(f"{prefix}.npz", *real_paddle.call(compare_exports.exported, name, prefix))

    assert compare_exports.worst_error(name, tmp_path) < 1e-4
    with paddle.no_grad():
        graph = Runner.of(locate(prefix)).graph_for([paddle.to_tensor(inputs[0])])
    assert (operations_of(graph), graph.late) == ([Segment], [])
