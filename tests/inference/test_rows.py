"""PIR's ops, as real Paddle exports and computes them."""

import numpy as np
import pytest
from imported_models import assert_same, exported, imports, outputs_of

from oarlock import paddle
from oarlock.core.dtype import float32
from oarlock.formats.exported import Model, Node, Port, Type
from oarlock.paddle._translation.running import Runner

SETUP = "P, C, x, y = paddle, paddle._C_ops, floats(3, 4), floats(3, 4, low=0.5)\n"
IMAGES = "P, C, x = paddle, paddle._C_ops, floats(2, 4, 6, 5)\n"

test_elementwise_ops_agree = imports(
    """
    [x / y, x**y, x**2, P.pow(y, 1.5), P.clip(x, -1, 1), P.scale(x, 2, 1, False), P.round(x, 1)]
    [P.logit(y / 3), P.stanh(x), P.polygamma(y, 1), P.isclose(x, y, 0.5), P.allclose(x, y)]
    n = ints(3, 4, low=1); [n + 1, n * 3, n / n, P.clip(n, 2), n << n, n >> n, x, y]
    [F.celu(x), F.elu(x), F.gelu(x, True), F.hardshrink(x), F.hardsigmoid(x), F.hardtanh(y)]
    [F.leaky_relu(x), F.log_softmax(x), F.log_sigmoid(x), F.selu(x), F.softplus(x, 2, 1), y]
    [F.softshrink(x), F.tanhshrink(x), F.thresholded_relu(x), F.rrelu(y, training=False)]
    [F.dropout(x, 0.3, training=False, mode="downscale_in_infer"), F.prelu(y, floats(4))]
    """,
    formats="json",
    compiled=False,
    setup=SETUP,
)

test_constants_and_shapes_agree = imports(
    """
    [P.eye(3, 4) + x + y, P.linspace(0, 1, 5), P.logspace(0, 2, 3), P.arange(0.5, 3, 0.75)]
    [P.full_like(x, 2, "int32"), P.numel(y), P.is_empty(x), P.tril_indices(3, 3), P.triu_indices(2)]
    [P.assign(np.array([[1, 2]])), P.full([9, 9], 2), P.full([2], 2**40, "int64"), x + y]
    [P.full([2, ints(1, low=1)], floats(1)), P.assign(x, y + 1), P.range(1, 7, 2)]
    [P.diag(x), P.diag_embed(x, 1), P.diagonal(y), P.flip(x, 1), P.roll(x, 2), P.tril(x), P.triu(y)]
    [*P.split(x, [1, -1], 1), *P.split(y, 2, 1), *P.unbind(x), *P.unstack(y, 1), P.stack([x, y])]
    [P.repeat_interleave(x, 2, 1), P.repeat_interleave(y, ints(3, high=3), 0), x.expand_as(y)]
    [P.crop(x, [2, -1], [1, 1]), F.pad(y, [1, 0, 2, 1], value=3), P.squeeze(x[:1]), x[::-1, 3:0:-2]]
    [P.diagonal_scatter(x, floats(3)), P.reshape(y, given([2, 6])), x[:, ints(high=3) :]]
    """,
    formats="json",
    compiled=False,
    setup=SETUP,
)

test_reductions_and_gathers_agree = imports(
    """
    [f(x + y, 1) for f in (P.sum, P.mean, P.max, P.min, P.prod, P.amax, P.amin, P.logsumexp)]
    [(x > 0).all(0), (y > 1).any(), x.argmax(), x.argmin(1, True), x.norm(), x.norm(3, 1),
        x.trace()]
    [x.cumsum(), y.cumprod(1), x.logcumsumexp(0), *P.cummax(x, 1), *P.cummin(x, 0), P.dist(x, y)]
    [C.cumsum(x, 1, False, True, True), C.cumprod(y, 0, True, False), C.squared_l2_norm(x)]
    [*x.topk(2), *x.kthvalue(2), x.sort(0), y.argsort(descending=True), x.median(1), y.nanmedian()]
    [x.var(1), y.std(), P.renorm(x, 2, 0, 1), P.histogram(x, 4), P.searchsorted(y.sort(), x)]
    n = ints(9, high=4); [*n.unique(True, True, True), *P.unique_consecutive(n, True, True), x + y]
    n = ints(3, high=3)
        [x.gather(n), y.index_select(n, 1), F.one_hot(n, 4), P.bincount(n), n.mode()[0]]
    n = given([2, 0]); [x.index_add(n, 0, y[:2]), P.scatter(x, n, y[:2]), P.index_put(x, [n], y[0])]
    n = ints(3, 2, high=4)
        [x.take_along_axis(n, 1), y.put_along_axis(n, 2.0, 1, "add"), x.nonzero()]
    n = ints(3, high=5)
        [F.sequence_mask(n), F.sequence_mask(n, 6), P.shard_index(n[:, None], 6, 2, 0), x + y]
    """,
    formats="json",
    compiled=False,
    setup=SETUP,
)

test_products_and_solvers_agree = imports(
    """
    [P.matmul(x, y, False, True), P.addmm(floats(3, 3), x, y.T, 2, 3), P.einsum("ij,kj->ik", x, y)]
    [P.cross(x, y), P.baddbmm(floats(1, 3, 3), x[None], y.T[None]),
        F.embedding(ints(5, high=3), x, 1)]
    a = x @ x.T + P.eye(3); L = P.linalg; c = L.cholesky(a)
        [c, L.cholesky_solve(y, c), L.eigh(a)[0], L.eigvalsh(a), L.solve(a, y), L.slogdet(a)]
    a = x @ x.T + P.eye(3); L = P.linalg; lu, pivots = L.lu(a)
        [*L.lu_unpack(lu, pivots), L.matrix_power(a, 2), L.triangular_solve(a, y),
        L.qr(x, "r").abs()]
    L = P.linalg; [L.matrix_rank(x), L.matrix_rank(x, atol=1.5), L.svd(x)[1], L.lstsq(x.T, y.T)[0]]
    z = P.complex(x, y); f = P.fft
        [f.fft2(z), f.ifft(z), f.rfft(x), f.ihfft(x), f.fft(y), f.irfft(z, 5),
        f.hfft(z, norm="ortho")]
    """,
    formats="json",
    compiled=False,
    setup=SETUP,
)

test_losses_agree = imports(
    """
    p, q = F.sigmoid(x), F.sigmoid(y)
        [F.binary_cross_entropy(p, q), F.kl_div(x, q), F.smooth_l1_loss(x, y), F.label_smooth(p)]
    F.binary_cross_entropy_with_logits(x, F.sigmoid(y), pos_weight=floats(4, low=0.5))
    n = ints(3, high=4)
        [F.cross_entropy(x, n), F.nll_loss(x, n), F.cross_entropy(x, F.softmax(y), soft_label=True)]
    [F.ctc_loss(floats(5, 2, 4), ints(2, 2, low=1, high=4, dtype="int32"), given([5, 4]),
        given([2, 1])), x + y]
    """,
    formats="json",
    compiled=False,
    setup=SETUP,
)

test_image_ops_agree = imports(
    """
    [F.conv2d(x, floats(4, 1, 3, 3), None, 2, "same", 1, 4),
        F.conv2d(x, floats(2, 5, 2, 2), data_format="NHWC")]
    w = floats(4, 2, 3, 3)
        [F.conv2d_transpose(x, w, None, 2, 1, 1),
        F.conv2d_transpose(x, w, stride=2, output_size=[14, 11])]
    v = x[:, :, None]
        [F.conv3d(v, floats(2, 4, 1, 2, 2)), F.max_pool3d(v, [1, 2, 2]),
        F.pad(x, [1, 2, 0, 1], "reflect")]
    [F.avg_pool2d(x, 3, 2, 1, True, False), F.max_pool2d(x, 2, padding="same"),
        F.lp_pool2d(x, 2, 2)]
    [F.adaptive_avg_pool2d(x, [4, 2], "NHWC"), *F.adaptive_max_pool2d(x, 2, True),
        F.fractional_max_pool2d(x, 2, random_u=0.3)]
    F.max_unpool2d(*F.max_pool2d(x, 2, return_mask=True), 2, output_size=[6, 5])
    [F.fold(F.unfold(x, 2), [6, 5], 2), F.pixel_unshuffle(F.pixel_shuffle(x, 2), 2),
        F.channel_shuffle(x, 2)]
    [F.temporal_shift(x, 2, 0.4, data_format="NHWC"), F.maxout(x, 2),
        C.prelu(x, floats(1, 4, 6, 5), "NCHW", "element")]
    g = floats(4)
        [F.group_norm(x, 2, weight=g, bias=g), F.instance_norm(x),
        F.layer_norm(x, [6, 5], floats(30))]
    g = floats(4, low=0.5)
        [F.batch_norm(x, g, g, g, g), C.affine_channel(x, g, g, "NCHW"),
        C.norm(x, 1, 1e-6, True)[0]]
    C.spectral_norm(x, floats(4), floats(60), 1, 2, 1e-12)
    [F.interpolate(x, scale_factor=1.7), F.interpolate(x, [3, 8], mode="bicubic"),
        F.interpolate(x, given([4, 7], "int32"))]
    C.nearest_interp(x, None, None, None, "NCHW", -1, 9, 4, [], "nearest", True, 1)
    F.grid_sample(x, F.affine_grid(floats(2, 2, 3), [2, 4, 3, 3]))
    """,
    formats="json",
    compiled=False,
    setup=IMAGES,
)

test_recurrent_networks_agree = imports(
    """
    net = nn.LSTM(4, 3, 2, "bidirect"); net.eval(); net(floats(2, 5, 4, open=True))
    net = nn.GRU(4, 3); net.eval(); net(floats(2, 5, 4), sequence_length=given([5, 2], "int32"))
    """,
    formats="json",
)

test_decoded_tags_agree = imports(
    "paddle.text.viterbi_decode(floats(4, 6, 5), floats(5, 5), given([5, 1, 2, 4]), $ends)",
    formats="json pdmodel",
    ends=[False, True],
)

test_quantised_values_agree = imports(
    """
    s, zero, one = floats(4, low=1), given(np.zeros(4, "float32")), P.ones([1])
        C.quantize_linear(x + y, s, zero, one, one, 1, 8, -128, 127, $rounding, True, False)[0]
    [*C.fake_quantize_dequantize_abs_max(x, 4, $rounding),
        *C.fake_channel_wise_quantize_dequantize_abs_max(y, 4, 1, 0)]
    """,
    formats="json",
    compiled=False,
    setup=SETUP,
    rounding=[0, 1],
)


def test_random_ops_draw_anew_in_their_ranges(tmp_path):
    source = """x = floats(400, low=0.2, high=0.3, open=True); shape = paddle.shape(x)
[paddle.uniform(shape, min=2, max=3), paddle.normal(5.0, 0.1, shape), paddle.randint(3, 6, shape),
 paddle.bernoulli(x), paddle.randperm(400)]"""
    path, feed, wanted = exported(source, tmp_path, "json")

    paddle.seed(0)
    first, second = outputs_of(path, feed), outputs_of(path, feed)

    for own, again, other in zip(first, second, wanted, strict=True):
        assert (own.shape, own.dtype) == (other.shape, other.dtype)
        assert not np.array_equal(own, again)
        assert abs(own.mean() - other.mean()) < 0.4 * other.std()


def test_a_batch_norm_that_trains_leaves_a_predictors_statistics_alone(tmp_path):
    path, feed, wanted = exported("nn.BatchNorm1D(4)(floats(6, 4, open=True))", tmp_path, "json")

    assert_same(outputs_of(path, feed), wanted)


X = np.arange(-5, 7, dtype="float32").reshape(3, 4) / 4
W, B = X.T[:, :2].copy(), X[0, :2].copy()
RELU = np.maximum(X @ W + B, 0)
HEADS, ATTENTION = X[None, :, None], {"causal": True, "is_test": True}


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def causal(scores):
    return softmax(np.where(np.tri(3, dtype=bool), scores, -np.inf))


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "wanted"),
    [
        ("fc", [X, W, B], {"activation_type": "relu"}, RELU),
        ("linear_v2", [X, W.T, B], {"transpose_weight": True}, X @ W + B),
        (
            "fused_gemm_epilogue",
            [X.T, W, B],
            {"trans_x": True, "trans_y": False, "activation": "relu"},
            RELU,
        ),
        (
            "rms_norm",
            [X, X[2]],
            {"epsilon": 0.0},
            X / np.sqrt((X**2).mean(1, keepdims=True)) * X[2],
        ),
        ("max_with_index", [X], {"dim": 1, "keepdim": False, "flatten": False}, X.max(1)),
        ("min_with_index", [X], {"dim": 0, "keepdim": False, "flatten": True}, X.min()),
        ("fused_softmax_mask", [X, X[0]], {}, softmax(X + X[0])),
        ("fused_softmax_mask_upper_triangle", [X[:, :3]], {}, causal(X[:, :3])),
        (
            "flash_attn",
            [HEADS] * 3,
            ATTENTION | {"dropout": 0.5},
            (causal(X @ X.T / 2) @ X)[None, :, None],
        ),
        (
            "memory_efficient_attention",
            [HEADS] * 3,
            ATTENTION | {"dropout_p": 0.5, "scale": 0.25},
            (causal(X @ X.T / 4) @ X)[None, :, None],
        ),
        (
            "fake_channel_wise_quantize_abs_max",
            [X[:2]],
            {"bit_length": 4, "quant_axis": 0},
            np.array([[-7, -6, -4, -3], [-4, 0, 4, 7]], "float32"),
        ),
        ("soft_relu", [X], {"threshold": 1.0}, np.log1p(np.exp(X.clip(-1, 1)))),
        ("dropout", [X], {"p": 0.25, "is_test": True, "mode": "downgrade_in_infer"}, X * 0.75),
        (
            "full_batch_size_like",
            [X],
            {
                "shape": [2, -1],
                "dtype": float32,
                "value": 7,
                "input_dim_idx": 0,
                "output_dim_idx": 1,
            },
            np.full((2, 3), 7, "float32"),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_op_of_other_builds_follows_its_formula(op, operands, attributes, wanted):
    values = range(1, len(operands) + 1)
    types = {at: Type(float32, x.shape) for at, x in zip(values, operands, strict=True)}
    node = Node(op, tuple(values), (9,), attributes)
    model = Model(tuple(Port(f"x{at}", at) for at in values), (), (node,), (Port("y", 9),), types)

    (got,) = Runner(model, "model")([*map(paddle.to_tensor, operands)])

    assert_same([got.numpy()], [np.asarray(wanted)])
