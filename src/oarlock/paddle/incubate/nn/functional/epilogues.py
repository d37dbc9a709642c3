"""Products, and the biases, activations and quantisation that follow them."""

from collections.abc import Callable

from oarlock import ops
from oarlock.core.dtype import DType, bfloat16, float16, float32, int8
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor
from oarlock.paddle import _args as args
from oarlock.paddle._floats import not_complex
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.activation.along_axes import halves

__all__ = [
    "fused_bias_act", "fused_dropout_add", "fused_linear", "fused_linear_activation",
    "fused_matmul_bias",
]  # fmt: skip

PACKAGE = "paddle.incubate.nn.functional"


def _geglu(x: Tensor) -> Tensor:
    gates, values = halves(x, -1)
    return F.gelu(gates) * values


_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "relu": F.relu,
    "geglu": _geglu,
    "swiglu": F.swiglu,
}
_COMPUTE_DTYPES = {"bf16": bfloat16, "fp16": float16, "fp32": float32}


def _real(value: Tensor, name: str) -> Tensor:
    return not_complex(args.tensor(value, name), name)


def plus(x: Tensor, term: Tensor | None, name: str) -> Tensor:
    return x if term is None else x + ops.cast(_real(term, name), x.spec.dtype)


def finished(
    x: Tensor, dtype: DType, scale: float, round_type: int, high: float, low: float
) -> Tensor:
    """`x` in `dtype`, or for a positive `scale` the int8 levels of x * scale * high."""
    if not checks.real(scale, "quant_scale") > 0:
        return ops.cast(x, dtype)
    high, low = checks.real(high, "quant_max_bound"), checks.real(low, "quant_min_bound")
    if not -128 <= low <= high <= 127:
        raise checks.unsupported(f"quantising to [{low}, {high}], which is no range of int8,")
    levels = x * (scale * high)
    # Type 0 rounds ties to even, and 1 away from zero.
    whole = ops.trunc(levels + ops.sign(levels) * 0.5) if round_type else ops.rint(levels)
    return ops.cast(ops.clip(whole, low, high), int8)


@public(PACKAGE)
def fused_matmul_bias(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """x @ y + bias, after the transposes."""
    x, y = (
        ops.swap_last(each) if transposed and each.spec.rank > 1 else each
        for each, transposed in [
            (args.tensor(x, "x"), transpose_x),
            (args.tensor(y, "y"), transpose_y),
        ]
    )
    return F.linear(x, y, bias)


@public(PACKAGE)
def fused_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    transpose_weight: bool = False,
    name: str | None = None,
) -> Tensor:
    """x @ weight + bias."""
    return fused_matmul_bias(x, weight, bias, False, transpose_weight)


@public(PACKAGE)
def fused_linear_activation(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None,
    trans_x: bool = False,
    trans_y: bool = False,
    activation: str | None = None,
) -> Tensor:
    """`fused_matmul_bias`, and then "gelu", "relu" or nothing."""
    chosen = checks.one_of(activation or "none", "activation", ("none", "gelu", "relu"))
    result = fused_matmul_bias(x, y, bias, trans_x, trans_y)
    return result if chosen == "none" else _ACTIVATIONS[chosen](result)


@public(PACKAGE)
def fused_dropout_add(
    x: Tensor,
    y: Tensor,
    p: float = 0.5,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """dropout(x) + y."""
    return F.dropout(x, p, training=training, mode=mode) + args.tensor(y, "y")


@public(PACKAGE)
def fused_bias_act(
    x: Tensor,
    bias: Tensor | None = None,
    dequant_scales: Tensor | None = None,
    shift: Tensor | None = None,
    smooth: Tensor | None = None,
    act_method: str = "gelu",
    compute_dtype: str = "default",
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> Tensor:
    """(activation(x * dequant_scales + bias) + shift) * smooth, quantised on request.

    `compute_dtype` is the result's dtype if `x` holds integers: "bf16", "fp16" or "fp32".
    """
    activation = _ACTIVATIONS[checks.one_of(act_method, "act_method", _ACTIVATIONS)]
    dtype = _real(x, "x").spec.dtype
    if not dtype.is_float:
        dtype = _COMPUTE_DTYPES[checks.one_of(compute_dtype, "compute_dtype", _COMPUTE_DTYPES)]
        if dequant_scales is None:
            raise ValueError(blame(f"an `x` of {x.spec.dtype.label} needs `dequant_scales`"))
    values = ops.cast(x, dtype.widened)
    if dequant_scales is not None:
        values = values * _real(dequant_scales, "dequant_scales")
    values = plus(activation(plus(values, bias, "bias")), shift, "shift")
    if smooth is not None:
        values = values * _real(smooth, "smooth")
    return finished(values, dtype, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)
