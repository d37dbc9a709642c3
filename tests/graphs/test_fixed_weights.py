"""Graphs whose weights are constants, as in a loaded model, against float64 eager calls."""

import numpy as np
import pytest
from graph_runs import kernels, leaf, specs_of

from oarlock import paddle
from oarlock.codegen import jit
from oarlock.compiler.function import CompiledFunction
from oarlock.compiler.segments import Segment

F = paddle.nn.functional


def normal(*shape, seed=0):
    rng = np.random.default_rng([seed, *shape])
    return (rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]) ** 0.5)).astype("float32")


def constant(like, *shape, seed=0):
    return paddle.to_tensor(normal(*shape, seed=seed).astype(like.dtype.name.lower()))


def convolved(x, filters, size, **options):
    spatial = x.ndim - 2
    weight = constant(x, filters, x.shape[1] // options.get("groups", 1), *[size] * spatial)
    return [F.conv1d, F.conv2d, F.conv3d][spatial - 1](x, weight, **options)


def compiled(function, array, symbolic=()):
    graph = CompiledFunction(lambda x: [function(x)], specs_of([leaf(array, False)], symbolic))
    agrees(graph, function, array)
    return graph


def agrees(graph, function, array):
    with paddle.no_grad():
        (got,) = graph(leaf(array, False))
        want = function(leaf(array.astype("float64"), False)).numpy()
    assert got.is_contiguous()
    np.testing.assert_allclose(got.numpy(), want, rtol=0, atol=2e-5 * np.abs(want).max())


@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [
        ((2, 19, 7, 21), 3, {"padding": 1}),
        ((1, 16, 9, 8), 3, {"padding": [0, 2, 3, 1]}),
        ((1, 40, 11, 18), 5, {"padding": 2, "stride": (1, 2)}),
        ((1, 17, 2, 1), 3, {"padding": 1, "stride": (2, 1)}),
        ((2, 16, 13, 14), 3, {"padding": 2, "dilation": 2}),
        ((2, 24, 23), 3, {"padding": 1}),
        ((1, 3, 6, 7), 3, {}),
    ],
)
def test_depthwise_layers(shape, size, options):
    def layer(x):
        return F.relu(convolved(x, shape[1], size, groups=shape[1], **options))

    compiled(layer, normal(*shape))


@pytest.mark.parametrize(
    ("shape", "filters", "size", "options"),
    [
        ((2, 5, 9, 8), 21, 1, {}),
        ((1, 400, 3, 5), 150, 1, {}),
        ((2, 3, 15, 12), 16, 3, {"stride": 2, "padding": 1}),
        ((1, 48, 9, 11), 40, 3, {"padding": 1}),
        ((1, 12, 7, 7), 18, 2, {"groups": 3, "dilation": 2}),
        ((1, 4, 5, 4, 6), 9, 3, {"padding": 1}),
    ],
)
def test_convolutions_with_a_residual(shape, filters, size, options):
    def block(x):
        hidden = convolved(x, filters, size, **options) * constant(x, filters, *[1] * (x.ndim - 2))
        return F.relu(convolved(hidden, filters, 1, groups=1 + (filters == 18) * 2) + hidden)

    assert kernels(compiled(block, normal(*shape)).forward) == ["Finished", "Finished"]


@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 7, 3), (50, 800, 141), (13, 20, 32)])
@pytest.mark.parametrize("transposed", [False, True])
def test_matmuls_with_scales_and_an_epilogue(rows, depth, columns, transposed):
    def layer(x):
        weight = constant(x, *((columns, depth) if transposed else (depth, columns)))
        y = (paddle.matmul(x, weight, transpose_y=transposed) + constant(x, columns)) * 0.5 + 1
        return y * F.sigmoid(y) * constant(x, columns, seed=1) - constant(x, 2, rows, columns)

    assert kernels(compiled(layer, normal(2, rows, depth)).forward) == ["Finished"]


def test_an_epilogue_whose_operand_lies_otherwise_runs_afterwards():
    compiled(lambda x: F.relu(x @ constant(x, 9, 9) + x.T) * x[:, :1], normal(9, 9))
    compiled(lambda x: convolved(x, 6, 3, padding=1) + x, normal(2, 6, 5, 7))


def network(x):
    first = F.hardswish(convolved(x, 16, 3, padding=1, stride=2) * 1.5 + 0.25) * 0.5 + 1
    deep = F.relu(convolved(first, 16, 3, padding=1, groups=16))
    gate = F.hardsigmoid(convolved(F.adaptive_avg_pool2d(deep, 1), 16, 1))
    joined = paddle.concat([deep * gate, F.max_pool2d(first, 3, 1, 1)], 1)
    small = F.avg_pool2d(convolved(joined[:, 4:28], 8, 1), 2)
    large = F.interpolate(small, scale_factor=2, mode="nearest")
    return F.conv2d_transpose(F.relu(large), constant(x, 8, 5, 2, 2), stride=2).tanh()


def test_new_image_sizes_compile_nothing_and_share_the_packed_weights():
    graph = compiled(network, normal(2, 3, 28, 36), symbolic=[28, 36])
    (segment,) = [e.op for e in graph.forward.planned.operations if isinstance(e.op, Segment)]
    code, weights = len(jit.loaded), dict(segment.derived)

    with paddle.no_grad():
        graph(leaf(normal(2, 3, 32, 44), False))

    assert len(jit.loaded) == code
    assert weights and {*map(id, weights.values())} == {*map(id, segment.derived.values())}
    agrees(graph, network, normal(2, 3, 32, 44))


def test_a_weight_is_packed_in_each_stretch_that_reads_it():
    def twice(x):
        weight = constant(x, 130, 130)
        hidden = x @ weight
        return hidden[hidden[:, 0] > 0] @ weight

    graph = compiled(twice, normal(99, 130))

    segments = [e.op for e in graph.forward.planned.operations if isinstance(e.op, Segment)]
    assert [len(each.derived) for each in segments] == [1, 1]


@pytest.mark.parametrize(("filters", "stride"), [(1, (2, 2)), (9, (3, 2)), (4, (1, 1))])
@pytest.mark.parametrize("taps", [(2, 2), (3, 2)])
def test_transposed_convolutions_before_a_batch_norm(filters, stride, taps):
    def layers(x):
        wide = F.conv2d_transpose(convolved(x, 8, 1), constant(x, 8, filters, *taps), stride=stride)
        mean, gain, shift = (constant(x, filters, seed=seed) for seed in range(3))
        return F.relu(F.batch_norm(wide, mean, mean * mean + 1, gain, shift) + 0.5)

    compiled(layers, normal(2, 3, 5, 7), symbolic=[5])


def test_flushing_subnormals_ends_with_the_graph():
    tiny = np.full((300, 300), 1e-40, "float32")
    compiled(lambda x: x @ constant(x, 300, 300), normal(300, 300))
    np.testing.assert_array_equal((paddle.to_tensor(tiny) * 2).numpy(), tiny * 2)
