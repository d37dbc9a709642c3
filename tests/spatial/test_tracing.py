"""One graph of a spatial function serves every batch, height and width."""

import numpy as np
import pytest
from graph_runs import assert_same, leaf, specs_of

from oarlock import paddle
from oarlock.compiler.function import CompiledFunction

F, V = paddle.nn.functional, paddle.vision.ops
FILTERS = paddle.linspace(-1, 1, 144).reshape([4, 4, 3, 3])

FUNCTIONS = {
    "conv2d_transpose": lambda x: F.conv2d_transpose(x, FILTERS, stride=2, padding=1),
    "same": lambda x: F.conv2d(x, FILTERS, padding="same"),
    "same_strided": lambda x: F.conv2d(x, FILTERS, stride=2, padding="same"),
    "max_pool_same": lambda x: F.max_pool2d(x, 3, 2, "same"),
    "avg_pool_same": lambda x: F.avg_pool2d(x, 3, 2, "same"),
    "avg_pool2d": lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
    "adaptive_avg_pool2d": lambda x: F.adaptive_avg_pool2d(x, [3, None]),
    "adaptive_max_pool2d": lambda x: F.adaptive_max_pool2d(x, 3),
    "fractional_max_pool2d": lambda x: F.fractional_max_pool2d(x, 3, random_u=0.3),
    "max_unpool2d": lambda x: F.max_unpool2d(
        *F.max_pool2d(x, 2, return_mask=True), 2, output_size=x.spec.shape
    ),
    "group_norm": lambda x: F.group_norm(x, 2),
    "local_response_norm": lambda x: F.local_response_norm(x, 3),
    "pad": lambda x: F.pad(F.pad(x, [1, 2, -1, 1], "reflect"), [1, 1], value=2),
    "nearest": lambda x: F.interpolate(x, scale_factor=2),
    "bilinear": lambda x: F.interpolate(x, scale_factor=[1.5, 0.5], mode="bilinear"),
    "to_a_shape": lambda x: F.interpolate(F.avg_pool2d(x, 2), x.spec.shape[2:], mode="bilinear"),
    "antialias": lambda x: F.interpolate(x, [3, 4], mode="bicubic", antialias=True),
    "grid_sample": lambda x: F.grid_sample(x, x[:, :2].transpose([0, 2, 3, 1]) / 2),
    "affine_grid": lambda x: F.affine_grid(F.adaptive_avg_pool2d(x, [2, 3]).mean(1), x.spec.shape),
    "unfold": lambda x: F.fold(F.unfold(x, 2), x.spec.shape[2:], 2),
    "pixel_shuffle": lambda x: F.pixel_shuffle(x, 2),
    "deform_conv2d": lambda x: V.deform_conv2d(x, x[:, :2], FILTERS[:, :, :1, :1]),
    "prior_box": lambda x: V.prior_box(x, x, [2.0])[0],
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_graph_with_symbolic_sizes_agrees_with_eager_calls(function):
    def images(*shape):
        return [leaf(np.random.default_rng(0).normal(size=shape).astype("float32"))]

    def results(x):
        return [function(x)]

    graph = CompiledFunction(results, specs_of(images(5, 4, 6, 7), [5, 6, 7]), compiled=False)

    for shape in [(2, 4, 6, 7), (1, 4, 9, 4)]:
        assert_same(results, graph, lambda shape=shape: images(*shape))
