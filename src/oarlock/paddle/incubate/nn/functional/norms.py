"""RMS and layer normalisation, after a bias and a residual."""

from oarlock import ops
from oarlock.core.dim import may_equal, product
from oarlock.core.errors import blame
from oarlock.core.tensor import Tensor, detached
from oarlock.paddle import _args as args
from oarlock.paddle._floats import not_complex
from oarlock.paddle._public import public
from oarlock.paddle.framework import checks
from oarlock.paddle.incubate.nn.functional.epilogues import PACKAGE, finished, plus

__all__ = ["fast_ln", "fast_rms_norm", "fused_layer_norm", "fused_rms_norm", "fused_rms_norm_ext"]


def _rows(x: Tensor, begin_norm_axis: int) -> Tensor:
    """`x` widened, with a row for each group that is normalised together."""
    if not args.tensor(x, "x").spec.dtype.is_float:
        raise RuntimeError(blame(f"`x` must hold floats, but got {x.spec.dtype.label}"))
    shape = x.spec.shape
    first = args.axis(begin_norm_axis, len(shape), "begin_norm_axis")
    return ops.reshape(ops.widened(x), (product(shape[:first]), product(shape[first:])))


def _fitted(values: Tensor | None, rows: Tensor, name: str, whole: bool = False) -> Tensor | None:
    """`values` in the dtype of `rows`, and in the shape of one row or of the `whole`."""
    if values is None:
        return None
    shape = rows.spec.shape if whole else rows.spec.shape[1:]
    if not may_equal(args.tensor(values, name).spec.size, product(shape)):
        got = list(values.spec.shape)
        raise ValueError(blame(f"`{name}` must have shape {list(shape)}, but got {got}"))
    return ops.reshape(ops.cast(not_complex(values, name), rows.spec.dtype), shape)


def _like(rows: Tensor, x: Tensor) -> Tensor:
    return ops.reshape(ops.cast(rows, x.spec.dtype), x.spec.shape)


def _moments(rows: Tensor) -> tuple[Tensor, Tensor]:
    rows = detached(rows)
    mean = ops.reduce_mean(rows, (1,))
    return mean, ops.reduce_mean(ops.square(rows - mean[:, None]), (1,))


@public(PACKAGE)
def fused_rms_norm(
    x: Tensor,
    norm_weight: Tensor,
    norm_bias: Tensor | None,
    epsilon: float,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor | None]:
    """The RMS norm of x + bias + residual, and that sum, or None if there is no `residual`."""
    rows = _rows(x, begin_norm_axis)
    rows = plus(rows, _fitted(bias, rows, "bias"), "bias")
    rows = plus(rows, _fitted(residual, rows, "residual", whole=True), "residual")
    weight, epsilon = _fitted(norm_weight, rows, "norm_weight"), checks.real(epsilon, "epsilon")
    normed = ops.rms_normalize(rows, weight, (1,), epsilon)
    normed = plus(normed, _fitted(norm_bias, rows, "norm_bias"), "norm_bias")
    quantisation = quant_scale, quant_round_type, quant_max_bound, quant_min_bound
    result = ops.reshape(finished(normed, x.spec.dtype, *quantisation), x.spec.shape)
    return result, None if residual is None else _like(rows, x)


@public(PACKAGE)
def fused_layer_norm(
    x: Tensor,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    epsilon: float,
    residual_alpha: float = 1.0,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
    """The layer norm of x + bias + residual_alpha * residual, that sum, its means and variances.

    The sum is None without a `residual`. With neither `norm_weight` nor `norm_bias`, the first
    result is the sum too.
    """
    rows = _rows(x, begin_norm_axis)
    rows = plus(rows, _fitted(bias, rows, "bias"), "bias")
    if (skipped := _fitted(residual, rows, "residual", whole=True)) is not None:
        rows = rows + skipped * checks.real(residual_alpha, "residual_alpha")
    normed = rows
    if norm_weight is not None or norm_bias is not None:
        affine = _fitted(norm_weight, rows, "norm_weight"), _fitted(norm_bias, rows, "norm_bias")
        normed = ops.normalize(rows, *affine, (1,), (1,), checks.real(epsilon, "epsilon"))
    quantisation = quant_scale, quant_round_type, quant_max_bound, quant_min_bound
    result = ops.reshape(finished(normed, x.spec.dtype, *quantisation), x.spec.shape)
    return result, None if residual is None else _like(rows, x), *_moments(rows)


@public(PACKAGE)
def fast_ln(
    x: Tensor, scale: Tensor, bias: Tensor, epsilon: float = 1e-05
) -> tuple[Tensor, Tensor, Tensor]:
    """The layer norm over the last axis, and each row's mean and inverse standard deviation."""
    result, _, mean, variance = fused_layer_norm(x, scale, bias, epsilon, begin_norm_axis=-1)
    return result, mean, ops.rsqrt(variance + epsilon)


@public(PACKAGE, synonyms=("fast_rms_norm",))
def fused_rms_norm_ext(
    x: Tensor, scale: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The RMS norm over the last axis, and the inverse of each row's root mean square."""
    result, _ = fused_rms_norm(x, scale, None, epsilon, -1)
    return result, ops.rsqrt(ops.reduce_mean(ops.square(detached(_rows(x, -1))), (1,)) + epsilon)
