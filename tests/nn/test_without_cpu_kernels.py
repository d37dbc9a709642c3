"""Functions that real Paddle runs only on a GPU, against their formulas in NumPy."""

import numpy as np
import pytest

from oarlock import paddle
from oarlock.paddle.incubate.nn import functional as fused
from oarlock.paddle.nn import functional as F

T = paddle.to_tensor


def draws(*shapes):
    random = np.random.default_rng(0)
    return [random.uniform(-2, 2, shape).astype("float32") for shape in shapes]


def assert_close(got, want):
    assert tuple(got.shape) == np.shape(want)
    np.testing.assert_allclose(got.numpy(), want, rtol=1e-4, atol=1e-5)


def attention(q, k, v, seen, scale=None, cap=None):
    """For one sample of [length, heads, features]: the result, and the softmaxes' log-totals."""
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = np.einsum("qhd,khd->hqk", q, k) * (scale or q.shape[2] ** -0.5)
    weights = np.exp(np.tanh(scores / cap) * cap if cap else scores) * seen
    totals = weights.sum(2, keepdims=True)
    with np.errstate(divide="ignore"):
        return np.einsum("hqk,khd->qhd", weights / totals.clip(1e-30), v), np.log(totals[..., 0])


ROW, COLUMN = np.indices((4, 4))


@pytest.mark.parametrize(
    ("bounds", "options", "seen"),
    [
        ([[2], [2], [4], [4]], {"causal": True}, (ROW >= COLUMN) & (ROW // 2 == COLUMN // 2)),
        ([[2, 3]] * 4, {"causal": True}, (ROW >= COLUMN) & (ROW != 2)),
        ([[2, 0], [2, 0], [4, 2], [4, 2]], {}, ROW // 2 == COLUMN // 2),
        ([[3, 4, 0, 1]] * 4, {}, (ROW == 1) | (ROW == 2)),
        (None, {"window_size": (1, 2)}, (COLUMN >= ROW - 1) & (COLUMN <= ROW + 2)),
    ],
)
def test_flashmask_hides_the_spans_of_rows(bounds, options, seen):
    q, k, v = draws((4, 4, 2), (4, 2, 2), (4, 2, 2))
    spans = None if bounds is None else T([[bounds, bounds]], "int32")
    operands = [T(x[None]) for x in (q, k, v)]
    got = F.flashmask_attention(*operands, spans, return_softmax_lse=True, **options)
    for part, want in zip(got, attention(q, k, v, seen), strict=True):
        assert_close(part[0], want)


def test_packed_samples_attend_within_themselves_and_align_their_ends():
    q, k, v = draws((5, 4, 2), (5, 2, 2), (5, 2, 2))
    seen = np.zeros((5, 5))
    seen[0, :3], seen[3, 3], seen[4, 3:] = 1, 1, 1  # two queries come before every key
    packing = T([0, 1, 5], "int32"), T([0, 3, 5], "int32"), 4, 3
    query = T(q, stop_gradient=False)

    got, _ = F.flash_attention.flash_attn_unpadded(query, T(k), T(v), *packing, 0.3, causal=True)
    got.sum().backward()

    assert_close(got, attention(q, k, v, seen, 0.3)[0])
    assert np.isfinite(query.grad.numpy()).all()


def test_version_3_caps_scores_and_shortens_samples():
    q, k, v = draws((5, 4, 2), (5, 2, 2), (5, 2, 2))
    seen = np.zeros((5, 5))
    seen[0, 0], seen[1, :2], seen[2, 2], seen[3, 2], seen[4, 2:4] = 1, 1, 0, 1, 1
    starts = T([0, 2, 5], "int32")
    options = {"seqused_k": T([2, 2], "int32"), "window_size": (1, 0), "softcap": 1.5}
    got, totals = F.flash_attention_v3_varlen(T(q), T(k), T(v), starts, starts, 3, 3, **options)
    want, wanted_totals = attention(q, k, v, seen, cap=1.5)
    assert_close(got, want)
    assert_close(totals, wanted_totals)


def test_padded_packing_leaves_zeros_between_samples():
    (qkv,) = draws((4, 3, 2, 2))
    seen = np.zeros((4, 4))
    seen[0, 0], seen[2:, 2:] = 1, 1
    starts = T([0, 1, 3], "int32")
    got, _ = F.flash_attn_varlen_qkvpacked(T(qkv), starts, starts, 2, 2, 0.3)
    assert_close(got, attention(*qkv.swapaxes(0, 1), seen, 0.3)[0])


def test_sparse_attention_sees_the_listed_keys_that_no_mask_hides():
    q, k, v = draws(*[(3, 1, 2)] * 3)
    pattern = T([[[0, 2, 2, 5]]], "int32"), T([[[0, 2, 0, 1, 2, 0]]], "int32")
    masks = T([[1.0, 0, 1]]), T([[1.0, 1, 1], [1, 1, 1], [0, 1, 1]])
    got = F.sparse_attention(*[T(x.swapaxes(0, 1)[None]) for x in (q, k, v)], *pattern, *masks)
    assert_close(got[0, 0], attention(q, k, v, [[1, 0, 1], [0, 0, 0], [0, 0, 1]])[0][:, 0])


@pytest.mark.parametrize("offsets", [[1, 1, 2], [0, 2, 1], [0, 1, 3]])
def test_sparse_attention_refuses_offsets_of_no_pattern(offsets):
    x = paddle.ones([1, 1, 2, 2])
    with pytest.raises(ValueError, match="sparse_csr_offset"):
        F.sparse_attention(x, x, x, T([[offsets]], "int32"), T([[[0, 1]]], "int32"))


def test_sparse_attention_refuses_the_padding_of_a_larger_batch():
    x, pattern = paddle.ones([1, 1, 2, 2]), (T([[[0, 1, 2]]], "int32"), T([[[0, 1]]], "int32"))
    with pytest.raises(ValueError, match="key_padding_mask"):
        F.sparse_attention(x, x, x, *pattern, paddle.ones([2, 2]))


def test_margin_cross_entropy_turns_the_labels_own_angle():
    cosines = np.array([[0.6, -0.3, 0.1]], "float32")
    scores = np.exp(4 * np.array([[0.6, np.cos(1.2 * np.arccos(-0.3) + 0.5) - 0.1, 0.1]]))
    loss, shares = F.margin_cross_entropy(T(cosines), T([1]), 1.2, 0.5, 0.1, 4.0, None, True, None)
    assert_close(shares, scores / scores.sum())
    assert_close(loss, -np.log(scores[:, 1:2] / scores.sum()))


def test_fused_norms_add_the_bias_and_the_residual_first():
    x, residual, bias, weight, shift = draws((2, 3, 4), (2, 3, 4), 12, 12, 12)
    added = {"bias": T(bias), "residual": T(residual)}
    rows = (x + residual).reshape(2, 12) + bias
    normed, total = fused.fused_rms_norm(T(x), T(weight), T(shift), 0.1, **added)
    scale = (np.mean(rows**2, 1, keepdims=True) + 0.1) ** -0.5
    assert_close(normed, (rows * scale * weight + shift).reshape(x.shape))
    assert_close(total, rows.reshape(x.shape))

    rows = (x + 0.5 * residual).reshape(2, 12) + bias
    normed, _, mean, variance = fused.fused_layer_norm(T(x), T(weight), None, 0.1, 0.5, **added)
    centred = (rows.T - rows.mean(1)) / np.sqrt(rows.var(1) + 0.1)
    assert_close(normed, (centred.T * weight).reshape(x.shape))
    assert_close(mean, rows.mean(1))
    assert_close(variance, rows.var(1))
    assert_close(fused.fused_layer_norm(T(x), None, None, 0.1)[0], x)


def test_the_short_norms_give_their_inverse_spreads():
    x, weight = draws((2, 12), 12)
    assert_close(fused.fast_ln(T(x), T(weight), T(weight), 0.1)[2], (x.var(1) + 0.1) ** -0.5)
    assert_close(fused.fast_rms_norm(T(x), T(weight), 0.1)[1], (np.mean(x**2, 1) + 0.1) ** -0.5)


def test_fused_products_transpose_add_and_activate():
    x, y, bias = draws((3, 2), (4, 3), 4)
    want = x.T @ y.T + bias
    assert_close(fused.fused_linear(T(x.T), T(y), T(bias), True), want)
    assert_close(
        fused.fused_linear_activation(T(x), T(y), T(bias), True, True, "relu"), want.clip(0)
    )
    assert_close(fused.fused_dropout_add(T(x), T(x), 0.25, False, "downscale_in_infer"), 1.75 * x)


@pytest.mark.parametrize(("round_type", "levels"), [(0, [2, 2, -3]), (1, [3, 2, -3])])
def test_bias_act_dequantises_and_quantises(round_type, levels):
    steps = {"dequant_scales": T([0.5] * 3), "shift": T([0.0, 0, -9]), "smooth": T([1.0, 0.5, 1])}
    bounds = {"quant_scale": 0.25, "quant_max_bound": 4, "quant_min_bound": -3}
    options = {"act_method": "relu", "compute_dtype": "fp16", "quant_round_type": round_type}
    got = fused.fused_bias_act(T([3, 4, -8], "int32"), T([1.0] * 3), **steps, **bounds, **options)
    assert (got.tolist(), got.dtype) == (levels, paddle.int8)


def test_geglu_gates_by_the_first_half():
    assert_close(fused.fused_bias_act(T([1.0, 3.0]), act_method="geglu"), [3 * 0.841345])


def test_rotary_embedding_multiplies_pairs_as_complex_numbers():
    q, k = draws((2, 3, 2, 4), (2, 3, 1, 4))
    turns = np.exp(1j * np.arange(3)[:, None, None] * [1, 0.1])
    got = fused.fused_rotary_position_embedding(T(q), T(k), rotary_emb_base=100)
    assert got[2] is None
    for x, rotated in zip((q, k), got, strict=False):
        assert_close(rotated, (x.view("complex64") * turns).view(float))

    ids = np.array([[2, 0, 1], [1, 1, 0]])
    sin, cos = (T(np.tile(part, 2)[None], "float32") for part in (turns.imag, turns.real))
    want = (q[..., :2] + 1j * q[..., 2:]) * turns[ids]
    got = fused.fused_rotary_position_embedding(
        T(q.swapaxes(0, 1)), None, None, sin, cos, T(ids), False, True
    )
    assert_close(got[0], np.concatenate([want.real, want.imag], 3).swapaxes(0, 1))


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (NotImplementedError, lambda x: F.flashmask_attention(x, x, x, block_mask=x)),
        (ValueError, lambda x: F.flashmask_attention(x, x, x, paddle.ones([1, 1, 2, 3], "int32"))),
        (ValueError, lambda x: F.flash_attn_qkvpacked(x[None])),
        (ValueError, lambda x: F.flash_attention_v3_varlen(*[x[0]] * 3, *[T([0, 2])] * 2, 1, 1)),
        (ValueError, lambda x: fused.fused_rotary_position_embedding(x[..., :1])),
        (
            AssertionError,
            lambda x: fused.fused_rotary_position_embedding(x, position_ids=T([[0, 1]])),
        ),
        (
            ValueError,
            lambda x: fused.fused_rotary_position_embedding(
                x, sin=paddle.ones([3, 2, 1, 2]), cos=x
            ),
        ),
        (ValueError, lambda x: fused.fused_rms_norm(x, T(1.0), None, 1e-6)),
        (RuntimeError, lambda x: fused.fused_layer_norm(x * 1j, None, None, 1e-6)),
        (ValueError, lambda x: fused.fused_bias_act(T([1]), compute_dtype="fp32")),
        (
            NotImplementedError,
            lambda x: fused.fused_bias_act(x, quant_scale=1, quant_max_bound=448),
        ),
    ],
)
def test_bad_or_unsupported_arguments_are_named(error, call):
    with pytest.raises(error, match=r"^paddle\..*functional.*: "):
        call(paddle.ones([1, 2, 1, 2]))


def test_the_rest_of_incubate_says_that_it_is_missing():
    with pytest.raises(AttributeError, match="does not implement"):
        paddle.incubate.nn.FusedLinear  # noqa: B018


def test_positions_index_one_table_of_angles():
    q, table = paddle.ones([2, 3, 1, 4]), paddle.ones([2, 3, 1, 4])
    rotary = paddle.incubate.nn.functional.fused_rotary_position_embedding

    with pytest.raises(ValueError, match="`sin` of batch 1, but got 2"):
        rotary(q, sin=table, cos=table, position_ids=paddle.zeros([2, 3], "int64"))
