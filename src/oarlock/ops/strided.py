"""Views that lay strides of their own over an operand: diagonals, windows and free strides."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock import loops, ops
from oarlock.core.dim import Dim, Shape, known_less, minimum
from oarlock.core.dtype import BY_NUMPY
from oarlock.core.errors import blame
from oarlock.core.mode import mode, run
from oarlock.core.op import Call, Grads, Op, View
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Axes, Expr, Operand, Put
from oarlock.ops.rules import replaced, require_axes, require_broadcast_to, require_dtype

__all__ = ["as_strided", "diag_embed", "diagonal", "set_diagonal", "unfold"]


class _Restrided(View):
    """A subclass gives `infer` and `offset`. An element may show more than once."""

    def reference(self, x: Array) -> Array:
        strides = tuple([step // x.itemsize for step in x.strides])
        operand = Spec(x.shape, BY_NUMPY[x.dtype], strides=strides)
        result: Any = self.infer(operand)
        return window(x, self.offset(operand) * x.itemsize, result)

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (self._scattered(ops.zeros(call.specs[0]), grad, adds=True),)

    def put(self, x: Tensor, value: Tensor) -> Tensor:
        return self._scattered(x, value, adds=False)

    def _scattered(self, x: Tensor, value: Tensor, adds: bool) -> Tensor:
        shown = run(self, ops.numbering(x.spec.shape, x.spec.device))
        return ops.scatter_flat(x, shown, value, adds)


def window(x: Array, offset: Dim, layout: Spec) -> Array:
    """The memory from `offset` bytes after the first element of `x`. Nothing checks its bounds."""
    start = x.__array_interface__["data"][0] + offset
    return np.asarray(_Window(x, start, layout)).view(layout.dtype.numpy)


class _Window:
    """Describes memory to NumPy, and keeps its owner alive."""

    def __init__(self, owner: Array, address: Dim, layout: Spec) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "typestr": f"|V{layout.dtype.itemsize}",
            "shape": layout.shape,
            "strides": tuple([stride * layout.dtype.itemsize for stride in layout.strides]),
        }


class Diagonal(_Restrided):
    """The diagonal `shift` places above the main one, as the last axis."""

    shift: int
    rows: int
    columns: int

    def infer(self, x: Spec) -> Spec:
        require_axes([self.rows, self.columns], x)
        kept = [axis for axis in range(x.rank) if axis not in (self.rows, self.columns)]
        height, width = x.shape[self.rows], x.shape[self.columns]
        top, left = self.corner(x)
        shape = *[x.shape[axis] for axis in kept], minimum(height - top, width - left)
        step = x.strides[self.rows] + x.strides[self.columns]
        return x.strided(shape, (*[x.strides[axis] for axis in kept], step))

    def corner(self, x: Spec) -> tuple[Dim, Dim]:
        top, left = max(-self.shift, 0), max(self.shift, 0)
        return minimum(top, x.shape[self.rows]), minimum(left, x.shape[self.columns])

    def offset(self, x: Spec) -> Dim:
        top, left = self.corner(x)
        return top * x.strides[self.rows] + left * x.strides[self.columns]

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        return (self.put(ops.zeros(call.specs[0]), grad),)

    def put(self, x: Tensor, value: Tensor) -> Tensor:
        return mode()[SetDiagonal, x.spec, value.spec, self](x, value)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 2, 5), shift=1, rows=2, columns=0)
        yield Sample(draw(4, 3), shift=-2, rows=0, columns=1)
        yield Sample(draw(2, 2), shift=9, rows=0, columns=1)


class SetDiagonal(Op):
    """A copy of `x` with `value` in the place of a diagonal."""

    view: Diagonal

    def infer(self, x: Spec, value: Spec) -> Spec:
        require_broadcast_to(value, self.view.infer(x).shape, "value")
        require_dtype(value, x.dtype, "value")
        return x.dense()

    def reference(self, x: Array, value: Array) -> Array:
        result = np.array(x)
        self.view.reference(result)[...] = value
        return result

    def loop(self, at: Axes, x: Operand, value: Operand) -> list[Expr | Put]:
        view = self.view
        *batch, step = inside = loops.axes(view.infer(x.spec).shape)
        position: list[Expr] = list(batch)
        for axis, start in sorted(zip((view.rows, view.columns), view.corner(x.spec), strict=True)):
            position.insert(axis, step + start)
        return [x[at], Put(position, value[inside])]

    def vjp(self, grad: Tensor, call: Call) -> Grads:
        for_x = self.view.put(grad, ops.zeros(grad.spec.dense(()))) if call.needs[0] else None
        return for_x, run(self.view, grad) if call.needs[1] else None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 2, 5), draw(2, 2), view=Diagonal(1, 2, 0))
        yield Sample(draw(2, 2), draw(), view=Diagonal(-9, 0, 1))


class Unfold(_Restrided):
    """Windows of `size`, `step` apart along `axis`. The position in a window is the last axis."""

    axis: int
    size: int
    step: int

    def infer(self, x: Spec) -> Spec:
        require_axes([self.axis], x)
        extent, stride = x.shape[self.axis], x.strides[self.axis]
        if self.size < 0 or known_less(extent, self.size):
            raise ValueError(blame(f"`size` must lie in [0, {extent}], but got {self.size}"))
        if self.step < 1:
            raise ValueError(blame(f"`step` must be 1 or more, but got {self.step}"))
        count = (extent - self.size) // self.step + 1
        strides = replaced(x.strides, self.axis, stride * (1 if count == 1 else self.step))
        return x.strided((*replaced(x.shape, self.axis, count), self.size), (*strides, stride))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(7, 2), axis=0, size=3, step=2)


class AsStrided(_Restrided):
    """Any layout over a vector. Strides and `start` count its elements."""

    shape: Shape
    strides: tuple[int, ...]
    start: int

    def infer(self, x: Spec) -> Spec:
        if x.rank != 1 or len(self.strides) != len(self.shape):
            wanted = f"hold a step for each axis of shape {list(self.shape)}"
            raise ValueError(blame(f"`stride` must {wanted}, but got {list(self.strides)}"))
        if x.dense(self.shape).size == 0:
            return x.dense(self.shape)
        pairs = list(zip(self.shape, self.strides, strict=True))
        lowest = self.start + sum((size - 1) * step for size, step in pairs if step < 0)
        highest = self.start + sum((size - 1) * step for size, step in pairs if step > 0)
        if known_less(lowest, 0) or known_less(x.size - 1, highest):
            got = f"elements {lowest} to {highest}"
            raise ValueError(blame(f"the view must stay inside {x.size} elements, but got {got}"))
        # A step that is never taken could be large enough to overflow.
        steps = [(1 if size == 1 else step) * x.strides[0] for size, step in pairs]
        return x.strided(self.shape, tuple(steps))

    def offset(self, x: Spec) -> Dim:
        return 0 if 0 in self.shape else self.start * x.strides[0]

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(9), shape=(3, 2, 2), strides=(2, -1, 0), start=3)


def diagonal(x: Tensor, shift: int, rows: int, columns: int) -> Tensor:
    return mode()[Diagonal, x.spec, shift, rows, columns](x)


def set_diagonal(x: Tensor, value: Tensor, shift: int, rows: int, columns: int) -> Tensor:
    """A copy of `x` with `value` in the place of a diagonal."""
    return Diagonal(shift, rows, columns).put(x, value)


def diag_embed(values: Tensor, shift: int = 0) -> Tensor:
    """Square matrices that are 0 but for one diagonal, which holds the last axis of `values`."""
    *batch, count = values.spec.shape
    side = count + abs(shift)
    zeros = ops.zeros(values.spec.dense((*batch, side, side)))
    return set_diagonal(zeros, values, shift, len(batch), len(batch) + 1)


def unfold(x: Tensor, axis: int, size: int, step: int) -> Tensor:
    return mode()[Unfold, x.spec, axis, size, step](x)


def as_strided(x: Tensor, shape: Shape, strides: tuple[int, ...], start: int) -> Tensor:
    return mode()[AsStrided, x.spec, shape, strides, start](x)
