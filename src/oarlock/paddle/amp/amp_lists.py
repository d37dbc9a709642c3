"""The ops that run in low precision and those that stay in float32, by Paddle's names for them."""

import re

from oarlock.core.op import Op
from oarlock.paddle._public import public

__all__ = ["black_list", "white_list"]

LOW_PRECISIONS = ("float16", "bfloat16")

_NARROW = frozenset(
    """conv2d einsum flash_attn fused_gemm_epilogue fused_rotary_position_embedding linear_v2
    matmul matmul_v2 max_pool2d_with_index mul""".split()  # noqa: SIM905
)
_NARROW_IN_FLOAT16 = frozenset(
    """fake_quantize_dequantize_abs_max fake_quantize_dequantize_moving_average_abs_max
    fused_attention fused_feedforward""".split()  # noqa: SIM905
)
_WIDE_IN_O1 = frozenset(
    """acos asin atanh c_softmax_with_cross_entropy c_softmax_with_multi_label_cross_entropy cosh
    cross_entropy cross_entropy2 cumprod cumsum dist erfinv exp expm1 frobenius_norm group_norm
    hsigmoid_loss huber_loss layer_norm log log10 log2 log_loss log_softmax margin_cross_entropy
    mean nll_loss pnorm pow reciprocal reduce_mean reduce_prod reduce_sum renorm rsqrt
    sigmoid_cross_entropy_with_logits sinh softmax softmax_with_cross_entropy softmin softplus
    square tan tanh_shrink triplet_margin_loss""".split()  # noqa: SIM905
)
_WIDE = frozenset(
    """bicubic_interp_v2 bilinear_interp_v2 linear_interp_v2 lookup_table lookup_table_v2
    nearest_interp_v2 scatter trilinear_interp_v2""".split()  # noqa: SIM905
)

_OTHER_NAMES = {
    "Absolute": "abs",
    "Add": "elementwise_add",
    "Affine": "scale",
    "BatchNormInference": "batch_norm",
    "BinaryCrossEntropy": "sigmoid_cross_entropy_with_logits bce_loss",
    "Conv": "conv2d conv3d depthwise_conv2d",
    "ConvInputGrad": "conv2d_transpose conv3d_transpose",
    "CrossEntropy": "softmax_with_cross_entropy cross_entropy_with_softmax",
    "Cube": "pow",
    "Divide": "elementwise_div",
    "EuclideanNorm": "frobenius_norm pnorm p_norm",
    "Hardswish": "hard_swish",
    "Logistic": "sigmoid_cross_entropy_with_logits",
    "Matmul": "matmul_v2 mul linear linear_v2 einsum bmm",
    "Max": "reduce_max",
    "Maximum": "elementwise_max",
    "MaxPool": "pool2d pool3d",
    "Mean": "reduce_mean",
    "Min": "reduce_min",
    "Minimum": "elementwise_min",
    "Multiply": "elementwise_mul",
    "MultiplyByNumber": "scale",
    "Normalize": "layer_norm group_norm instance_norm",
    "PNorm": "pnorm",
    "Power": "pow elementwise_pow",
    "Prod": "reduce_prod",
    "RmsNormalize": "rms_norm",
    "ScatterNd": "scatter scatter_nd_add",
    "Silu": "swish",
    "Subtract": "elementwise_sub",
    "Sum": "reduce_sum",
    "SumPool": "pool2d pool3d",
    "Variance": "reduce_mean",
}


def own_name(op: Op) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", type(op).__name__).lower()


def names_of(op: Op) -> set[str]:
    """The names by which a list means `op`."""
    return {own_name(op), *_OTHER_NAMES.get(type(op).__name__, "").split()}


@public("paddle.amp")
def white_list() -> dict[str, dict[str, set[str]]]:
    """The ops that run in low precision, by dtype and level."""
    names = {"float16": _NARROW | _NARROW_IN_FLOAT16, "bfloat16": _NARROW}
    return {dtype: {level: {*names[dtype]} for level in ("OD", "O1", "O2")} for dtype in names}


@public("paddle.amp")
def black_list() -> dict[str, dict[str, set[str]]]:
    """The ops that run in float32, by dtype and level."""
    return {
        dtype: {"OD": set(), "O1": {*_WIDE_IN_O1, *_WIDE}, "O2": {*_WIDE}}
        for dtype in LOW_PRECISIONS
    }
