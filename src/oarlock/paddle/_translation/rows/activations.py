"""Activations and dropout."""

from typing import Any

from oarlock import ops
from oarlock.core.tensor import Tensor
from oarlock.paddle import tensor as T
from oarlock.paddle._translation.operands import scalar
from oarlock.paddle._translation.table import namesakes, row, rows
from oarlock.paddle.nn import functional as F

namesakes(F, 1, ("hardswish", "mish", "relu", "relu6", "silu", "softsign", "swish"))
namesakes(F, 2, ("swiglu",))

rows(
    celu=lambda x, *, alpha: F.celu(x, alpha),
    elu=lambda x, *, alpha: F.elu(x, alpha),
    gelu=lambda x, *, approximate=False: F.gelu(x, approximate),
    hardshrink=lambda x, *, threshold: F.hardshrink(x, threshold),
    hardsigmoid=lambda x, *, slope, offset: F.hardsigmoid(x, slope, offset),
    hardtanh=lambda x, *, t_min, t_max: F.hardtanh(x, t_min, t_max),
    leaky_relu=lambda x, *, negative_slope: F.leaky_relu(x, negative_slope),
    log_softmax=lambda x, *, axis: F.log_softmax(x, axis),
    logsigmoid=lambda x: F.log_sigmoid(x),
    maxout=lambda x, *, groups, axis=1: F.maxout(x, groups, axis),
    rrelu=lambda x, *, lower, upper, is_test: F.rrelu(x, lower, upper, not is_test),
    selu=lambda x, *, scale, alpha: F.selu(x, scale, alpha),
    soft_relu=lambda x, *, threshold: F.softplus(T.clip(x, -threshold, threshold)),
    softmax=lambda x, *, axis: F.softmax(x, axis),
    softplus=lambda x, *, beta, threshold: F.softplus(x, beta, threshold),
    softshrink=lambda x, *, threshold: F.softshrink(x, threshold),
    tanh_shrink=lambda x: F.tanhshrink(x),
    thresholded_relu=lambda x, *, threshold, value=0.0: F.thresholded_relu(x, threshold, value),
)


@row("prelu")
def _prelu(x: Tensor, alpha: Tensor, *, data_format: str = "NCHW", mode: str = "all") -> Tensor:
    if mode == "element":
        return ops.where(x > 0, x, x * ops.reshape(alpha, (1, *x.spec.shape[1:])))
    return F.prelu(x, T.flatten(alpha), data_format)


@row("dropout")
def _dropout(
    x: Tensor, seed: Any, rate: Tensor | None, *, is_test: bool, mode: str, p: float = 0.5
) -> Tensor:
    """Files of Paddle 3.0 have the rate as the attribute `p`."""
    mode = "downscale_in_infer" if mode == "downgrade_in_infer" else mode
    return F.dropout(x, p if rate is None else scalar(rate), training=not is_test, mode=mode)


@row("fused_dropout_add")
def _dropout_add(x: Tensor, y: Tensor, seed: Any, *, p: float, is_test: bool, mode: str) -> Tensor:
    return _dropout(x, seed, None, is_test=is_test, mode=mode, p=p) + y
