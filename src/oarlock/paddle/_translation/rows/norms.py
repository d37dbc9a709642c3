"""Normalisation."""

from typing import Any

from oarlock import ops
from oarlock.core.mode import mode
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle import tensor as T
from oarlock.paddle._translation.operands import modest
from oarlock.paddle._translation.table import row, rows
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.functional.geometry import along_axis

_MOST_POWER_STEPS = 1000

rows(
    group_norm=lambda x, scale, bias, *, epsilon, groups, data_format="NCHW": F.group_norm(
        x, groups, epsilon, scale, bias, _layout(x, data_format)
    ),
    instance_norm=lambda x, scale, bias, *, epsilon: F.instance_norm(
        x, weight=scale, bias=bias, eps=epsilon
    ),
    lrn=lambda x, *, n, k, alpha, beta, data_format="NCHW": F.local_response_norm(
        x, modest(n), alpha * n, beta, k, _layout(x, data_format)
    ),
    norm=lambda x, *, axis, epsilon: x / T.sqrt(T.sum(T.square(x), axis, keepdim=True) + epsilon),
)


def _layout(x: Tensor, data_format: str) -> str:
    spatial = ("", "L", "HW", "DHW")[x.spec.rank - 2]
    return f"N{spatial}C" if data_format.endswith("C") else f"NC{spatial}"


@row("batch_norm", "sync_batch_norm")
def _batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    *,
    is_test: bool,
    epsilon: float,
    momentum: float = 0.9,
    data_format: str = "NCHW",
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
) -> tuple[Tensor, ...]:
    uses_batch = not use_global_stats and (trainable_statistics or not is_test)
    if uses_batch and not mode().records:  # inference leaves the running statistics alone
        mean, variance = ops.copy(mean), ops.copy(variance)
    layout = _layout(x, data_format)
    y = F.batch_norm(x, mean, variance, scale, bias, uses_batch, momentum, epsilon, layout)
    return y, mean, variance


@row("layer_norm")
def _layer_norm(
    x: Tensor, scale: Any, bias: Any, *, epsilon: float, begin_norm_axis: int
) -> Tensor:
    shape: Any = x.spec.shape[begin_norm_axis:]
    scale, bias = (None if each is None else T.flatten(each) for each in (scale, bias))
    return F.layer_norm(x, shape, scale, bias, epsilon)


@row("rms_norm", "fused_rms_norm_ext")
def _rms_norm(x: Tensor, scale: Any, *, epsilon: float, normalized_shape: Any = ()) -> Any:
    shape: Any = normalized_shape or x.spec.shape[-1:]
    return F.rms_norm(x, shape, scale, epsilon)


@row("affine_channel")
def _affine(x: Tensor, scale: Tensor, bias: Tensor, *, data_layout: str = "NCHW") -> Tensor:
    rank = x.spec.rank
    axis = rank - 1 if data_layout == "NHWC" else 1
    return x * along_axis(scale, axis, rank) + along_axis(bias, axis, rank)


@row("spectral_norm")
def _spectral_norm(
    weight: Tensor, u: Tensor, v: Tensor, *, dim: int, power_iters: int, eps: float
) -> Tensor:
    if power_iters > _MOST_POWER_STEPS:
        raise ValueError(f"`power_iters` must be {_MOST_POWER_STEPS} at most, but is {power_iters}")
    across = args.axis_of(weight, dim)
    matrix = ops.as_rows(weight, tuple(a for a in range(weight.spec.rank) if a != across))

    def unit(vector: Tensor) -> Tensor:
        return vector / (T.norm(vector) + eps)

    for _ in range(power_iters):
        v = unit(ops.matmul(u, detached(matrix)))
        u = unit(ops.matmul(detached(matrix), v))
    return weight / ops.matmul(u, ops.matmul(matrix, v))
