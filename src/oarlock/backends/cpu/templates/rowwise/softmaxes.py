"""Softmax, its logarithm and cross entropy along the last axis, with one exponential an element.

for each row:
    find its peak
    sum exp(row - peak), keeping the terms in the result, while the next row is prefetched
    scale or shift the result
"""

from collections.abc import Sequence
from typing import Any, cast

from oarlock.backends.api import Launch
from oarlock.backends.cpu.launcher import bind
from oarlock.backends.cpu.templates.shared import rows
from oarlock.backends.cpu.templates.shared.launching import compiled
from oarlock.backends.cpu.templates.shared.rows import Piece, pieces, row_stride
from oarlock.codegen import vector_maths
from oarlock.codegen.lowered import KernelFunction, Pointer, Value, Variable
from oarlock.codegen.nest import LEAST_CROSSWISE, NARROW
from oarlock.codegen.target import Target
from oarlock.core.dtype import bool_, float32, int64
from oarlock.core.spec import Spec
from oarlock.ops.softmaxes import CrossEntropy, CrossEntropyGrad, LogSoftmax, Softmax

AlongRows = Softmax | LogSoftmax | CrossEntropy | CrossEntropyGrad

_WORK_PER_ELEMENT = 5
_ARITIES: dict[type, int] = {CrossEntropy: 2, CrossEntropyGrad: 3}


def softmax(op: AlongRows, specs: Sequence[Spec]) -> Launch | None:
    x, strides = specs[0], [row_stride(spec) for spec in specs]
    dtypes = [spec.dtype for spec in specs]
    if (
        op.axis != x.rank - 1
        or None in strides
        or dtypes != [float32, int64, float32][: len(specs)]
    ):
        return None
    size, columns = cast(int, x.size), cast(int, x.shape[-1])
    if columns < NARROW and size >= LEAST_CROSSWISE:
        return None
    sizes: Any = [columns, getattr(op, "ignore_index", 0), *strides]
    kernel, buffers = compiled(softmax_kernel, cast(type, type(op))), range(len(specs) + 1)
    return bind(kernel, buffers, sizes, size // columns, _WORK_PER_ELEMENT * size)


def softmax_kernel(kind: type[AlongRows], target: Target) -> KernelFunction:
    f, lanes = KernelFunction(), target.lanes(float32)
    arity = _ARITIES.get(kind, 1)
    columns, ignored, *strides = map(f.size, range(2 + arity))
    failed, start = Variable(f.constant(False, bool_)), f.constant(0)
    # Only a softmax itself shows terms that are nearly subnormal.
    exp = vector_maths.exp if kind is Softmax else vector_maths.quick_exp

    def total_of(x: Pointer, peak: Value, out: Pointer) -> Value:
        def terms(piece: Piece) -> list[Value]:
            piece.prefetch(x + strides[0])
            term = exp(piece.load(x) - peak)
            if kind in (Softmax, CrossEntropyGrad):
                piece.store(out, term)
            return [term]

        return rows.totals(columns, lanes, terms, [float32])[0].convert(float32)

    for row in f.range(f.first, f.last):
        x = f.buffer(0, float32) + row * strides[0]
        out = f.buffer(arity, float32) + (row if kind is CrossEntropy else row * columns)
        peak = rows.peak_of(x, columns, lanes)

        total = total_of(x, peak, out)
        if kind is Softmax:
            share = 1 / total
            for piece in pieces(start, columns, lanes):
                piece.store(out, piece.load(out) * share)
        elif kind is LogSoftmax:
            log_total = vector_maths.log(total)
            for piece in pieces(start, columns, lanes):
                piece.store(out, piece.load(x) - peak - log_total)
        else:
            label = (f.buffer(1, int64) + row * strides[1]).load()
            counts, is_class = label.differs(ignored), (label >= 0) & (label < columns)
            place = is_class.select(label, 0)
            if kind is CrossEntropy:
                failed.value |= counts & ~is_class
                out.store(counts.select(vector_maths.log(total) - ((x + place).load() - peak), 0))
            else:
                grad, share = (f.buffer(2, float32) + row * strides[2]).load(), 1 / total
                own = ((out + place).load() * share - 1) * grad
                for piece in pieces(start, columns, lanes):
                    piece.store(out, counts.select(piece.load(out) * share * grad, 0))
                with f.when(counts & is_class):
                    (out + place).store(own)
    f.result = failed.value.convert(int64)
    return f
