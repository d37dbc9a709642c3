"""Layer and RMS norms over the last axes, and their gradients, in two passes over each row.

The gradient sums those of the weight and the bias for a block of rows on the way, and then adds
the blocks up. Only the sizes decide the blocks.
"""

import functools
import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import loops
from oarlock.backends.api import Launch
from oarlock.backends.cpu.buffers import new_stages
from oarlock.backends.cpu.kernels import compile_kernel
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.templates.shared.launching import compiled
from oarlock.backends.cpu.templates.shared.rows import Piece, pieces, row_stride, totals
from oarlock.codegen.lowered import KernelFunction, Pointer, Value
from oarlock.codegen.target import Target
from oarlock.core.dtype import float32, float64
from oarlock.core.spec import Spec
from oarlock.ops.norms import Normalize, NormalizeGrad
from oarlock.ops.reductions import Sum

_BLOCKS = 64
_LEAST_BLOCK_ROWS = 16
_MOST_BLOCK_ROWS = 256  # their float32 sums stay accurate
_LEAST_BLOCK_ELEMENTS = 16384
_VECTORS = 2


def layer_norm(op: Normalize, specs: Sequence[Spec]) -> Launch | None:
    x, *parameters = specs
    if (sizes := _sizes(op, [x], parameters)) is None:
        return None
    kernel = compiled(norm_kernel, op.centers, *[each.is_number for each in parameters])
    return bind(kernel, range(6), sizes, sizes[0], 3 * sizes[0] * sizes[1])


def layer_norm_gradient(op: NormalizeGrad, specs: Sequence[Spec]) -> Launch | None:
    x, weight, grad, *statistics = specs
    sizes = _sizes(op, [x, grad], [weight])
    if sizes is None or not all(each.is_dense and each.dtype is float64 for each in statistics):
        return None
    rows, columns = sizes[:2]
    least = max(_LEAST_BLOCK_ROWS, _LEAST_BLOCK_ELEMENTS // columns)
    block = min(max(rows // _BLOCKS, least), _MOST_BLOCK_ROWS)
    kernel, blocks = (
        compiled(norm_gradient_kernel, op.centers, weight.is_number),
        -(-rows // block),
    )
    launch = bind(kernel, range(8), [*sizes, block], blocks, 5 * rows * columns)
    if blocks == 1:
        return launch
    stages, partial = new_stages(), x.dense((blocks, columns))
    parts = [stages.temporary(partial) for _ in range(2)]
    (total,) = loops.kernels_of(Sum((0,), False), [partial], [x.dense((columns,))])
    stages.add(launch, *range(6), *parts)
    for result, part in enumerate(parts, 6):
        stages.add(compile_kernel(total), part, result)
    return stages


def _sizes(
    op: Normalize | NormalizeGrad, tensors: Sequence[Spec], parameters: Sequence[Spec]
) -> list[int] | None:
    """The rows, the columns, epsilon's bits and the tensors' strides, if the kernels apply."""
    shape: Any = tensors[0].shape
    count = len(op.axes)
    if not count or not op.axes == op.parameter_axes == tuple(
        range(len(shape) - count, len(shape))
    ):
        return None
    columns, strides = math.prod(shape[-count:]), [row_stride(x, count) for x in tensors]
    fits = all(x.dtype is float32 for x in tensors) and all(
        x.dtype is (float64 if x.is_number else float32) and x.is_dense for x in parameters
    )
    if not fits or None in strides:
        return None
    (epsilon,) = struct.unpack("q", struct.pack("d", op.epsilon))
    return [math.prod(shape[:-count]), columns, epsilon, *[stride or 0 for stride in strides]]


def _parameter(f: KernelFunction, buffer: int, is_number: bool) -> Callable[[Piece], Value]:
    if is_number:
        value = f.buffer(buffer, float64).load().convert(float32)
        return lambda piece: value
    return functools.partial(Piece.load, row=f.buffer(buffer, float32))


class _Row:
    """A row of `x` with its statistics. Half the mean is subtracted in two parts, as in the op."""

    def __init__(self, f: KernelFunction, x: Pointer, mean: Value, variance: Value) -> None:
        half = mean * 0.5
        self._x, self._high = x, half.convert(float32)
        self._low = (half - self._high.convert(float64)).convert(float32)
        spread = variance + f.size(2).bits_as(float64)
        self.scale = (1 / spread.apply("sqrt", spread)).convert(float32)

    def unit(self, piece: Piece) -> Value:
        return (piece.load(self._x).multiply_add(0.5, -self._high) - self._low) * (self.scale * 2)


def _moments(x: Pointer, columns: Value, centers: bool, lanes: int) -> tuple[Value, Value]:
    """In float64 and around the first element, one pass loses no digit that matters."""
    first, count = x.load().convert(float64), columns.convert(float64)
    origin = (abs(first) < math.inf).select(first, 0)

    def terms(piece: Piece) -> list[Value]:
        value = piece.load(x).convert(float64)
        return [value * value] if not centers else [(gap := value - origin) * gap, gap]

    squares, *plain = totals(columns, lanes, terms, [float64] * (1 + centers), _VECTORS)
    if not centers:
        return first.like(0), squares / count
    shift = plain[0] / count
    return origin + shift, abs(squares / count - shift * shift)


def norm_kernel(centers: bool, no_weight: bool, no_bias: bool, target: Target) -> KernelFunction:
    f, lanes = KernelFunction(), target.lanes(float32)
    columns, stride = f.size(1), f.size(3)
    weight, bias = _parameter(f, 1, no_weight), _parameter(f, 2, no_bias)
    for at in f.range(f.first, f.last):
        x, out = f.buffer(0, float32) + at * stride, f.buffer(3, float32) + at * columns
        moments = _moments(x, columns, centers, lanes)
        for buffer, moment in enumerate(moments, 4):
            (f.buffer(buffer, float64) + at).store(moment)
        row = _Row(f, x, *moments)
        for piece in pieces(f.constant(0), columns, lanes, _VECTORS):
            piece.prefetch(x + stride)
            piece.store(out, row.unit(piece).multiply_add(weight(piece), bias(piece)))
    return f


def norm_gradient_kernel(centers: bool, no_weight: bool, target: Target) -> KernelFunction:
    f, lanes = KernelFunction(), target.lanes(float32)
    rows, columns, _, x_stride, grad_stride, block = map(f.size, range(6))
    weight, start = _parameter(f, 1, no_weight), f.constant(0)

    def differentiate(at: Value, for_parameters: list[Pointer]) -> None:
        x, grad = f.buffer(0, float32) + at * x_stride, f.buffer(2, float32) + at * grad_stride
        row = _Row(f, x, *[(f.buffer(buffer, float64) + at).load() for buffer in (3, 4)])

        def terms(piece: Piece) -> list[Value]:
            upstream, unit = piece.load(grad), row.unit(piece)
            for sums, term in zip(for_parameters, (upstream * unit, upstream), strict=True):
                piece.store(sums, piece.load(sums) + term)
            weighted = upstream * weight(piece)
            return [weighted * unit, weighted]

        sums = totals(columns, lanes, terms, [float32] * 2, _VECTORS)
        along, level = ((total / columns.convert(float64)).convert(float32) for total in sums)
        for piece in pieces(start, columns, lanes, _VECTORS):
            piece.prefetch(x + x_stride)
            piece.prefetch(grad + grad_stride)
            flat = piece.load(grad) * weight(piece) - (level if centers else 0)
            for_x = f.buffer(5, float32) + at * columns
            piece.store(for_x, row.unit(piece).multiply_add(-along, flat) * row.scale)

    for item in f.range(f.first, f.last):
        for_parameters = [f.buffer(buffer, float32) + item * columns for buffer in (6, 7)]
        for piece in pieces(start, columns, lanes, 1):
            for sums in for_parameters:
                piece.store(sums, f.constant(0, float32, lanes))
        for at in f.range(item * block, rows.minimum((item + 1) * block)):
            differentiate(at, for_parameters)
    return f
