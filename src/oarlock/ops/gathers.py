"""Reading and writing at positions that come from data. Every position is checked."""

from collections.abc import Iterator

import numpy as np

from oarlock import loops, ops
from oarlock.core.dim import Dim, Shape, UndecidedError
from oarlock.core.dtype import REALS, int64
from oarlock.core.errors import blame
from oarlock.core.mode import mode
from oarlock.core.op import Call, Grads, Op
from oarlock.core.samples import Draw, Sample
from oarlock.core.spec import Spec
from oarlock.core.tensor import Array, Tensor
from oarlock.loops import Axes, Expr, Operand, Position, Put
from oarlock.ops.pointwise import Binary
from oarlock.ops.rules import (
    replaced,
    require_axes,
    require_broadcast_to,
    require_dtype,
    require_indices,
    require_rank,
    require_shape,
)

__all__ = ["from_the_end", "gather_nd", "put_along", "scatter_flat", "scatter_nd", "take_along"]


class IndexOutOfRange(IndexError, ValueError, RuntimeError):
    """Paddle raises any of these classes for this, depending on the API."""


def require_in_range(index: Array, size: int, wraps: bool) -> None:
    low = -size if wraps else 0
    wrong = index[(index < low) | (index >= size)]
    if wrong.size:
        raise IndexOutOfRange(blame(f"an index must lie in [{low}, {size}), but got {wrong[0]}"))


class _ByRows(Op):
    """Each row of `index` addresses the leading axes of `x`. With `wraps`, -1 is the last."""

    wraps: bool

    def picked_shape(self, x: Spec, index: Spec) -> Shape:
        require_indices(index, "index")
        require_rank(index, 1, "index")
        depth = index.shape[-1]
        if not isinstance(depth, int):
            raise UndecidedError(blame("the last axis of `index` must have a fixed size"))
        if depth > x.rank:
            wanted = f"have a size of at most {x.rank}, the rank of `x`"
            raise ValueError(blame(f"the last axis of `index` must {wanted}, but got {depth}"))
        return index.shape[:-1] + x.shape[depth:]

    def numpy_index(self, x: Array, index: Array) -> tuple[Array, ...]:
        """An index into `x[None]`: the extra axis gives rows without entries their shape."""
        columns = [index[..., axis] for axis in range(index.shape[-1])]
        for column, size in zip(columns, x.shape, strict=False):
            require_in_range(np.asarray(column), size, self.wraps)
        return np.zeros(index.shape[:-1], np.intp), *columns

    def locate(self, at: Axes, x: Operand, index: Operand) -> tuple[Position, Expr | None]:
        row, inside = at[: index.rank - 1], at[index.rank - 1 :]
        columns = [
            loops.checked(index[*row, axis], x.shape[axis], self.wraps)
            for axis in range(x.rank - len(inside))
        ]
        return (*[place for place, _ in columns], *inside), loops.all_of([ok for _, ok in columns])


class GatherNd(_ByRows):
    def infer(self, x: Spec, index: Spec) -> Spec:
        return x.dense(self.picked_shape(x, index))

    def reference(self, x: Array, index: Array) -> Array:
        return x[None][self.numpy_index(x, index)]

    def loop(self, at: Axes, x: Operand, index: Operand) -> Expr:
        return x.guarded(*self.locate(at, x, index))

    def vjp(self, grad: Tensor, call: Call, index: Tensor) -> Grads:
        return scatter_nd(ops.zeros(call.specs[0]), index, grad, True, self.wraps), None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(4, 19), draw.indices(2, 3, 1, below=4), wraps=False)
        yield Sample(draw(4, 5), draw.indices(21, 2, low=-4, below=4), wraps=True)
        yield Sample(draw(2, 3), draw.indices(4, 0, below=1), wraps=True)


class ScatterNd(_ByRows):
    """A copy of `x` with `updates` added at, or put in the place of, the indexed slices."""

    adds: bool

    def infer(self, x: Spec, index: Spec, updates: Spec) -> Spec:
        require_broadcast_to(updates, self.picked_shape(x, index), "updates")
        require_dtype(updates, x.dtype, "updates")
        return x.dense()

    def reference(self, x: Array, index: Array, updates: Array) -> Array:
        result = np.array(x)
        if self.adds:
            np.add.at(result[None], self.numpy_index(x, index), updates)
        else:
            result[None][self.numpy_index(x, index)] = updates
        return result

    def loop(self, at: Axes, x: Operand, index: Operand, updates: Operand) -> list[Expr | Put]:
        picked = loops.axes(self.picked_shape(x.spec, index.spec))
        position, valid = self.locate(picked, x, index)
        put = Put(position, updates[picked], "add" if self.adds else "set", valid, picked)
        return [x[at], put]

    def vjp(self, grad: Tensor, call: Call, index: Tensor) -> Grads:
        if grad.spec.size == 0:  # as in Paddle, writes to an empty tensor are dropped unchecked
            return grad, None, ops.zeros(call.specs[2].dense())
        for_x, for_updates = grad, gather_nd(grad, index, self.wraps) if call.needs[2] else None
        if not self.adds and call.needs[0]:
            zero = ops.full((), 0, grad.spec.dtype, grad.spec.device)
            for_x = scatter_nd(grad, index, zero, False, self.wraps)
        if not self.adds and for_updates is not None:
            for_updates = ops.where(self._survivors(grad.spec, index), for_updates, 0)
        return for_x, None, for_updates

    def _survivors(self, x: Spec, index: Tensor) -> Tensor:
        """Which rows of `index` no later row overwrites, shaped to broadcast over their slices."""
        *rows, depth = index.spec.shape
        assert isinstance(depth, int)
        serial = ops.numbering(tuple(rows), x.device)
        empty = ops.full(x.shape[:depth], 0, int64, x.device)
        last = gather_nd(scatter_nd(empty, index, serial, False, self.wraps), index, self.wraps)
        return ops.reshape(ops.equal(last, serial), (*rows, *[1] * (x.rank - depth)))

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        for adds in (True, False):
            repeated = draw.indices(6, 1, below=3)
            yield Sample(draw(4, 19), repeated, draw(6, 19), wraps=False, adds=adds)
            pairs = draw.indices(21, 2, low=-4, below=4)
            yield Sample(draw(4, 5), pairs, draw(21), wraps=True, adds=adds)


class ScatterInto(_ByRows):
    """Puts `updates` in the place of the indexed slices of `x` itself."""

    differentiable = 0
    updates = {0: 0}

    def infer(self, x: Spec, index: Spec, updates: Spec) -> Spec:
        ScatterNd(self.wraps, False).infer(x, index, updates)
        return x

    def reference(self, x: Array, index: Array, updates: Array) -> Array:
        return ScatterNd(self.wraps, False).reference(x, index, updates)

    def loop(self, at: Axes, x: Operand, index: Operand, updates: Operand) -> Expr | Put:
        return ScatterNd(self.wraps, False).loop(at, x, index, updates)[-1]

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(4, 19), draw.indices(6, 1, low=-3, below=3), draw(6, 19), wraps=True)


class FromTheEnd(Binary):
    """An index `x`, of which a negative one counts back from the size `y`, if it stays inside."""

    dtypes = REALS
    differentiable = 0

    def reference(self, x: Array, y: Array) -> Array:
        return np.where((x < 0) & (x >= -y), x + y, x)

    def formula(self, x: Expr, y: Expr) -> Expr:
        return loops.where((x < 0) & (x >= -y), x + y, x)

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(np.round(draw(3, 37, low=-7, high=7)), 5)


class _AlongAxis(Op):
    """`index` has the shape of `x` but for one axis, and holds positions along that axis.

    A position that is out of range, or negative, is an error; if `lenient`, it is passed over.
    """

    axis: int
    lenient: bool

    def require_index(self, x: Spec, index: Spec) -> None:
        require_axes([self.axis], x)
        require_indices(index, "indices")
        own = index.shape[self.axis] if index.rank == x.rank else 1
        require_shape(index, replaced(x.shape, self.axis, own), "indices")

    def numpy_index(self, x: Array, index: Array) -> tuple[tuple[Array, ...], Array]:
        """Where in `x` the usable positions point, and which they are."""
        size = x.shape[self.axis]
        if not self.lenient:
            require_in_range(index, size, wraps=False)
        usable = (index >= 0) & (index < size)
        return replaced(np.nonzero(usable), self.axis, index[usable]), usable

    def locate(self, at: Axes, x: Operand, index: Operand) -> tuple[Position, Expr]:
        place = index[at].cast(int64)
        inside = loops.within(place, x.shape[self.axis])
        return replaced(at, self.axis, place), inside if self.lenient else loops.require(inside)


class TakeAlong(_AlongAxis):
    def infer(self, x: Spec, index: Spec) -> Spec:
        self.require_index(x, index)
        return x.dense(index.shape)

    def reference(self, x: Array, index: Array) -> Array:
        places, usable = self.numpy_index(x, index)
        result = np.zeros(index.shape, x.dtype)
        result[usable] = x[places]
        return result

    def loop(self, at: Axes, x: Operand, index: Operand) -> Expr:
        return x.guarded(*self.locate(at, x, index))

    def vjp(self, grad: Tensor, call: Call, index: Tensor) -> Grads:
        return put_along(ops.zeros(call.specs[0]), index, grad, self.axis, self.lenient), None

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 5), draw.indices(3, 20, below=5), axis=1, lenient=False)
        yield Sample(draw(3, 19), draw.indices(4, 19, low=-1, below=5), axis=0, lenient=True)


class PutAlong(_AlongAxis):
    """A copy of `x` with `values` added at the indexed positions."""

    def infer(self, x: Spec, index: Spec, values: Spec) -> Spec:
        self.require_index(x, index)
        require_shape(values, index.shape, "values")
        require_dtype(values, x.dtype, "values")
        return x.dense()

    def reference(self, x: Array, index: Array, values: Array) -> Array:
        places, usable = self.numpy_index(x, index)
        result = np.array(x)
        np.add.at(result, places, values[usable])
        return result

    def loop(self, at: Axes, x: Operand, index: Operand, values: Operand) -> list[Expr | Put]:
        every = loops.axes(index.shape)
        position, valid = self.locate(every, x, index)
        return [x[at], Put(position, values[every], "add", valid, every)]

    def vjp(self, grad: Tensor, call: Call, index: Tensor) -> Grads:
        if grad.spec.size == 0:
            return grad, None, ops.zeros(call.specs[2].dense())
        for_values = take_along(grad, index, self.axis, self.lenient) if call.needs[2] else None
        return grad, None, for_values

    @classmethod
    def samples(cls, draw: Draw) -> Iterator[Sample]:
        yield Sample(draw(3, 5), draw.indices(3, 7, below=5), draw(3, 7), axis=1, lenient=False)
        wild = draw.indices(4, 19, low=-1, below=5)
        yield Sample(draw(3, 19), wild, draw(4, 19), axis=0, lenient=True)


def gather_nd(x: Tensor, index: Tensor, wraps: bool = True) -> Tensor:
    return mode()[GatherNd, x.spec, index.spec, wraps](x, index)


def scatter_nd(x: Tensor, index: Tensor, updates: Tensor, adds: bool, wraps: bool = True) -> Tensor:
    """Where rows of `index` repeat and `adds` is false, the last one wins."""
    dtype = x.spec.dtype
    if adds and dtype.widened is not dtype:  # sums are kept in float32
        x, updates = ops.cast(x, dtype.widened), ops.cast(updates, dtype.widened)
    plan = mode()[ScatterNd, x.spec, index.spec, updates.spec, wraps, adds]
    return ops.cast(plan(x, index, updates), dtype)


def scatter_flat(x: Tensor, positions: Tensor, updates: Tensor, adds: bool) -> Tensor:
    """`scatter_nd`, at positions that count the elements of `x` in row-major order."""
    flat, rows = ops.reshape(x, (x.spec.size,)), ops.reshape(positions, (*positions.spec.shape, 1))
    return ops.reshape(scatter_nd(flat, rows, updates, adds), x.spec.shape)


def from_the_end(index: Tensor, size: Dim) -> Tensor:
    index, extent = ops.cast(index, int64), ops.size_of(size)
    return mode()[FromTheEnd, index.spec, extent.spec](index, extent)


def take_along(x: Tensor, index: Tensor, axis: int, lenient: bool = False) -> Tensor:
    return mode()[TakeAlong, x.spec, index.spec, axis, lenient](x, index)


def put_along(x: Tensor, index: Tensor, values: Tensor, axis: int, lenient: bool = False) -> Tensor:
    dtype = x.spec.dtype
    x, values = ops.cast(x, dtype.widened), ops.cast(values, dtype.widened)
    plan = mode()[PutAlong, x.spec, index.spec, values.spec, axis, lenient]
    return ops.cast(plan(x, index, values), dtype)
