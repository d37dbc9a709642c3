"""Reductions over any set of axes."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from oarlock import loops, ops
from oarlock.core.dim import Dim, Shape, Symbolic, product
from oarlock.core.dtype import FLOATS, INEXACT, REALS, DType, bool_, float64, int32, int64
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Axes, Expr, Operand, Put
from oarlock.ops.rules import require_axes, require_broadcast_to

__all__ = [
    "argmax", "argmin", "as_rows", "euclidean_norm", "reduce_all", "reduce_any", "reduce_max",
    "reduce_mean", "reduce_min", "reduce_prod", "reduce_sum", "sum_to",
]  # fmt: skip


def precise(x: Array) -> Array:
    """`x` in the widest dtype of its kind, so that a reference's long sums lose nothing."""
    return x.astype(_widest(x))


def _widest(x: Array) -> Any:
    return {"f": np.float64, "c": np.complex128}.get(x.dtype.kind, np.int64)


class Reduction(Op):
    """A subclass gives `fold`. With no axes, each element is reduced alone."""

    axes: tuple[int, ...]
    keepdim: bool

    def result_dtype(self, dtype: DType) -> DType:
        return dtype

    def fold(self, value: Expr, along: Axes) -> Expr:
        raise NotImplementedError

    def infer(self, x: Spec) -> Spec:
        require_axes(self.axes, x)
        return x.dense(self.reduced(x.shape, 1, self.keepdim), self.result_dtype(x.dtype))

    def loop(self, at: Axes, x: Operand) -> Put:
        every = loops.axes(x.shape)
        total = self.fold(x[every].widened(), tuple([every[axis] for axis in self.axes]))
        return Put(self.reduced(every, 0, self.keepdim), total)

    def reduced(self, values: tuple[Any, ...], stand_in: int, keep: bool) -> tuple[Any, ...]:
        if keep:
            return tuple([stand_in if at in self.axes else v for at, v in enumerate(values)])
        return tuple([value for at, value in enumerate(values) if at not in self.axes])

    def aligned(self, result: Tensor, x: Spec) -> Tensor:
        """A tensor of the result's shape, made to broadcast against the operand."""
        if self.keepdim or result.spec.rank == 0:
            return result
        return ops.reshape(result, self.reduced(x.shape, 1, True))

    def count(self, shape: Shape) -> Dim:
        return product(shape[axis] for axis in self.axes)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), axes=(1,), keepdim=False)
        yield Sample(draw(3, 37), axes=(0,), keepdim=True)
        yield Sample(draw(2, 3, 5), axes=(0, 2), keepdim=False)
        yield Sample(draw(2, 3), axes=(0, 1), keepdim=False)
        yield Sample(draw(), axes=(), keepdim=False)


class Sum(Reduction):
    def result_dtype(self, dtype: DType) -> DType:
        return int64 if dtype in (bool_, int32) else dtype

    def reference(self, x: Array) -> Array:
        return np.asarray(x.astype(_widest(x), copy=False).sum(self.axes, keepdims=self.keepdim))

    def fold(self, value: Expr, along: Axes) -> Expr:
        return loops.reduce_sum(value.cast(self.result_dtype(value.dtype)), *along)

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        (x,) = call.specs
        return (ops.broadcast_to(self.aligned(grad, x), x.shape),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield from super().samples(draw)
        # A float16 running total of ones stalls at 2048.
        yield Sample(np.ones(5000), axes=(0,), keepdim=False)


class Mean(Reduction):
    """An integer mean is truncated, as in Paddle."""

    def reference(self, x: Array) -> Array:
        values = precise(x) if x.dtype.kind in "fc" else x.astype(np.float64)
        return np.asarray(values.sum(self.axes, keepdims=self.keepdim) / self.count(x.shape))

    def fold(self, value: Expr, along: Axes) -> Expr:
        count = loops.size(product(axis.extent for axis in along), float64)
        return loops.reduce_sum(value.cast(float64), *along) / count

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        (x,) = call.specs
        share = grad / ops.size_of(self.count(x.shape))
        return (ops.broadcast_to(self.aligned(share, x), x.shape),)


class Prod(Reduction):
    def reference(self, x: Array) -> Array:
        return np.asarray(precise(x).prod(self.axes, keepdims=self.keepdim))

    def fold(self, value: Expr, along: Axes) -> Expr:
        return loops.reduce("mul", value.cast(float64) if value.dtype.is_float else value, *along)

    def vjp(self, grad: Tensor, call: Call, x: Tensor) -> Grads:
        # The product of the others, without the division that a zero would break.
        wide = ops.cast(x, float64) if x.spec.dtype.is_float else x  # as in `fold`
        rows = as_rows(wide, self.axes)
        order, last = _last(self.axes, x.spec.rank), rows.spec.rank - 1
        before, after = (
            ops.shifted(ops.cumprod(rows, last, reverse), last, reverse, 1)
            for reverse in (False, True)
        )
        others = ops.reshape(before * after, tuple([x.spec.shape[axis] for axis in order]))
        restored = ops.transpose(others, tuple(map(order.index, range(len(order)))))
        return (restored * self.aligned(grad, x.spec),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 3, 2), axes=(0, 2), keepdim=False)
        yield Sample(np.array([[2.0, 0, 3], [0, 0, 1]]), axes=(1,), keepdim=True)


class EuclideanNorm(Reduction):
    dtypes = FLOATS

    def reference(self, x: Array) -> Array:
        return np.asarray(np.sqrt(np.square(precise(x)).sum(self.axes, keepdims=self.keepdim)))

    def fold(self, value: Expr, along: Axes) -> Expr:
        wide = value.cast(float64)  # float32 squares overflow from 2e19
        return loops.call("sqrt", loops.reduce_sum(wide * wide, *along))

    def vjp(self, grad: Tensor, call: Call, x: Tensor, out: Tensor) -> Grads:
        return (x * self.aligned(grad / ops.where(ops.equal(out, 0), 1, out), x.spec),)


class _Truth(Reduction):
    combine: ClassVar[str] = ""

    def result_dtype(self, dtype: DType) -> DType:
        return bool_

    def fold(self, value: Expr, along: Axes) -> Expr:
        return loops.reduce(self.combine, value.cast(bool_), *along)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(np.round(draw(20, 2)), axes=(1,), keepdim=False)
        yield Sample(np.round(draw(3, 37, low=-0.7, high=0.7)), axes=(0,), keepdim=True)


class AllTrue(_Truth):
    combine = "min"

    def reference(self, x: Array) -> Array:
        return np.asarray(x.all(self.axes, keepdims=self.keepdim))


class AnyTrue(_Truth):
    combine = "max"

    def reference(self, x: Array) -> Array:
        return np.asarray(x.any(self.axes, keepdims=self.keepdim))


class _Extreme(Reduction):
    combine: ClassVar[str] = ""
    dtypes = REALS

    def infer(self, x: Spec) -> Spec:
        result = super().infer(x)
        if self.count(x.shape) == 0:
            got = f"axes {list(self.axes)} of shape {list(x.shape)}"
            raise ValueError(blame(f"the reduced axes must not be empty, but got {got}"))
        return result

    def reference(self, x: Array) -> Array:
        return np.asarray(getattr(np, self.combine)(x, self.axes, keepdims=self.keepdim))

    def fold(self, value: Expr, along: Axes) -> Expr:
        return loops.reduce(self.combine, value, *along)

    def vjp(self, grad: Tensor, call: Call, x: Tensor, out: Tensor) -> Grads:
        hits = ops.logical_or(ops.equal(x, self.aligned(out, x.spec)), ops.not_equal(x, x))
        ties = ops.cast(reduce_sum(hits, self.axes, True), grad.spec.dtype.widened)
        return (ops.where(hits, self.aligned(grad, x.spec) / ties, 0),)


class Max(_Extreme):
    combine = "max"


class Min(_Extreme):
    combine = "min"


class _Location(_Extreme):
    """The position of the first extreme, or NaN, along one axis."""

    def result_dtype(self, dtype: DType) -> DType:
        return int64

    def reference(self, x: Array) -> Array:
        (axis,) = self.axes
        return np.asarray(getattr(np, f"arg{self.combine}")(x, axis, keepdims=self.keepdim))

    def fold(self, value: Expr, along: Axes) -> Expr:
        (axis,) = along
        hit = value.equals(super().fold(value, along)) | value.is_nan()
        is_short = isinstance(axis.extent, int) and axis.extent < 2**31
        dtype = int32 if is_short else int64  # twice the lanes
        place = loops.where(hit, axis.cast(dtype), loops.size(axis.extent, dtype))
        return loops.reduce("min", place, axis).cast(int64)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 37), axes=(1,), keepdim=False)
        yield Sample(np.round(draw(9, 20)), axes=(0,), keepdim=True)


class ArgMax(_Location):
    combine = "max"


class ArgMin(_Location):
    combine = "min"


class SumTo(Op):
    """`sum_to` for symbolic sizes, of which only a run shows whether they are 1."""

    shape: Shape

    dtypes = INEXACT

    def infer(self, x: Spec) -> Spec:
        require_broadcast_to(x.dense(self.shape), x.shape, "shape")
        return x.dense(self.shape)

    def expand(self, x: Tensor) -> Tensor:
        return sum_to(x, self.shape)

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (ops.broadcast_to(grad, call.specs[0].shape),)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(2, 3, 5), shape=(3, 1))


def _entry(kind: type[Reduction]) -> Callable[..., Tensor]:
    def entry(x: Tensor, axes: tuple[int, ...], keepdim: bool = False) -> Tensor:
        return mode()[kind, x.spec, axes, keepdim](x)

    return entry


reduce_sum = _entry(Sum)
reduce_mean = _entry(Mean)
reduce_prod = _entry(Prod)
reduce_max = _entry(Max)
reduce_min = _entry(Min)
reduce_all = _entry(AllTrue)
reduce_any = _entry(AnyTrue)
euclidean_norm = _entry(EuclideanNorm)
argmax = _entry(ArgMax)
argmin = _entry(ArgMin)


def _last(axes: tuple[int, ...], rank: int) -> tuple[int, ...]:
    return (*[axis for axis in range(rank) if axis not in axes], *axes)


def as_rows(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """`x` with `axes` moved to the end and merged into one."""
    moved = ops.transpose(x, _last(axes, x.spec.rank))
    shape, kept = moved.spec.shape, x.spec.rank - len(axes)
    return ops.reshape(moved, (*shape[:kept], product(shape[kept:])))


def stretched_axes(shape: Shape, sizes: Shape) -> tuple[int, ...]:
    """The axes along which a broadcast from `shape` to `sizes` repeats."""
    added = len(sizes) - len(shape)
    stretched = [at for at, size in enumerate(shape, added) if size == 1 and sizes[at] != 1]
    return *range(added), *stretched


def sum_to(x: Tensor, shape: Shape) -> Tensor:
    """Undo a broadcast from `shape`."""
    sizes = x.spec.shape
    if sizes == shape:
        return x
    added = len(sizes) - len(shape)
    if any(isinstance(a, Symbolic) and a != b for a, b in zip(shape, sizes[added:], strict=True)):
        return mode()[SumTo, x.spec, shape](x)
    total = reduce_sum(x, stretched_axes(shape, sizes), not added)
    return total if total.spec.shape == shape else ops.reshape(total, shape)
