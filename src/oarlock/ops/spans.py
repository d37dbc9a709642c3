"""Maxima over spans whose ends come from tables: adaptive, fractional and region pooling."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oarlock import loops
from oarlock.core.dim import Shape
from oarlock.core.dtype import FLOATS, int64
from oarlock.core.mode import mode
from oarlock.core.op import Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec, dense_strides
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Axes, Axis, Expr, Operand
from oarlock.ops.rules import require_indices, require_rank, require_shape
from oarlock.ops.windows import trailing

__all__ = ["span_argmax"]

_NOWHERE = 2**62


class SpanArgmax(Op):
    """Where in its channel each cell's first maximum, or NaN, lies: -1 for a cell without pixels.

    `x` is [batch, channels, *spatial], and row r of the result looks at image `images[r]`. Each
    spatial axis has a table [rows, 2, cells] of starts and ends. `reach` limits their distance.
    """

    reach: Shape

    dtypes = FLOATS
    differentiable = 0

    def infer(self, x: Spec, images: Spec, *spans: Spec) -> Spec:
        require_rank(x, len(spans) + 2, "x")
        require_shape(x, x.shape[: len(self.reach) + 2], "x")
        require_shape(images, (images.size,), "images")
        for table in (images, *spans):
            require_indices(table, "spans")
        for table in spans:
            require_rank(table, 3, "spans")
            require_shape(table, (images.size, 2, table.shape[2]), "spans")
        return x.dense((images.size, x.shape[1], *[table.shape[2] for table in spans]), int64)

    def reference(self, x: Array, images: Array, *spans: Array) -> Array:
        cells = [table.shape[2] for table in spans]
        result = np.full((len(images), x.shape[1], *cells), -1)
        flat = np.arange(math.prod(x.shape[2:])).reshape(x.shape[2:])
        for row, *cell in np.ndindex(len(images), *cells):
            ends = [table[row, :, at] for table, at in zip(spans, cell, strict=True)]
            box: Any = [
                slice(max(start, 0), max(min(end, start + reach), 0))
                for (start, end), reach in zip(ends, self.reach, strict=True)
            ]
            places = flat[*box].ravel()
            if places.size and 0 <= images[row] < len(x):
                values = x[images[row]][trailing(box)].reshape(x.shape[1], places.size)
                result[row, :, *cell] = places[values.argmax(1)]
        return result

    def loop(self, at: Axes, x: Operand, images: Operand, *spans: Operand) -> Expr:
        row, channel, *cells = at
        image = images[(row,)].cast(int64)
        taps = [Axis(reach, short=True) for reach in self.reach]
        places, inside = [], loops.within(image, x.shape[0])
        for table, cell, tap, extent in zip(spans, cells, taps, x.shape[2:], strict=True):
            places.append(tap + table[row, 0, cell])
            inside &= loops.within(places[-1], extent) & (
                places[-1] < table[row, 1, cell].cast(int64)
            )
        value = x.guarded((image, channel, *places), inside).widened()
        best = loops.reduce_max(loops.where(inside, value, -math.inf), *taps)
        pairs = zip(places, dense_strides(x.shape[2:]), strict=True)
        flat = sum((place * stride for place, stride in pairs), loops.as_index(0))
        hit = inside & (value.equals(best) | value.is_nan())
        first = loops.reduce("min", loops.where(hit, flat, loops.constant(_NOWHERE, int64)), *taps)
        return loops.where(first < _NOWHERE, first, -1)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        rows, columns = (np.sort(draw.indices(4, 2, n, low=-1, below=8), 1) for n in (3, 9))
        yield Sample(draw(2, 3, 5, 6), np.array([1, 0, 2, 1]), rows, columns, reach=(5, 3))


def span_argmax(x: Tensor, images: Tensor, spans: Sequence[Tensor], reach: Shape) -> Tensor:
    operands = x, images, *spans
    return mode()[SpanArgmax, *[each.spec for each in operands], reach](*operands)
