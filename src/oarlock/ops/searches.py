"""Ops that find positions. They have no `loop`, but the CPU has a kernel that sorts."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from oarlock import ops
from oarlock.core.dim import Dim, known_less, symbol
from oarlock.core.dtype import REALS, int64
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.ops.rules import replaced, require_axes, require_rank, require_shape

__all__ = ["argsort", "argtop", "nonzero", "order_of_rows", "searchsorted"]


class Nonzero(Op):
    """One row of indices for each element that is not zero."""

    def infer(self, x: Spec) -> Spec:
        require_rank(x, 1, "x")
        return x.dense((symbol(), x.rank), int64)

    def reference(self, x: Array) -> Array:
        # Several times faster than np.argwhere, since both steps have vector loops.
        (rest,) = x.astype(bool, copy=False).ravel().nonzero()
        if x.ndim == 1:
            return rest[:, None]
        rows = np.empty((len(rest), x.ndim), np.int64)
        for axis in range(x.ndim - 1, 0, -1):
            outer = rest // x.shape[axis]
            rows[:, axis], rest = rest - outer * x.shape[axis], outer
        rows[:, 0] = rest
        return rows

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(np.round(draw(3, 5)))


class Argsort(Op):
    """Equal elements keep their order, and NaN counts as the largest."""

    axis: int
    descending: bool

    dtypes = REALS

    def infer(self, x: Spec) -> Spec:
        require_axes([self.axis], x)
        return x.dense(dtype=int64)

    def reference(self, x: Array) -> Array:
        if not self.descending:
            return np.argsort(x, self.axis, kind="stable")
        mirrored = np.argsort(np.flip(x, self.axis), self.axis, kind="stable")
        return np.asarray(x.shape[self.axis] - 1 - np.flip(mirrored, self.axis))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(np.round(draw(3, 9)), axis=1, descending=True)
        yield Sample(draw(3, 9), axis=0, descending=False)


class ArgTop(Op):
    """The first `count` positions that `Argsort` gives."""

    axis: int
    descending: bool
    count: Dim

    dtypes = REALS

    def infer(self, x: Spec) -> Spec:
        require_axes([self.axis], x)
        if known_less(x.shape[self.axis], self.count):
            raise ValueError(
                blame(f"`k` must be at most {x.shape[self.axis]}, but got {self.count}")
            )
        return x.dense(replaced(x.shape, self.axis, self.count), int64)

    def reference(self, x: Array) -> Array:
        order = Argsort(self.axis, self.descending).reference(x)
        return np.take(order, np.arange(cast(int, self.count)), self.axis)

    def expand(self, x: Tensor) -> Tensor:
        order = argsort(x, self.axis, self.descending)
        return ops.copy(ops.narrow(order, self.axis, 0, self.count))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(np.round(draw(3, 70)), axis=1, descending=True, count=3)
        yield Sample(draw(3, 9), axis=0, descending=False, count=2)


class OrderOfRows(Op):
    """The positions that sort a matrix's rows as words are sorted. Equal rows keep their order."""

    dtypes = REALS

    def infer(self, x: Spec) -> Spec:
        require_rank(x, 2, "x")
        return x.dense(x.shape[:1], int64)

    def reference(self, x: Array) -> Array:
        return np.asarray(np.lexsort([np.arange(len(x)), *x.T[::-1]]))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(np.round(draw(9, 2, low=0, high=2)))


class Searchsorted(Op):
    """For each value, how many elements of its sorted row are less, or with `right` not greater."""

    right: bool

    dtypes = REALS

    def infer(self, rows: Spec, values: Spec) -> Spec:
        require_rank(rows, 1, "sorted_sequence")
        if rows.rank > 1:
            require_shape(values, rows.shape[:-1] + (values.shape or (1,))[-1:], "values")
        return values.dense(dtype=int64)

    def reference(self, rows: Array, values: Array) -> Array:
        result = np.empty(values.shape, np.int64)
        for at in np.ndindex(rows.shape[:-1]):
            result[at] = np.searchsorted(rows[at], values[at], "right" if self.right else "left")
        return result

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(np.sort(np.round(draw(2, 5))), np.round(draw(2, 3)), right=True)
        yield Sample(np.sort(draw(5)), draw(2, 3), right=False)


def order_of_rows(x: Tensor) -> Tensor:
    return mode()[OrderOfRows, x.spec](x)


def searchsorted(rows: Tensor, values: Tensor, right: bool) -> Tensor:
    return mode()[Searchsorted, rows.spec, values.spec, right](rows, values)


def nonzero(x: Tensor) -> Tensor:
    return mode()[Nonzero, x.spec](x)


def argsort(x: Tensor, axis: int, descending: bool) -> Tensor:
    return mode()[Argsort, x.spec, axis, descending](x)


def argtop(x: Tensor, axis: int, descending: bool, count: Dim) -> Tensor:
    return mode()[ArgTop, x.spec, axis, descending, count](x)
