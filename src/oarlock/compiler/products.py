"""Patterns that move work into the weights and biases of matmuls and convolutions."""

import functools
from collections.abc import Sequence
from typing import Any, cast

from oarlock import ops
from oarlock.compiler.simplify import fold_constants
from oarlock.core.dim import known_less
from oarlock.core.mode import run
from oarlock.core.op import Op
from oarlock.core.tensor import Tensor
from oarlock.ir.program import Operation, Value
from oarlock.ir.rewriter import Rewriter, rewriting
from oarlock.ir.structural import Constant
from oarlock.ops.arithmetic import Add, Multiply, MultiplyByNumber
from oarlock.ops.batch_norms import BatchNormInference
from oarlock.ops.convolution import Conv, ConvInputGrad
from oarlock.ops.products import Matmul
from oarlock.ops.views import Reshape
from oarlock.ops.windows import Window


def sole_source(
    value: Value, kind: type[Op] | tuple[type[Op], ...], by: Rewriter
) -> Operation | None:
    found: Operation | None = by.producer(value, kind)
    return found if by.is_used_once(value) else None


def _is_per_channel(value: Value, product: Value, op: Op) -> bool:
    shape, own = product.spec.shape, value.spec.shape
    axis = 1 if isinstance(op, Conv) else len(shape) - 1
    along_axis = tuple([size if at == axis else 1 for at, size in enumerate(shape)])
    return bool(own) and (1,) * (len(shape) - len(own)) + own == along_axis


def add_as_bias(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    if type(operation.op) is not Add:
        return None
    for product, bias in (operation.operands, operation.operands[::-1]):
        source = sole_source(product, (Matmul, Conv), rewriter)
        if source is None or len(source.operands) > 2 or bias.spec.dtype is not product.spec.dtype:
            continue
        if _is_per_channel(bias, product, source.op):
            row = rewriter.emit(Reshape((bias.spec.size,)), bias)
            return [rewriter.emit(source.op, *source.operands, row)]
    return None


def fold_batch_norm(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    """Scale a convolution's filters instead of its result, where that is the smaller job."""
    norm = operation.op
    if not isinstance(norm, BatchNormInference) or norm.parameter_axes != (1,):
        return None
    result, *statistics = operation.operands
    source = sole_source(result, Conv, rewriter)
    if source is None or result.spec.dtype is not result.spec.dtype.widened:
        return None
    is_constant = all(rewriter.producer(v, Constant) for v in (*source.operands[1:], *statistics))
    if not is_constant and known_less(result.spec.size, source.operands[1].spec.size):
        return None

    def folded(
        gain: Tensor, shift: Tensor, mean: Tensor, variance: Tensor, *given: Tensor
    ) -> Tensor:
        x, filters, *bias = given
        scale = ops.cast(gain * ops.rsqrt(variance + norm.epsilon), x.spec.dtype)
        per_filter = ops.reshape(scale, (*scale.spec.shape, *[1] * (filters.spec.rank - 1)))
        offset = (bias[0] - mean if bias else -mean) * scale + shift
        convolved: Tensor = run(source.op, x, filters * per_filter, ops.cast(offset, x.spec.dtype))
        return convolved

    return [rewriter.traced(folded, *statistics, *source.operands)]


def fold_scale_or_shift(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    """Move a constant factor or term for each channel into a product's constant weights."""
    scales = type(operation.op) in (Multiply, MultiplyByNumber)
    if not scales and type(operation.op) is not Add:
        return None
    for product, constant in (operation.operands, operation.operands[::-1]):
        source, dtype = sole_source(product, (Matmul, Conv), rewriter), product.spec.dtype
        if source is None or operation.results[0].spec.dense() is not product.spec.dense():
            continue
        is_fixed = all(rewriter.producer(v, Constant) for v in (*source.operands[1:], constant))
        is_uniform = constant.spec.size == 1 or _is_per_channel(constant, product, source.op)
        if is_fixed and is_uniform and dtype.is_float and dtype is dtype.widened:
            fold = functools.partial(_scaled if scales else _shifted, cast(Any, source.op))
            return [rewriter.traced(fold, constant, *source.operands)]
    return None


def _scaled(op: Matmul | Conv, factor: Tensor, x: Tensor, weight: Tensor, *bias: Tensor) -> Any:
    after = weight.spec.rank - 1 if isinstance(op, Conv) else int(op.transpose_y)
    scaled = weight * _as_row(factor, after)
    return run(op, x, scaled, *[each * _as_row(factor) for each in bias])


def _shifted(op: Matmul | Conv, term: Tensor, x: Tensor, weight: Tensor, *bias: Tensor) -> Any:
    axis = 0 if isinstance(op, Conv) else -1 - op.transpose_y
    earlier = (
        bias[0] if bias else ops.full((weight.spec.shape[axis],), 0, x.spec.dtype, x.spec.device)
    )
    return run(op, x, weight, earlier + _as_row(term))


def _as_row(x: Tensor, ones_after: int = 0) -> Tensor:
    return x if x.spec.is_number else ops.reshape(x, (x.spec.size, *[1] * ones_after))


def spell_out_batch_norm(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    """With constant statistics, a batch norm is elementwise ops, which fuse."""
    norm = operation.op
    if not isinstance(norm, BatchNormInference):
        return None
    x, *statistics = operation.operands
    if not all(rewriter.producer(v, Constant) and v.spec.dtype is x.spec.dtype for v in statistics):
        return None

    def normalised(x: Tensor, *given: Tensor) -> Tensor:
        gain, shift, mean, variance = (norm.spread(each, x) for each in given)
        return (x - mean) * (gain * ops.rsqrt(variance + norm.epsilon)) + shift

    is_wide = x.spec.dtype is x.spec.dtype.widened
    return [rewriter.traced(normalised, x, *statistics)] if is_wide else None


def upsample_by_pixels(operation: Operation, rewriter: Rewriter) -> Sequence[Value] | None:
    """A transposed convolution whose windows tile the image is one product for all its taps."""
    op = operation.op
    if not isinstance(op, ConvInputGrad) or op.groups > 1 or len(op.windows) != 2:
        return None
    x, weight = operation.operands
    tiles = all(
        window == Window(window.size, window.size) and steps * window.size == extent
        for window, steps, extent in zip(op.windows, x.spec.shape[2:], op.extents, strict=True)
    )
    if not tiles or rewriter.producer(weight, Constant) is None:
        return None

    def upsampled(x: Tensor, weight: Tensor) -> Tensor:
        (batch, _, height, width), (sources, channels, down, across) = (
            x.spec.shape,
            weight.spec.shape,
        )
        by_tap = ops.transpose(weight, (2, 3, 1, 0))
        filters = ops.reshape(by_tap, (down * across * channels, sources, 1, 1))
        pixels = ops.transpose(ops.conv(x, filters, None, (Window(1),) * 2, 1), (0, 2, 3, 1))
        rows = ops.reshape(pixels, (batch, height, width, down, across * channels))
        image = ops.reshape(ops.transpose(rows, (0, 1, 3, 2, 4)), (batch, *op.extents, channels))
        return ops.transpose(image, (0, 3, 1, 2))

    return [rewriter.traced(upsampled, x, weight)]


fold_into_products = rewriting(
    fold_constants,
    add_as_bias,
    fold_batch_norm,
    fold_scale_or_shift,
    spell_out_batch_norm,
    upsample_by_pixels,
)
