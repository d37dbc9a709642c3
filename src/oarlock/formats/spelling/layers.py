"""Rows for products, normalisation and dropout."""

from collections.abc import Sequence
from typing import Any

from oarlock import ops
from oarlock.core.dim import product
from oarlock.core.dtype import uint8
from oarlock.core.spec import Spec
from oarlock.core.tensor import Tensor
from oarlock.formats.spelling.calls import (
    constant,
    filled,
    optional,
    pir,
    pir_results,
    scalar,
    speller,
    spells,
    wanted,
)
from oarlock.ops import batch_norms, masking, norms, products


@spells(products.Matmul)
def _matmul(op: products.Matmul, x: Tensor, y: Tensor, bias: Tensor | None = None) -> Tensor:
    if 0 in x.spec.shape:  # Paddle's predictor leaves a sum of nothing unwritten
        result = ops.zeros(wanted())
    else:
        result = pir("matmul", x, y, transpose_x=op.transpose_x, transpose_y=op.transpose_y)
    return result if bias is None else result + bias


def _spread(values: Tensor, axes: Sequence[int], x: Tensor) -> Tensor:
    if values.spec.is_number:
        return values
    shape = tuple([size if at in axes else 1 for at, size in enumerate(x.spec.shape)])
    return ops.reshape(ops.cast(values, x.spec.dtype), shape)


def _affine(unit: Tensor, weight: Tensor, bias: Tensor, axes: Sequence[int]) -> Tensor:
    unit = unit if constant(weight) == 1 else unit * _spread(weight, axes, unit)
    unit = unit if constant(bias) == 0 else unit + _spread(bias, axes, unit)
    return ops.cast(unit, wanted().dtype)


def flat_parameters(x: Tensor, *operands: Tensor | None) -> list[Tensor | None]:
    dtype = x.spec.dtype
    return [v if v is None else ops.cast(ops.reshape(v, (v.spec.size,)), dtype) for v in operands]


def _are_plain(weight: Tensor, bias: Tensor) -> bool:
    """Whether a number among them only stands for a missing one."""
    pairs = (weight, 1), (bias, 0)
    return all(not x.spec.is_number or constant(x) == usual for x, usual in pairs)


@spells(norms.Normalize, norms.RmsNormalize)
def _normalize(op: norms.Normalize, x: Tensor, weight: Tensor, bias: Tensor) -> Any:
    x, first = ops.widened(x), x.spec.rank - len(op.axes)
    is_trailing = op.axes == op.parameter_axes == tuple(range(first, x.spec.rank))
    is_fixed = isinstance(product(x.spec.shape[first:]), int)
    is_bare = not speller().is_for_file or not (speller().is_used(1) or speller().is_used(2))
    if op.centers and op.axes and is_trailing and is_fixed and is_bare and _are_plain(weight, bias):
        rows = x if first else ops.reshape(x, (1, *x.spec.shape))
        statistics = x.spec.dense(rows.spec.shape[: max(first, 1)])
        operands = rows, *flat_parameters(x, optional(weight), optional(bias))
        settings = {"begin_norm_axis": max(first, 1), "epsilon": op.epsilon}
        out, *others = pir_results(
            "layer_norm", operands, [rows.spec, statistics, statistics], **settings
        )
        out = ops.cast(out if first else ops.reshape(out, x.spec.shape), wanted().dtype)
        return out, *([None, None] if speller().is_for_file else others)
    mean = ops.reduce_mean(x, op.axes, True) if op.centers else None
    centered = x if mean is None else x - mean
    variance = ops.reduce_mean(ops.square(centered), op.axes, True)
    out = _affine(centered * ops.rsqrt(variance + op.epsilon), weight, bias, op.parameter_axes)
    moments = ops.zeros_like(variance) if mean is None else mean, variance
    return out, *[ops.cast(ops.reshape(each, wanted(1).shape), wanted(1).dtype) for each in moments]


def batch_normalized(
    x: Tensor, operands: Sequence[Tensor | None], axis: int, **settings: Any
) -> Any:
    """Paddle's results, from the running mean and variance, the weight and the bias."""
    wide, rank = ops.widened(x), x.spec.rank
    channels = wide.spec.dense((x.spec.shape[axis],))
    is_moved = speller().is_for_file and axis != 1
    if is_moved:  # Paddle's predictor can mistake which axis has the channels
        wide, axis = ops.transpose(wide, (0, axis, *range(1, axis))), 1
    if speller().is_for_file:  # and it crashes without a weight and a bias
        pairs = zip(operands, (0, 1, 1, 0), strict=True)
        operands = [
            filled(n, wide.spec.dtype, channels.shape) if v is None else v for v, n in pairs
        ]
    results = wide.spec, *[channels] * 4, Spec((0,), uint8)
    usual = {
        "momentum": 0.9,
        "trainable_statistics": False,
        "use_global_stats": settings["is_test"],
    }
    settings = usual | settings | {"data_format": "NCHW" if axis == 1 else "NHWC"}
    parameters = [each if each is None else ops.cast(each, wide.spec.dtype) for each in operands]
    out, *others = pir_results("batch_norm_", [wide, *parameters], results, **settings)
    out = ops.transpose(out, (0, *range(2, rank), 1)) if is_moved else out
    return ops.cast(out, wanted().dtype), *others


def _fits_batch_norm(op: Any, x: Tensor, weight: Tensor, bias: Tensor) -> bool:
    has_channels = op.parameter_axes in ((1,), (x.spec.rank - 1,)) and 2 <= x.spec.rank <= 5
    return has_channels and _are_plain(weight, bias)


@spells(batch_norms.BatchNormInference)
def _batch_norm_inference(
    op: Any, x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor
) -> Any:
    axes = op.parameter_axes
    if _fits_batch_norm(op, x, weight, bias):
        operands = mean, variance, optional(weight), optional(bias)
        return batch_normalized(x, operands, axes[0], is_test=True, epsilon=op.epsilon)[0]
    x = ops.widened(x)
    unit = (x - _spread(mean, axes, x)) * ops.rsqrt(_spread(variance, axes, x) + op.epsilon)
    return _affine(unit, weight, bias, axes)


@spells(batch_norms.BatchNorm)
def _batch_norm(op: Any, x: Tensor, weight: Tensor, bias: Tensor, *others: Tensor) -> Any:
    mean, variance, momentum = others
    if not _fits_batch_norm(op, x, weight, bias) or constant(momentum) is None:
        return None
    out, *moved, own_mean, scale, _ = batch_normalized(
        x,
        (mean, variance, optional(weight), optional(bias)),
        op.parameter_axes[0],
        is_test=False,
        epsilon=op.epsilon,
        momentum=constant(momentum),
    )
    if not speller().is_for_file:
        return out, own_mean, scale, *moved
    statistics = own_mean, ops.power(scale, -2) - op.epsilon
    return out, *[ops.cast(each, wanted(1).dtype) for each in statistics], *moved


def dropped(x: Tensor, probability: float, upscales: bool, is_test: bool) -> Tensor:
    mode = "upscale_in_train" if upscales else "downgrade_in_infer"
    operands, results = [x, None, scalar(probability)], [x.spec, x.spec.dense(dtype=uint8)]
    out: Tensor = pir_results("dropout", operands, results, is_test=is_test, mode=mode)[0]
    return out


@spells(masking.Dropout)
def _dropout(op: masking.Dropout, x: Tensor, seed: Tensor, threshold: Tensor, scale: Tensor) -> Any:
    if constant(threshold) is None:
        return None
    return dropped(x, masking.probability_of(constant(threshold)), False, False) * scale
