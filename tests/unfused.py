"""In NumPy, the calls that Paddle runs only on a GPU. `a(name)` gives an argument's values."""

import numpy as np
from scipy.special import erf, log_softmax, softmax

FUSED = "incubate.nn.functional.fused_"
FORMULAS = {}


def tensors(*shapes):
    return ", ".join(f'Tensor({list(shape)},"float64")' for shape in shapes)


def states(call):
    return lambda formula: FORMULAS.setdefault(call, formula)


def standardised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def attended(query, key, value, seen=True):
    scores = query @ key.swapaxes(-1, -2) / np.sqrt(query.shape[-1])
    return softmax(np.where(seen, scores, -np.inf), -1) @ value


@states(f'{FUSED}bias_act({tensors([3, 8], [8])}, act_method="geglu")')
def gated(a):
    gate, value = np.split(a("x") + a("bias"), 2, -1)
    return [gate * (1 + erf(gate / np.sqrt(2))) / 2 * value]


@states(f"{FUSED}bias_dropout_residual_layer_norm({tensors([3, 5], [3, 5], [5])}, training=False)")
def residual_norm(a):
    return [standardised(a("x") + a("bias") + a("residual"))]


@states(f"{FUSED}layer_norm({tensors([3, 5], [5], [5])}, 1e-5, 0.5, residual={tensors([3, 5])})")
def layer_norm(a):
    total = a("x") + a("residual") / 2
    normalised = standardised(total) * a("norm_weight") + a("norm_bias")
    return [normalised, total, total.mean(-1), total.var(-1)]


@states(
    f"{FUSED}rms_norm({tensors([3, 5], [5])}, None, 1e-5, quant_scale=0.5, quant_max_bound=127, "
    "quant_min_bound=-127)"
)
def quantised_rms_norm(a):
    y = a("x") / np.sqrt((a("x") ** 2).mean(-1, keepdims=True) + 1e-5) * a("norm_weight")
    return [np.rint(y * 127 / 2).clip(-127, 127)]


@states(f'{FUSED}linear_activation({tensors([3, 5], [2, 5], [2])}, False, True, "relu")')
def linear(a):
    return [np.maximum(a("x") @ a("y").T + a("bias"), 0)]


@states(f"{FUSED}feedforward({tensors([2, 3, 5], [5, 7], [7, 5])}, training=False)")
def feedforward(a):
    hidden = np.maximum(a("x") @ a("linear1_weight"), 0)
    return [standardised(a("x") + hidden @ a("linear2_weight"))]


@states(f"{FUSED}multi_head_attention({tensors([1, 5, 6], [3, 2, 3, 6], [6, 6])}, training=False)")
def attention(a):
    heads = attended(*np.einsum("bse,khde->kbhsd", a("x"), a("qkv_weight")))
    return [standardised(a("x") + heads.swapaxes(1, 2).reshape(1, 5, 6) @ a("linear_weight"))]


@states(f"{FUSED}rotary_position_embedding({tensors([2, 5, 3, 4])})")
def rotary(a):
    angles = np.arange(5)[:, None, None] * np.array([1, 0.01])
    return [(a("q").view(complex) * np.exp(1j * angles)).view(float)]


@states(
    "incubate.nn.functional.variable_length_memory_efficient_attention("
    f'{tensors(*[[1, 2, 5, 3]] * 3)}, Tensor([1],"int32",values=list[5,]), '
    'Tensor([1],"int32",values=list[3,]), causal=True)'
)
def ragged(a):
    return [attended(a("query"), a("key")[:, :, :3], a("value")[:, :, :3], np.tri(5, 3) > 0)]


@states(
    f"nn.functional.sparse_attention({tensors(*[[1, 1, 3, 2]] * 3)}, "
    'Tensor([1, 1, 4],"int32",values=list[0,2,3,5,]), '
    'Tensor([1, 1, 5],"int32",values=list[0,2,1,0,1,]))'
)
def sparse(a):
    seen = np.array([[1, 0, 1], [0, 1, 0], [1, 1, 0]], bool)
    return [attended(a("query"), a("key"), a("value"), seen)]


@states(f"incubate.softmax_mask_fuse_upper_triangle({tensors([1, 2, 3, 3])})")
def causal_softmax(a):
    kept = np.tril(np.exp(a("x")))
    return [kept / kept.sum(-1, keepdims=True)]


@states(f'nn.functional.margin_cross_entropy({tensors([3, 5])}, Tensor([3],"int64"))')
def arc_face(a):
    is_label = np.eye(5, dtype=bool)[a("label")]
    scores = 64 * np.where(is_label, np.cos(np.arccos(a("logits")) + 0.5), a("logits"))
    return [-log_softmax(scores, 1)[is_label].mean()]
