"""Activations, losses and sequence layers at their edges, against the mathematics."""

import math

import numpy as np
import pytest

from oarlock import paddle
from oarlock.paddle import nn
from oarlock.paddle.nn import functional as F

T = paddle.to_tensor


def leaf(values, dtype="float32"):
    return T(np.asarray(values, "float32")).astype(dtype).detach().requires_grad_()


def classes(x, *shape):
    return paddle.ones([x.shape[0], *shape], "int32")


def ctc(x):
    logits = x[:, :, None].tile([1, 1, 2]).transpose([1, 0, 2])
    return F.ctc_loss(logits, classes(x, 1), classes(x) * 4, classes(x), reduction="none")


def rnnt(x):
    return F.rnnt_loss(
        x.reshape([len(x), 1, 2, 2]), classes(x, 1), *[classes(x)] * 2, 0, 0.0, "none"
    )


def layered(make, arrange=lambda x: [x[:, None]]):
    def call(x):
        paddle.seed(0)
        result = make().astype(x.dtype)(*arrange(x))
        return result[0] if isinstance(result, tuple) else result

    return call


# Each maps [batch, 4] to something with a batch.
NARROWED = {
    "activations": lambda x: F.glu(F.softsign(F.selu(F.mish(F.softshrink(x))))),
    "logistic": lambda x: F.binary_cross_entropy_with_logits(x, x.detach().abs(), None, "none"),
    "ctc": ctc,
    "attention": lambda x: F.scaled_dot_product_attention(*[x[:, :, None, None]] * 3),
    "lstm": layered(lambda: nn.LSTM(4, 2)),
}
OTHERS = {
    "maxout": lambda x: F.maxout(x[:, :, None, None], 2),
    "prelu": lambda x: F.prelu(x, paddle.ones([4])),
    "random": lambda x: F.gumbel_softmax(F.rrelu(F.alpha_dropout(x)), hard=True),
    "bilinear": lambda x: F.bilinear(x, x, paddle.ones([2, 4, 4])),
    "cosine": lambda x: F.cosine_similarity(F.normalize(x), x),
    "bce": lambda x: F.binary_cross_entropy(x, x, reduction="none"),
    "nll": lambda x: F.nll_loss(x, classes(x), reduction="none"),
    "multi_margin": lambda x: F.multi_margin_loss(x, classes(x), reduction="none"),
    "multi_label": lambda x: F.multi_label_margin_loss(x, classes(x, 4), "none"),
    "triplet": lambda x: F.triplet_margin_loss(x, x, x, reduction="none"),
    "margin": lambda x: F.margin_cross_entropy(x, classes(x), reduction=None),
    "rnnt": rnnt,
    "hsigmoid": layered(lambda: nn.HSigmoidLoss(4, 3), lambda x: [x, classes(x)]),
    "adaptive": layered(
        lambda: nn.AdaptiveLogSoftmaxWithLoss(4, 3, [1]), lambda x: [x, classes(x)]
    ),
    "gru": layered(lambda: nn.GRU(4, 2, 2, "bidirect"), lambda x: [x[:, None], None, classes(x)]),
    "rnn": layered(lambda: nn.RNN(nn.SimpleRNNCell(4, 2))),
    "transformer": layered(lambda: nn.Transformer(4, 2, 1, 1, 2), lambda x: [x[:, None]] * 2),
    "flashmask": lambda x: F.flashmask_attention(*[x[:, :, None, None]] * 3, causal=True),
}


@pytest.mark.parametrize("name", NARROWED | OTHERS)
def test_an_empty_batch_goes_both_ways(name):
    x = leaf(np.zeros((0, 4)))
    result = (NARROWED | OTHERS)[name](x)
    result.sum().backward()
    assert (result.shape[0], x.grad.shape) == (0, [0, 4])


@pytest.mark.parametrize("name", NARROWED)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrow_floats_follow_float32(name, dtype):
    found = []
    for each in (dtype, "float32"):
        x = leaf(np.arange(-3, 5).reshape(2, 4) / 4, each)
        result = NARROWED[name](x)
        result.sum().backward()
        assert result.dtype == x.grad.dtype == x.dtype
        found.append(paddle.concat([result.flatten(), x.grad.flatten()]).astype("float32").numpy())
    np.testing.assert_allclose(*found, atol=0.03, rtol=0.02)


def test_a_cell_of_ones_own_may_nest_its_inputs_and_states():
    class Summing(nn.RNNCellBase):
        state_shape = property(lambda _: {"total": [1]})

        def forward(self, inputs, states):
            total = states["total"] + inputs["left"] * inputs["right"]
            return total, {"total": total}

    x, layer = T([[[1.0], [2.0], [3.0]]]), nn.RNN(Summing())
    outputs, states = layer({"left": x, "right": x}, sequence_length=T([2]))
    assert (outputs[0, :2].tolist(), states["total"].item()) == ([[1], [5]], 5)
    with pytest.raises(ValueError, match="nested alike"):
        layer({"left": x, "right": x}, {"total": x[:, 0], "spare": x[:, 0]}, T([2]))


def test_a_network_over_no_steps_keeps_its_states():
    start = paddle.ones([1, 2, 3])
    outputs, end = nn.GRU(4, 3)(paddle.ones([2, 0, 4]), start)
    assert (outputs.shape, end.tolist()) == ([2, 0, 3], start.tolist())


@pytest.mark.parametrize("centre", [-700, -1e6, 700])
def test_softmaxes_of_a_long_row_far_from_zero_sum_to_one(centre):
    logits, want = (
        T(np.tile(np.float32([centre, centre - 1]), 20000)),
        np.array([np.e, 1]) / (np.e + 1),
    )
    np.testing.assert_allclose(F.softmax(logits).numpy()[-2:] * 20000, want, rtol=1e-5)
    np.testing.assert_allclose(F.log_softmax(logits).exp().numpy()[-2:] * 20000, want, rtol=1e-5)


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
@pytest.mark.parametrize("ignored", [255, -1, -100])
def test_class_weights_skip_an_ignored_label_outside_the_classes(loss, ignored):
    scores = leaf(np.log([[0.25, 0.75], [0.5, 0.5], [0.9, 0.1]]))
    value = loss(scores, T([0, ignored, 1]), T([3.0, 1.0]), ignored)
    value.backward()
    assert value.item() == pytest.approx(-(3 * math.log(0.25) + math.log(0.1)) / 4)
    assert scores.grad[1].tolist() == [0, 0]


@pytest.mark.parametrize(
    "kind", [nn.Dropout, nn.Dropout2D, nn.AlphaDropout, nn.FeatureAlphaDropout]
)
def test_dropout_in_eval_mode_passes_the_gradient_on(kind):
    x = leaf([[[[1, 2, 3]]]])
    (kind(0.7).eval()(x) * x).sum().backward()
    assert x.grad.tolist() == [[[[2, 4, 6]]]]


@pytest.mark.parametrize("padding", [None, 0, -1])
@pytest.mark.parametrize("wrong", [5, -1])
def test_embedding_checks_its_ids_whatever_the_padding(padding, wrong):
    with pytest.raises(ValueError, match=f"got {wrong}"):
        nn.Embedding(5, 3, padding_idx=padding)(T([2, wrong]))


@pytest.mark.parametrize("clip", [nn.ClipGradByNorm, nn.ClipGradByGlobalNorm, nn.ClipGradByValue])
def test_clipping_a_zero_gradient_leaves_zeros(clip):
    weight = nn.Parameter(T([2.0, -5.0]))
    (weight * 0).sum().backward()
    assert nn.utils.clip_grad_norm_(weight, 1.0).item() == 0
    paddle.optimizer.SGD(0.1, [weight], grad_clip=clip(1.0)).step()
    assert weight.tolist() == [2, -5]


def test_logistic_losses_have_their_slope_at_zero_and_do_not_overflow():
    x = leaf([0, 0, 200])
    F.binary_cross_entropy_with_logits(x, T([0.0, 1, 0]), reduction="sum").backward()
    assert x.grad.tolist() == [0.5, -0.5, 1]
    assert F.soft_margin_loss(x, T([1, 1, -1]), "none")[2].item() == 200


def test_a_predicted_variance_gets_its_gradient():
    variance = leaf([2.0])
    F.gaussian_nll_loss(T([3.0]), T([0.0]), variance).backward()
    assert variance.grad.item() == pytest.approx((1 / 2 - 9 / 4) / 2)


def test_the_triplet_layer_uses_its_distance():
    loss = nn.TripletMarginWithDistanceLoss(lambda x, y: (x - y).square().sum(-1))
    assert loss(T([0.0]), T([3.0]), T([2.0])).item() == 9 - 4 + 1


def test_causal_attention_warns_that_it_replaces_the_mask():
    x = paddle.eye(2).reshape([1, 2, 1, 2])
    with pytest.warns(UserWarning, match="replaces `attn_mask`"):
        result = F.scaled_dot_product_attention(x, x, x, T([[False, True]]), 0.0, True)
    assert result[0, 0].tolist() == [[1, 0]]


def test_ctc_takes_no_labels_and_impossible_ones():
    logits = leaf([[[0, -math.inf, 0]]] * 2)
    assert F.ctc_loss(logits, T([[1]]), T([2]), T([0])).item() == pytest.approx(2 * math.log(2))
    assert F.ctc_loss(logits, T([[1]]), T([2]), T([1])).item() == math.inf
    zeroed = F.ctc_loss(logits, T([[1]]), T([2]), T([1]), zero_infinity=True)
    zeroed.backward()
    assert zeroed.item() == 0
    assert not logits.grad.numpy().any()


@pytest.mark.parametrize(
    ("label", "frames", "count", "blank"), [(3, 2, 1, 0), (1, 3, 1, 0), (1, 2, 2, 0), (1, 2, 1, 3)]
)
def test_alignments_refuse_labels_and_lengths_out_of_range(label, frames, count, blank):
    for loss, shape in [(F.ctc_loss, [2, 1, 3]), (F.rnnt_loss, [1, 2, 2, 3])]:
        with pytest.raises(ValueError, match="must lie in"):
            loss(paddle.zeros(shape), T([[label]]), T([frames]), T([count]), blank)


def test_adaptive_softmax_predicts_the_likeliest_class():
    layer, x = nn.AdaptiveLogSoftmaxWithLoss(4, 6, [2, 3], div_value=2.0), paddle.randn([3, 4])
    assert layer.predict(x).tolist() == layer.log_prob(x).numpy().argmax(1).tolist()


def test_alpha_dropout_keeps_the_mean_and_the_variance():
    paddle.seed(0)
    values = F.alpha_dropout(paddle.randn([200, 200]), 0.3).numpy()
    assert (values.mean(), values.var()) == pytest.approx((0, 1), abs=0.03)


@pytest.mark.parametrize(
    ("drop", "shared"),
    [
        (F.dropout2d, (2, 3)),
        (lambda x: F.dropout2d(x, data_format="NHWC"), (1, 2)),
        (F.feature_alpha_dropout, (2, 3)),
    ],
)
def test_channel_dropouts_draw_once_for_each_channel(drop, shared):
    paddle.seed(0)
    values = drop(paddle.ones([6, 6, 6, 6])).numpy()
    varying = tuple(axis for axis in range(4) if np.ptp(values, axis).any())
    assert sorted(varying + shared) == [0, 1, 2, 3]


def test_random_activations_follow_their_distributions():
    paddle.seed(0)
    slopes = -F.rrelu(-paddle.ones([4000]), 0.2, 0.4).numpy()
    assert (slopes.min(), slopes.mean(), slopes.max()) == pytest.approx((0.2, 0.3, 0.4), abs=0.005)
    logits = leaf(np.log([[0.2, 0.8]] * 4000))
    picks = F.gumbel_softmax(logits, hard=True)
    picks[:, 0].sum().backward()
    assert set(picks.numpy().ravel()) == {0, 1}
    assert picks.numpy().mean(0) == pytest.approx([0.2, 0.8], abs=0.03)
    assert logits.grad[:, 0].mean() > 0


def test_sampled_class_centres_start_with_the_labels_own():
    positions, sampled = F.class_center_sample(T([7, 3, 7]), 8, 8)
    assert (positions.tolist(), sampled.tolist()[:2]) == ([1, 0, 1], [3, 7])
    assert sorted(sampled.tolist()) == list(range(8))


def test_cosines_take_values_whose_products_overflow():
    x, y = T([[3e30, 4e30]]), T([[4e30, 3e30]])

    assert F.cosine_similarity(x, y).item() == pytest.approx(0.96)
    assert F.cosine_embedding_loss(x, y, T([1])).item() == pytest.approx(0.04)


def test_no_label_below_zero_adds_to_a_divergence():
    x = leaf([1, 2, 3])
    losses = F.kl_div(x, T([-math.inf, -1, 1]), "none")
    losses.sum().backward()

    assert (losses.tolist(), x.grad.tolist()) == ([0, 0, -3], [0, 0, -1])


def test_one_hot_refuses_ids_without_classes():
    with pytest.raises(ValueError, match="num_classes"):
        F.one_hot(T([0]), 0)


@pytest.mark.parametrize(
    "call",
    [
        F.poisson_nll_loss,
        F.cosine_similarity,
        lambda x, z: F.prelu(x, z[0]),
        lambda x, z: paddle.vision.ops.nms(z),
        lambda x, z: rnnt(z),
    ],
)
def test_no_imaginary_part_is_dropped_silently(call):
    with pytest.raises(RuntimeError, match="must hold floats, but got complex64"):
        call(paddle.ones([1, 4]), T([[1j] * 4], "complex64"))


def test_class_weights_and_signs_do_not_set_the_dtype():
    x, label = paddle.zeros([1, 2], "float64"), T([1])

    assert F.cross_entropy(x, label, paddle.ones([2])).item() == pytest.approx(math.log(2), 1e-12)
    assert F.hinge_embedding_loss(paddle.ones([1, 2]), x + 1).dtype == paddle.float32
    with pytest.raises(RuntimeError, match="`weight` must hold floats"):
        F.cross_entropy(x, label, T([1, 1]))


def test_complex_channels_are_dropped_whole():
    paddle.seed(0)

    assert set(F.dropout1d(T([[1j]] * 32, "complex64")).numpy().flat) == {0, 2j}
