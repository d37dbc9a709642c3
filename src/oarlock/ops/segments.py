"""Reductions of the elements of a vector that share a segment number."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim
from oarlock.core.dtype import REALS, int64
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.gathers import require_in_range
from oarlock.ops.reductions import precise
from oarlock.ops.rules import require_indices, require_shape

__all__ = ["segment_max", "segment_min", "segment_prod", "segment_sum"]


class _Segmented(Op):
    """One result for each of `count` segments. That of a segment without elements is 0."""

    count: Dim

    combine: ClassVar[Any] = None

    def infer(self, values: Spec, segments: Spec) -> Spec:
        require_indices(segments, "segments")
        require_shape(values, (values.size,), "values")
        require_shape(segments, values.shape, "segments")
        return values.dense((self.count,))

    def reference(self, values: Array, segments: Array) -> Array:
        count: Any = self.count
        require_in_range(segments, count, wraps=False)
        order = np.argsort(segments, kind="stable")
        used, starts = np.unique(segments[order], return_index=True)
        result = precise(np.zeros(count, values.dtype))
        result[used] = self.combine.reduceat(precise(values[order]), starts)
        return result

    def totals(self, values: Tensor, segments: Tensor) -> Tensor:
        """For each element, the sum of `values` over its segment."""
        return ops.take_along(segment_sum(values, segments, self.count), segments, 0)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(9), draw.indices(9, below=4), count=5)


class SegmentProd(_Segmented):
    combine = np.multiply

    def vjp(self, grad: Tensor, call: Call, values: Tensor, segments: Tensor) -> Grads:
        # The product of the others, with the zeros among them kept out of the division.
        is_zero = ops.equal(values, 0)
        regular, zero = ops.where(is_zero, 1, values), ops.where(is_zero, values, 0)
        weighted = grad * segment_prod(regular, segments, self.count)
        flags = ops.cast(is_zero, int64)
        other_zeros = self.totals(flags, segments) - flags
        lone_zero = ops.where(ops.equal(other_zeros, 1), self.totals(zero, segments) - zero, 0)
        factor = ops.where(ops.equal(other_zeros, 0), 1, lone_zero)
        return ops.take_along(weighted, segments, 0) / regular * factor, None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield from super().samples(draw)
        yield Sample(np.array([2.0, 0, 3, 0, 0, 2]), np.array([0, 0, 0, 1, 1, 1]), count=2)


class _SegmentExtreme(_Segmented):
    dtypes = REALS

    def vjp(self, grad: Tensor, call: Call, values: Tensor, segments: Tensor, out: Tensor) -> Grads:
        extremes = ops.take_along(out, segments, 0)
        hits = ops.logical_or(ops.equal(values, extremes), ops.not_equal(values, values))
        ties = self.totals(ops.cast(hits, grad.spec.dtype.widened), segments)
        return ops.where(hits, ops.take_along(grad, segments, 0) / ties, 0), None


class SegmentMax(_SegmentExtreme):
    combine = np.maximum


class SegmentMin(_SegmentExtreme):
    combine = np.minimum


def segment_sum(values: Tensor, segments: Tensor, count: Dim) -> Tensor:
    return ops.put_along(ops.zeros(values.spec.dense((count,))), segments, values, 0)


def segment_prod(values: Tensor, segments: Tensor, count: Dim) -> Tensor:
    return mode()[SegmentProd, values.spec, segments.spec, count](values, segments)


def segment_max(values: Tensor, segments: Tensor, count: Dim) -> Tensor:
    return mode()[SegmentMax, values.spec, segments.spec, count](values, segments)


def segment_min(values: Tensor, segments: Tensor, count: Dim) -> Tensor:
    return mode()[SegmentMin, values.spec, segments.spec, count](values, segments)
