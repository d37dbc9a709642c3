"""Calls with rows of their own: real Paddle runs the file, and makes the same calls eagerly."""

import numpy as np
import pytest
from against_paddle import real_paddle, table
from export_runs import by_eager_calls, by_layer, function_of
from exports import InputSpec, assert_runs

from oarlock import paddle

SPECS = [InputSpec([1, 12, None, None]), InputSpec([], "int64")]
FEEDS = [
    [np.random.default_rng(n).random((1, 12, 2 * n, 4), "float32"), np.array(n)] for n in (2, 3)
]
CALLS = table(
    """
    F.group_norm(x, 3, 1e-5, x[0, :, 0, 0], x[0, :, 0, 1]), F.instance_norm(x)
    F.prelu(x - 0.5, x[0, :, 0, 0]), F.avg_pool2d(x, 3, 2, 1), F.avg_pool1d(x[0], 2)
    F.interpolate(x, [5, 3], mode="bilinear"), F.interpolate(x, scale_factor=2, mode="bicubic")
    F.interpolate(x, [n, n + 1], mode="bilinear"), F.grid_sample(x, x[..., :2])
    *x.topk(2), *x.topk(n, 1), paddle.arange(n), paddle.arange(0.5, n, dtype="float32")
    x.reshape([n, -1]), x[0, 0, 0, :1].expand([n, -1]), F.sequence_mask(paddle.arange(n))
    x[0, 0, :2].repeat_interleave(paddle.stack([n, n + 1]), 0), x.tile([1, 1, n, 1])
    x / x.shape[2], x * x.shape[2] ** -0.5, n * x.shape[2] ** 2
    x * (0.5 * x.shape[3] + 1 / x.shape[2])
    *[f(x, $boxes * 3, T([12], "int32"), 2) for f in (V.roi_align, V.roi_pool, V.psroi_pool)]
    V.nms($boxes, 0.3), V.nms($boxes, 0.3, x[0, :, 1, 0])
    V.nms($boxes, 0.3, x[0, :, 1, 0], paddle.arange(12) % 2, [0, 1], 3)
    *V.yolo_box(x[:, :, :4], T([[64, 64]], "int32"), [4, 6, 8, 9], 1, 0.1, 8)
    *V.matrix_nms($boxes[None], x[0, :, 0, :2].T[None], 0.1, 0.1, 9, 5, return_index=True)
    *V.distribute_fpn_proposals($boxes * 200, 3, 4, 4, 150, False, T([12], "int32"))[0]
    *V.generate_proposals(x[:, :3, :1], x[:, :, :1], T([[9.0, 9.0]]), *$anchors, 9, 5, $rest)
    """,
    boxes=["paddle.concat([x[0, :, 0, :2] / 2, x[0, :, 0, 2:] / 2 + 0.6], 1)"],
    anchors=["[y.reshape([1, 4, 3, 4]) for y in (x[0, :, 0].sort() * 9, x[0, :, 1] / 4)]"],
    rest=["0.5, 0.1, 1, False, True"],
)
MEANS = {
    "paddle.uniform([4000], min=1, max=3)": 2,
    "paddle.normal(3.0, 0.5, [4000])": 3,
    "paddle.randint(2, 5, [4000])": 3,
    "paddle.zeros([4000]).exponential_(0.5)": 2,
    "paddle.zeros([4000]).cauchy_(2, 0.1).median()": 2,
    "paddle.randperm(9)": 4,
    "paddle.bernoulli(paddle.full([4000], 0.8))": 0.8,
    "paddle.poisson(paddle.full([4000], 3.0))": 3,
    "paddle.standard_gamma(paddle.full([4000], 3.0))": 3,
    "paddle.binomial(paddle.full([4000], 8), paddle.full([4000], 0.5))": 4,
    "paddle.multinomial(T([0.0, 1.0, 3.0]), 4000, True)": 1.75,
}


@pytest.mark.parametrize("source", CALLS, ids=lambda source: source[:40])
def test_the_file_computes_what_paddles_calls_do(source, tmp_path):
    paddle.jit.save(function_of(paddle, source), str(tmp_path / "f"), SPECS)

    wanted = real_paddle.call(by_eager_calls, source, FEEDS)
    assert_runs(tmp_path / "f", FEEDS, wanted, on=["Paddle"])


def test_paddle_draws_from_the_same_distributions(tmp_path):
    paddle.jit.save(function_of(paddle, ", ".join(MEANS)), str(tmp_path / "f"), SPECS)

    first, second = real_paddle.call(by_layer, str(tmp_path / "f"), FEEDS)

    # The bound is over six standard errors for each.
    assert [each.mean() for each in first] == pytest.approx([*MEANS.values()], 0.1)
    assert (first[0] != second[0]).any()
