"""One graph of a spatial function serves every batch, height and width."""

import numpy as np
import pytest

from oarlock import paddle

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
        *F.max_pool2d(x, 2, return_mask=True), 2, output_size=x.shape
    ),
    "group_norm": lambda x: F.group_norm(x, 2),
    "local_response_norm": lambda x: F.local_response_norm(x, 3),
    "pad": lambda x: F.pad(F.pad(x, [1, 2, -1, 1], "reflect"), [1, 1], value=2),
    "pad_to_windows": lambda x: F.pad(x, [0, x.shape[3] // 2, 0, 7 - x.shape[2]]),
    "nearest": lambda x: F.interpolate(x, scale_factor=2),
    "bilinear": lambda x: F.interpolate(x, scale_factor=[1.5, 0.5], mode="bilinear"),
    "to_a_shape": lambda x: F.interpolate(F.avg_pool2d(x, 2), x.shape[2:], mode="bilinear"),
    "antialias": lambda x: F.interpolate(x, [3, 4], mode="bicubic", antialias=True),
    "grid_sample": lambda x: F.grid_sample(x, x[:, :2].transpose([0, 2, 3, 1]) / 2),
    "affine_grid": lambda x: F.affine_grid(F.adaptive_avg_pool2d(x, [2, 3]).mean(1), x.shape),
    "unfold": lambda x: F.fold(F.unfold(x, 2), x.shape[2:], 2),
    "pixel_shuffle": lambda x: F.pixel_shuffle(x, 2),
    "deform_conv2d": lambda x: V.deform_conv2d(x, x[:, :2], FILTERS[:, :, :1, :1]),
    "prior_box": lambda x: V.prior_box(x, x, [2.0])[0],
}


def both_ways(function, shape):
    values = np.random.default_rng(0).normal(size=shape)
    x = paddle.to_tensor(values, "float32", stop_gradient=False)
    result = function(x)
    if result.stop_gradient:
        return [result.numpy()]
    result.backward(result.detach().cos())
    return [result.numpy(), x.grad.numpy()]


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_one_graph_with_open_sizes_agrees_with_eager_calls(function):
    traces = []

    def counted(x):
        traces.append(None)
        return function(x)

    spec = paddle.static.InputSpec([None, 4, None, None])
    graph = paddle.jit.to_static(counted, [spec], backend=None, full_graph=True)

    for shape in [(2, 4, 6, 7), (1, 4, 9, 4)]:
        for got, wanted in zip(both_ways(graph, shape), both_ways(function, shape), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)
    assert len(traces) == 1
